/*
 * session.h
 *		Session ids that carry their own state.
 */
#ifndef MCP_PROTOCOL_SESSION_H
#define MCP_PROTOCOL_SESSION_H

#include "base/digest.h"
#include "protocol/revision.h"

constexpr int MCP_NONCE_BYTES = 16;

/* The nonce in hex, then a character each for revision and traits. */
constexpr int MCP_SESSION_TEXT_LEN = 2 * MCP_NONCE_BYTES + 2;

/* What a client has told of itself. */
typedef struct McpTraits
{
	bool can_ask; /* it can show a form */

	/*
	 * If a result has no structuredContent, Gemini CLI parses the text into it,
	 * and then rejects the result unless that gave an object.
	 */
	bool parses_text;
} McpTraits;

/* Nothing here can be trusted until an executor has checked the seal. */
typedef struct McpSession
{
	char text[MCP_SESSION_TEXT_LEN + 1];
	McpDigest seal;
	McpRevision revision;
	McpTraits traits;
} McpSession;

/* A new id, palloc'd, that only this principal can use. */
extern char *mcp_session_issue(const McpDigest *principal, McpRevision revision,
							   McpTraits traits);

/*
 * Take an id apart.  One that is malformed or was ended gives an empty session,
 * whose seal no executor accepts.
 */
extern void mcp_session_read(const char *id, McpSession *session);

/* Refuse it from now on.  Only the last several thousand are remembered. */
extern void mcp_session_end(const McpSession *session);

/* Write 2 * MCP_NONCE_BYTES random hex digits and a zero byte. */
extern void mcp_nonce(char *text);

#endif
