/*
 * oauth.h
 *		Telling a client how to authenticate.
 */
#ifndef MCP_GATEWAY_OAUTH_H
#define MCP_GATEWAY_OAUTH_H

#include "gateway/task.h"

#define MCP_METADATA_PATH "/.well-known/oauth-protected-resource"

/* Add WWW-Authenticate to the 401 or 403 that this reply causes. */
extern void mcp_oauth_challenge(const McpTask *task, const McpReply *reply);

/* Serve the metadata of the caller's database, if that has issuers. */
extern void mcp_oauth_metadata(McpRequest *request, const McpCaller *caller);

#endif
