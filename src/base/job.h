/*
 * job.h
 *		What a caller asks of an executor, and what it gets back.
 */
#ifndef MCP_BASE_JOB_H
#define MCP_BASE_JOB_H

#include "utils/jsonb.h"

#include "base/digest.h"

typedef enum McpJobKind
{
	MCP_JOB_AUTHENTICATE, /* only check the credential */
	MCP_JOB_LIST_TOOLS,
	MCP_JOB_CALL_TOOL,		/* name: the tool */
	MCP_JOB_LIST_RESOURCES, /* arguments: the request's params */
	MCP_JOB_READ_RESOURCE,	/* likewise */
	MCP_JOB_COMPLETE,		/* likewise */
	MCP_JOB_TEST_TOOL,		/* name: a custom tool, whose draft is tried */
	MCP_JOB_APPROVE,		/* write_id; credential is unused */
	MCP_JOB_LIST_ISSUERS	/* needs no credential */
} McpJobKind;

/* What a person said to a prompt. */
typedef enum McpAnswer
{
	MCP_ANSWER_NONE, /* nobody was asked, or the answer is missing */
	MCP_ANSWER_APPROVE,
	MCP_ANSWER_DECLINE,
	MCP_ANSWER_CANCEL /* dismissed, timed out, or the client left */
} McpAnswer;

/*
 * Strings are NULL when absent.  From the gateway they are valid UTF-8, and
 * from a SQL caller they are in the database's encoding.
 */
typedef struct McpJob
{
	McpJobKind kind;
	Oid sql_caller; /* the role behind a SQL function, else InvalidOid */
	bool can_ask;	/* the client can show a form */
	McpAnswer answer;
	int64 write_id;
	McpDigest session_seal; /* mcp_sign(principal, session) */

	const char *credential;	 /* key or token; from SQL, the key's name */
	const char *role;		 /* the X-MS-API-ROLE header */
	const char *client_addr; /* numeric; NULL for SQL and the Unix socket */
	const char *session;	 /* if set, session_seal must match it */
	const char *name;
	const char *arguments; /* a JSON object, exactly as it was sent */
	const char *state;	   /* from the MCP_REPLY_ASK that "answer" answers */

	/* Only in a recalled write: the token's subject that proposed it. */
	const char *subject;
	Oid subject_role;
	Jsonb *claims;
} McpJob;

/* Unless noted, the reply's body is a message in plain UTF-8. */
typedef enum McpReplyStatus
{
	MCP_REPLY_OK,  /* body: members of the MCP result, without braces */
	MCP_REPLY_ASK, /* body: the params object of elicitation/create */
	MCP_REPLY_UNAUTHORIZED,
	MCP_REPLY_FORBIDDEN,
	MCP_REPLY_RATE_LIMITED,
	MCP_REPLY_UNKNOWN_SESSION,
	MCP_REPLY_INVALID_PARAMS, /* unknown tool, bad cursor */
	MCP_REPLY_UNKNOWN_RESOURCE,
	MCP_REPLY_BUSY, /* no executor within mcpsql.queue_timeout */
	MCP_REPLY_CANCELLED,
	MCP_REPLY_FAILED
} McpReplyStatus;

constexpr int MCP_STATE_SIZE = 128;

typedef struct McpReply
{
	McpReplyStatus status;
	int retry_after;	 /* seconds, when rate limited */
	bool has_issuers;	 /* when unauthorized: the database accepts tokens */
	McpDigest principal; /* a secret that stands for who was authenticated */
	char state[MCP_STATE_SIZE]; /* with MCP_REPLY_ASK; visible ASCII */
	const char *body;			/* also ends in a zero byte */
	size_t body_len;
} McpReply;

#endif
