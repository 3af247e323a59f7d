/*
 * route.h
 *		Deciding whether a request may be served, and by what.
 */
#ifndef MCP_GATEWAY_ROUTE_H
#define MCP_GATEWAY_ROUTE_H

#include "gateway/request.h"

/* Take in the settings. */
extern void mcp_route_configure(void);

/* Answer a request, or start a task that will. */
extern void mcp_route(McpRequest *request);

#endif
