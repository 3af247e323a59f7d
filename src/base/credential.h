/*
 * credential.h
 *		The format of a key: a secret and the name of its database.
 */
#ifndef MCP_BASE_CREDENTIAL_H
#define MCP_BASE_CREDENTIAL_H

#define MCP_CREDENTIAL_PREFIX "mcp_"

/* A new key for the named database, palloc'd. */
extern char *mcp_credential_create(const char *database);

/* Read the routing hint.  False if the text is not shaped like a key. */
[[nodiscard]] extern bool mcp_credential_database(const char *credential,
												  Name database);

#endif
