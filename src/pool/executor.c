/*
 * executor.c
 *		The worker that serves one database's jobs until it is not needed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "audit/audit.h"
#include "base/store.h"
#include "policy/cache.h"
#include "policy/usage.h"
#include "pool/pool.h"
#include "pool/shared.h"
#include "sandbox/sandbox.h"
#include "tools/pipeline.h"

constexpr int UPKEEP_MS = 250;
constexpr int SAVE_USAGE_MS = 60000;

/* After this long without a job, upkeep comes no more often. */
constexpr int DOZE_MS = 1000;

/* The pace is a moving average, in which no job counts for more than this. */
constexpr int PACE_JOBS = 8;
constexpr int SLOW_JOB_US = 2000;

/* Kept between jobs, and enough for a small one. */
constexpr Size JOB_MEMORY = (Size) 128 * 1024;

static McpExecutor *me;
static MemoryContext job_context;

/*
 * Take the oldest job that may run, or else go idle and return NULL.  Our
 * state is MCP_EXECUTOR_LEAVING afterwards if another database needs the place.
 */
static McpSlot *
claim(TimestampTz now)
{
	dlist_iter iter;

	mcp_pool_lock();
	if (OidIsValid(mcp_pool->starving) && mcp_pool->starving != MyDatabaseId &&
		me->state == MCP_EXECUTOR_AWAKE && me->idle_order != 0)
	{
		mcp_pool->starving = InvalidOid;
		me->state = MCP_EXECUTOR_LEAVING;
	}
	if (me->state == MCP_EXECUTOR_LEAVING)
	{
		mcp_pool_unlock();
		return NULL;
	}

	dlist_foreach(iter, &mcp_pool->waiting)
	{
		McpSlot *slot = dlist_container(McpSlot, node, iter.cur);

		if (slot->database == MyDatabaseId && !mcp_slot_blocked(slot))
		{
			dlist_delete(&slot->node);
			slot->state = MCP_SLOT_RUNNING;
			me->slot = slot;
			me->busy_since = now;
			break;
		}
	}
	if (me->state != MCP_EXECUTOR_IDLE || me->slot != NULL)
		me->idle_order = ++mcp_pool->counter;
	me->state = me->slot != NULL ? MCP_EXECUTOR_BUSY : MCP_EXECUTOR_IDLE;
	mcp_pool_unlock();
	return me->slot;
}

/* Count our job against its key's limit, if there is room under that. */
static bool
admit(const McpKey *key)
{
	McpShare *share = &me->slot->share;

	if (share->credential == 0)
		return true;
	mcp_pool_lock();
	share->key_id = key->id;
	share->limit = key->max_concurrency > 0 ? key->max_concurrency
											: Max(mcp_max_workers - 1, 1);
	me->admitted = !mcp_slot_blocked(me->slot);
	mcp_pool_unlock();
	return me->admitted;
}

/* Put a job back in its place by age.  Caller holds the lock. */
static void
requeue(McpSlot *slot)
{
	dlist_node *before = &mcp_pool->waiting.head;
	dlist_iter iter;

	dlist_foreach(iter, &mcp_pool->waiting)
	{
		if (dlist_container(McpSlot, node, iter.cur)->submitted_at >
			slot->submitted_at)
			break;
		before = iter.cur;
	}
	dlist_insert_after(before, &slot->node);
	slot->state = MCP_SLOT_WAITING;
}

