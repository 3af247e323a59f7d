/*
 * dispatch.c
 *		The supervisor's turn: find an executor for every waiting job.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/sinval.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "audit/audit.h"
#include "pool/pool.h"
#include "pool/shared.h"

/* How long a job waits before a busy executor of another database yields. */
constexpr int STARVING_MS = 50;

/* How often to look again while jobs wait, and for journals to drain. */
constexpr int RETRY_MS = 50;
constexpr int BACKLOG_MS = 10000;

/*
 * Waking an executor costs about as much as a small job.  A job that one at
 * work should reach within this time is left to it, and looked at again soon.
 */
constexpr int PATIENCE_US = 200;
constexpr int RECHECK_MS = 1;

constexpr int COMPLAIN_MS = 60000;

/* What one turn decided under the lock, to be done after it. */
typedef struct Turn
{
	TimestampTz now;
	int executors; /* alive or starting, with those planned */
	int leaving;   /* whose places will soon be free */
	bool *taken;   /* by place: already counted on for a job */
	int *backlog;  /* by place: microseconds of jobs that are left to it */
	bool patient;  /* some are */
	Latch **wake;
	int nwake;
	Oid *launch;
	int nlaunch;
	List *refused; /* the database of each job that waited too long */
	bool waiting;
} Turn;

static Turn turn;

/* When the server last had no worker slot for us; then the pool is full. */
static TimestampTz no_room_at;

static void
resign(int code, Datum arg)
{
	LWLockReleaseAll();
	mcp_pool_lock();
	mcp_pool->supervisor = NULL;
	mcp_pool_unlock();
}

void
mcp_pool_supervise(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	turn.taken = palloc(max_worker_processes * sizeof(bool));
	turn.backlog = palloc(max_worker_processes * sizeof(int));
	turn.wake = palloc(max_worker_processes * sizeof(Latch *));
	turn.launch = palloc(max_worker_processes * sizeof(Oid));
	MemoryContextSwitchTo(previous);

	before_shmem_exit(resign, 0);
	mcp_pool_lock();
	mcp_pool->supervisor = MyLatch;
	mcp_pool_unlock();
}

/* The one that went idle last has the warmest caches; the others can go. */
McpExecutor *
mcp_pool_rouse(Oid database)
{
	McpExecutor *best = NULL;

	for (int i = 0; i < max_worker_processes; i++)
	{
		McpExecutor *executor = &mcp_pool->executors[i];

		if (executor->state == MCP_EXECUTOR_IDLE &&
			executor->database == database &&
			(best == NULL || executor->idle_order > best->idle_order))
			best = executor;
	}
	if (best != NULL)
		best->state = MCP_EXECUTOR_AWAKE;
	return best;
}

static bool
leave_to_quick_executor(const McpSlot *slot)
{
	if (turn.now - slot->submitted_at >= PATIENCE_US)
		return false;
	for (int i = 0; i < max_worker_processes; i++)
	{
		const McpExecutor *executor = &mcp_pool->executors[i];

		if (executor->database == slot->database && executor->pace > 0 &&
			turn.backlog[i] + executor->pace < PATIENCE_US &&
			(executor->state == MCP_EXECUTOR_AWAKE ||
			 (executor->state == MCP_EXECUTOR_BUSY &&
			  turn.now - executor->busy_since < PATIENCE_US)))
		{
			turn.backlog[i] += executor->pace;
			return turn.taken[i] = turn.patient = true;
		}
	}
	return false;
}

/* Count on an executor that is on its way to the queue, or can be woken. */
static bool
take_executor(Oid database)
{
	McpExecutor *executor;

	for (int i = 0; i < max_worker_processes; i++)
	{
		executor = &mcp_pool->executors[i];
		if (!turn.taken[i] && executor->database == database &&
			(executor->state == MCP_EXECUTOR_AWAKE ||
			 executor->state == MCP_EXECUTOR_STARTING))
			return turn.taken[i] = true;
	}
	executor = mcp_pool_rouse(database);
	if (executor == NULL)
		return false;
	turn.wake[turn.nwake++] = executor->latch;
	return turn.taken[executor - mcp_pool->executors] = true;
}

static bool
dismiss_idle_executor(void)
{
	McpExecutor *oldest = NULL;

	for (int i = 0; i < max_worker_processes; i++)
	{
		McpExecutor *executor = &mcp_pool->executors[i];

		if (executor->state == MCP_EXECUTOR_IDLE &&
			(oldest == NULL || executor->idle_order < oldest->idle_order))
			oldest = executor;
	}
	if (oldest == NULL)
		return false;
	oldest->state = MCP_EXECUTOR_LEAVING;
	turn.wake[turn.nwake++] = oldest->latch;
	return true;
}

static bool
has_room(void)
{
	return turn.executors < Min(mcp_max_workers, max_worker_processes) &&
		   TimestampDifferenceExceeds(no_room_at, turn.now, RETRY_MS);
}

/* Is an executor for the database on its way to connect? */
static bool
is_connecting(Oid database)
{
	for (int i = 0; i < turn.nlaunch; i++)
		if (turn.launch[i] == database)
			return true;
	for (int i = 0; i < max_worker_processes; i++)
		if (mcp_pool->executors[i].database == database &&
			mcp_pool->executors[i].state == MCP_EXECUTOR_STARTING)
			return true;
	return false;
}

