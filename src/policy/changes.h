/*
 * changes.h
 *		Telling the gateway that a key's list of tools may have changed.
 */
#ifndef MCP_POLICY_CHANGES_H
#define MCP_POLICY_CHANGES_H

typedef enum McpChange
{
	MCP_CHANGE_POLICY,	/* keys, tools or another of our tables */
	MCP_CHANGE_CATALOGS /* DDL, which seldom concerns a tool */
} McpChange;

constexpr int MCP_CHANGE_KINDS = MCP_CHANGE_CATALOGS + 1;

/* Have mcp_change_hook called when this transaction has ended, in any way. */
extern void mcp_announce_change(McpChange kind);

/* By then every other process can see the change.  Must not throw. */
extern void (*mcp_change_hook)(McpChange kind);

#endif
