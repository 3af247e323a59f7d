/*
 * exchange.c
 *		Serving the messages of one POST, and the DELETE that ends a session.
 *
 * A batch's messages are served in order, one job at a time.  Only an executor
 * can authenticate, so even a message that we can answer ourselves needs one.
 */
#include "postgres.h"

#include "gateway/exchange.h"
#include "gateway/metrics.h"
#include "gateway/settings.h"
#include "gateway/subscription.h"
#include "protocol/response.h"

/* A larger result is sent from shared memory, where the executor left it. */
constexpr int MAX_COPIED_RESULT = 32768;

/* A client that retries in a tight loop would keep us and an executor busy. */
constexpr int RATE_PAUSE_MS = 20;

typedef struct Exchange
{
	McpTask task;
	McpPost post;
	int current; /* the message being served */
	bool authenticated;
	bool silenced;		/* a request was cancelled instead of answered */
	StringInfoData out; /* the responses so far */
	McpReply *refusal;	/* to be sent when the alarm goes off */

	/* While a legacy client shows our question: its id, and when it lapses. */
	McpSpan question;
	McpInstant question_until;
	bool answer_waits; /* its answer has come, and awaits the alarm */
} Exchange;

static const McpTaskKind exchange_kind;

static void proceed(Exchange *exchange);

static inline McpMessage *
current_message(const Exchange *exchange)
{
	return &exchange->post.messages[exchange->current];
}

static StringInfo
next_response(Exchange *exchange)
{
	if (exchange->post.batch)
		appendStringInfoChar(&exchange->out, exchange->out.len ? ',' : '[');
	return &exchange->out;
}

static void
finish(Exchange *exchange)
{
	McpRequest *request = exchange->task.request;
	StringInfo out = &exchange->out;

	if (exchange->post.batch && out->len > 0)
		appendStringInfoChar(out, ']');
	mcp_task_release(&exchange->task);
	mcp_task_end(&exchange->task);

	if (request->streaming || (out->len == 0 && exchange->silenced))
	{
		if (out->len > 0)
			(void) mcp_http_send_event(request, out);
		mcp_http_end_stream(request);
	}
	else
		mcp_http_respond(request, out->len > 0 ? 200 : 202,
						 out->len > 0 ? MCP_JSON : NULL,
						 &(McpBytes) {out->data, out->len}, 1);
}

static void
advance(Exchange *exchange)
{
	exchange->current++;
	proceed(exchange);
}

/* A batch has one status, so once it is under way errors go in its body. */
static void
fail_message(Exchange *exchange, const McpError *error, const McpReply *reply)
{
	const McpMessage *message = current_message(exchange);

	if (!exchange->post.batch)
		mcp_task_fail(&exchange->task, message->id, error, reply);
	else if (reply != NULL && error->status != 200 && exchange->current == 0)
		mcp_task_fail(&exchange->task, (McpSpan) {}, error, reply);
	else
	{
		if (message->id.start != NULL || reply == NULL)
			mcp_write_error(next_response(exchange), message->id, error);
		advance(exchange);
	}
}

static void
refuse(Exchange *exchange, const McpReply *reply)
{
	McpError error = mcp_reply_error(current_message(exchange), reply);

	fail_message(exchange, &error, reply);
}

static void
refuse_after_pause(Exchange *exchange, const McpReply *reply)
{
	exchange->refusal = palloc(sizeof(McpReply));
	*exchange->refusal = *reply;
	exchange->refusal->body = pstrdup(reply->body);
	mcp_task_release(&exchange->task);
	mcp_task_set_alarm(&exchange->task, mcp_after(mcp_now, RATE_PAUSE_MS));
}

static McpJobKind
job_kind(const McpMessage *message)
{
	if (message->error.code != MCP_ERROR_NONE)
		return MCP_JOB_AUTHENTICATE;
	switch (message->method)
	{
		case MCP_METHOD_CALL_TOOL:
			return MCP_JOB_CALL_TOOL;
		case MCP_METHOD_LIST_TOOLS:
			return MCP_JOB_LIST_TOOLS;
		case MCP_METHOD_LIST_RESOURCES:
			return MCP_JOB_LIST_RESOURCES;
		case MCP_METHOD_READ_RESOURCE:
			return MCP_JOB_READ_RESOURCE;
		case MCP_METHOD_COMPLETE:
			return MCP_JOB_COMPLETE;
		default:
			return MCP_JOB_AUTHENTICATE;
	}
}

