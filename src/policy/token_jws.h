/*
 * token_jws.h
 *		Signed JSON web tokens, and the keys that verify them.
 */
#ifndef MCP_POLICY_TOKEN_JWS_H
#define MCP_POLICY_TOKEN_JWS_H

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"

#include "base/span.h"

/* Taken apart, but not verified. */
typedef struct McpJws
{
	McpSpan header;
	McpSpan claims;
	const char *signed_text;
	size_t signed_len;
	StringInfoData signature;
} McpJws;

/* False unless the token has the compact form, with two JSON objects. */
[[nodiscard]] extern bool mcp_jws_read(const char *token, McpJws *jws);

/*
 * The RS256 and ES256 keys of a key set in UTF-8, which last as long as the
 * current memory context.  Throws if there is none, or if one is unsound.
 */
extern List *mcp_jwks_read(const char *text);

/* NULL if one of the keys made the signature, else a sentence on why not. */
extern const char *mcp_jws_verify(const McpJws *jws, const List *keys);

#endif
