/*
 * cursor.h
 *		Writing short pieces into a McpOut through a bare pointer.
 */
#ifndef MCP_ENCODE_CURSOR_H
#define MCP_ENCODE_CURSOR_H

#include "encode/out.h"

/* Make room for "len" bytes, and return where they go. */
static inline char *
mcp_cursor_open(McpOut *out, int len)
{
	if (unlikely(len >= out->buf.maxlen - out->buf.len))
		enlargeStringInfo(&out->buf, len);
	return out->buf.data + out->buf.len;
}

/* Keep what lies before "end", of which "escapes" bytes are the reply's. */
static inline void
mcp_cursor_close(McpOut *out, char *end, size_t escapes)
{
	int len = (int) (end - out->buf.data);

	out->size += len - out->buf.len - escapes;
	out->buf.len = len;
	*end = '\0';
}

/* Write a double quote, which takes up to two bytes. */
static inline char *
mcp_cursor_quote(const McpOut *out, char *cursor)
{
	*cursor = '\\';
	cursor += out->quoted;
	*cursor = '"';
	return cursor + 1;
}

/* Likewise for up to "len" bytes that stand in quotes and need no escapes. */
static inline char *
mcp_cursor_open_string(McpOut *out, int len)
{
	return mcp_cursor_quote(out, mcp_cursor_open(out, len + 4));
}

static inline void
mcp_cursor_close_string(McpOut *out, char *end)
{
	mcp_cursor_close(out, mcp_cursor_quote(out, end), out->quoted ? 2 : 0);
}

/* Append text that needs no escapes. */
static inline void
mcp_out_plain(McpOut *out, const char *text, int len)
{
	char *cursor = mcp_cursor_open(out, len);

	memcpy(cursor, text, len);
	mcp_cursor_close(out, cursor + len, 0);
}

#define mcp_out_literal(out, text) mcp_out_plain(out, text, sizeof(text) - 1)

extern const char mcp_digit_pairs[];

/* Write a number below 100 as two digits. */
static inline char *
mcp_cursor_pair(char *cursor, uint32 number)
{
	memcpy(cursor, mcp_digit_pairs + 2 * (size_t) number, 2);
	return cursor + 2;
}

#endif
