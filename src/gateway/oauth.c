/*
 * oauth.c
 *		Telling a client how to authenticate: RFC 6750 and RFC 9728.
 *
 * Each database is a protected resource of its own, at /mcp/<database>.
 */
#include "postgres.h"

#include "gateway/oauth.h"
#include "gateway/settings.h"
#include "protocol/response.h"

/* The resource's URL, with "infix" before its path.  It needs no quoting. */
static char *
resource_url(const McpTask *task, const char *infix)
{
	McpUrl url = mcp_endpoint_url(task->request->headers[MCP_HEADER_HOST]);

	return psprintf("%s%s%s/%s", url.origin, infix, url.path,
					mcp_percent_encode(task->caller.path_database));
}

void
mcp_oauth_challenge(const McpTask *task, const McpReply *reply)
{
	bool forbidden = reply->status == MCP_REPLY_FORBIDDEN;
	const char *error = "";

	/* A client that finds metadata starts a sign-in, so keys get none. */
	if (!reply->has_issuers || task->caller.path_database == NULL)
	{
		if (!forbidden)
			mcp_reply_header(task->request, "WWW-Authenticate",
							 "Bearer realm=\"mcpsql\"");
		return;
	}
	if (forbidden)
		error = "error=\"insufficient_scope\", ";
	else if (task->caller.credential != NULL)
		error = "error=\"invalid_token\", ";
	mcp_reply_header(task->request, "WWW-Authenticate",
					 psprintf("Bearer %sresource_metadata=\"%s\"", error,
							  resource_url(task, MCP_METADATA_PATH)));
}

static void
on_issuers(McpTask *task, const McpReply *reply)
{
	McpError error = {404, MCP_ERROR_REFUSED,
					  "No issuer of access tokens is set up here."};
	const char *body;

	if (reply->status == MCP_REPLY_BUSY)
		error = mcp_reply_error(&(McpMessage) {}, reply);
	if (reply->status != MCP_REPLY_OK)
	{
		mcp_task_fail(task, (McpSpan) {}, &error, reply);
		return;
	}
	body = psprintf(
		"{\"resource\":\"%s\",%s,\"bearer_methods_supported\":[\"header\"]}",
		resource_url(task, ""), reply->body);
	mcp_task_end(task);
	mcp_http_respond(task->request, 200, MCP_JSON,
					 &(McpBytes) {body, strlen(body)}, 1);
}

void
mcp_oauth_metadata(McpRequest *request, const McpCaller *caller)
{
	static const McpTaskKind kind = {on_issuers};

	mcp_task_submit(mcp_task_start(request, &kind, sizeof(McpTask), caller),
					&(McpJob) {.kind = MCP_JOB_LIST_ISSUERS});
}
