/*
 * usage.h
 *		Rate budgets and call counters, in shared memory.
 */
#ifndef MCP_POLICY_USAGE_H
#define MCP_POLICY_USAGE_H

#include "policy/key.h"

/* The calls of one tool by one key since the server started. */
typedef struct McpUsage
{
	Oid database;
	NameData key_name;
	NameData tool;
	int64 calls;
	int64 unsaved_calls; /* not yet in mcpsql_store.key_usage */
	int64 failures;
	double total_ms;
	double max_ms;
	TimestampTz last_call;
} McpUsage;

extern void mcp_usage_init(void);

/* Spend one call of the key's rate.  Returns 0, or the seconds to wait. */
extern int mcp_usage_spend(const McpKey *key, TimestampTz now);

extern void mcp_usage_count(const McpKey *key, const char *tool, bool failed,
							TimestampTz at, double duration_ms);

/* A palloc'd copy of every McpUsage, of all databases. */
extern List *mcp_usage_list(void);

/* Drop the counters of one key of a database, or of all if key_name is NULL. */
extern void mcp_usage_forget(Oid database, const char *key_name);

/* Add this database's new counts to its table.  Needs a transaction. */
extern void mcp_usage_save(void);

#endif
