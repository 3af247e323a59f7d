/*
 * http.h
 *		HTTP and TLS, by libmicrohttpd.
 *
 * A request from mcp_http_next() is the caller's until it is answered, its
 * stream is ended, or it is aborted.  Unless aborted, it then stays readable
 * until the next mcp_http_run().  What is sent to a client that has left is
 * dropped.
 */
#ifndef MCP_GATEWAY_HTTP_H
#define MCP_GATEWAY_HTTP_H

#include "gateway/connection.h"
#include "gateway/request.h"

#define MCP_JSON "application/json"
#define MCP_EVENT_STREAM "text/event-stream"

typedef struct McpBytes
{
	const char *data;
	size_t len;
} McpBytes;

extern void mcp_http_start(void);

/* Use this PEM text for new TLS connections.  False if it is unusable. */
[[nodiscard]] extern bool mcp_http_use_certificate(const char *chain,
												   const char *key);

/* Descriptors to wait on.  Only a new certificate adds one. */
extern List *mcp_http_descriptors(void);

/* Serve a new connection, or close it. */
extern void mcp_http_adopt(McpConnection *connection, bool tls,
						   const struct sockaddr *peer, socklen_t peer_len);

extern void mcp_http_hung_up(McpConnection *connection);

/* Read and write what the sockets allow.  Does not throw. */
extern void mcp_http_run(void);

/* When to run again, even if no descriptor is ready. */
extern McpInstant mcp_http_due(void);

/*
 * The next request that is complete, or NULL.  It comes once more, with no
 * connection, if its client leaves while it is the caller's.
 */
extern McpRequest *mcp_http_next(void);

/* The parts are not copied: they must last as long as the request. */
extern void mcp_http_respond(McpRequest *request, int status, const char *type,
							 const McpBytes *parts, int count);

/* Answer with a JSON-RPC error that has no id. */
extern void mcp_http_refuse(McpRequest *request, int status, const char *text);

/*
 * Send an event, or with NULL a comment.  The first starts the stream.  False
 * if earlier ones are still waiting for the client.
 */
[[nodiscard]] extern bool mcp_http_send_event(McpRequest *request,
											  const StringInfoData *data);
extern void mcp_http_end_stream(McpRequest *request);

/* Close the connection and free the request, if it is still the caller's. */
extern void mcp_http_abort(McpRequest *request);

#endif
