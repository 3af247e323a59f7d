/*
 * message.c
 *		Reading what a client posts: JSON-RPC, and MCP's rules of either era.
 */
#include "postgres.h"

#include "common/base64.h"
#include "lib/stringinfo.h"
#include "utils/json.h"

#include "protocol/message.h"

/* Ids are kept and echoed, so they must not be as large as a body. */
constexpr int MAX_ID_LEN = 1024;

typedef struct Method
{
	const char *name;
	McpMethod method;
	bool legacy;
	bool modern;
} Method;

static const Method methods[] = {
	{"tools/call", MCP_METHOD_CALL_TOOL, true, true},
	{"tools/list", MCP_METHOD_LIST_TOOLS, true, true},
	{"resources/list", MCP_METHOD_LIST_RESOURCES, true, true},
	{"resources/templates/list", MCP_METHOD_LIST_TEMPLATES, true, true},
	{"resources/read", MCP_METHOD_READ_RESOURCE, true, true},
	{"completion/complete", MCP_METHOD_COMPLETE, true, true},
	{"initialize", MCP_METHOD_INITIALIZE, true, false},
	{"ping", MCP_METHOD_PING, true, false},
	{"server/discover", MCP_METHOD_DISCOVER, false, true},
	{"subscriptions/listen", MCP_METHOD_LISTEN, false, true},
};

/* The members of a message, of its params and of their _meta that we read. */
enum
{
	JSONRPC,
	ID,
	METHOD,
	PARAMS,
	RESULT,
	FAILURE,
	MESSAGE_MEMBERS
};
static const char *const message_names[MESSAGE_MEMBERS] = {
	"jsonrpc", "id", "method", "params", "result", "error"};

enum
{
	META,
	NAME,
	ARGUMENTS,
	URI,
	REQUEST_STATE,
	INPUT_RESPONSES,
	PARAMS_MEMBERS
};
static const char *const params_names[PARAMS_MEMBERS] = {
	"_meta", "name", "arguments", "uri", "requestState", "inputResponses"};

enum
{
	VERSION,
	CAPABILITIES,
	META_MEMBERS
};
static const char *const meta_names[META_MEMBERS] = {
	MCP_META "protocolVersion", MCP_META "clientCapabilities"};

static const McpSpan no_arguments = {"{}", 2};

/* Returns false, for the caller to return. */
static bool
refuse(McpMessage *message, int status, McpErrorCode code, const char *text)
{
	message->error = (McpError) {status, code, text};
	return false;
}

static bool
invalid_request(McpMessage *message, const char *text)
{
	return refuse(message, 400, MCP_ERROR_INVALID_REQUEST, text);
}

static void
invalid_params(McpMessage *message, const char *text)
{
	(void) refuse(message, 200, MCP_ERROR_INVALID_PARAMS, text);
}

static McpError
unsupported_version(const char *requested)
{
	StringInfoData data;

	initStringInfo(&data);
	appendStringInfo(&data,
					 "{\"supported\":%s,\"requested\":", mcp_revision_list());
	escape_json(&data, requested);
	appendStringInfoChar(&data, '}');
	return (McpError) {400, MCP_ERROR_UNSUPPORTED_VERSION,
					   "Unsupported protocol version.", data.data};
}

McpRevision
mcp_envelope_revision(const McpEnvelope *envelope, McpError *error)
{
	McpRevision revision = mcp_revision_by_name(envelope->version);

	if (revision != MCP_REVISION_UNKNOWN)
		return revision;
	if (envelope->version != NULL)
		*error = unsupported_version(envelope->version);
	if (envelope->session_revision != MCP_REVISION_UNKNOWN)
		return envelope->session_revision;
	return MCP_REVISION_2025_03_26;
}

/* Does a header hold this text, plainly or as =?base64?...?= ? */
static bool
mirrors(const char *header, const char *text)
{
	static const char prefix[] = "=?base64?";
	const int prefix_len = sizeof(prefix) - 1;
	int len;
	void *decoded;

	if (header == NULL)
		return false;
	len = (int) strlen(header) - prefix_len - 2;
	if (len < 0 || strncmp(header, prefix, prefix_len) != 0 ||
		strcmp(header + prefix_len + len, "?=") != 0)
		return strcmp(header, text) == 0;

	decoded = palloc(len + 1);
	len = pg_b64_decode(header + prefix_len, len, decoded, len);
	return len == (int) strlen(text) && memcmp(decoded, text, len) == 0;
}

