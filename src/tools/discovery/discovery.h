/*
 * discovery.h
 *		Registers the tools that describe the database.
 */
#ifndef MCP_TOOLS_DISCOVERY_DISCOVERY_H
#define MCP_TOOLS_DISCOVERY_DISCOVERY_H

extern void mcp_discovery_init(void);

#endif
