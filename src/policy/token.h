/*
 * token.h
 *		Access tokens: which key, subject and role one stands for.
 *
 * All of these need a transaction.
 */
#ifndef MCP_POLICY_TOKEN_H
#define MCP_POLICY_TOKEN_H

#include "policy/key.h"

typedef struct McpTokenVerdict
{
	const McpKey *key;	 /* NULL if the token is not valid */
	const char *refusal; /* a sentence; with a key, it is about the role */
} McpTokenVerdict;

/* Does this database accept tokens? */
extern bool mcp_has_issuers(void);

/*
 * Judge a token, and the role that the client asks for if it does.  The key
 * lasts until the next call.
 */
extern McpTokenVerdict mcp_token_check(const char *token, const char *role);

/* Could a token still act as this role under this key? */
extern bool mcp_token_may_act_as(const McpKey *key, Oid role);

/* Members of the protected-resource metadata; NULL without issuers. */
extern const char *mcp_issuers_metadata(void);

#endif
