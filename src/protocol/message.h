/*
 * message.h
 *		Reading what a client posts: JSON-RPC, and MCP's rules of either era.
 */
#ifndef MCP_PROTOCOL_MESSAGE_H
#define MCP_PROTOCOL_MESSAGE_H

#include "base/job.h"
#include "base/span.h"
#include "protocol/session.h"

constexpr int MCP_MAX_BATCH = 64;

/* The prefix of the reserved names in _meta. */
#define MCP_META "io.modelcontextprotocol/"

/* Our name for the one question in inputRequests and inputResponses. */
#define MCP_INPUT_NAME "approval"

typedef enum McpErrorCode
{
	MCP_ERROR_NONE = 0,
	MCP_ERROR_PARSE = -32700,
	MCP_ERROR_INVALID_REQUEST = -32600,
	MCP_ERROR_UNKNOWN_METHOD = -32601,
	MCP_ERROR_INVALID_PARAMS = -32602,
	MCP_ERROR_INTERNAL = -32603,
	MCP_ERROR_LEGACY_UNKNOWN_RESOURCE = -32002,
	MCP_ERROR_HEADER_MISMATCH = -32020,
	MCP_ERROR_UNSUPPORTED_VERSION = -32022,
	MCP_ERROR_REFUSED = -31000 /* ours; the HTTP status says why */
} McpErrorCode;

typedef struct McpError
{
	int status; /* of the HTTP response */
	McpErrorCode code;
	const char *message;
	const char *data; /* JSON, or NULL */
} McpError;

typedef enum McpMethod
{
	MCP_METHOD_NONE, /* an unknown method, or a notification that we ignore */
	MCP_METHOD_CALL_TOOL,
	MCP_METHOD_LIST_TOOLS,
	MCP_METHOD_LIST_RESOURCES,
	MCP_METHOD_LIST_TEMPLATES,
	MCP_METHOD_READ_RESOURCE,
	MCP_METHOD_COMPLETE,
	MCP_METHOD_INITIALIZE,
	MCP_METHOD_PING,
	MCP_METHOD_DISCOVER,
	MCP_METHOD_LISTEN,
	MCP_METHOD_CANCELLED, /* notifications/cancelled */
	MCP_METHOD_RESPONSE	  /* no method: the client answers a request of ours */
} McpMethod;

typedef struct McpMessage
{
	McpMethod method;
	McpRevision revision;
	McpSpan id;		/* of a request; absent if no answer is expected */
	McpSpan target; /* the id that a cancellation or a response refers to */
	McpError error; /* why it cannot be served, if so */

	const char *name; /* of the tool, or the resource's URI */
	McpSpan arguments;
	McpTraits traits;
	bool wants_tools;  /* it subscribes to changes of the tool list */
	const char *state; /* requestState */
	McpAnswer answer;

	bool cancelled; /* by a later message */
} McpMessage;

/* What the transport knows of a message.  Strings are NULL when absent. */
typedef struct McpEnvelope
{
	const char *version; /* the three headers that mirror the body */
	const char *method;
	const char *name;
	McpRevision session_revision;
} McpEnvelope;

typedef struct McpPost
{
	McpMessage *messages;
	int count; /* at least one */
	bool batch;
} McpPost;

/*
 * Read a body, which a zero byte follows and which the result points into.
 * A body that cannot be read gives one message with its error set.
 */
extern McpPost mcp_post_read(const char *body, size_t len,
							 const McpEnvelope *envelope);

/* The revision that the headers alone imply; unknown ones set *error. */
extern McpRevision mcp_envelope_revision(const McpEnvelope *envelope,
										 McpError *error);

#endif
