/*
 * digest.h
 *		SHA-256, usable outside a transaction.
 */
#ifndef MCP_BASE_DIGEST_H
#define MCP_BASE_DIGEST_H

typedef struct McpDigest
{
	uint8 bytes[32];
} McpDigest;

extern void mcp_digest(const void *data, size_t len, McpDigest *digest);

/* HMAC-SHA-256 of data under a secret. */
extern void mcp_sign(const McpDigest *secret, const void *data, size_t len,
					 McpDigest *signature);

/* As a palloc'd bytea. */
extern Datum mcp_digest_datum(const McpDigest *digest);

/* Takes the same time wherever the two differ. */
extern bool mcp_digest_equal(const McpDigest *a, const McpDigest *b);

#endif
