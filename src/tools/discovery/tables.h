/*
 * tables.h
 *		Which tables discovery shows, for use within discovery.
 */
#ifndef MCP_TOOLS_DISCOVERY_TABLES_H
#define MCP_TOOLS_DISCOVERY_TABLES_H

#include "tools/discovery/catalog.h"

/* Fill in one table, with palloc'd strings.  False if it is not shown. */
extern bool mcp_read_table(const McpRules *rules, Oid relation,
						   McpTable *table);

/* Is it a partition that the key sees as a part of its parent? */
extern bool mcp_table_is_folded(const McpRules *rules, Oid relation);

/* "schema.table" as SQL needs it, palloc'd. */
extern char *mcp_table_label(const McpTable *table);

/* "Did you mean ...?" for a table, or NULL.  The schema may be NULL. */
extern char *mcp_table_hint(const McpKey *key, const char *schema,
							const char *name);

#endif
