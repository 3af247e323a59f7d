/*
 * parallel.h
 *		Carrying a key's rules into parallel workers.
 */
#ifndef MCP_SANDBOX_PARALLEL_H
#define MCP_SANDBOX_PARALLEL_H

#include "policy/key.h"

extern void mcp_parallel_init(void);

/* In an executor, before a plan that may start workers. */
extern void mcp_parallel_share_rules(void);

/* In a parallel worker of an executor, its leader's rules; else NULL. */
extern const McpRules *mcp_parallel_rules(void);

#endif
