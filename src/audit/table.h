/*
 * table.h
 *		Reading and filling the audit table, below the level of SQL.
 */
#ifndef MCP_AUDIT_TABLE_H
#define MCP_AUDIT_TABLE_H

#include "access/genam.h"
#include "utils/relcache.h"

#include "audit/entry.h"

/* Open mcpsql_store.audit.  Unless "wait", NULL if the lock is not free. */
extern Relation mcp_audit_table_open(LOCKMODE mode, bool wait);

/* Scan the rows from one time to another, both included, in key order. */
typedef struct McpAuditScan
{
	Relation index;
	SysScanDesc scan;
} McpAuditScan;

extern McpAuditScan mcp_audit_scan_begin(Relation table, Snapshot snapshot,
										 TimestampTz first, TimestampTz last);
extern HeapTuple mcp_audit_scan_next(McpAuditScan *scan);
extern void mcp_audit_scan_end(McpAuditScan *scan);

/*
 * Of entries in key order, keep those that the snapshot does not show in the
 * table.  Returns their number.
 */
extern int mcp_audit_table_missing(Relation table, Snapshot snapshot,
								   McpEntry *entries, int count);

/* Needs an active snapshot, and no privileges. */
extern void mcp_audit_table_insert(Relation table, const McpEntry *entries,
								   int count);

#endif
