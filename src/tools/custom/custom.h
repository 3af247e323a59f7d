/*
 * custom.h
 *		Registers published custom tools.
 */
#ifndef MCP_TOOLS_CUSTOM_CUSTOM_H
#define MCP_TOOLS_CUSTOM_CUSTOM_H

extern void mcp_custom_tools_init(void);

#endif
