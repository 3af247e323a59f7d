/*
 * arguments.h
 *		Reading a tool's arguments as models really send them.
 */
#ifndef MCP_TOOLS_ARGUMENTS_H
#define MCP_TOOLS_ARGUMENTS_H

#include "sandbox/call.h"

/*
 * Names match in any letter case if no name matches exactly, and JSON null
 * counts as absent.  A value of the wrong type, or a missing required one, is
 * an ERRCODE_INVALID_PARAMETER_VALUE that says what would be right.
 */

/* The value, palloc'd; NULL if absent. */
extern JsonbValue *mcp_argument(const McpCall *call, const char *name,
								bool required);

/* A string; NULL if absent. */
extern char *mcp_argument_string(const McpCall *call, const char *name,
								 bool required);

/* An integer, or a string that holds one.  False if absent. */
extern bool mcp_argument_int64(const McpCall *call, const char *name,
							   bool required, int64 *value);

/* A boolean, or "true" or "false" in any case.  False if absent. */
extern bool mcp_argument_bool(const McpCall *call, const char *name);

/* Refuse any argument but these, which end with NULL. */
extern void mcp_expect_arguments(const McpCall *call, const char *const *names);

#endif
