/*
 * table.c
 *		Reading and filling the audit table, below the level of SQL.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "audit/table.h"
#include "base/store.h"

/* Rows for one call of table_multi_insert(). */
constexpr int ROWS_PER_INSERT = 256;

/* Rows to step over in a scan before a new descent of the index is cheaper. */
constexpr int MAX_STEPS = 32;

#if PG_VERSION_NUM < 160000
#define ExecInsertIndexTuples(info, slot, estate, update, no_error, conflict,  \
							  arbiters, summarizing)                           \
	ExecInsertIndexTuples(info, slot, estate, update, no_error, conflict,      \
						  arbiters)
#endif

/* Looks past the privileges on the schema, which a key's role lacks. */
static Oid
store_relation(const char *name)
{
	Oid relation =
		get_relname_relid(name, get_namespace_oid("mcpsql_store", false));

	if (!OidIsValid(relation))
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_TABLE),
				 errmsg("relation \"mcpsql_store.%s\" does not exist", name)));
	return relation;
}

Relation
mcp_audit_table_open(LOCKMODE mode, bool wait)
{
	Oid relation;
	Relation table;

	mcp_store_lock();
	relation = store_relation("audit");
	if (!wait && !ConditionalLockRelationOid(relation, mode))
		return NULL;
	table = table_open(relation, mode);
	mcp_entry_check_shape(RelationGetDescr(table));
	return table;
}

McpAuditScan
mcp_audit_scan_begin(Relation table, Snapshot snapshot, TimestampTz first,
					 TimestampTz last)
{
	McpAuditScan scan;
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], MCP_AUDIT_COLUMN_AT, BTGreaterEqualStrategyNumber,
				F_TIMESTAMPTZ_GE, TimestampTzGetDatum(first));
	ScanKeyInit(&keys[1], MCP_AUDIT_COLUMN_AT, BTLessEqualStrategyNumber,
				F_TIMESTAMPTZ_LE, TimestampTzGetDatum(last));
	scan.index = index_open(store_relation("audit_pkey"), AccessShareLock);
	scan.scan = systable_beginscan_ordered(table, scan.index, snapshot,
										   lengthof(keys), keys);
	return scan;
}

HeapTuple
mcp_audit_scan_next(McpAuditScan *scan)
{
	CHECK_FOR_INTERRUPTS();
	return systable_getnext_ordered(scan->scan, ForwardScanDirection);
}

void
mcp_audit_scan_end(McpAuditScan *scan)
{
	systable_endscan_ordered(scan->scan);
	index_close(scan->index, AccessShareLock);
}

/* The next row's key, or one beyond all others. */
static McpEntryKey
next_key(McpAuditScan *scan, TupleDesc desc)
{
	HeapTuple row = mcp_audit_scan_next(scan);
	McpEntryKey key = {.at = DT_NOEND};
	Datum at;
	Datum id;
	bool at_null;
	bool id_null;

	if (row == NULL)
		return key;
	at = heap_getattr(row, MCP_AUDIT_COLUMN_AT, desc, &at_null);
	id = heap_getattr(row, MCP_AUDIT_COLUMN_ID, desc, &id_null);
	if (at_null || id_null)
		elog(ERROR, "audit row has a null key");
	key.at = DatumGetTimestampTz(at);
	key.id = *DatumGetUUIDP(id);
	return key;
}

/*
 * A merge of the entries with the index.  Usually the table has next to nothing
 * in their span of time, and this costs one descent for a whole segment.
 */
int
mcp_audit_table_missing(Relation table, Snapshot snapshot, McpEntry *entries,
						int count)
{
	TupleDesc desc = RelationGetDescr(table);
	TimestampTz last;
	McpAuditScan scan;
	McpEntryKey stored;
	int missing = 0;

	if (count == 0)
		return 0;
	last = entries[count - 1].header.key.at;
	scan =
		mcp_audit_scan_begin(table, snapshot, entries[0].header.key.at, last);
	stored = next_key(&scan, desc);

	for (int i = 0; i < count; i++)
	{
		const McpEntryKey *key = &entries[i].header.key;

		for (int steps = 0;
			 stored.at != DT_NOEND && mcp_entry_compare(&stored, key) < 0;
			 steps++)
		{
			if (steps == MAX_STEPS)
			{
				mcp_audit_scan_end(&scan);
				scan = mcp_audit_scan_begin(table, snapshot, key->at, last);
			}
			stored = next_key(&scan, desc);
		}
		if (mcp_entry_compare(&stored, key) != 0)
			entries[missing++] = entries[i];
	}
	mcp_audit_scan_end(&scan);
	return missing;
}

static void
insert_some(ResultRelInfo *target, EState *estate, TupleTableSlot **slots,
			const McpEntry *entries, int count)
{
	Relation table = target->ri_RelationDesc;
	MemoryContext caller =
		MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));

	for (int i = 0; i < count; i++)
	{
		mcp_entry_row(&entries[i], slots[i]->tts_values, slots[i]->tts_isnull);
		ExecStoreVirtualTuple(slots[i]);
	}
	table_multi_insert(table, slots, count, GetCurrentCommandId(true), 0, NULL);
	MemoryContextSwitchTo(caller);

	for (int i = 0; i < count; i++)
	{
		list_free(ExecInsertIndexTuples(target, slots[i], estate, false, false,
										NULL, NIL, false));
		ExecClearTuple(slots[i]);
	}
	ResetPerTupleExprContext(estate);
}

void
mcp_audit_table_insert(Relation table, const McpEntry *entries, int count)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ResultRelInfo *target = makeNode(ResultRelInfo);
	TupleTableSlot *slots[ROWS_PER_INSERT];

	InitResultRelInfo(target, table, 0, NULL, 0);
	ExecOpenIndices(target, false);
	for (int i = 0; i < Min(count, ROWS_PER_INSERT); i++)
		slots[i] = table_slot_create(table, &estate->es_tupleTable);

	for (int done = 0; done < count; done += ROWS_PER_INSERT)
	{
		CHECK_FOR_INTERRUPTS();
		insert_some(target, estate, slots, entries + done,
					Min(count - done, ROWS_PER_INSERT));
	}

	ExecCloseIndices(target);
	ExecResetTupleTable(estate->es_tupleTable, false);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}
