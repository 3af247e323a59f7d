/*
 * violation.h
 *		Keeping hidden names and values out of a constraint's error.
 */
#ifndef MCP_TOOLS_VIOLATION_H
#define MCP_TOOLS_VIOLATION_H

#include "policy/key.h"

/* For an error that names a table.  Needs a transaction. */
extern void mcp_censor_violation(const McpRules *rules, ErrorData *error);

#endif
