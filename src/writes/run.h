/*
 * run.h
 *		One run of a write, for trial or for real.
 */
#ifndef MCP_WRITES_RUN_H
#define MCP_WRITES_RUN_H

#include "writes/write.h"

typedef struct McpEffect
{
	int64 affected_rows;

	/* Of a trial run. */
	McpDigest fingerprint;
	const char *preview;

	/* Of a real one; NULL if the write returns no rows. */
	const char *returned;
	int64 returned_rows;
	const char *notice;
} McpEffect;

/* All three throw if the write is refused, fails or passes a limit. */

/* Run it and leave its changes in the transaction. */
extern McpEffect mcp_run_directly(McpCall *call, const McpWrite *write);

/* Run it and roll it back. */
extern McpEffect mcp_run_trial(McpCall *call, const McpWrite *write);

/* Run it, and keep its changes if they have that fingerprint; else false. */
[[nodiscard]] extern bool mcp_run_approved(McpCall *call, const McpWrite *write,
										   const McpDigest *fingerprint,
										   McpEffect *effect);

#endif
