/*
 * result.h
 *		The envelope of the record tools' results and failures.
 */
#ifndef MCP_TOOLS_RECORDS_RESULT_H
#define MCP_TOOLS_RECORDS_RESULT_H

#include "writes/write.h"

/* Of our own, to tell them from the same fault inside a view or routine. */
#define ERRCODE_MCP_ENTITY_NOT_FOUND MAKE_SQLSTATE('M', 'C', '1', '0', '1')
#define ERRCODE_MCP_INVALID_ENTITY MAKE_SQLSTATE('M', 'C', '1', '0', '2')
#define ERRCODE_MCP_FIELD_NOT_FOUND MAKE_SQLSTATE('M', 'C', '1', '0', '3')

#define MCP_RESULT_VALUE "{\"value\":"
#define MCP_RESULT_END ",\"status\":\"success\"}"

/* How far the result may grow before MCP_RESULT_END. */
extern size_t mcp_result_room(const McpCall *call);

/* Open a result, and an array for up to "max_rows" rows within it. */
extern void mcp_result_open(McpCall *call, McpRows *rows, int64 max_rows);

/* Hand a write to mcp_write(), and report what came of it. */
extern void mcp_result_of_write(McpCall *call, const McpWrite *write,
								bool with_rows);

/* For McpTool.fail. */
extern void mcp_result_of_error(McpCall *call, const ErrorData *error);

/* A caller's text for a message, with "..." for the rest of a long one. */
extern const char *mcp_shown(const char *text);

/* Refuse an action, such as "read", on an entity. */
[[noreturn]] extern void mcp_refuse_action(const char *action,
										   const char *entity);

#endif
