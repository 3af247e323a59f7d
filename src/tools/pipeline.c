/*
 * pipeline.c
 *		The one way from a job to its reply: authenticate, allow the tool,
 *		spend the budget, run in the sandbox, encode, audit.
 */
#include "postgres.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"

#include "policy/cache.h"
#include "policy/usage.h"
#include "sandbox/sandbox.h"
#include "sandbox/statement.h"
#include "tools/authenticate.h"
#include "tools/failure.h"
#include "tools/pipeline.h"
#include "tools/registry.h"
#include "tools/reply.h"

/* Time for looking up names after a failure. */
constexpr int CENSOR_TIMEOUT_MS = 2000;

/* The job in hand.  It is static so that it outlasts a longjmp. */
static struct
{
	McpJob job;
	McpCall call;
	McpReply *reply;
	bool (*admit)(const McpKey *key);
	bool parked;
	bool owes_audit; /* call.audit is started, and not yet recorded */
	bool timed_out;
	ErrorData *error;
	const char *failure; /* what the agent is told */
} serving;

static void
begin_transaction(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	MemoryContextSwitchTo(serving.call.context);
}

static void
end_transaction(bool commit)
{
	mcp_sandbox_end_transaction(commit);
	MemoryContextSwitchTo(serving.call.context);
}

static void
complete_record(void)
{
	McpAuditRecord *record = &serving.call.audit;

	record->duration_ms = (double) (GetCurrentTimestamp() - record->at) / 1000;
	if (record->tables == NIL)
		record->tables = mcp_facts.tables;
	record->contains_cte |= mcp_facts.contains_cte;
	record->contains_subquery |= mcp_facts.contains_subquery;
}

static void
count_call(void)
{
	const McpCall *call = &serving.call;

	if (call->key != NULL && call->tool != NULL)
		mcp_usage_count(call->key, call->tool->name,
						call->audit.outcome != MCP_OUTCOME_SUCCESS &&
							call->audit.outcome != MCP_OUTCOME_PENDING,
						call->audit.at, call->audit.duration_ms);
}

static void
journal_record(void)
{
	if (!serving.owes_audit)
		return;
	complete_record();
	mcp_audit_append(MyDatabaseId, &serving.call.audit);
	serving.owes_audit = false;
	count_call();
}

/* An executor that is terminated in the middle of a call still records it. */
static void
record_at_exit(int code, Datum arg)
{
	if (!serving.owes_audit)
		return;
	LWLockReleaseAll();
	serving.owes_audit = false;
	serving.call.audit.outcome = MCP_OUTCOME_CANCELLED;
	serving.call.audit.error_category = "terminated";
	complete_record();
	mcp_audit_append(MyDatabaseId, &serving.call.audit);
}

static const char *
from_client(const char *text)
{
	if (text == NULL || OidIsValid(serving.job.sql_caller) ||
		GetDatabaseEncoding() == PG_UTF8)
		return text;
	return pg_any_to_server(text, (int) strlen(text), PG_UTF8);
}

static Jsonb *
parse_arguments(const char *text)
{
	Jsonb *arguments = DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(text ? text : "{}")));

	if (!JB_ROOT_IS_OBJECT(arguments))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the arguments must be a JSON object")));
	return arguments;
}

static void
report_key(const McpKey *key)
{
	static NameData reported;

	if (strcmp(NameStr(reported), key->name) == 0)
		return;
	strlcpy(NameStr(reported), key->name, sizeof(reported));
	pgstat_report_appname(key->name);
}

static void
refuse_unknown_tool(void)
{
	McpCall *call = &serving.call;
	const char *name = serving.job.name ? serving.job.name : "";

	call->audit.tool =
		pnstrdup(name, pg_mbcliplen(name, (int) strlen(name), 128));
	call->audit.outcome = MCP_OUTCOME_DENIED;
	call->audit.error_category = "unknown_tool";
	mcp_reply_message(serving.reply, MCP_REPLY_INVALID_PARAMS,
					  psprintf("Unknown tool: %s", call->audit.tool));
}