static bool
header_mismatch(McpMessage *message, const char *header, const char *member)
{
	return refuse(message, 400, MCP_ERROR_HEADER_MISMATCH,
				  psprintf("The %s header must be present and equal to %s.",
						   header, member));
}

/* An empty elicitation capability stands for forms. */
static bool
shows_forms(McpSpan capabilities)
{
	McpSpan elicitation = mcp_span_member(capabilities, "elicitation");

	return mcp_span_is_object(elicitation) &&
		   (mcp_span_is_set(mcp_span_member(elicitation, "form")) ||
			!mcp_span_is_set(mcp_span_member(elicitation, "url")));
}

/* Only an explicit yes approves. */
static McpAnswer
read_answer(McpSpan result)
{
	McpSpan action = mcp_span_member(result, "action");
	McpSpan approve =
		mcp_span_member(mcp_span_member(result, "content"), "approve");

	if (mcp_span_is(action, "decline"))
		return MCP_ANSWER_DECLINE;
	if (!mcp_span_is(action, "accept"))
		return MCP_ANSWER_CANCEL;
	return mcp_span_is_true(approve) ? MCP_ANSWER_APPROVE : MCP_ANSWER_DECLINE;
}

/* Check what every modern request must state, twice over. */
static bool
check_modern(McpMessage *message, const McpEnvelope *envelope, McpSpan method,
			 const McpSpan *meta)
{
	const char *version = mcp_span_string(meta[VERSION]);

	if (version == NULL || !mcp_span_is_object(meta[CAPABILITIES]))
		return refuse(message, 400, MCP_ERROR_INVALID_PARAMS,
					  "params._meta must hold " MCP_META
					  "protocolVersion and " MCP_META "clientCapabilities.");
	if (envelope->version == NULL || strcmp(envelope->version, version) != 0)
		return header_mismatch(message, "MCP-Protocol-Version",
							   "the version in params._meta");
	if (!mcp_revision_is_modern(mcp_revision_by_name(version)))
	{
		message->error = unsupported_version(version);
		return false;
	}
	if (envelope->method == NULL || !mcp_span_is(method, envelope->method))
		return header_mismatch(message, "Mcp-Method", "the method");
	message->traits.can_ask = shows_forms(meta[CAPABILITIES]);
	return true;
}

static bool
find_method(McpMessage *message, McpSpan name)
{
	bool modern = mcp_revision_is_modern(message->revision);
	const char *text;

	for (size_t i = 0; i < lengthof(methods); i++)
		if (mcp_span_is(name, methods[i].name) &&
			(modern ? methods[i].modern : methods[i].legacy))
		{
			message->method = methods[i].method;
			return true;
		}

	text = name.len <= MAX_ID_LEN ? mcp_span_string(name) : NULL;
	return refuse(message, modern ? 404 : 200, MCP_ERROR_UNKNOWN_METHOD,
				  psprintf("Method not found: %s", text != NULL ? text : "?"));
}

static bool
read_name(McpMessage *message, const McpEnvelope *envelope, McpSpan value,
		  const char *member)
{
	message->name = mcp_span_string(value);
	if (message->name == NULL)
	{
		invalid_params(message, psprintf("%s must be a string.", member));
		return false;
	}
	if (mcp_revision_is_modern(message->revision) &&
		!mirrors(envelope->name, message->name))
		return header_mismatch(message, "Mcp-Name", member);
	return true;
}

/* A modern client repeats a call to bring the answer to our question. */
static void
read_retry(McpMessage *message, const McpSpan *params)
{
	McpSpan response = mcp_span_member(params[INPUT_RESPONSES], MCP_INPUT_NAME);

	message->state = mcp_span_string(params[REQUEST_STATE]);
	if (mcp_span_is_set(params[REQUEST_STATE]) && message->state == NULL)
		invalid_params(message, "params.requestState must be a string.");
	else if (mcp_span_is_set(params[INPUT_RESPONSES]) &&
			 !mcp_span_is_object(params[INPUT_RESPONSES]))
		invalid_params(message, "params.inputResponses must be an object.");
	else if (message->state != NULL && mcp_span_is_set(response))
		message->answer = read_answer(response);
}

