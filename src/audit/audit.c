/*
 * audit.c
 *		The ways to make a record: to the journal, or within a transaction.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "audit/drain.h"
#include "audit/fold.h"
#include "audit/journal.h"
#include "audit/table.h"

void
mcp_audit_init(void)
{
	mcp_journal_init();
	mcp_fold_init();
	mcp_drain_init();
}

McpAuditRecord
mcp_audit_record(const char *action, TimestampTz at)
{
	return (McpAuditRecord) {.at = at,
							 .action = action,
							 .outcome = MCP_OUTCOME_SUCCESS,
							 .duration_ms = -1,
							 .returned_rows = -1,
							 .affected_rows = -1};
}

static void
pack(StringInfo bytes, const McpAuditRecord *record)
{
	initStringInfo(bytes);
	mcp_entry_pack(bytes, record);
	mcp_entry_stamp(bytes->data, record->at, 1);
}

static void
append(Oid database, const McpAuditRecord *record, int elevel)
{
	StringInfoData bytes;

	pack(&bytes, record);
	(void) mcp_journal_write(database, bytes.data, bytes.len, elevel);
	pfree(bytes.data);
}

void
mcp_audit_append(Oid database, const McpAuditRecord *record)
{
	append(database, record, ERROR);
}

void
mcp_audit_append_folded(Oid database, const McpAuditRecord *record)
{
	if (!mcp_fold_count(database, record))
		append(database, record, LOG);
}

void
mcp_audit_insert(const McpAuditRecord *record)
{
	Relation table = mcp_audit_table_open(RowExclusiveLock, true);
	StringInfoData bytes;
	McpEntry entry;

	pack(&bytes, record);
	memcpy(&entry.header, bytes.data, sizeof(entry.header));
	entry.strings = bytes.data + sizeof(entry.header);

	/* A long statement is toasted, which takes a snapshot. */
	PushActiveSnapshot(GetTransactionSnapshot());
	mcp_audit_table_insert(table, &entry, 1);
	PopActiveSnapshot();
	table_close(table, NoLock);
	pfree(bytes.data);
}