static void
submit(Exchange *exchange)
{
	const McpMessage *message = current_message(exchange);
	McpJob job = {.kind = job_kind(message),
				  .can_ask = message->traits.can_ask ||
							 exchange->task.caller.session.traits.can_ask,
				  .answer = message->answer,
				  .state = message->state};

	/* There is no way to put a question from within a batch. */
	job.can_ask &= !exchange->post.batch;
	if (job.kind == MCP_JOB_CALL_TOOL)
		job.name = message->name;
	if (job.kind != MCP_JOB_AUTHENTICATE && job.kind != MCP_JOB_LIST_TOOLS)
		job.arguments =
			pnstrdup(message->arguments.start, message->arguments.len);
	mcp_task_submit(&exchange->task, &job);
}

/* Repeat the call with what the person said. */
static void
settle(Exchange *exchange, McpAnswer answer)
{
	exchange->question = (McpSpan) {};
	current_message(exchange)->answer = answer;
	submit(exchange);
}

static void
withdraw_question(Exchange *exchange)
{
	StringInfoData event;

	initStringInfo(&event);
	mcp_write_cancelled(&event, exchange->question);
	(void) mcp_http_send_event(exchange->task.request, &event);
	settle(exchange, MCP_ANSWER_CANCEL);
}

static void
await_answer(Exchange *exchange)
{
	McpInstant heartbeat = mcp_after(mcp_now, MCP_HEARTBEAT_MS);

	mcp_task_set_alarm(&exchange->task,
					   Min(exchange->question_until, heartbeat));
}

/* Other requests act on this one through its alarm, so that no work nests. */
static void
on_alarm(McpTask *task)
{
	Exchange *exchange = (Exchange *) task;
	const McpMessage *message = current_message(exchange);

	if (exchange->refusal != NULL)
		refuse(exchange, exchange->refusal);
	else if (exchange->answer_waits)
	{
		exchange->answer_waits = false;
		submit(exchange);
	}
	else if (exchange->question.start == NULL)
	{
		/* A job that queues a write for review runs to its end. */
		if (message->cancelled && message->answer != MCP_ANSWER_CANCEL)
			advance(exchange);
	}
	else if (message->cancelled || mcp_now >= exchange->question_until)
		withdraw_question(exchange);
	else
	{
		(void) mcp_http_send_event(task->request, NULL);
		await_answer(exchange);
	}
}

/* The answer will come in another POST, while this one's stream stays open. */
static void
ask_legacy_client(Exchange *exchange, const McpReply *reply)
{
	McpTask *task = &exchange->task;
	char nonce[2 * MCP_NONCE_BYTES + 1];
	StringInfoData event;

	current_message(exchange)->state = pstrdup(reply->state);
	if (task->request->connection == NULL || !mcp_task_make_lasting(task))
	{
		settle(exchange, MCP_ANSWER_CANCEL);
		return;
	}
	mcp_nonce(nonce);
	exchange->question.start = psprintf("\"%s\"", nonce);
	exchange->question.len = strlen(exchange->question.start);
	exchange->question_until = mcp_after(mcp_now, mcp_approval_timeout);

	initStringInfo(&event);
	mcp_write_elicitation(&event, exchange->question, reply);
	mcp_task_release(task);
	(void) mcp_http_send_event(task->request, &event);
	await_answer(exchange);
}

/* Stop a request's work.  It gets no response. */
static void
cancel_message(Exchange *exchange, int index)
{
	exchange->post.messages[index].cancelled = true;
	exchange->silenced = true;
	mcp_task_set_alarm(&exchange->task, mcp_now);
}

/* Act on a cancellation or a response, if it is meant for this exchange. */
static bool
signal_exchange(Exchange *target, const McpMessage *signal,
				const McpCaller *sender)
{
	if (signal->method == MCP_METHOD_RESPONSE)
	{
		if (!mcp_span_equal(target->question, signal->target))
			return false;

		/* A token may have been renewed while the person was thinking. */
		if (sender->credential != NULL)
			target->task.caller.credential = MemoryContextStrdup(
				target->task.request->context, sender->credential);
		current_message(target)->answer = signal->answer;
		target->question = (McpSpan) {};
		target->answer_waits = true;
		mcp_task_set_alarm(&target->task, mcp_now);
		return true;
	}

	for (int i = target->current; i < target->post.count; i++)
		if (mcp_span_equal(target->post.messages[i].id, signal->target))
		{
			cancel_message(target, i);
			return true;
		}
	return false;
}

