/*
 * access.h
 *		Which tables and functions a key's rules allow.
 */
#ifndef MCP_POLICY_ACCESS_H
#define MCP_POLICY_ACCESS_H

#include "policy/key.h"

/*
 * Do the table list and the hiding rules allow this relation?  The role's
 * privileges are a separate matter, which PostgreSQL checks.
 */
extern bool mcp_table_allowed(const McpRules *rules, Oid relation);

/* Allowed, and the role has USAGE on its schema and some right to its data. */
extern bool mcp_table_visible(const McpRules *rules, Oid relation);

/* May a statement call this function?  Writes may call a few more. */
extern bool mcp_function_allowed(const McpRules *rules, Oid function,
								 bool writing);

/* Is it one of ours that no key may call, even through a trigger? */
extern bool mcp_function_reserved(Oid function);

/* "schema.table", quoted where needed, palloc'd. */
extern char *mcp_table_name(Oid relation);

#endif
