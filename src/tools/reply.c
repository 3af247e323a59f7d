/*
 * reply.c
 *		Turning what a tool leaves into the body of a reply.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "tools/reply.h"

#define TEXT_BLOCK "{\"type\":\"text\",\"text\":"

#define APPROVAL_FORM                                                          \
	"{\"type\":\"object\",\"properties\":{\"approve\":{\"type\":\"boolean\","  \
	"\"title\":\"Approve\",\"description\":\"Commit this change.\"}},"         \
	"\"required\":[\"approve\"]}"

static void
set_body(McpReply *reply, McpReplyStatus status, const char *body, int len)
{
	reply->status = status;
	reply->body = pg_server_to_any(body, len, PG_UTF8);
	reply->body_len = reply->body == body ? (size_t) len : strlen(reply->body);
}

void
mcp_reply_message(McpReply *reply, McpReplyStatus status, const char *message)
{
	set_body(reply, status, message, (int) strlen(message));
}

void
mcp_reply_members(McpReply *reply, const McpOut *members)
{
	set_body(reply, MCP_REPLY_OK, members->buf.data, members->buf.len);
}

bool
mcp_job_is_for_resources(const McpJob *job)
{
	return job->kind == MCP_JOB_LIST_RESOURCES ||
		   job->kind == MCP_JOB_READ_RESOURCE || job->kind == MCP_JOB_COMPLETE;
}

void
mcp_reply_begin(McpCall *call)
{
	mcp_out_init(&call->out, !mcp_job_is_for_resources(call->job));
	if (call->out.quoted)
		appendStringInfoString(&call->out.buf, "\"content\":[" TEXT_BLOCK "\"");
}

static void
ask(McpReply *reply, const McpCall *call)
{
	McpOut params;

	mcp_out_init(&params, false);
	mcp_out_text(&params, "{\"message\":");
	mcp_out_string(&params, call->prompt);
	mcp_out_text(&params, ",\"requestedSchema\":" APPROVAL_FORM "}");
	set_body(reply, MCP_REPLY_ASK, params.buf.data, params.buf.len);
	strlcpy(reply->state, call->prompt_state, sizeof(reply->state));
}

void
mcp_reply_finish(McpReply *reply, McpCall *call)
{
	McpOut *out = &call->out;

	if (call->prompt != NULL)
	{
		ask(reply, call);
		return;
	}
	if (out->quoted)
	{
		out->quoted = false;
		appendStringInfoString(&out->buf, "\"}");
		if (call->notice != NULL)
		{
			mcp_out_text(out, "," TEXT_BLOCK);
			mcp_out_string(out, call->notice);
			mcp_out_text(out, "}");
		}
		appendStringInfoString(&out->buf,
							   call->is_error ? "],\"isError\":true" : "]");
	}
	mcp_reply_members(reply, out);
}
