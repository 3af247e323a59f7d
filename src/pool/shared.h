/*
 * shared.h
 *		The pool's shared memory.  Only files of this folder include it.
 */
#ifndef MCP_POOL_SHARED_H
#define MCP_POOL_SHARED_H

#include "datatype/timestamp.h"
#include "lib/ilist.h"
#include "storage/latch.h"

#include "base/shmem.h"
#include "policy/changes.h"
#include "pool/queue.h"

typedef enum McpSlotState
{
	MCP_SLOT_FREE,
	MCP_SLOT_WAITING,
	MCP_SLOT_RUNNING,
	MCP_SLOT_ANSWERED, /* for the gateway, on the answered list */
	MCP_SLOT_COLLECTED
} McpSlotState;

/* The key whose concurrency limit a tool call counts against. */
typedef struct McpShare
{
	uint64 credential; /* a hash; known from submission; 0: does not count */
	int64 key_id;	   /* 0 until an executor has authenticated the job */
	int limit;
} McpShare;

constexpr int MCP_JOB_STRINGS = 7;

struct McpSlot
{
	dlist_node node;
	McpSlotState state;
	Oid database;
	TimestampTz submitted_at;
	McpShare share;

	Latch *submitter; /* NULL once released; then its executor frees it */
	void *tag;

	McpJob job; /* without its strings, which lie end to end in "request" */
	dsa_pointer request;
	size_t sizes[MCP_JOB_STRINGS];

	McpReply reply; /* its body is "response", or a constant if that is unset */
	dsa_pointer response;
};

typedef enum McpExecutorState
{
	MCP_EXECUTOR_UNUSED,
	MCP_EXECUTOR_STARTING,
	MCP_EXECUTOR_IDLE,
	MCP_EXECUTOR_AWAKE, /* about to look at the queue */
	MCP_EXECUTOR_BUSY,
	MCP_EXECUTOR_LEAVING
} McpExecutorState;

typedef struct McpExecutor
{
	McpExecutorState state;
	Oid database;
	uint64 launch; /* tells this worker from earlier ones in the same place */
	pid_t pid;	   /* 0 until it runs */
	Latch *latch;
	uint64 idle_order; /* the highest went idle last */
	McpSlot *slot;	   /* while busy */
	TimestampTz busy_since;
	int pace;	   /* microseconds for a job, lately; 0 if unknown */
	bool admitted; /* that slot counts against its key's limit */
} McpExecutor;

/* All of it is guarded by the one lock. */
typedef struct McpPool
{
	dlist_head free;
	dlist_head waiting; /* oldest first */
	dlist_head answered;
	Latch *supervisor;
	uint64 counter; /* source of launch and idle_order */
	uint64 changes[MCP_CHANGE_KINDS];

	/* A database whose jobs starve: another's executor must make room. */
	Oid starving;

	int nslots;
	McpSlot *slots;
	McpExecutor executors[FLEXIBLE_ARRAY_MEMBER]; /* max_worker_processes */
} McpPool;

extern McpShmem mcp_pool_shmem;
extern int mcp_queue_timeout;
extern int mcp_idle_timeout;

#define mcp_pool ((McpPool *) mcp_pool_shmem.memory)
#define mcp_pool_lock() LWLockAcquire(mcp_pool_shmem.lock, LW_EXCLUSIVE)
#define mcp_pool_unlock() LWLockRelease(mcp_pool_shmem.lock)

/* The caller of these holds the lock. */

/* Is the slot's key running as many calls as it may? */
extern bool mcp_slot_blocked(const McpSlot *slot);

/* Answer a slot that is on no list.  Returns the latch to set. */
extern Latch *mcp_slot_answer(McpSlot *slot);

/* Answer a waiting or running slot with a constant reply, and wake. */
extern void mcp_slot_refuse(McpSlot *slot, McpReplyStatus status);

/* Mark the executor that went idle last as awake; NULL if none is idle. */
extern McpExecutor *mcp_pool_rouse(Oid database);

/* Free an executor's place; if it never started, refuse the jobs it was for. */
extern void mcp_launch_vacate(McpExecutor *executor);

/* Free the places of executors that never came to life. */
extern void mcp_launch_reap(void);

/* Free a slot that is on no list, and release the lock. */
extern void mcp_slot_free_and_unlock(McpSlot *slot);

/* The caller of these does not. */

/* The slot's job, with strings that last until the slot is freed. */
extern McpJob mcp_slot_job(const McpSlot *slot);
extern void mcp_pool_wake_supervisor(void);

/* Fork an executor into an unused place.  False if the server has no room. */
[[nodiscard]] extern bool mcp_launch(Oid database);

/* Is there such a database, and does it accept connections? */
extern bool mcp_database_exists(Oid database);

extern PGDLLEXPORT void mcp_executor_main(Datum arg);

#endif
