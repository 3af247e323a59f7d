/*
 * launch.c
 *		Asking the postmaster for executors, and noticing when none comes.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "utils/memutils.h"

#include "pool/shared.h"

/* By place; set while that executor has not yet shown up. */
static BackgroundWorkerHandle **handles;

void
mcp_launch_vacate(McpExecutor *executor)
{
	Oid database = executor->database;
	bool never_started = executor->state == MCP_EXECUTOR_STARTING;
	dlist_mutable_iter iter;

	memset(executor, 0, sizeof(*executor));
	if (!never_started)
		return;

	/* Otherwise we would fork for these jobs again and again. */
	for (int i = 0; i < max_worker_processes; i++)
		if (mcp_pool->executors[i].database == database)
			return;
	dlist_foreach_modify(iter, &mcp_pool->waiting)
	{
		McpSlot *slot = dlist_container(McpSlot, node, iter.cur);

		if (slot->database == database)
			mcp_slot_refuse(slot, MCP_REPLY_FAILED);
	}
}

static bool
register_worker(int place, uint64 launch)
{
	BackgroundWorker worker = {.bgw_name = "mcpsql executor",
							   .bgw_type = "mcpsql executor",
							   .bgw_flags =
								   BGWORKER_SHMEM_ACCESS |
								   BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = BGW_NEVER_RESTART,
							   .bgw_library_name = "mcpsql",
							   .bgw_function_name = "mcp_executor_main",
							   .bgw_main_arg = Int32GetDatum(place),
							   .bgw_notify_pid = MyProcPid};
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	bool registered;

	memcpy(worker.bgw_extra, &launch, sizeof(launch));
	if (handles[place] != NULL)
		pfree(handles[place]);
	handles[place] = NULL;
	registered = RegisterDynamicBackgroundWorker(&worker, &handles[place]);
	MemoryContextSwitchTo(previous);
	return registered;
}

bool
mcp_launch(Oid database)
{
	int place = 0;
	uint64 launch;

	mcp_pool_lock();
	while (place < max_worker_processes &&
		   mcp_pool->executors[place].state != MCP_EXECUTOR_UNUSED)
		place++;
	if (place == max_worker_processes)
	{
		mcp_pool_unlock();
		return false;
	}
	launch = ++mcp_pool->counter;
	mcp_pool->executors[place] = (McpExecutor) {
		.state = MCP_EXECUTOR_STARTING, .database = database, .launch = launch};
	mcp_pool_unlock();

	if (register_worker(place, launch))
		return true;

	mcp_pool_lock();
	memset(&mcp_pool->executors[place], 0, sizeof(McpExecutor));
	mcp_pool_unlock();
	return false;
}

/*
 * A worker that has set its pid frees its own place at exit.  One without a
 * handle was asked for by an earlier supervisor; it will find its place gone.
 */
void
mcp_launch_reap(void)
{
	if (handles == NULL)
		handles = MemoryContextAllocZero(TopMemoryContext,
										 max_worker_processes *
											 sizeof(BackgroundWorkerHandle *));

	for (int i = 0; i < max_worker_processes; i++)
	{
		McpExecutor *executor = &mcp_pool->executors[i];
		pid_t pid;

		if (executor->state == MCP_EXECUTOR_STARTING && executor->pid == 0 &&
			(handles[i] == NULL ||
			 GetBackgroundWorkerPid(handles[i], &pid) == BGWH_STOPPED))
			mcp_launch_vacate(executor);
	}
}
