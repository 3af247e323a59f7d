/*
 * suggest.h
 *		Did you mean: the nearest names that a key can see.
 */
#ifndef MCP_TOOLS_DISCOVERY_SUGGEST_H
#define MCP_TOOLS_DISCOVERY_SUGGEST_H

#include "sandbox/call.h"

/*
 * A hint for an unknown table or column in call->sql, or NULL.  Runs inside
 * the sandbox, in a transaction after the one that failed.
 */
extern char *mcp_suggest(const McpCall *call, const ErrorData *error);

#endif
