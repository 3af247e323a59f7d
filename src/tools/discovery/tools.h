/*
 * tools.h
 *		The discovery tools, and what they share.
 */
#ifndef MCP_TOOLS_DISCOVERY_TOOLS_H
#define MCP_TOOLS_DISCOVERY_TOOLS_H

#include "tools/discovery/catalog.h"
#include "tools/tool.h"

extern const McpTool mcp_get_schemas_tool;
extern const McpTool mcp_get_tables_tool;
extern const McpTool mcp_get_columns_tool;
extern const McpTool mcp_search_schema_tool;
extern const McpTool mcp_explain_sql_tool;

/* Register the jobs behind MCP resources and completions. */
extern void mcp_resources_init(void);

/*
 * Append a JSON array of the columns from number "first" on, as far as they
 * keep out->size within "max_size".  Returns the notice, or NULL if all fit.
 */
extern char *mcp_write_columns(McpOut *out, size_t max_size,
							   const McpTableDetail *table, int first);

/* The error for a result of which not even the first entry fits. */
extern void mcp_refuse_result_size(size_t max_size);

#endif
