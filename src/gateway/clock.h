/*
 * clock.h
 *		The gateway's time, which no change of the system's clock disturbs.
 */
#ifndef MCP_GATEWAY_CLOCK_H
#define MCP_GATEWAY_CLOCK_H

/* Microseconds from an arbitrary start. */
typedef int64 McpInstant;

constexpr McpInstant MCP_NEVER = PG_INT64_MAX;

/* When this turn of the main loop began. */
extern McpInstant mcp_now;

static inline McpInstant
mcp_after(McpInstant start, int milliseconds)
{
	return start + (int64) milliseconds * 1000;
}

#endif
