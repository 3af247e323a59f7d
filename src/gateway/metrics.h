/*
 * metrics.h
 *		What monitors and load balancers ask: /healthz and /metrics.
 */
#ifndef MCP_GATEWAY_METRICS_H
#define MCP_GATEWAY_METRICS_H

#include "gateway/request.h"

extern void mcp_metrics_count_reply(int status);
extern void mcp_metrics_time_call(McpInstant received_at);

extern void mcp_serve_health(McpRequest *request);
extern void mcp_serve_metrics(McpRequest *request);

#endif
