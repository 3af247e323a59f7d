/*
 * pipeline.h
 *		The one way from a job to its reply.
 */
#ifndef MCP_TOOLS_PIPELINE_H
#define MCP_TOOLS_PIPELINE_H

#include "base/job.h"
#include "policy/key.h"

/*
 * Serve a job, outside a transaction.  The reply's body lies in the current
 * memory context.  Once the key is known "admit" is asked whether the job may
 * run now; if not, nothing has happened and the result is false.
 */
[[nodiscard]] extern bool mcp_pipeline_serve(const McpJob *job,
											 bool (*admit)(const McpKey *key),
											 McpReply *reply);

#endif
