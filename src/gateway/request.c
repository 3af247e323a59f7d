/*
 * request.c
 *		An HTTP request, and the checks that come before its body is read.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "utils/memutils.h"

#include "gateway/request.h"
#include "gateway/settings.h"

/*
 * Bodies are read before anybody is authenticated.  Together they may take the
 * room of this many of the largest, but a small one is always let in.
 */
constexpr int LARGEST_BODIES = 64;
constexpr int SMALL_BODY = 16384;

#define BLANKS " \t"

static const char *const header_names[MCP_HEADERS] = {
	[MCP_HEADER_HOST] = "Host",
	[MCP_HEADER_CONTENT_TYPE] = "Content-Type",
	[MCP_HEADER_CONTENT_LENGTH] = "Content-Length",
	[MCP_HEADER_AUTHORIZATION] = "Authorization",
	[MCP_HEADER_VERSION] = "MCP-Protocol-Version",
	[MCP_HEADER_SESSION] = "Mcp-Session-Id",
	[MCP_HEADER_METHOD] = "Mcp-Method",
	[MCP_HEADER_NAME] = "Mcp-Name",
	[MCP_HEADER_ORIGIN] = "Origin",
	[MCP_HEADER_KEY] = "X-MCP-Server-Key",
	[MCP_HEADER_ROLE] = "X-MS-API-ROLE",
	[MCP_HEADER_TRANSFER_ENCODING] = "Transfer-Encoding",
	[MCP_HEADER_CONTENT_ENCODING] = "Content-Encoding",
};

static int64 buffered;

McpRequest *
mcp_request_create(const char *method, const char *path)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "mcpsql request", ALLOCSET_DEFAULT_SIZES);
	McpRequest *request;

	MemoryContextSwitchTo(context);
	request = palloc0(sizeof(McpRequest));
	request->context = context;
	request->method = pstrdup(method);
	request->path = pstrdup(path);
	initStringInfo(&request->body);
	return request;
}

void
mcp_request_free(McpRequest *request)
{
	buffered -= request->body.len;
	MemoryContextDelete(request->context);
}

static void
refuse(McpRequest *request, int status, const char *fault)
{
	if (request->fault != NULL)
		return;
	request->fault_status = status;
	request->fault = fault;
}

static void
refuse_size(McpRequest *request)
{
	refuse(
		request, 413,
		psprintf("The body is larger than mcpsql.max_request_size (%d bytes).",
				 mcp_max_request_size));
}

static void
keep_header(McpRequest *request, McpHeader header, const char *value)
{
	int len;

	value += strspn(value, BLANKS);
	len = (int) strlen(value);
	while (len > 0 && strchr(BLANKS, value[len - 1]) != NULL)
		len--;

	if (request->headers[header] != NULL)
		refuse(request, 400,
			   psprintf("The %s header is repeated.", header_names[header]));
	else if (pg_encoding_verifymbstr(PG_UTF8, value, len) != len)
		refuse(request, 400,
			   psprintf("The %s header is not valid UTF-8.",
						header_names[header]));
	else
		request->headers[header] = pnstrdup(value, len);
}

void
mcp_request_add_header(McpRequest *request, const char *name, const char *value)
{
	/* A proxy might take "Content-Length :" for what we do not. */
	if (strpbrk(name, BLANKS) != NULL)
		refuse(request, 400, "A header's name holds a space.");
	for (int i = 0; i < MCP_HEADERS; i++)
		if (strcasecmp(name, header_names[i]) == 0)
		{
			keep_header(request, (McpHeader) i, value);
			break;
		}
}

void
mcp_request_end_headers(McpRequest *request)
{
	const char *length = request->headers[MCP_HEADER_CONTENT_LENGTH];
	const char *transfer = request->headers[MCP_HEADER_TRANSFER_ENCODING];
	const char *content = request->headers[MCP_HEADER_CONTENT_ENCODING];

	if (transfer != NULL && length != NULL)
		refuse(request, 400,
			   "Content-Length and Transfer-Encoding cannot both be sent.");
	else if (transfer != NULL && strcasecmp(transfer, "chunked") != 0)
		refuse(request, 501, "The only Transfer-Encoding is chunked.");
	else if (content != NULL && strcasecmp(content, "identity") != 0)
		refuse(request, 415, "The body cannot be compressed.");
	else if (length != NULL &&
			 strtou64(length, NULL, 10) > (uint64) mcp_max_request_size)
		refuse_size(request);
}

void
mcp_request_add_body(McpRequest *request, const char *data, size_t len)
{
	size_t total = request->body.len + len;

	if (request->fault != NULL)
		return;
	if (total > (size_t) mcp_max_request_size)
		refuse_size(request);
	else if (total > SMALL_BODY &&
			 buffered > (int64) LARGEST_BODIES * mcp_max_request_size)
		refuse(request, 503, "Too many large requests are in progress.");
	else
	{
		appendBinaryStringInfo(&request->body, data, (int) len);
		buffered += (int64) len;
	}
}

const char *
mcp_request_credential(const McpRequest *request)
{
	const char *authorization = request->headers[MCP_HEADER_AUTHORIZATION];

	/* With both, Authorization is likely to be meant for a proxy. */
	if (request->headers[MCP_HEADER_KEY] != NULL)
		return request->headers[MCP_HEADER_KEY];

	/* Another scheme counts as a wrong key, never as an anonymous caller. */
	if (authorization == NULL || strncasecmp(authorization, "Bearer ", 7) != 0)
		return authorization != NULL ? "" : NULL;
	return authorization + 7 + strspn(authorization + 7, BLANKS);
}

bool
mcp_request_has_json(const McpRequest *request)
{
	static const char json[] = "application/json";
	const char *type = request->headers[MCP_HEADER_CONTENT_TYPE];

	return type != NULL && strcspn(type, ";" BLANKS) == strlen(json) &&
		   strncasecmp(type, json, strlen(json)) == 0;
}

void
mcp_reply_header(McpRequest *request, const char *name, const char *value)
{
	MemoryContext previous = MemoryContextSwitchTo(request->context);

	request->reply_headers =
		lappend(lappend(request->reply_headers, unconstify(char *, name)),
				unconstify(char *, value));
	MemoryContextSwitchTo(previous);
}