static void
run_tool(void)
{
	McpCall *call = &serving.call;
	const McpTool *tool = call->tool;

	call->tool_name = call->audit.tool = tool->name;
	call->audit.action = tool->audit_action != NULL
							 ? tool->audit_action
							 : psprintf("mcp.%s.executed", tool->name);
	mcp_tool_require(tool, call->key);
	call->may_write = mcp_tool_may_write(tool, call->key);
	serving.job.arguments = from_client(serving.job.arguments);

	report_key(call->key);
	pgstat_report_activity(STATE_RUNNING, tool->name);
	mcp_sandbox_enter(call->key, mcp_tool_timeout(tool, call->key));
	call->arguments = parse_arguments(serving.job.arguments);
	mcp_reply_begin(call);
	tool->run(call);
	MemoryContextSwitchTo(call->context);
	mcp_sandbox_check_deadline();

	/* Whatever can fail must do so before the commit. */
	mcp_reply_finish(serving.reply, call);
}

static void
call_tool(void)
{
	McpCall *call = &serving.call;

	call->audit =
		mcp_caller_record("mcp.call.refused", &serving.job, call->key);
	serving.owes_audit = true;
	serving.job.name = from_client(serving.job.name);
	call->tool = mcp_tool_for_job(&serving.job);
	if (call->tool != NULL)
		run_tool();
	else if (serving.job.kind == MCP_JOB_APPROVE)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("tool \"%s\" no longer exists", serving.job.name)));
	else
		refuse_unknown_tool();
}

static void
list_tools(void)
{
	McpOut out;

	mcp_out_init(&out, false);
	mcp_list_tools(serving.call.key, &out);
	mcp_reply_members(serving.reply, &out);
}

static void
dispatch(void)
{
	const McpKey *key;

	if (serving.job.kind == MCP_JOB_APPROVE)
	{
		serving.call.audit =
			mcp_caller_record("mcp.call.refused", &serving.job, NULL);
		serving.owes_audit = true;
		mcp_recall(&serving.job);
	}
	key = serving.call.key = mcp_authenticate(&serving.job, serving.reply);
	if (key == NULL)
		return;

	if (serving.job.kind == MCP_JOB_AUTHENTICATE)
		mcp_reply_message(serving.reply, MCP_REPLY_OK, "");
	else if (serving.job.kind == MCP_JOB_LIST_TOOLS)
		list_tools();
	else if (!serving.admit(key))
		serving.parked = true;
	else if (serving.job.kind == MCP_JOB_APPROVE ||
			 mcp_within_rate(&serving.job, key, serving.reply))
		call_tool();
}

static void
serve(void)
{
	McpCall *call = &serving.call;

	begin_transaction();
	mcp_cache_refresh();
	dispatch();
	if (call->commit)
	{
		complete_record();
		mcp_audit_insert(&call->audit);
		end_transaction(true);
		serving.owes_audit = false;
		return;
	}
	end_transaction(false);
	journal_record();
}