static void
read_call(McpMessage *message, const McpEnvelope *envelope,
		  const McpSpan *params)
{
	if (!read_name(message, envelope, params[NAME], "params.name"))
		return;
	message->arguments =
		mcp_span_is_set(params[ARGUMENTS]) ? params[ARGUMENTS] : no_arguments;
	if (!mcp_span_is_object(message->arguments))
		invalid_params(message, "params.arguments must be an object.");
	else if (mcp_revision_is_modern(message->revision))
		read_retry(message, params);
}

static void
read_initialize(McpMessage *message, McpSpan params)
{
	const char *version =
		mcp_span_string(mcp_span_member(params, "protocolVersion"));

	if (version == NULL)
		invalid_params(message, "params.protocolVersion must be a string.");
	message->revision = mcp_revision_by_name(version);
	if (message->revision == MCP_REVISION_UNKNOWN ||
		mcp_revision_is_modern(message->revision))
		message->revision = MCP_REVISION_LAST_LEGACY;
	message->traits.can_ask =
		message->revision >= MCP_REVISION_2025_06_18 &&
		shows_forms(mcp_span_member(params, "capabilities"));
	message->traits.parses_text = mcp_span_is(
		mcp_span_member(mcp_span_member(params, "clientInfo"), "name"),
		"gemini-cli-mcp-client");
}

static void
read_listen(McpMessage *message, McpSpan params)
{
	McpSpan filter = mcp_span_member(params, "notifications");

	if (!mcp_span_is_object(filter))
		invalid_params(message, "params.notifications must be an object.");
	message->wants_tools =
		mcp_span_is_true(mcp_span_member(filter, "toolsListChanged"));
}

static void
read_request(McpMessage *message, const McpEnvelope *envelope,
			 const McpSpan *members)
{
	McpSpan whole =
		mcp_span_is_set(members[PARAMS]) ? members[PARAMS] : no_arguments;
	McpSpan params[PARAMS_MEMBERS];
	McpSpan meta[META_MEMBERS];

	mcp_span_members(whole, PARAMS_MEMBERS, params_names, params);
	mcp_span_members(params[META], META_MEMBERS, meta_names, meta);

	if (meta[VERSION].start != NULL ||
		mcp_revision_is_modern(message->revision))
	{
		message->revision = MCP_REVISION_LAST;
		message->error = (McpError) {};
		if (!check_modern(message, envelope, members[METHOD], meta))
			return;
	}
	else if (mcp_span_is(members[METHOD], "initialize"))
	{
		/* The version is yet to be agreed, whatever the header says. */
		message->error = (McpError) {};
	}
	if (message->error.code != MCP_ERROR_NONE ||
		!find_method(message, members[METHOD]))
		return;

	message->arguments = whole;
	if (message->method == MCP_METHOD_CALL_TOOL)
		read_call(message, envelope, params);
	else if (message->method == MCP_METHOD_READ_RESOURCE)
		(void) read_name(message, envelope, params[URI], "params.uri");
	else if (message->method == MCP_METHOD_INITIALIZE)
		read_initialize(message, whole);
	else if (message->method == MCP_METHOD_LISTEN)
		read_listen(message, whole);
	else if ((message->method == MCP_METHOD_LIST_TOOLS ||
			  message->method == MCP_METHOD_LIST_TEMPLATES) &&
			 mcp_span_is_set(mcp_span_member(whole, "cursor")) &&
			 !mcp_span_is(mcp_span_member(whole, "cursor"), ""))
		invalid_params(message, "Invalid cursor: this list has one page.");
}

static bool
is_id(McpSpan value)
{
	return (mcp_span_is_string(value) || mcp_span_is_integer(value)) &&
		   value.len <= MAX_ID_LEN;
}

