/*
 * hooks.h
 *		Holding functions and nested statements to a key's rules.
 */
#ifndef MCP_SANDBOX_HOOKS_H
#define MCP_SANDBOX_HOOKS_H

/* Only in executors and their parallel workers: other sessions pay nothing. */
extern void mcp_hooks_install(void);

/* What the hooks saw since the caller last cleared it. */
typedef struct McpTraces
{
	bool nested;   /* a function ran statements, and may have kept plans */
	bool stateful; /* something ran that can leave state in the session */
} McpTraces;

extern McpTraces mcp_traces;

/* At the start of a call. */
extern void mcp_hooks_reset(void);

#endif