/* Let go of our slot: answered, or back to the queue. */
static void
hand_back(bool answered)
{
	McpSlot *slot = me->slot;
	int took =
		(int) Min(Max(GetCurrentTimestamp() - me->busy_since, 1), SLOW_JOB_US);
	Latch *submitter = NULL;
	Latch *supervisor = NULL;

	mcp_pool_lock();
	me->slot = NULL;
	me->admitted = false;
	me->pace = me->pace == 0 ? took : me->pace + (took - me->pace) / PACE_JOBS;
	me->state = MCP_EXECUTOR_AWAKE;
	if (slot->submitter == NULL)
	{
		mcp_slot_free_and_unlock(slot);

		/* A cancel was sent.  Setting the mask makes sure it has arrived. */
		BackgroundWorkerUnblockSignals();
		QueryCancelPending = false;
		return;
	}
	if (answered)
		submitter = mcp_slot_answer(slot);
	else
		requeue(slot);
	if (!dlist_is_empty(&mcp_pool->waiting))
		supervisor = mcp_pool->supervisor;
	mcp_pool_unlock();

	if (submitter != NULL)
		SetLatch(submitter);
	if (answered && supervisor != NULL && supervisor != submitter)
		SetLatch(supervisor);
}

static void
fail_job(void)
{
	if (me->slot == NULL)
		return;
	me->slot->reply = (McpReply) {.status = MCP_REPLY_FAILED};
	hand_back(true);
}

static void
serve(McpSlot *slot)
{
	McpJob job = mcp_slot_job(slot);
	dsa_area *area = mcp_shmem_area();
	McpReply *reply = &slot->reply;
	bool answered;

	MemoryContextSwitchTo(job_context);
	answered = mcp_pipeline_serve(&job, admit, reply);
	if (answered)
	{
		slot->response = dsa_allocate(area, reply->body_len + 1);
		memcpy(dsa_get_address(area, slot->response), reply->body,
			   reply->body_len + 1);
	}
	hand_back(answered);
	MemoryContextReset(job_context);
}

/*
 * DROP DATABASE, RENAME and use as a template lock the database, and then wait
 * five seconds for its sessions to go.  Needs a transaction.
 */
static bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) ==
		   LOCKACQUIRE_NOT_AVAIL;
}

/* Returns whether somebody waits for us to leave the database. */
static bool
upkeep(TimestampTz now, bool final)
{
	static TimestampTz saved_at;
	bool wanted;

	/* This can take long, so no job should be left to us. */
	mcp_pool_lock();
	me->pace = 0;
	mcp_pool_unlock();

	MemoryContextSwitchTo(job_context);
	StartTransactionCommand();
	wanted = database_is_wanted();
	mcp_cache_refresh();
	CommitTransactionCommand();
	if (wanted && !final)
		return true;

	MemoryContextSwitchTo(job_context);
	mcp_audit_maintain(final);
	if (final || TimestampDifferenceExceeds(saved_at, now, SAVE_USAGE_MS))
	{
		saved_at = now;
		mcp_store_begin_upkeep();
		mcp_usage_save();
		mcp_store_commit_upkeep();
	}
	pgstat_report_stat(final);
	MemoryContextSwitchTo(job_context);
	MemoryContextReset(job_context);
	return false;
}

/* Returns whether the new settings leave no place for us. */
static bool
reload(void)
{
	int staying = 0;

	ConfigReloadPending = false;
	ProcessConfigFile(PGC_SIGHUP);
	mcp_sandbox_reload();
	mcp_cache_expire();

	mcp_pool_lock();
	for (int i = 0; i < max_worker_processes; i++)
		staying += mcp_pool->executors[i].state != MCP_EXECUTOR_UNUSED &&
				   mcp_pool->executors[i].state != MCP_EXECUTOR_LEAVING;
	if (!mcp_enabled || staying > mcp_max_workers)
		me->state = MCP_EXECUTOR_LEAVING;
	mcp_pool_unlock();
	return me->state == MCP_EXECUTOR_LEAVING;
}

