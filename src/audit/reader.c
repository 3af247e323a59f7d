/*
 * reader.c
 *		The journal as SQL sees it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "audit/drain.h"
#include "audit/fold.h"
#include "audit/journal.h"
#include "audit/table.h"
#include "base/shmem.h"

/* This database's segments, with the counts of folded rows up to date. */
static List *
own_segments(void)
{
	mcp_require_preload();
	mcp_fold_flush(true);
	mcp_journal_close();
	return mcp_journal_segments(MyDatabaseId);
}

/*
 * Return a segment's entries, less those that the query sees in the table.
 * False if the segment is gone.
 */
static bool
return_segment(ReturnSetInfo *result, Relation table, const McpSegment *segment)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "mcpsql segment", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	int count;
	size_t damaged;
	McpEntry *entries = mcp_segment_read(segment, &count, &damaged);
	bool found = entries != NULL;

	CHECK_FOR_INTERRUPTS();
	count = mcp_audit_table_missing(table, GetActiveSnapshot(), entries, count);
	for (int i = 0; i < count; i++)
	{
		Datum values[MCP_AUDIT_COLUMNS];
		bool nulls[MCP_AUDIT_COLUMNS];

		mcp_entry_row(&entries[i], values, nulls);
		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return found;
}

static void
return_drained(ReturnSetInfo *result, Relation table, const McpDrain *drain)
{
	McpAuditScan scan =
		mcp_audit_scan_begin(table, SnapshotSelf, drain->first, drain->last);
	HeapTuple row;

	while ((row = mcp_audit_scan_next(&scan)) != NULL)
	{
		if (HeapTupleHeaderGetXmin(row->t_data) == drain->xid)
			tuplestore_puttuple(result->setResult, row);
	}
	mcp_audit_scan_end(&scan);
}

static bool
has_segment(const List *segments, int64 number)
{
	ListCell *cell;

	foreach(cell, segments)
	{
		if (((const McpSegment *) lfirst(cell))->number == number)
			return true;
	}
	return false;
}

static Relation
start_result(FunctionCallInfo fcinfo)
{
	InitMaterializedSRF(fcinfo, 0);
	mcp_entry_check_shape(((ReturnSetInfo *) fcinfo->resultinfo)->setDesc);
	return mcp_audit_table_open(AccessShareLock, true);
}

/* A view's functions run as its reader, so everyone may execute ours. */
static void
require_view_privilege(void)
{
	Oid view =
		get_relname_relid("audit_log", get_namespace_oid("mcpsql", false));
	AclResult allowed = pg_class_aclcheck(view, GetUserId(), ACL_SELECT);

	if (allowed != ACLCHECK_OK)
		aclcheck_error(allowed, OBJECT_VIEW, "audit_log");
}

PG_FUNCTION_INFO_V1(mcp_sql_audit_journal);

/*
 * The records that the query's snapshot does not show in the table: those in
 * the journal, and those that have left it since the snapshot was taken.
 */
Datum
mcp_sql_audit_journal(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	Relation table;
	List *segments;
	List *drains;
	ListCell *cell;

	require_view_privilege();
	table = start_result(fcinfo);
	segments = own_segments();
	foreach(cell, segments)
	{
		if (!return_segment(result, table, lfirst(cell)))
			segments = foreach_delete_current(segments, cell);
	}

	drains = mcp_recent_drains();
	foreach(cell, drains)
	{
		McpDrain *drain = lfirst(cell);

		if (XidInMVCCSnapshot(drain->xid, GetActiveSnapshot()) &&
			!has_segment(segments, drain->segment))
			return_drained(result, table, drain);
	}
	table_close(table, AccessShareLock);
	return (Datum) 0;
}

PG_FUNCTION_INFO_V1(mcp_sql_audit_journal_size);

Datum
mcp_sql_audit_journal_size(PG_FUNCTION_ARGS)
{
	List *segments = own_segments();
	int64 size = 0;
	ListCell *cell;

	foreach(cell, segments)
		size += mcp_segment_size(lfirst(cell));
	PG_RETURN_INT64(size);
}

/* Returns a mark for all that the journal holds now; 0 if it is empty. */
static int64
seal_journal(void)
{
	List *segments = own_segments();
	int64 mark = segments == NIL ? 0 : ((McpSegment *) llast(segments))->number;

	mcp_journal_seal(mark);
	return mark;
}

PG_FUNCTION_INFO_V1(mcp_sql_seal_audit_journal);

Datum
mcp_sql_seal_audit_journal(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(seal_journal());
}

/* The sealed segments up to a mark. */
static List *
segments_through(int64 mark)
{
	List *segments = own_segments();
	ListCell *cell;

	foreach(cell, segments)
	{
		McpSegment *segment = lfirst(cell);

		if (!segment->sealed || segment->number > mark)
			segments = foreach_delete_current(segments, cell);
	}
	return segments;
}

PG_FUNCTION_INFO_V1(mcp_sql_sealed_audit);

Datum
mcp_sql_sealed_audit(PG_FUNCTION_ARGS)
{
	Relation table = start_result(fcinfo);
	List *segments = segments_through(PG_GETARG_INT64(0));
	ListCell *cell;

	foreach(cell, segments)
		(void) return_segment((ReturnSetInfo *) fcinfo->resultinfo, table,
							  lfirst(cell));
	table_close(table, AccessShareLock);
	return (Datum) 0;
}

/* Returns the bytes freed. */
static int64
remove_through(int64 mark)
{
	List *segments = segments_through(mark);
	int64 size = 0;
	ListCell *cell;

	foreach(cell, segments)
	{
		size += mcp_segment_size(lfirst(cell));
		mcp_segment_remove(lfirst(cell));
	}
	return size;
}

PG_FUNCTION_INFO_V1(mcp_sql_remove_sealed_audit);

Datum
mcp_sql_remove_sealed_audit(PG_FUNCTION_ARGS)
{
	if (!RecoveryInProgress())
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("cannot trim the audit journal of a primary"),
				 errdetail("A primary moves its journal to the table.")));
	PG_RETURN_INT64(remove_through(PG_GETARG_INT64(0)));
}

/* The extension that this transaction has created. */
static Oid created;

/* Not before the commit: a rollback may bring the old extension back. */
static void
discard_at_commit(XactEvent event, void *arg)
{
	Oid extension = created;

	created = InvalidOid;
	if (event == XACT_EVENT_PRE_COMMIT && OidIsValid(extension) &&
		get_extension_oid("mcpsql", true) == extension)
		(void) remove_through(seal_journal());
}

PG_FUNCTION_INFO_V1(mcp_sql_start_audit);

/* A new extension does not inherit the journal of one that was just dropped. */
Datum
mcp_sql_start_audit(PG_FUNCTION_ARGS)
{
	UnregisterXactCallback(discard_at_commit, NULL);
	RegisterXactCallback(discard_at_commit, NULL);
	created = CurrentExtensionObject;
	PG_RETURN_VOID();
}