/*
 * Returns whether the job has a claim on a place.  Executors connect one at a
 * time, or a database that is locked, as while it is copied, would fill them
 * all.
 */
static bool
find_executor(const McpSlot *slot)
{
	if (take_executor(slot->database))
		return true;
	if (is_connecting(slot->database))
		return false;
	if (has_room())
	{
		turn.launch[turn.nlaunch++] = slot->database;
		turn.executors++;
	}
	else if (turn.leaving > 0)
		turn.leaving--;
	else if (!dismiss_idle_executor() && !OidIsValid(mcp_pool->starving) &&
			 TimestampDifferenceExceeds(slot->submitted_at, turn.now,
										STARVING_MS))
		mcp_pool->starving = slot->database;
	return true;
}

static void
plan_turn(void)
{
	dlist_mutable_iter iter;
	int served = 0;

	turn.executors = turn.leaving = turn.nwake = turn.nlaunch = 0;
	turn.refused = NIL;
	turn.patient = false;
	mcp_pool->starving = InvalidOid;
	mcp_launch_reap();
	for (int i = 0; i < max_worker_processes; i++)
	{
		turn.taken[i] = false;
		turn.backlog[i] = 0;
		turn.executors += mcp_pool->executors[i].state != MCP_EXECUTOR_UNUSED;
		turn.leaving += mcp_pool->executors[i].state == MCP_EXECUTOR_LEAVING;
	}

	dlist_foreach_modify(iter, &mcp_pool->waiting)
	{
		McpSlot *slot = dlist_container(McpSlot, node, iter.cur);

		if (!mcp_enabled ||
			TimestampDifferenceExceeds(slot->submitted_at, turn.now,
									   mcp_queue_timeout))
		{
			if (slot->job.kind == MCP_JOB_CALL_TOOL)
				turn.refused = lappend_oid(turn.refused, slot->database);
			mcp_slot_refuse(slot, MCP_REPLY_BUSY);
		}
		else if (served > mcp_max_workers)
			break;
		else if (!mcp_slot_blocked(slot) && !leave_to_quick_executor(slot) &&
				 find_executor(slot))
			served++;
	}
	turn.waiting = !dlist_is_empty(&mcp_pool->waiting);
}

static void
launch(Oid database)
{
	static TimestampTz complained_at;

	if (mcp_launch(database))
		return;
	no_room_at = turn.now;
	SetLatch(MyLatch); /* so that an idle executor gives way */
	if (!TimestampDifferenceExceeds(complained_at, turn.now, COMPLAIN_MS))
		return;
	complained_at = turn.now;
	ereport(
		LOG,
		(errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
		 errmsg(
			 "could not start an mcpsql executor: out of background worker slots"),
		 errhint("Raise \"%s\".", "max_worker_processes")));
}

/* Nobody has authenticated these calls, so the record names no key. */
static void
audit_refusals(void)
{
	McpAuditRecord record = mcp_audit_record("mcp.call.refused", turn.now);
	ListCell *cell;

	record.outcome = MCP_OUTCOME_FAILED;
	record.error_category = "busy";
	foreach(cell, turn.refused)
		mcp_audit_append(lfirst_oid(cell), &record);
	list_free(turn.refused);
}

static bool
has_executor(Oid database)
{
	bool found = false;

	mcp_pool_lock();
	for (int i = 0; i < max_worker_processes; i++)
		found |= mcp_pool->executors[i].database == database;
	mcp_pool_unlock();
	return found;
}

/* Start executors for journals that a crash, a promotion or DDL left behind. */
static void
drain_backlog(void)
{
	static TimestampTz looked_at;
	List *databases;
	ListCell *cell;

	if (!TimestampDifferenceExceeds(looked_at, turn.now, BACKLOG_MS))
		return;
	looked_at = turn.now;
	databases = mcp_audit_backlog();
	foreach(cell, databases)
		if (has_room() && !has_executor(lfirst_oid(cell)) &&
			mcp_database_exists(lfirst_oid(cell)))
		{
			launch(lfirst_oid(cell));
			turn.executors++;
		}
	list_free(databases);
}

long
mcp_pool_dispatch(void)
{
	if (catchupInterruptPending)
	{
		MemoryContext caller = CurrentMemoryContext;

		ProcessCatchupInterrupt();
		MemoryContextSwitchTo(caller);
	}

	turn.now = GetCurrentTimestamp();
	mcp_pool_lock();
	plan_turn();
	mcp_pool_unlock();

	for (int i = 0; i < turn.nwake; i++)
		SetLatch(turn.wake[i]);
	for (int i = 0; i < turn.nlaunch; i++)
		launch(turn.launch[i]);
	if (turn.refused != NIL)
		audit_refusals();
	if (mcp_enabled)
		drain_backlog();

	if (turn.patient)
		return RECHECK_MS;
	if (turn.waiting)
		return Min(RETRY_MS, mcp_queue_timeout);
	return mcp_enabled ? BACKLOG_MS : -1;
}
