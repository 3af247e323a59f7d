/*
 * approve.c
 *		Deciding a queued write from SQL.
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "admin/call.h"
#include "audit/audit.h"

PG_FUNCTION_INFO_V1(mcp_sql_run_approved);

Datum
mcp_sql_run_approved(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(mcp_call_from_sql(
		(McpJob) {.kind = MCP_JOB_APPROVE, .write_id = PG_GETARG_INT64(0)}));
}

static const char *
text_argument(FunctionCallInfo fcinfo, int n)
{
	return PG_ARGISNULL(n) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(n));
}

PG_FUNCTION_INFO_V1(mcp_sql_log_cancelled_write);

/* Audit a write that ended with no call of its tool. */
Datum
mcp_sql_log_cancelled_write(PG_FUNCTION_ARGS)
{
	McpAuditRecord record =
		mcp_audit_record(text_argument(fcinfo, 0), GetCurrentTimestamp());

	record.key_name = text_argument(fcinfo, 1);
	record.subject = text_argument(fcinfo, 2);
	record.role = text_argument(fcinfo, 3);
	record.tool = text_argument(fcinfo, 4);
	record.operation = text_argument(fcinfo, 5);
	record.statement = text_argument(fcinfo, 6);
	record.approval_status = text_argument(fcinfo, 7);
	record.approver = text_argument(fcinfo, 8);
	record.outcome = MCP_OUTCOME_CANCELLED;
	record.error_category = "approval";
	mcp_audit_insert(&record);
	PG_RETURN_VOID();
}
