/*
 * subscription.c
 *		Streams that tell a client when its list of tools has changed.
 *
 * A stream remembers a digest of its list.  When policy may have changed, a
 * new epoch begins and each list is fetched again: one job at a time, and one
 * for all streams with the same credential.  So a client hears only of changes
 * that concern it, and a revoked key's stream ends.
 *
 * The lists that clients ask for count too.  A client may get one that is gone
 * again before the next epoch, and would otherwise keep it.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xlogrecovery.h"

#include "gateway/subscription.h"
#include "pool/pool.h"
#include "protocol/response.h"

/*
 * How long an epoch lasts at least: if policy has changed, and if only DDL or a
 * standby's replay says that something may have.
 */
constexpr int SHORT_EPOCH_MS = 100;
constexpr int LONG_EPOCH_MS = 2000;

/* How long to wait after a job that told us nothing. */
constexpr int RETRY_MS = 2000;

typedef struct Subscription
{
	McpTask task;
	McpMessage listen;
	McpDigest tools;
	uint64 epoch; /* the list is as of this one */
	uint64 fetching;
	McpInstant retry_at;
} Subscription;

static const McpTaskKind subscription_kind;

static uint64 epoch = 1;
static bool may_be_stale;

static void
fetch(McpTask *task)
{
	((Subscription *) task)->fetching = epoch;
	mcp_task_submit(task, &(McpJob) {.kind = MCP_JOB_LIST_TOOLS});
}

static void
send_message(Subscription *subscription,
			 void (*write)(StringInfo out, const McpMessage *request))
{
	StringInfoData event;

	initStringInfo(&event);
	write(&event, &subscription->listen);
	(void) mcp_http_send_event(subscription->task.request, &event);
	pfree(event.data);
}

static void
set_heartbeat(McpTask *task)
{
	/* On a whole second, so that many streams share one wake-up. */
	McpInstant at = mcp_after(mcp_now, MCP_HEARTBEAT_MS);

	mcp_task_set_alarm(task, at - at % 1000000);
}

static void
on_alarm(McpTask *task)
{
	if (mcp_http_send_event(task->request, NULL))
		set_heartbeat(task);
	else
		mcp_task_hang_up(task);
}

static void
on_closing(McpTask *task)
{
	Subscription *subscription = (Subscription *) task;

	if (subscription->listen.id.start != NULL)
		send_message(subscription, mcp_write_listen_result);
	mcp_task_hang_up(task);
}

static void
open_stream(Subscription *subscription, const McpReply *reply)
{
	McpTask *task = &subscription->task;
	McpError error = {503, MCP_ERROR_REFUSED,
					  "Half of mcpsql.max_connections already hold streams."};

	if (reply->status != MCP_REPLY_OK)
		error = mcp_reply_error(&subscription->listen, reply);
	if (reply->status != MCP_REPLY_OK || !mcp_task_make_lasting(task))
	{
		mcp_task_fail(task, subscription->listen.id, &error, reply);
		return;
	}
	mcp_digest(reply->body, reply->body_len, &subscription->tools);
	subscription->epoch = subscription->fetching;
	if (subscription->listen.id.start != NULL)
		send_message(subscription, mcp_write_listen_acknowledged);
	else
		(void) mcp_http_send_event(task->request, NULL);
	set_heartbeat(task);
}

/*
 * Tell the caller's open streams if this list is not the last that they know
 * of.  It is as of that epoch, or of an unknown one if that is 0.
 */
static void
share_list(const McpCaller *caller, const McpReply *list, uint64 as_of)
{
	McpDigest tools;
	dlist_iter iter;

	mcp_digest(list->body, list->body_len, &tools);
	dlist_foreach(iter, &mcp_tasks)
	{
		McpTask *task = dlist_container(McpTask, node, iter.cur);
		Subscription *stream = (Subscription *) task;

		if (task->kind != &subscription_kind || !task->lasting ||
			!mcp_same_credential(&task->caller, caller))
			continue;
		if (mcp_digest_equal(&stream->tools, &tools))
			stream->epoch = Max(stream->epoch, as_of);
		else
		{
			if (stream->listen.wants_tools)
				send_message(stream, mcp_write_tools_changed);
			stream->tools = tools;
			stream->epoch = as_of;
			may_be_stale = true;
		}
	}
}

void
mcp_subscriptions_note_list(const McpCaller *caller, const McpReply *list)
{
	if (mcp_lasting_tasks() > 0)
		share_list(caller, list, 0);
}

static void
on_answered(McpTask *task, const McpReply *reply)
{
	Subscription *subscription = (Subscription *) task;

	may_be_stale = true;
	if (!task->request->streaming)
		open_stream(subscription, reply);
	else if (reply->status == MCP_REPLY_OK)
		share_list(&task->caller, reply, subscription->fetching);
	else if (reply->status == MCP_REPLY_BUSY ||
			 reply->status == MCP_REPLY_RATE_LIMITED)
		subscription->retry_at = mcp_after(mcp_now, RETRY_MS);
	else
		on_closing(task);
	mcp_task_release(task);
}

static const McpTaskKind subscription_kind = {on_answered, on_alarm, NULL,
											  on_closing};

/* Returns when to look again, if nothing wakes us. */
static McpInstant
advance_epoch(void)
{
	static uint64 seen_policy;
	static uint64 seen_other;
	static McpInstant began_at;
	bool standby = RecoveryInProgress();
	uint64 policy = mcp_pool_changes(MCP_CHANGE_POLICY);
	uint64 other = standby ? GetXLogReplayRecPtr(NULL)
						   : mcp_pool_changes(MCP_CHANGE_CATALOGS);

	if (policy != seen_policy || other != seen_other)
	{
		McpInstant ends_at = mcp_after(
			began_at, policy != seen_policy ? SHORT_EPOCH_MS : LONG_EPOCH_MS);

		if (mcp_now < ends_at)
			return ends_at;
		seen_policy = policy;
		seen_other = other;
		began_at = mcp_now;
		epoch++;
		may_be_stale = true;
	}
	return standby ? mcp_after(mcp_now, LONG_EPOCH_MS) : MCP_NEVER;
}

void
mcp_subscription_start(McpRequest *request, const McpCaller *caller,
					   const McpMessage *listen)
{
	Subscription *subscription = mcp_task_start(request, &subscription_kind,
												sizeof(Subscription), caller);

	subscription->listen =
		listen != NULL ? *listen : (McpMessage) {.wants_tools = true};
	fetch(&subscription->task);
}

McpInstant
mcp_subscriptions_check(void)
{
	Subscription *stalest = NULL;
	McpInstant due;
	dlist_iter iter;

	if (mcp_lasting_tasks() == 0)
		return MCP_NEVER;
	due = advance_epoch();
	if (!may_be_stale)
		return due;

	may_be_stale = false;
	dlist_foreach(iter, &mcp_tasks)
	{
		McpTask *task = dlist_container(McpTask, node, iter.cur);
		Subscription *subscription = (Subscription *) task;

		if (task->kind != &subscription_kind || !task->lasting ||
			subscription->epoch == epoch)
			continue;
		may_be_stale = true;
		if (task->slot != NULL)
			return due;
		if (subscription->retry_at > mcp_now)
			due = Min(due, subscription->retry_at);
		else if (stalest == NULL || subscription->epoch < stalest->epoch)
			stalest = subscription;
	}
	if (stalest != NULL)
		mcp_task_run(&stalest->task, fetch);
	return due;
}
