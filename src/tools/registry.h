/*
 * registry.h
 *		What the pipeline asks of the registry.
 */
#ifndef MCP_TOOLS_REGISTRY_H
#define MCP_TOOLS_REGISTRY_H

#include "tools/tool.h"

/* Every McpTool of this database, in a stable order.  Needs a transaction. */
extern List *mcp_all_tools(void);

/* The tool that serves a job; NULL if it names none that exists. */
extern const McpTool *mcp_tool_for_job(const McpJob *job);

extern void mcp_recall(McpJob *job);

/* Throws unless the tool is usable by the key. */
extern void mcp_tool_require(const McpTool *tool, const McpKey *key);

/* The smaller of the key's timeout and the tool's. */
extern int mcp_tool_timeout(const McpTool *tool, const McpKey *key);

/* Append the members of a tools/list result. */
extern void mcp_list_tools(const McpKey *key, McpOut *out);

#endif