/* Check what JSON-RPC asks of any message. */
static bool
check_members(McpMessage *message, McpSpan value, const McpSpan *members)
{
	if (!mcp_span_is_object(value))
		return invalid_request(message, "A message must be a JSON object.");
	if (!mcp_span_is(members[JSONRPC], "2.0"))
		return invalid_request(message, "\"jsonrpc\" must be \"2.0\".");
	if (members[METHOD].start == NULL &&
		(members[RESULT].start != NULL || members[FAILURE].start != NULL))
		return true;
	if (!mcp_span_is_string(members[METHOD]))
		return invalid_request(message, "\"method\" must be a string.");
	if (members[ID].start != NULL && !is_id(members[ID]))
		return invalid_request(
			message,
			"\"id\" must be an integer or a string, of at most 1024 bytes.");
	if (mcp_span_is_set(members[PARAMS]) &&
		!mcp_span_is_object(members[PARAMS]))
		return invalid_request(message, "\"params\" must be an object.");
	return true;
}

static void
read_message(McpMessage *message, McpSpan value, const McpEnvelope *envelope)
{
	McpSpan members[MESSAGE_MEMBERS];

	mcp_span_members(value, MESSAGE_MEMBERS, message_names, members);
	message->revision = mcp_envelope_revision(envelope, &message->error);
	if (is_id(members[ID]))
		message->id = members[ID];
	if (!check_members(message, value, members))
		return;

	if (members[METHOD].start == NULL)
	{
		message->method = MCP_METHOD_RESPONSE;
		message->target = message->id;
		message->id = (McpSpan) {};
		message->answer = mcp_span_is_set(members[FAILURE])
							  ? MCP_ANSWER_CANCEL
							  : read_answer(members[RESULT]);
	}
	else if (message->id.start != NULL)
		read_request(message, envelope, members);
	else if (mcp_span_is(members[METHOD], "notifications/cancelled"))
	{
		McpSpan target = mcp_span_member(members[PARAMS], "requestId");

		message->method = MCP_METHOD_CANCELLED;
		if (is_id(target))
			message->target = target;
	}
	else if (mcp_span_is(members[METHOD], "tools/call"))
		(void) invalid_request(message, "tools/call needs an \"id\".");
}

static McpPost
single_post(void)
{
	return (McpPost) {.messages = palloc0(sizeof(McpMessage)), .count = 1};
}

static McpPost
refused_post(McpErrorCode code, const char *text)
{
	McpPost post = single_post();

	(void) refuse(post.messages, 400, code, text);
	return post;
}

static McpPost
read_batch(McpSpan array, const McpEnvelope *envelope)
{
	McpPost post = {.batch = true};
	McpError error = {};
	McpSpan element = {};

	if (mcp_envelope_revision(envelope, &error) != MCP_REVISION_2025_03_26 ||
		error.code != MCP_ERROR_NONE)
		return refused_post(MCP_ERROR_INVALID_REQUEST,
							"Only protocol version 2025-03-26 has batches.");

	post.messages = palloc0(MCP_MAX_BATCH * sizeof(McpMessage));
	while (mcp_span_next(array, &element))
	{
		McpMessage *message;

		if (post.count == MCP_MAX_BATCH)
			return refused_post(
				MCP_ERROR_INVALID_REQUEST,
				psprintf("A batch holds at most %d messages.", MCP_MAX_BATCH));
		message = &post.messages[post.count++];
		read_message(message, element, envelope);
		if (message->method == MCP_METHOD_INITIALIZE ||
			message->revision != MCP_REVISION_2025_03_26)
			return refused_post(
				MCP_ERROR_INVALID_REQUEST,
				"A batch cannot hold initialize or requests of another protocol version.");
	}
	if (post.count == 0)
		return refused_post(MCP_ERROR_INVALID_REQUEST, "The batch is empty.");
	return post;
}

McpPost
mcp_post_read(const char *body, size_t len, const McpEnvelope *envelope)
{
	McpSpan value;
	const char *fault = mcp_span_parse(body, len, &value);
	McpPost post;

	if (fault != NULL)
		return refused_post(MCP_ERROR_PARSE, fault);
	if (mcp_span_is_array(value))
		return read_batch(value, envelope);
	post = single_post();
	read_message(post.messages, value, envelope);
	return post;
}
