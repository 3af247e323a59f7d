/*
 * scan.h
 *		Reading the system catalogs without opening any user's table.
 *
 * Nothing is locked, so a table may vanish at any point; it then reads as
 * having no columns, keys or rights.  Results are palloc'd.
 */
#ifndef MCP_TOOLS_DISCOVERY_SCAN_H
#define MCP_TOOLS_DISCOVERY_SCAN_H

#include "access/genam.h"
#include "nodes/parsenodes.h"

#include "tools/discovery/catalog.h"

constexpr AclMode MCP_COLUMN_RIGHTS = ACL_SELECT | ACL_INSERT | ACL_UPDATE;

typedef struct McpScan
{
	Relation catalog;
	SysScanDesc scan;
} McpScan;

/*
 * Visit the rows whose "column", the first of "index", holds "value"; without
 * an index, every row.  The scan must run until mcp_scan_next() returns NULL,
 * which ends it.
 */
extern McpScan mcp_scan(Oid catalog, Oid index, AttrNumber column, Oid value);
extern HeapTuple mcp_scan_next(McpScan *scan);

/* Likewise, the rows of pg_depend that refer to a table or its columns. */
extern McpScan mcp_scan_dependents(Oid relation);

/* Which of these rights the role has on the table as a whole. */
extern AclMode mcp_table_rights(Oid role, Oid relation, AclMode rights);

/* Has the role one of these rights on the column, or on its table? */
extern bool mcp_column_right(Oid role, Oid relation, AttrNumber column,
							 AclMode rights);

/*
 * The columns that the key can see, without what takes further look-ups:
 * type_name, key_ordinal, meaning and description.
 */
extern McpColumn *mcp_scan_columns(const McpRules *rules, Oid relation,
								   int *count);

typedef struct McpUniqueIndex
{
	bool primary;
	List *columns; /* of attribute numbers */
} McpUniqueIndex;

/* The valid unique indexes on plain columns with no predicate, oldest first. */
extern List *mcp_scan_unique_indexes(Oid relation);

/* The labels of an enum, in order. */
extern List *mcp_scan_enum(Oid type);

#endif
