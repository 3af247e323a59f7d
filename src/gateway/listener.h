/*
 * listener.h
 *		The listening sockets and their certificate.
 */
#ifndef MCP_GATEWAY_LISTENER_H
#define MCP_GATEWAY_LISTENER_H

/* Read the certificate and its key again. */
extern void mcp_listeners_load_certificate(void);

/*
 * Open and close sockets to match the settings, and publish the outcome.
 * Returns false if one could not be opened and a later attempt might succeed.
 */
extern bool mcp_listeners_update(void);

extern void mcp_listeners_accept(void);
extern void mcp_listeners_close(void);

#endif
