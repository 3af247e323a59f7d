/*
 * call.c
 *		Running a tool from SQL.
 */
#include "postgres.h"

#include "fmgr.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "admin/call.h"
#include "admin/names.h"
#include "pool/queue.h"

static int
refusal_code(McpReplyStatus status)
{
	switch (status)
	{
		case MCP_REPLY_UNAUTHORIZED:
			return ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION;
		case MCP_REPLY_FORBIDDEN:
			return ERRCODE_INSUFFICIENT_PRIVILEGE;
		case MCP_REPLY_RATE_LIMITED:
			return ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
		case MCP_REPLY_INVALID_PARAMS:
			return ERRCODE_INVALID_PARAMETER_VALUE;
		case MCP_REPLY_BUSY:
			return ERRCODE_INSUFFICIENT_RESOURCES;
		case MCP_REPLY_CANCELLED:
			return ERRCODE_QUERY_CANCELED;
		default:
			return ERRCODE_SYSTEM_ERROR;
	}
}

Jsonb *
mcp_call_from_sql(McpJob job)
{
	McpReply reply;
	const char *body;

	job.sql_caller = mcp_caller();
	mcp_queue_run(&job, &reply);
	body = pg_any_to_server(reply.body, (int) reply.body_len, PG_UTF8);
	if (reply.status != MCP_REPLY_OK)
		ereport(ERROR, (errcode(refusal_code(reply.status)), errmsg("%s", body),
						reply.status == MCP_REPLY_UNAUTHORIZED
							? errhint("Its status is in mcpsql.keys.")
							: 0));
	return DatumGetJsonbP(
		DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("{%s}", body))));
}

PG_FUNCTION_INFO_V1(mcp_sql_call_tool);

Datum
mcp_sql_call_tool(PG_FUNCTION_ARGS)
{
	McpJob job = {.kind = MCP_JOB_CALL_TOOL,
				  .credential = text_to_cstring(PG_GETARG_TEXT_PP(0)),
				  .name = text_to_cstring(PG_GETARG_TEXT_PP(1)),
				  .arguments = text_to_cstring(PG_GETARG_TEXT_PP(2))};

	PG_RETURN_JSONB_P(mcp_call_from_sql(job));
}
