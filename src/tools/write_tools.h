/*
 * write_tools.h
 *		Registers the tools that write with SQL.
 */
#ifndef MCP_TOOLS_WRITE_TOOLS_H
#define MCP_TOOLS_WRITE_TOOLS_H

extern void mcp_write_tools_init(void);

#endif
