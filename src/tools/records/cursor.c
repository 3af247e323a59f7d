/*
 * cursor.c
 *		The "after" of a page.
 *
 * A cursor is the Base64 of a signature, the offset, and each value after its
 * length plus one; a lone zero stands for null.  Numbers take seven bits a
 * byte, lowest first.  Nothing is read before the signature has been checked.
 */
#include "postgres.h"

#include <openssl/crypto.h>

#include "common/base64.h"
#include "lib/stringinfo.h"

#include "tools/records/cursor.h"

constexpr int SIGNATURE_BYTES = 12;
constexpr int MAX_NUMBER_BYTES = 8;
constexpr int MAX_BYTES = SIGNATURE_BYTES + MAX_NUMBER_BYTES +
						  2 * MCP_POSITION_MAX_VALUES + MCP_POSITION_MAX_BYTES;

constexpr int MORE_BITS = 0x80;

[[noreturn]] static void
refuse_cursor(void)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		 errmsg("argument \"after\" is not a cursor of this query"),
		 errhint(
			 "Send the \"after\" of the previous page unchanged, with the same other arguments, or leave it out to start again.")));
}

/* Sign what follows the room for the signature. */
static McpDigest
sign(const StringInfoData *bytes, const McpDigest *secret, const char *query)
{
	StringInfoData text;
	McpDigest signature;

	initStringInfo(&text);
	appendStringInfo(&text, "cursor\n%s%c", query, '\0');
	appendBinaryStringInfo(&text, bytes->data + SIGNATURE_BYTES,
						   bytes->len - SIGNATURE_BYTES);
	mcp_sign(secret, text.data, text.len, &signature);
	return signature;
}

static void
append_number(StringInfo bytes, uint64 number)
{
	for (; number >= MORE_BITS; number >>= 7)
		appendStringInfoChar(bytes, (char) (number | MORE_BITS));
	appendStringInfoChar(bytes, (char) number);
}

static int64
read_number(StringInfo bytes)
{
	int64 number = 0;

	for (int i = 0; i < MAX_NUMBER_BYTES && bytes->cursor < bytes->len; i++)
	{
		uint8 byte = bytes->data[bytes->cursor++];

		number |= (int64) (byte & ~MORE_BITS) << (7 * i);
		if (byte < MORE_BITS)
			return number;
	}
	refuse_cursor();
}

char *
mcp_position_encode(const McpPosition *position, const McpDigest *secret,
					const char *query)
{
	StringInfoData bytes;
	McpDigest signature;
	size_t room = MCP_POSITION_MAX_BYTES;
	char *cursor;
	ListCell *cell;

	if (list_length(position->values) > MCP_POSITION_MAX_VALUES)
		return NULL;
	initStringInfo(&bytes);
	appendStringInfoSpaces(&bytes, SIGNATURE_BYTES);
	append_number(&bytes, position->offset);
	foreach(cell, position->values)
	{
		const char *value = lfirst(cell);
		size_t len = value ? strlen(value) : 0;

		if (len > room)
			return NULL;
		room -= len;
		append_number(&bytes, value ? len + 1 : 0);
		appendStringInfoString(&bytes, value ? value : "");
	}
	signature = sign(&bytes, secret, query);
	memcpy(bytes.data, signature.bytes, SIGNATURE_BYTES);

	cursor = palloc0(pg_b64_enc_len(bytes.len) + 1);
	if (pg_b64_encode((void *) bytes.data, bytes.len, cursor,
					  pg_b64_enc_len(bytes.len)) < 0)
		elog(ERROR, "could not encode a cursor");
	return cursor;
}

size_t
mcp_position_length(int nvalues, size_t bytes)
{
	return pg_b64_enc_len(SIGNATURE_BYTES + 1 + 2 * nvalues + (int) bytes);
}

McpPosition
mcp_position_decode(const char *cursor, const McpDigest *secret,
					const char *query)
{
	char buffer[MAX_BYTES];
	StringInfoData bytes = {.data = buffer, .cursor = SIGNATURE_BYTES};
	McpPosition position = {NIL};
	McpDigest signature;

	bytes.len = pg_b64_decode(cursor, (int) strlen(cursor), (void *) buffer,
							  sizeof(buffer));
	if (bytes.len <= SIGNATURE_BYTES)
		refuse_cursor();
	signature = sign(&bytes, secret, query);
	if (CRYPTO_memcmp(buffer, signature.bytes, SIGNATURE_BYTES) != 0)
		refuse_cursor();

	position.offset = read_number(&bytes);
	while (bytes.cursor < bytes.len)
	{
		int64 len = read_number(&bytes) - 1;

		if (len > bytes.len - bytes.cursor ||
			list_length(position.values) == MCP_POSITION_MAX_VALUES)
			refuse_cursor();
		position.values =
			lappend(position.values,
					len < 0 ? NULL : pnstrdup(buffer + bytes.cursor, len));
		bytes.cursor += (int) Max(len, 0);
	}
	return position;
}
