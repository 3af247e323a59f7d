/*
 * tables.h
 *		Which tables discovery shows, for use within discovery.
 */
#ifndef MCP_TOOLS_DISCOVERY_TABLES_H
#define MCP_TOOLS_DISCOVERY_TABLES_H

#include "catalog/pg_class.h"

#include "tools/discovery/catalog.h"

/* Copy the fixed part of a table's row.  False if it is gone. */
[[nodiscard]] extern bool mcp_read_class(Oid relation,
										 FormData_pg_class *class);

/* The catalog's order of McpTables, for qsort(). */
extern int mcp_compare_tables(const void *a, const void *b);

/* Fill in one table, with palloc'd strings.  False if it is not shown. */
[[nodiscard]] extern bool mcp_read_table(const McpRules *rules, Oid relation,
										 McpTable *table);

/* For a partition, its topmost parent that the key sees; else the table. */
extern Oid mcp_listed_as(const McpRules *rules, Oid relation);

/* "schema.table" as SQL needs it, palloc'd. */
extern char *mcp_table_label(const McpTable *table);

/* "Did you mean ...?" for a table, or NULL.  The schema may be NULL. */
extern char *mcp_table_hint(const McpKey *key, const char *schema,
							const char *name);

#endif
