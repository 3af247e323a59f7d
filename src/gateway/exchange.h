/*
 * exchange.h
 *		Serving the messages of one POST, and the DELETE that ends a session.
 */
#ifndef MCP_GATEWAY_EXCHANGE_H
#define MCP_GATEWAY_EXCHANGE_H

#include "gateway/task.h"

extern void mcp_exchange_post(McpRequest *request, const McpCaller *caller,
							  const McpEnvelope *envelope);
extern void mcp_exchange_delete(McpRequest *request, const McpCaller *caller);

#endif
