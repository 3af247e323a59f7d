/*
 * response.h
 *		Writing what the server sends.  Each message is one line of JSON.
 */
#ifndef MCP_PROTOCOL_RESPONSE_H
#define MCP_PROTOCOL_RESPONSE_H

#include "lib/stringinfo.h"

#include "protocol/message.h"

/* A result is this head, then at least one member, then the tail. */
extern void mcp_write_result_head(StringInfo out, const McpMessage *request);
extern const char *mcp_result_tail(const McpMessage *request);

/* The whole result of a request that needs nothing from a database. */
extern void mcp_write_own_result(StringInfo out, const McpMessage *request);

extern void mcp_write_tool_error(StringInfo out, const McpMessage *request,
								 const char *text);
extern void mcp_write_error(StringInfo out, McpSpan id, const McpError *error);

/* The error that stands for an executor's refusal or failure. */
extern McpError mcp_reply_error(const McpMessage *request,
								const McpReply *reply);

/* Put an MCP_REPLY_ASK to a modern client, and to a legacy one. */
extern void mcp_write_input_required(StringInfo out, const McpMessage *request,
									 const McpReply *reply);
extern void mcp_write_elicitation(StringInfo out, McpSpan id,
								  const McpReply *reply);
extern void mcp_write_cancelled(StringInfo out, McpSpan id);

/* For a stream of notifications.  A legacy stream's request has no id. */
extern void mcp_write_listen_acknowledged(StringInfo out,
										  const McpMessage *request);
extern void mcp_write_tools_changed(StringInfo out, const McpMessage *request);
extern void mcp_write_listen_result(StringInfo out, const McpMessage *request);

#endif
