/*
 * subscription.h
 *		Streams that tell a client when its list of tools has changed.
 */
#ifndef MCP_GATEWAY_SUBSCRIPTION_H
#define MCP_GATEWAY_SUBSCRIPTION_H

#include "gateway/task.h"

/* "listen" is a modern client's request, or NULL for a legacy client's GET. */
extern void mcp_subscription_start(McpRequest *request, const McpCaller *caller,
								   const McpMessage *listen);

/* Call with the reply to a client's own request for its list. */
extern void mcp_subscriptions_note_list(const McpCaller *caller,
										const McpReply *list);

/* Look for changes.  Call every turn.  Returns when it is next needed. */
extern McpInstant mcp_subscriptions_check(void);

#endif
