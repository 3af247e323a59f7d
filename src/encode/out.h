/*
 * out.h
 *		Writing a result's text straight into the reply.
 */
#ifndef MCP_ENCODE_OUT_H
#define MCP_ENCODE_OUT_H

#include "lib/stringinfo.h"

/*
 * A result's text sits inside a JSON string of the reply, so with "quoted" set
 * everything is escaped for that string as it is appended.  Without it, buf
 * holds the text itself.  Input and output are in the database's encoding.
 */
typedef struct McpOut
{
	StringInfoData buf;
	bool quoted;
	size_t size; /* bytes of text so far, not counting the reply's escapes */
} McpOut;

/* A point to go back to. */
typedef struct McpOutMark
{
	int len;
	size_t size;
} McpOutMark;

extern void mcp_out_init(McpOut *out, bool quoted);

/* Append text as it is: prose, punctuation or ready JSON. */
extern void mcp_out_bytes(McpOut *out, const char *text, size_t len);
extern void mcp_out_text(McpOut *out, const char *text);
extern void mcp_out_printf(McpOut *out, const char *format, ...)
	pg_attribute_printf(2, 3);

/* Append a string as a JSON value, in quotes; NULL gives null. */
extern void mcp_out_string(McpOut *out, const char *string);
extern void mcp_out_counted_string(McpOut *out, const char *string, size_t len);

extern McpOutMark mcp_out_mark(const McpOut *out);
extern void mcp_out_rewind(McpOut *out, McpOutMark mark);

#endif
