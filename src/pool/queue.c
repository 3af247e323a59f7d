/*
 * queue.c
 *		A slot's life: submitted, waiting, running, answered, released.
 */
#include "postgres.h"

#include <signal.h>

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "pool/pool.h"
#include "pool/shared.h"
#include "sandbox/sandbox.h"

/* How often a SQL caller reminds the supervisor of its job. */
constexpr int REMIND_MS = 100;

static const size_t job_strings[] = {
	offsetof(McpJob, credential),  offsetof(McpJob, role),
	offsetof(McpJob, client_addr), offsetof(McpJob, session),
	offsetof(McpJob, name),		   offsetof(McpJob, arguments),
	offsetof(McpJob, state)};

#define JOB_STRING(job, i) (*(const char **) ((char *) (job) + job_strings[i]))

static_assert(lengthof(job_strings) == MCP_JOB_STRINGS,
			  "every string of a job must be listed");

/* Copy a job's strings, each with its zero byte, into the dynamic area. */
static dsa_pointer
pack_strings(const McpJob *job, size_t *sizes)
{
	dsa_area *area = mcp_shmem_area();
	size_t total = 1;
	dsa_pointer request;
	char *next;

	for (int i = 0; i < MCP_JOB_STRINGS; i++)
	{
		sizes[i] = JOB_STRING(job, i) ? strlen(JOB_STRING(job, i)) + 1 : 0;
		total += sizes[i];
	}
	request = dsa_allocate(area, total);
	next = dsa_get_address(area, request);
	for (int i = 0; i < MCP_JOB_STRINGS; next += sizes[i++])
		if (sizes[i] > 0)
			memcpy(next, JOB_STRING(job, i), sizes[i]);
	return request;
}

McpJob
mcp_slot_job(const McpSlot *slot)
{
	McpJob job = slot->job;
	const char *next = dsa_get_address(mcp_shmem_area(), slot->request);

	for (int i = 0; i < MCP_JOB_STRINGS; next += slot->sizes[i++])
		JOB_STRING(&job, i) = slot->sizes[i] > 0 ? next : NULL;
	return job;
}

static uint64
credential_hash(Oid database, const McpJob *job)
{
	const char *credential = job->credential ? job->credential : "";

	if (job->kind != MCP_JOB_CALL_TOOL)
		return 0;
	return hash_bytes_extended((const unsigned char *) credential,
							   (int) strlen(credential), database) |
		   1;
}

static void
release_own_slots(int code, Datum arg)
{
	LWLockReleaseAll();
	for (int i = 0; i < mcp_pool->nslots; i++)
	{
		/* Nobody else sets this field to our latch, or clears it then. */
		if (mcp_pool->slots[i].submitter == MyLatch)
			mcp_queue_release(&mcp_pool->slots[i]);
	}
}

McpSlot *
mcp_queue_submit(Oid database, const McpJob *job, void *tag)
{
	static bool cleanup_registered;
	McpShare share = {.credential = credential_hash(database, job)};
	TimestampTz now = GetCurrentTimestamp();
	size_t sizes[MCP_JOB_STRINGS];
	dsa_pointer request;
	McpSlot *slot;

	if (!cleanup_registered)
	{
		before_shmem_exit(release_own_slots, 0);
		cleanup_registered = true;
	}
	request = pack_strings(job, sizes);

	mcp_pool_lock();
	if (dlist_is_empty(&mcp_pool->free))
	{
		mcp_pool_unlock();
		dsa_free(mcp_shmem_area(), request);
		return NULL;
	}
	slot = dlist_container(McpSlot, node, dlist_pop_head_node(&mcp_pool->free));
	slot->state = MCP_SLOT_WAITING;
	slot->database = database;
	slot->submitted_at = now;
	slot->share = share;
	slot->submitter = MyLatch;
	slot->tag = tag;
	slot->job = *job;
	slot->request = request;
	slot->response = InvalidDsaPointer;
	memcpy(slot->sizes, sizes, sizeof(sizes));
	dlist_push_tail(&mcp_pool->waiting, &slot->node);
	mcp_pool_unlock();
	return slot;
}

bool
mcp_slot_blocked(const McpSlot *slot)
{
	int running = 0;

	if (slot->share.credential == 0)
		return false;
	for (int i = 0; i < max_worker_processes; i++)
	{
		const McpExecutor *executor = &mcp_pool->executors[i];
		const McpShare *share;

		if (!executor->admitted || executor->database != slot->database)
			continue;
		share = &executor->slot->share;
		if ((share->credential == slot->share.credential ||
			 share->key_id == slot->share.key_id) &&
			++running >= share->limit)
			return true;
	}
	return false;
}

Latch *
mcp_slot_answer(McpSlot *slot)
{
	if (slot->submitter == mcp_pool->supervisor)
	{
		slot->state = MCP_SLOT_ANSWERED;
		dlist_push_tail(&mcp_pool->answered, &slot->node);
	}
	else
		slot->state = MCP_SLOT_COLLECTED;
	return slot->submitter;
}

