/*
 * check.h
 *		Holding a statement to the key's tables and functions.
 */
#ifndef MCP_SANDBOX_CHECK_H
#define MCP_SANDBOX_CHECK_H

#include "sandbox/statement.h"

/* These need the sandbox to be entered, and throw on refusal. */

/*
 * Before analysis, whose errors would tell which columns a table has: refuse
 * a statement that names a table, or its row type, that the key may not use.
 */
extern void mcp_check_raw(Node *statement);

/* After analysis and before rewriting.  Adds to mcp_facts. */
extern void mcp_check_query(Query *query);

extern void mcp_check_function(Oid function, bool writing);

/* Refuse a built-in function that would get round the key's table list. */
extern void mcp_check_catalog_function(Oid function);

/* In a write: refuse DDL, unless its objects are temporary. */
extern void mcp_check_ddl(Node *statement);

/* For a table that the caller did not name, and so may not learn of. */
extern void mcp_check_nested_table(Oid relation);

/* Add a qualified name to mcp_facts.tables. */
extern void mcp_facts_add_table(const char *name);
extern void mcp_facts_add(const McpFacts *facts);

/* Check a query, and return its own facts in the current memory context. */
extern McpFacts mcp_facts_of(Query *query);

#endif