/* Returns when it is time to exit. */
static void
serve_jobs(void)
{
	static TimestampTz upkeep_at;
	TimestampTz worked_at = GetCurrentTimestamp();

	for (;;)
	{
		TimestampTz now = GetCurrentTimestamp();
		McpSlot *slot;

		ResetLatch(MyLatch);
		if (ProcDiePending || ShutdownRequestPending)
			return;
		QueryCancelPending = false; /* nothing is running */
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending && reload())
			return;
		if (TimestampDifferenceExceeds(upkeep_at, now, UPKEEP_MS))
		{
			upkeep_at = now;
			if (upkeep(now, false))
				return;
		}

		slot = claim(now);
		if (slot != NULL && ShutdownRequestPending)
			hand_back(false); /* the signal came too early to end this job */
		else if (slot != NULL)
		{
			serve(slot);
			worked_at = GetCurrentTimestamp();
		}
		else if (me->state == MCP_EXECUTOR_LEAVING ||
				 TimestampDifferenceExceeds(worked_at, now, mcp_idle_timeout))
			return;
		else
			(void) WaitLatch(
				MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
				TimestampDifferenceExceeds(worked_at, now, DOZE_MS) ? DOZE_MS
																	: UPKEEP_MS,
				PG_WAIT_EXTENSION);
	}
}

/*
 * SIGTERM ends a job or a wait for a lock at once.  Otherwise it leaves time
 * to retire, even if repeated: the postmaster also signals our process group.
 */
static void
handle_sigterm(SIGNAL_ARGS)
{
	if (proc_exit_inprogress || me->slot != NULL || MyProc->waitLock != NULL)
		die(postgres_signal_arg);
	SignalHandlerForShutdownRequest(postgres_signal_arg);
}

/* Drain the journal on the way out, also at shutdown, for pg_upgrade's sake. */
static void
retire(void)
{
	mcp_pool_lock();
	me->state = MCP_EXECUTOR_LEAVING;
	mcp_pool_unlock();
	mcp_pool_wake_supervisor();

	ProcDiePending = false;
	upkeep(GetCurrentTimestamp(), true);
}

static void
vacate(int code, Datum arg)
{
	LWLockReleaseAll();
	fail_job();
	mcp_pool_lock();
	mcp_launch_vacate(me);
	mcp_pool_unlock();
	mcp_pool_wake_supervisor();
}

static void
take_place(int place)
{
	uint64 launch;

	memcpy(&launch, MyBgworkerEntry->bgw_extra, sizeof(launch));
	me = &mcp_pool->executors[place];
	mcp_pool_lock();
	if (me->launch != launch)
	{
		mcp_pool_unlock();
		proc_exit(0);
	}
	me->pid = MyProcPid;
	me->latch = MyLatch;
	mcp_pool_unlock();
	before_shmem_exit(vacate, 0);
}

static void
connect_to_database(void)
{
	BackgroundWorkerInitializeConnectionByOid(me->database, InvalidOid, 0);
}

void
mcp_executor_main(Datum arg)
{
	static bool retiring;
	sigjmp_buf recovery;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, die);
	take_place(DatumGetInt32(arg));
	BackgroundWorkerUnblockSignals();

	job_context =
		AllocSetContextCreate(TopMemoryContext, "mcpsql job", JOB_MEMORY,
							  JOB_MEMORY, ALLOCSET_DEFAULT_MAXSIZE);
	MemoryContextSwitchTo(job_context);
	mcp_sandbox_start_process(connect_to_database);
	pqsignal(SIGTERM, handle_sigterm);
	mcp_pool_lock();
	me->state = MCP_EXECUTOR_AWAKE;
	mcp_pool_unlock();
	mcp_pool_wake_supervisor(); /* the next one may connect */

	/* The pipeline catches a job's errors.  These are our own. */
	if (sigsetjmp(recovery, 1) != 0)
	{
		error_context_stack = NULL;
		HOLD_INTERRUPTS();
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		LWLockReleaseAll();
		MemoryContextSwitchTo(job_context);
		FlushErrorState();
		mcp_sandbox_leave();
		fail_job();
		MemoryContextReset(job_context);
		RESUME_INTERRUPTS();
	}
	PG_exception_stack = &recovery;

	if (!retiring)
	{
		serve_jobs();
		retiring = true;
		retire();
	}
	proc_exit(0);
}
