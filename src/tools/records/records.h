/*
 * records.h
 *		The seven record tools.
 */
#ifndef MCP_TOOLS_RECORDS_RECORDS_H
#define MCP_TOOLS_RECORDS_RECORDS_H

#include "tools/tool.h"

extern const McpTool mcp_describe_entities_tool;
extern const McpTool mcp_read_records_tool;
extern const McpTool mcp_aggregate_records_tool;
extern const McpTool mcp_create_record_tool;
extern const McpTool mcp_update_record_tool;
extern const McpTool mcp_delete_record_tool;
extern const McpTool mcp_execute_entity_tool;

/* Register them, and the routines that are tools of their own. */
extern void mcp_records_init(void);

#endif
