/*
 * gateway.h
 *		The gateway process.
 */
#ifndef MCP_GATEWAY_GATEWAY_H
#define MCP_GATEWAY_GATEWAY_H

extern void mcp_gateway_init(void);

#endif
