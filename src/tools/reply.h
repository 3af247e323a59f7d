/*
 * reply.h
 *		Turning what a tool leaves into the body of a reply.
 */
#ifndef MCP_TOOLS_REPLY_H
#define MCP_TOOLS_REPLY_H

#include "sandbox/call.h"

/*
 * All of these convert from the database's encoding, and throw if that fails.
 * Bodies lie in the current memory context.
 */

extern void mcp_reply_message(McpReply *reply, McpReplyStatus status,
							  const char *message);

/* From ready members of a result. */
extern void mcp_reply_members(McpReply *reply, const McpOut *members);

/* Is it a job whose tool writes ready members, not text? */
extern bool mcp_job_is_for_resources(const McpJob *job);

/* Give a call an empty call->out, and make the reply once it is filled. */
extern void mcp_reply_begin(McpCall *call);
extern void mcp_reply_finish(McpReply *reply, McpCall *call);

#endif
