/*
 * session.c
 *		Session ids that carry their own state.
 *
 * An id is its text followed by a seal, made with the principal's secret.  So
 * sessions cost no memory, survive restarts and are valid on every standby.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"

#include "protocol/session.h"

constexpr size_t ID_LEN = MCP_SESSION_TEXT_LEN + 2 * sizeof(McpDigest);
constexpr int REVISION_AT = MCP_SESSION_TEXT_LEN - 2;
constexpr int TRAITS_AT = MCP_SESSION_TEXT_LEN - 1;

constexpr int ENDED_BUCKETS = 1024;
constexpr int ENDED_PER_BUCKET = 8;

/* Hashes of ended sessions, newest first in each bucket. */
static uint64 ended[ENDED_BUCKETS][ENDED_PER_BUCKET];

static uint64
session_hash(const char *text)
{
	return hash_bytes_extended((const unsigned char *) text,
							   MCP_SESSION_TEXT_LEN, 0);
}

static bool
was_ended(const char *text)
{
	uint64 hash = session_hash(text);

	for (int i = 0; i < ENDED_PER_BUCKET; i++)
		if (ended[hash % ENDED_BUCKETS][i] == hash)
			return true;
	return false;
}

void
mcp_session_end(const McpSession *session)
{
	uint64 hash = session_hash(session->text);
	uint64 *bucket = ended[hash % ENDED_BUCKETS];

	memmove(bucket + 1, bucket, (ENDED_PER_BUCKET - 1) * sizeof(uint64));
	bucket[0] = hash;
}

void
mcp_nonce(char *text)
{
	char bytes[MCP_NONCE_BYTES];

	if (!pg_strong_random(bytes, sizeof(bytes)))
		ereport(ERROR, (errcode(ERRCODE_INTERNAL_ERROR),
						errmsg("could not generate random values")));
	text[hex_encode(bytes, sizeof(bytes), text)] = '\0';
}

char *
mcp_session_issue(const McpDigest *principal, McpRevision revision,
				  McpTraits traits)
{
	char *id = palloc0(ID_LEN + 1);
	McpDigest seal;

	mcp_nonce(id);
	id[REVISION_AT] = (char) ('0' + revision);
	id[TRAITS_AT] = (char) ('0' + traits.can_ask + 2 * traits.parses_text);
	mcp_sign(principal, id, MCP_SESSION_TEXT_LEN, &seal);
	hex_encode((const char *) seal.bytes, sizeof(seal),
			   id + MCP_SESSION_TEXT_LEN);
	return id;
}

void
mcp_session_read(const char *id, McpSession *session)
{
	memset(session, 0, sizeof(*session));
	if (strspn(id, "0123456789abcdef") != ID_LEN || id[ID_LEN] != '\0' ||
		id[REVISION_AT] - '0' > MCP_REVISION_LAST_LEGACY || was_ended(id))
		return;

	memcpy(session->text, id, MCP_SESSION_TEXT_LEN);
	hex_decode(id + MCP_SESSION_TEXT_LEN, 2 * sizeof(McpDigest),
			   (char *) session->seal.bytes);
	session->revision = (McpRevision) (id[REVISION_AT] - '0');
	session->traits.can_ask = (id[TRAITS_AT] - '0') & 1;
	session->traits.parses_text = (id[TRAITS_AT] - '0') & 2;
}
