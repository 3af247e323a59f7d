/*
 * management_log.c
 *		The audit record of a management function.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "admin/names.h"
#include "audit/audit.h"
#include "audit/journal.h"
#include "base/shmem.h"

PG_FUNCTION_INFO_V1(mcp_sql_log_management);

/* A standby has no transaction to commit with, so there it is journalled. */
Datum
mcp_sql_log_management(PG_FUNCTION_ARGS)
{
	McpAuditRecord record = mcp_audit_record(NULL, GetCurrentTimestamp());

	if (!PG_ARGISNULL(0))
		record.action = text_to_cstring(PG_GETARG_TEXT_PP(0));
	if (!PG_ARGISNULL(1))
		record.statement = text_to_cstring(PG_GETARG_TEXT_PP(1));
	if (!PG_ARGISNULL(2))
		record.client_addr = text_to_cstring(PG_GETARG_TEXT_PP(2));
	record.role = GetUserNameFromId(mcp_caller(), false);

	if (RecoveryInProgress())
	{
		mcp_require_preload();
		mcp_audit_append(MyDatabaseId, &record);
		mcp_journal_close();
	}
	else
	{
		PreventCommandIfReadOnly("a management function");
		mcp_audit_insert(&record);
	}
	PG_RETURN_VOID();
}
