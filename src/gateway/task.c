/*
 * task.c
 *		A request that waits: for an executor, a person or the clock.
 */
#include "postgres.h"

#include <openssl/crypto.h>

#include "utils/timestamp.h"

#include "audit/audit.h"
#include "gateway/oauth.h"
#include "gateway/task.h"
#include "protocol/response.h"

dlist_head mcp_tasks = DLIST_STATIC_INIT(mcp_tasks);

static McpRequest *running;
static McpInstant next_alarm = MCP_NEVER;
static int lasting;

void
mcp_task_release(McpTask *task)
{
	if (task->slot != NULL)
		mcp_queue_release(task->slot);
	task->slot = NULL;
}

void
mcp_task_end(McpTask *task)
{
	if (task->ended)
		return;
	task->ended = true;
	dlist_delete(&task->node);
	lasting -= task->lasting;
	if (!task->collected)
		mcp_task_release(task);
}

static void
clean_up(void *arg)
{
	mcp_task_end(arg);
	mcp_task_release(arg);
}

void *
mcp_task_start(McpRequest *request, const McpTaskKind *kind, size_t size,
			   const McpCaller *caller)
{
	McpTask *task = MemoryContextAllocZero(request->context, size);

	task->kind = kind;
	task->request = request;
	task->caller = *caller;
	task->alarm_at = MCP_NEVER;
	task->cleanup.func = clean_up;
	task->cleanup.arg = task;
	MemoryContextRegisterResetCallback(request->context, &task->cleanup);
	dlist_push_tail(&mcp_tasks, &task->node);
	request->task = task;
	return task;
}

/* No executor will see this request, so the server log must. */
static void
audit_stranger(const McpTask *task)
{
	McpAuditRecord record =
		mcp_audit_record("mcp.auth.failed", GetCurrentTimestamp());

	record.outcome = MCP_OUTCOME_DENIED;
	record.client_addr = task->request->client_addr;
	record.error_category = "authentication";
	mcp_audit_append_folded(InvalidOid, &record);
}

void
mcp_task_submit(McpTask *task, McpJob *job)
{
	const McpCaller *caller = &task->caller;
	McpReply refusal = {.status = MCP_REPLY_UNAUTHORIZED, .body = ""};

	mcp_task_release(task);
	task->collected = false;
	job->credential = caller->credential;
	job->role = caller->role;
	job->client_addr = task->request->client_addr;
	if (caller->has_session)
	{
		job->session = caller->session.text;
		job->session_seal = caller->session.seal;
	}

	if (OidIsValid(caller->database))
	{
		task->slot = mcp_queue_submit(caller->database, job, task);
		if (task->slot != NULL)
			return;
		refusal.status = MCP_REPLY_BUSY;
		refusal.body = "Server busy: the queue is full.";
		refusal.body_len = strlen(refusal.body);
	}
	else if (job->kind != MCP_JOB_LIST_ISSUERS)
		audit_stranger(task);
	task->kind->answered(task, &refusal);
}

void
mcp_task_fail(McpTask *task, McpSpan id, const McpError *error,
			  const McpReply *reply)
{
	McpRequest *request = task->request;
	StringInfoData body;

	initStringInfo(&body);
	mcp_write_error(&body, id, error);
	mcp_task_end(task);
	if (request->streaming)
	{
		if (id.start != NULL)
			(void) mcp_http_send_event(request, &body);
		mcp_http_end_stream(request);
		return;
	}

	if (reply != NULL && (error->status == 401 || error->status == 403))
		mcp_oauth_challenge(task, reply);
	else if (error->status == 429 || error->status == 503)
		mcp_reply_header(
			request, "Retry-After",
			psprintf("%d", reply != NULL ? Max(reply->retry_after, 1) : 1));
	mcp_http_respond(request, error->status, MCP_JSON,
					 &(McpBytes) {body.data, body.len}, 1);
}

void
mcp_task_set_alarm(McpTask *task, McpInstant at)
{
	task->alarm_at = at;
	next_alarm = Min(next_alarm, at);
}

bool
mcp_task_make_lasting(McpTask *task)
{
	if (!task->lasting && 2 * lasting >= mcp_connection_limit())
		return false;
	lasting += !task->lasting;
	task->lasting = true;
	return true;
}

int
mcp_lasting_tasks(void)
{
	return lasting;
}

static bool
same_secret(const char *a, const char *b)
{
	if (a == NULL || b == NULL)
		return a == b;
	return strlen(a) == strlen(b) && CRYPTO_memcmp(a, b, strlen(a)) == 0;
}

bool
mcp_same_credential(const McpCaller *a, const McpCaller *b)
{
	return a->database == b->database &&
		   same_secret(a->credential, b->credential) &&
		   same_secret(a->role, b->role);
}

bool
mcp_same_session(const McpCaller *a, const McpCaller *b)
{
	return a->has_session && b->has_session && a->database == b->database &&
		   a->session.text[0] != '\0' &&
		   same_secret(a->session.text, b->session.text) &&
		   mcp_digest_equal(&a->session.seal, &b->session.seal);
}

void
mcp_request_run(McpRequest *request, void (*work)(McpRequest *request))
{
	MemoryContext previous = MemoryContextSwitchTo(request->context);

	running = request;
	work(request);
	running = NULL;
	MemoryContextSwitchTo(previous);
}

void
mcp_task_run(McpTask *task, void (*work)(McpTask *task))
{
	MemoryContext previous = MemoryContextSwitchTo(task->request->context);

	running = task->request;
	work(task);
	running = NULL;
	MemoryContextSwitchTo(previous);
}

bool
mcp_tasks_recover(void)
{
	McpRequest *request = running;

	running = NULL;
	next_alarm = mcp_now; /* the error may have cut a round of alarms short */
	if (request != NULL)
		mcp_http_abort(request);
	return request != NULL;
}

static void
deliver(McpTask *task)
{
	McpReply reply;

	task->collected = true;
	mcp_slot_reply(task->slot, &reply);
	task->kind->answered(task, &reply);
}

void
mcp_tasks_collect(void)
{
	McpSlot *slot;

	while ((slot = mcp_queue_next_answered()) != NULL)
		mcp_task_run(mcp_slot_tag(slot), deliver);
}

McpInstant
mcp_tasks_ring(void)
{
	dlist_mutable_iter iter;

	if (next_alarm > mcp_now)
		return next_alarm;
	next_alarm = MCP_NEVER;
	dlist_foreach_modify(iter, &mcp_tasks)
	{
		McpTask *task = dlist_container(McpTask, node, iter.cur);

		if (task->alarm_at <= mcp_now)
		{
			task->alarm_at = MCP_NEVER;
			mcp_task_run(task, task->kind->alarm);
		}
		next_alarm = Min(next_alarm, task->alarm_at);
	}
	return next_alarm;
}

void
mcp_task_abandon(McpTask *task)
{
	if (task->kind->abandoned != NULL)
		task->kind->abandoned(task);
	else
		mcp_task_hang_up(task);
}

void
mcp_task_hang_up(McpTask *task)
{
	mcp_task_end(task);
	mcp_http_end_stream(task->request);
}

static void
close_task(McpTask *task)
{
	static const McpError error = {503, MCP_ERROR_REFUSED, MCP_CLOSING};

	if (task->kind->closing != NULL)
		task->kind->closing(task);
	else
		mcp_task_fail(task, (McpSpan) {}, &error, NULL);
}

void
mcp_tasks_close(void)
{
	while (!dlist_is_empty(&mcp_tasks))
		mcp_task_run(dlist_head_element(McpTask, node, &mcp_tasks), close_task);
}