/*
 * Pass a cancellation or a response on to the call that it refers to.  Whoever
 * has that call's credential and session needs no authentication, so this works
 * while every executor is busy.
 */
static bool
pass_on(Exchange *exchange, const McpMessage *signal)
{
	const McpCaller *sender = &exchange->task.caller;
	dlist_iter iter;

	if (signal->target.start == NULL)
		return false;
	dlist_foreach(iter, &mcp_tasks)
	{
		McpTask *task = dlist_container(McpTask, node, iter.cur);

		if (task->kind == &exchange_kind && task != &exchange->task &&
			mcp_same_session(&task->caller, sender) &&
			(exchange->authenticated ||
			 mcp_same_credential(&task->caller, sender)) &&
			signal_exchange((Exchange *) task, signal, sender))
			return true;
	}
	return false;
}

static void
proceed(Exchange *exchange)
{
	for (; exchange->current < exchange->post.count; exchange->current++)
	{
		const McpMessage *message = current_message(exchange);

		if (message->cancelled || (message->error.code == MCP_ERROR_NONE &&
								   pass_on(exchange, message)))
			continue;
		if (!exchange->authenticated ||
			job_kind(message) != MCP_JOB_AUTHENTICATE)
		{
			submit(exchange);
			return;
		}
		if (message->error.code != MCP_ERROR_NONE)
		{
			fail_message(exchange, &message->error, NULL);
			return;
		}
		if (message->id.start != NULL)
			mcp_write_own_result(next_response(exchange), message);
	}
	finish(exchange);
}

static void
take_result(Exchange *exchange, const McpReply *reply)
{
	McpRequest *request = exchange->task.request;
	const McpMessage *message = current_message(exchange);
	const char *tail = mcp_result_tail(message);
	StringInfo out = next_response(exchange);

	mcp_write_result_head(out, message);
	if (message->method == MCP_METHOD_CALL_TOOL &&
		exchange->task.caller.session.traits.parses_text)
		appendStringInfoString(out, "\"structuredContent\":{},");
	if (reply->body_len > MAX_COPIED_RESULT && !exchange->post.batch &&
		!request->streaming)
	{
		McpBytes parts[] = {{out->data, out->len},
							{reply->body, reply->body_len},
							{tail, strlen(tail)}};

		mcp_task_end(&exchange->task);
		mcp_http_respond(request, 200, MCP_JSON, parts, lengthof(parts));
		return;
	}
	appendBinaryStringInfo(out, reply->body, (int) reply->body_len);
	appendStringInfoString(out, tail);
	advance(exchange);
}

static void
on_authenticated(Exchange *exchange, const McpReply *reply)
{
	const McpMessage *message = current_message(exchange);

	if (message->method == MCP_METHOD_INITIALIZE &&
		message->error.code == MCP_ERROR_NONE)
		mcp_reply_header(exchange->task.request, "Mcp-Session-Id",
						 mcp_session_issue(&reply->principal, message->revision,
										   message->traits));
	proceed(exchange);
}