void
mcp_slot_refuse(McpSlot *slot, McpReplyStatus status)
{
	if (slot->state == MCP_SLOT_WAITING)
		dlist_delete(&slot->node);
	slot->reply = (McpReply) {.status = status};
	SetLatch(mcp_slot_answer(slot));
}

McpSlot *
mcp_queue_next_answered(void)
{
	McpSlot *slot = NULL;

	mcp_pool_lock();
	if (!dlist_is_empty(&mcp_pool->answered))
	{
		slot = dlist_container(McpSlot, node,
							   dlist_pop_head_node(&mcp_pool->answered));
		slot->state = MCP_SLOT_COLLECTED;
	}
	mcp_pool_unlock();
	return slot;
}

void *
mcp_slot_tag(const McpSlot *slot)
{
	return slot->tag;
}

void
mcp_slot_reply(const McpSlot *slot, McpReply *reply)
{
	*reply = slot->reply;
	if (DsaPointerIsValid(slot->response))
	{
		reply->body = dsa_get_address(mcp_shmem_area(), slot->response);
		return;
	}
	reply->body =
		reply->status == MCP_REPLY_BUSY
			? "Server busy: maximum concurrent SQL operations reached."
			: "The executor stopped before it could answer; the server log has the reason.";
	reply->body_len = strlen(reply->body);
}

void
mcp_slot_free_and_unlock(McpSlot *slot)
{
	dsa_pointer request = slot->request;
	dsa_pointer response = slot->response;

	slot->state = MCP_SLOT_FREE;
	slot->submitter = NULL;
	dlist_push_head(&mcp_pool->free, &slot->node);
	mcp_pool_unlock();

	dsa_free(mcp_shmem_area(), request);
	if (DsaPointerIsValid(response))
		dsa_free(mcp_shmem_area(), response);
}

void
mcp_queue_release(McpSlot *slot)
{
	mcp_pool_lock();
	if (slot->state == MCP_SLOT_RUNNING)
	{
		/* Signalled under the lock, so that it cannot hit a later job. */
		slot->submitter = NULL;
		for (int i = 0; i < max_worker_processes; i++)
			if (mcp_pool->executors[i].slot == slot)
				(void) kill(mcp_pool->executors[i].pid, SIGINT);
		mcp_pool_unlock();
		return;
	}
	if (slot->state != MCP_SLOT_COLLECTED)
		dlist_delete(&slot->node);
	mcp_slot_free_and_unlock(slot);
}

static void
check_caller(void)
{
	mcp_require_preload();
	if (mcp_sandbox_rules() != NULL)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("cannot call a tool from within a tool")));
	if (!mcp_enabled)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("mcpsql is disabled"),
				 errhint("Set \"%s\" to on, and reload.", "mcpsql.enabled")));
	if (TransactionIdIsValid(GetTopTransactionIdIfAny()))
		ereport(
			ERROR,
			(errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			 errmsg("cannot call a tool in a transaction that has written"),
			 errdetail(
				 "The tool runs in another process, which sees only what is committed."),
			 errhint("Commit first.")));
}

/* Wake an idle executor ourselves; anything else is the supervisor's job. */
static void
announce_job(void)
{
	McpExecutor *executor;
	Latch *latch;

	mcp_pool_lock();
	executor = mcp_pool_rouse(MyDatabaseId);
	latch = executor ? executor->latch : mcp_pool->supervisor;
	mcp_pool_unlock();
	if (latch != NULL)
		SetLatch(latch);
}

static void
await_reply(McpSlot *slot)
{
	for (;;)
	{
		bool answered;

		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();

		mcp_pool_lock();
		if (mcp_pool->supervisor == NULL && slot->state == MCP_SLOT_WAITING &&
			TimestampDifferenceExceeds(
				slot->submitted_at, GetCurrentTimestamp(), mcp_queue_timeout))
			mcp_slot_refuse(slot, MCP_REPLY_BUSY);
		answered = slot->state == MCP_SLOT_COLLECTED;
		mcp_pool_unlock();
		if (answered)
			return;

		if (WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					  REMIND_MS, PG_WAIT_EXTENSION) &
			WL_TIMEOUT)
			mcp_pool_wake_supervisor();
	}
}

void
mcp_queue_run(const McpJob *job, McpReply *reply)
{
	McpSlot *slot;

	check_caller();
	slot = mcp_queue_submit(MyDatabaseId, job, NULL);
	if (slot == NULL)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_RESOURCES),
						errmsg("the queue of mcpsql is full")));
	PG_TRY();
	{
		announce_job();
		await_reply(slot);
		mcp_slot_reply(slot, reply);
		reply->body = pnstrdup(reply->body, reply->body_len);
	}
	PG_FINALLY();
	{
		mcp_queue_release(slot);
	}
	PG_END_TRY();
}
