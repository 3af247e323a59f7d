/*
 * message.c
 *		Reading a posted body, and writing what answers it.
 *
 * jansson is the judge of what is JSON.
 *
 * Sources: src/base/span.c src/protocol/message.c src/protocol/response.c
 * Sources: src/protocol/revision.c
 */
#include "postgres.h"

#include "base/json.h"
#include "fuzz.h"
#include "protocol/response.h"
#include "utils/json.h"

void
escape_json(StringInfo buf, const char *str)
{
	json_t *string = json_string(str);
	char *text = json_dumps(string, JSON_ENCODE_ANY);

	/* jansson refuses whatever is not UTF-8. */
	fuzz_check(text != NULL);
	appendStringInfoString(buf, text);
	free(text);
	json_decref(string);
}

static void
compare_with_jansson(const char *data, size_t size)
{
	McpSpan value;
	const char *fault = mcp_span_parse(data, size, &value);
	json_error_t error;
	json_t *tree = json_loadb(data, size, JSON_DECODE_ANY, &error);

	/* It takes a zero byte after a number for the end of the text. */
	if (tree != NULL && strlen(data) == size)
		fuzz_check(fault == NULL || strstr(fault, "nested") != NULL);

	/* It is stricter about big numbers, escapes and a byte-order mark. */
	if (tree == NULL && fault == NULL)
		fuzz_check(json_error_code(&error) == json_error_numeric_overflow ||
				   strstr(data, "\\u") != NULL || data[0] == '\xEF');

	if (fault == NULL && json_is_object(tree))
	{
		const char *name;
		json_t *member;

		json_object_foreach(tree, name, member)
		{
			McpSpan found = mcp_span_member(value, name);

			fuzz_check(found.start != NULL);
			if (json_is_string(member))
				fuzz_check(mcp_span_is(found, json_string_value(member)));
		}
	}
	json_decref(tree);
}

static void
check_answer(const McpMessage *message)
{
	StringInfoData out;
	McpSpan value;

	if (message->error.code == MCP_ERROR_NONE && message->id.start == NULL)
		return;
	initStringInfo(&out);
	if (message->error.code != MCP_ERROR_NONE)
		mcp_write_error(&out, message->id, &message->error);
	else if (message->method == MCP_METHOD_CALL_TOOL)
	{
		fuzz_check(mcp_span_is_object(message->arguments));
		mcp_write_tool_error(&out, message, message->name);
	}
	else if (message->method == MCP_METHOD_LISTEN)
		mcp_write_listen_acknowledged(&out, message);
	else if (message->method == MCP_METHOD_INITIALIZE ||
			 message->method == MCP_METHOD_DISCOVER ||
			 message->method == MCP_METHOD_PING)
		mcp_write_own_result(&out, message);
	else
		return;
	fuzz_check(mcp_span_parse(out.data, out.len, &value) == NULL);
	fuzz_check(strpbrk(out.data, "\r\n") == NULL);
}

void
fuzz_one(char *data, size_t size)
{
	static const McpEnvelope envelopes[] = {
		{},
		{"2025-11-25"},
		{"2026-07-28", "tools/call", "=?base64?dA==?="},
		{"2026-07-28", "subscriptions/listen"}};

	compare_with_jansson(data, size);
	for (size_t i = 0; i < lengthof(envelopes); i++)
	{
		McpPost post = mcp_post_read(data, size, &envelopes[i]);

		fuzz_check(post.count >= 1 && post.count <= MCP_MAX_BATCH);
		for (int m = 0; m < post.count; m++)
			check_answer(&post.messages[m]);
	}
}
