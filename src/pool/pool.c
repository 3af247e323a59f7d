/*
 * pool.c
 *		The pool's settings and shared memory.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/shmem.h"
#include "utils/guc.h"

#include "pool/pool.h"
#include "pool/shared.h"

bool mcp_enabled = true;
int mcp_max_workers = 4;
int mcp_max_connections = 1000;
int mcp_queue_timeout = 5000;
int mcp_idle_timeout = 60000;

/* The gateway's, one for each SQL caller, and those abandoned while running. */
static int
slot_count(void)
{
	return 2 * mcp_max_connections + MaxBackends + max_worker_processes;
}

static Size
slots_offset(void)
{
	return MAXALIGN(offsetof(McpPool, executors) +
					max_worker_processes * sizeof(McpExecutor));
}

static Size
pool_size(void)
{
	return add_size(slots_offset(), mul_size(slot_count(), sizeof(McpSlot)));
}

static void
create_pool(void *memory)
{
	McpPool *pool = memory;

	dlist_init(&pool->free);
	dlist_init(&pool->waiting);
	dlist_init(&pool->answered);
	pool->nslots = slot_count();
	pool->slots = (McpSlot *) ((char *) memory + slots_offset());
	for (int i = 0; i < pool->nslots; i++)
		dlist_push_tail(&pool->free, &pool->slots[i].node);
}

McpShmem mcp_pool_shmem = {"mcpsql pool", pool_size, create_pool};

void
mcp_pool_wake_supervisor(void)
{
	Latch *latch;

	mcp_pool_lock();
	latch = mcp_pool->supervisor;
	mcp_pool_unlock();
	if (latch != NULL)
		SetLatch(latch);
}

static void
count_change(McpChange kind)
{
	mcp_pool_lock();
	mcp_pool->changes[kind]++;
	mcp_pool_unlock();
	mcp_pool_wake_supervisor();
}

uint64
mcp_pool_changes(McpChange kind)
{
	uint64 changes;

	mcp_pool_lock();
	changes = mcp_pool->changes[kind];
	mcp_pool_unlock();
	return changes;
}

McpPoolLoad
mcp_pool_load(void)
{
	McpPoolLoad load = {};
	dlist_iter iter;

	mcp_pool_lock();
	for (int i = 0; i < max_worker_processes; i++)
	{
		load.executors += mcp_pool->executors[i].state != MCP_EXECUTOR_UNUSED;
		load.busy += mcp_pool->executors[i].state == MCP_EXECUTOR_BUSY;
	}
	dlist_foreach(iter, &mcp_pool->waiting)
		load.waiting++;
	mcp_pool_unlock();
	return load;
}

void
mcp_pool_init(void)
{
	DefineCustomBoolVariable("mcpsql.enabled", "Serves MCP requests.",
							 "Off closes the sockets and stops the executors.",
							 &mcp_enabled, mcp_enabled, PGC_SIGHUP, 0, NULL,
							 NULL, NULL);
	DefineCustomIntVariable(
		"mcpsql.max_workers",
		"Sets the number of executors for all databases together.", NULL,
		&mcp_max_workers, mcp_max_workers, 1, 1024, PGC_SIGHUP, 0, NULL, NULL,
		NULL);
	DefineCustomIntVariable("mcpsql.max_connections",
							"Sets the maximum number of HTTP connections.",
							NULL, &mcp_max_connections, mcp_max_connections, 1,
							100000, PGC_POSTMASTER, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"mcpsql.queue_timeout", "Sets how long a call waits for an executor.",
		NULL, &mcp_queue_timeout, mcp_queue_timeout, 1, INT_MAX / 2, PGC_SIGHUP,
		GUC_UNIT_MS, NULL, NULL, NULL);
	DefineCustomIntVariable("mcpsql.idle_timeout",
							"Sets how long an executor stays without work.",
							NULL, &mcp_idle_timeout, mcp_idle_timeout, 1,
							INT_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL, NULL);

	mcp_shmem_register(&mcp_pool_shmem);
	mcp_change_hook = count_change;
}
