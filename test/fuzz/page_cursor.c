/*
 * page_cursor.c
 *		A cursor is refused, or gives a position that can be encoded again.
 *
 * Sources: src/tools/records/cursor.c
 */
#include "postgres.h"

#include "common/base64.h"
#include "fuzz.h"
#include "tools/records/cursor.h"

constexpr int SIGNATURE_BYTES = 12;

static const McpDigest zeros;

/* Every signature is zero, so that the fuzzer gets past it. */
void
mcp_sign(const McpDigest *secret, const void *data, size_t len,
		 McpDigest *signature)
{
	*signature = *secret;
}

static void
check_equal(const McpPosition *a, const McpPosition *b)
{
	fuzz_check(a->offset == b->offset);
	fuzz_check(list_length(a->values) == list_length(b->values));
	for (int i = 0; i < list_length(a->values); i++)
	{
		const char *x = list_nth(a->values, i);
		const char *y = list_nth(b->values, i);

		fuzz_check((x == NULL) == (y == NULL));
		if (x != NULL && y != NULL)
			fuzz_check(strcmp(x, y) == 0);
	}
}

static char *
with_signature(const char *data, int size)
{
	int len = SIGNATURE_BYTES + size;
	char *bytes = palloc0(len);
	char *cursor = palloc0(pg_b64_enc_len(len) + 1);

	memcpy(bytes + SIGNATURE_BYTES, data, size);
	fuzz_check(
		pg_b64_encode((void *) bytes, len, cursor, pg_b64_enc_len(len)) >= 0);
	return cursor;
}

/* After a "=" comes a cursor's text; anything else is what a cursor holds. */
void
fuzz_one(char *data, size_t size)
{
	McpPosition position = mcp_position_decode(
		*data == '=' ? data + 1 : with_signature(data, (int) size), &zeros, "");
	char *cursor = mcp_position_encode(&position, &zeros, "");
	McpPosition again;

	fuzz_check(position.offset >= 0);
	fuzz_check(list_length(position.values) <= MCP_POSITION_MAX_VALUES);
	if (cursor == NULL)
		return;
	again = mcp_position_decode(cursor, &zeros, "");
	check_equal(&position, &again);
}