/* Run a step.  If it throws, clean up and return the error. */
static ErrorData *
attempt(void (*step)(void))
{
	ErrorData *volatile error = NULL;

	PG_TRY();
	{
		step();
	}
	PG_CATCH();
	{
		int category = ERRCODE_TO_CATEGORY(geterrcode());

		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(serving.call.context);
		serving.timed_out =
			geterrcode() == ERRCODE_QUERY_CANCELED && mcp_sandbox_timed_out();

		/* The audit has the caller's mistakes; the log gets our own. */
		if (category == ERRCODE_INTERNAL_ERROR ||
			category == ERRCODE_SYSTEM_ERROR ||
			(step != serve && category != ERRCODE_OPERATOR_INTERVENTION) ||
			(step == serve && !serving.owes_audit))
			EmitErrorReport();

		/* Abort first: after running out of memory, that makes room. */
		AbortOutOfAnyTransaction();
		LWLockReleaseAll();
		MemoryContextSwitchTo(serving.call.context);
		error = CopyErrorData();
		FlushErrorState();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();

	HOLD_INTERRUPTS();
	mcp_sandbox_leave();
	InterruptHoldoffCount = 0;
	QueryCancelPending = false;
	return error;
}

static void
censor(void)
{
	begin_transaction();
	mcp_sandbox_enter(serving.call.key, CENSOR_TIMEOUT_MS);
	mcp_failure_censor(&serving.call, serving.error);
	end_transaction(false);
}

static void
tell_failure(void)
{
	McpCall *call = &serving.call;
	const McpTool *tool = call->tool;
	int code = serving.error->sqlerrcode;

	serving.failure =
		psprintf("%s%s", tool && tool->error_prefix ? tool->error_prefix : "",
				 mcp_failure_text(call, serving.error));
	if (mcp_job_is_for_resources(&serving.job))
	{
		mcp_reply_message(
			serving.reply,
			code == ERRCODE_UNDEFINED_OBJECT ? MCP_REPLY_UNKNOWN_RESOURCE
			: code == ERRCODE_INVALID_PARAMETER_VALUE ? MCP_REPLY_INVALID_PARAMS
													  : MCP_REPLY_FAILED,
			serving.failure);
		return;
	}
	call->is_error = true;
	call->notice = call->prompt = NULL;
	mcp_reply_begin(call);
	if (tool != NULL && tool->fail != NULL)
		tool->fail(call, serving.error);
	else
		mcp_out_text(&call->out, serving.failure);
	mcp_reply_finish(serving.reply, call);
}

static void
notify_tool(void)
{
	serving.call.on_failure(&serving.call, serving.failure);
}

static void
fail_job(const char *message)
{
	mcp_reply_message(serving.reply, MCP_REPLY_FAILED, message);
}

static void
handle_failure(void)
{
	McpCall *call = &serving.call;
	ErrorData *error = serving.error;

	if (!serving.owes_audit)
	{
		fail_job(
			"The request could not be served; the server log has the reason.");
		return;
	}
	mcp_failure_audit(&call->audit, error, serving.timed_out);
	call->audit.returned_rows = call->audit.affected_rows = -1;
	if (serving.timed_out)
		error->message = "canceling statement due to statement timeout";
	if (attempt(journal_record) != NULL)
	{
		serving.owes_audit = false;
		fail_job(
			"The call was refused because it could not be audited; the server log has the reason.");
		return;
	}

	if (call->key != NULL && mcp_failure_needs_censor(error) &&
		attempt(censor) != NULL)
	{
		error->message = "the statement failed";
		error->detail = error->hint = NULL;
	}
	if (attempt(tell_failure) != NULL)
		fail_job("The call failed with a message that is not valid in UTF-8.");
	else if (call->on_failure != NULL)
		(void) attempt(notify_tool);
}

bool
mcp_pipeline_serve(const McpJob *job, bool (*admit)(const McpKey *key),
				   McpReply *reply)
{
	static bool exit_registered;

	if (!exit_registered)
	{
		before_shmem_exit(record_at_exit, 0);
		exit_registered = true;
	}
	memset(&serving, 0, sizeof(serving));
	serving.job = *job;
	serving.call.context = CurrentMemoryContext;
	serving.call.job = &serving.job;
	serving.admit = admit;
	serving.reply = reply;
	*reply = (McpReply) {};
	mcp_facts = (McpFacts) {};

	serving.error = attempt(serve);
	if (serving.error != NULL)
		handle_failure();
	else if (serving.call.commit)
		count_call();

	MemoryContextSwitchTo(serving.call.context);
	if (serving.call.tool != NULL)
		pgstat_report_activity(STATE_IDLE, NULL);
	return !serving.parked;
}