static void
on_answered(McpTask *task, const McpReply *reply)
{
	Exchange *exchange = (Exchange *) task;
	const McpMessage *message = current_message(exchange);
	McpJobKind kind = job_kind(message);

	if (kind == MCP_JOB_CALL_TOOL && message->answer == MCP_ANSWER_NONE)
		mcp_metrics_time_call(task->request->received_at);
	if (kind == MCP_JOB_LIST_TOOLS && reply->status == MCP_REPLY_OK)
		mcp_subscriptions_note_list(&task->caller, reply);
	exchange->authenticated |= reply->status == MCP_REPLY_OK;

	if (message->cancelled)
		advance(exchange);
	else if (reply->status == MCP_REPLY_OK && kind == MCP_JOB_AUTHENTICATE)
		on_authenticated(exchange, reply);
	else if (reply->status == MCP_REPLY_OK)
		take_result(exchange, reply);
	else if (reply->status == MCP_REPLY_ASK &&
			 !mcp_revision_is_modern(message->revision))
		ask_legacy_client(exchange, reply);
	else if (reply->status == MCP_REPLY_ASK)
	{
		mcp_write_input_required(next_response(exchange), message, reply);
		advance(exchange);
	}
	else if (reply->status == MCP_REPLY_BUSY && kind == MCP_JOB_CALL_TOOL)
	{
		/* The model should read this, and try again. */
		mcp_write_tool_error(next_response(exchange), message, reply->body);
		advance(exchange);
	}
	else if (reply->status == MCP_REPLY_RATE_LIMITED && exchange->current == 0)
		refuse_after_pause(exchange, reply);
	else
		refuse(exchange, reply);
}

/*
 * Streams cannot be resumed, so nobody could ever read the result.  But what a
 * person has said in a legacy session still counts.
 */
static void
on_abandoned(McpTask *task)
{
	Exchange *exchange = (Exchange *) task;

	if (exchange->question.start != NULL)
		settle(exchange, MCP_ANSWER_CANCEL);
	else if (!task->request->streaming)
		mcp_task_hang_up(task);
}

static void
on_closing(McpTask *task)
{
	static const McpError error = {503, MCP_ERROR_REFUSED, MCP_CLOSING};
	Exchange *exchange = (Exchange *) task;

	mcp_task_fail(task,
				  exchange->post.batch ? (McpSpan) {}
									   : current_message(exchange)->id,
				  &error, NULL);
}

static const McpTaskKind exchange_kind = {on_answered, on_alarm, on_abandoned,
										  on_closing};

void
mcp_exchange_post(McpRequest *request, const McpCaller *caller,
				  const McpEnvelope *envelope)
{
	McpPost post =
		mcp_post_read(request->body.data, request->body.len, envelope);
	const McpMessage *first = post.messages;
	McpCaller claimed = *caller;
	Exchange *exchange;

	if (mcp_revision_is_modern(first->revision) ||
		first->method == MCP_METHOD_INITIALIZE)
	{
		claimed.has_session = false;
		claimed.session = (McpSession) {};
	}
	if (first->method == MCP_METHOD_LISTEN &&
		first->error.code == MCP_ERROR_NONE)
	{
		mcp_subscription_start(request, &claimed, first);
		return;
	}

	exchange =
		mcp_task_start(request, &exchange_kind, sizeof(Exchange), &claimed);
	exchange->post = post;
	initStringInfo(&exchange->out);
	if (!post.batch && first->error.status == 400)
		fail_message(exchange, &first->error, NULL);
	else
		proceed(exchange);
}

static void
end_with_session(McpTask *task)
{
	Exchange *exchange = (Exchange *) task;

	if (task->kind != &exchange_kind)
		mcp_task_hang_up(task);
	else
		for (int i = exchange->current; i < exchange->post.count; i++)
			cancel_message(exchange, i);
}

static void
on_delete_answered(McpTask *task, const McpReply *reply)
{
	dlist_mutable_iter iter;

	if (reply->status != MCP_REPLY_OK)
	{
		McpError error = mcp_reply_error(&(McpMessage) {}, reply);

		mcp_task_fail(task, (McpSpan) {}, &error, reply);
		return;
	}
	mcp_session_end(&task->caller.session);
	dlist_foreach_modify(iter, &mcp_tasks)
	{
		McpTask *other = dlist_container(McpTask, node, iter.cur);

		if (other->kind != task->kind &&
			mcp_same_session(&other->caller, &task->caller))
			end_with_session(other);
	}
	mcp_task_end(task);
	mcp_http_respond(task->request, 200, NULL, &(McpBytes) {"", 0}, 1);
}

void
mcp_exchange_delete(McpRequest *request, const McpCaller *caller)
{
	static const McpTaskKind kind = {on_delete_answered};

	if (!caller->has_session)
		mcp_http_refuse(request, 400, "DELETE needs an Mcp-Session-Id header.");
	else
		mcp_task_submit(mcp_task_start(request, &kind, sizeof(McpTask), caller),
						&(McpJob) {.kind = MCP_JOB_AUTHENTICATE});
}
