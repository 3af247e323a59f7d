/*
 * status.h
 *		What SQL can learn about the gateway.
 */
#ifndef MCP_GATEWAY_STATUS_H
#define MCP_GATEWAY_STATUS_H

constexpr int MCP_STATUS_TEXT = 1024;

extern void mcp_status_init(void);

/* For the gateway alone.  Returns whether the problem differs from the last. */
extern bool mcp_status_publish(const char *addresses, const char *problem);
extern void mcp_status_withdraw(void);

#endif
