/*
 * request.h
 *		An HTTP request, and the checks that come before its body is read.
 */
#ifndef MCP_GATEWAY_REQUEST_H
#define MCP_GATEWAY_REQUEST_H

#include "lib/ilist.h"
#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "gateway/clock.h"

/* The headers that we read.  None of them may be repeated. */
typedef enum McpHeader
{
	MCP_HEADER_HOST,
	MCP_HEADER_CONTENT_TYPE,
	MCP_HEADER_CONTENT_LENGTH,
	MCP_HEADER_AUTHORIZATION,
	MCP_HEADER_VERSION,
	MCP_HEADER_SESSION,
	MCP_HEADER_METHOD,
	MCP_HEADER_NAME,
	MCP_HEADER_ORIGIN,
	MCP_HEADER_KEY,
	MCP_HEADER_ROLE,
	MCP_HEADER_TRANSFER_ENCODING,
	MCP_HEADER_CONTENT_ENCODING,
	MCP_HEADERS
} McpHeader;

/* All of it lives in "context". */
typedef struct McpRequest
{
	MemoryContext context;
	const char *method;
	const char *path;				  /* as sent, without the query */
	const char *headers[MCP_HEADERS]; /* trimmed UTF-8; NULL when absent */
	const char *client_addr;		  /* NULL on the Unix socket */
	StringInfoData body;
	McpInstant received_at;

	/* Set if it must be refused, whatever it asks for. */
	int fault_status;
	const char *fault;

	List *reply_headers;  /* names and values in turn */
	struct McpTask *task; /* what is being done about it */

	/* These belong to http.c. */
	struct McpConnection *connection; /* NULL once it has no client */
	bool held;						  /* complete, and not yet answered */
	bool replied;					  /* the status has been given */
	bool streaming;
	StringInfoData stream; /* the cursor marks what has been sent */
	bool listed;
	dlist_node node;
} McpRequest;

/* In a new memory context, which becomes the current one. */
extern McpRequest *mcp_request_create(const char *method, const char *path);
extern void mcp_request_free(McpRequest *request);

/* These three set the request's fault when they find one. */
extern void mcp_request_add_header(McpRequest *request, const char *name,
								   const char *value);
extern void mcp_request_end_headers(McpRequest *request);
extern void mcp_request_add_body(McpRequest *request, const char *data,
								 size_t len);

/* The key or token that it brings, or NULL. */
extern const char *mcp_request_credential(const McpRequest *request);

extern bool mcp_request_has_json(const McpRequest *request);

/* Add a header to the reply.  The strings must outlive the request. */
extern void mcp_reply_header(McpRequest *request, const char *name,
							 const char *value);

#endif
