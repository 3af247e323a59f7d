/*
 * value.h
 *		One encoder for each type, chosen once for a column.
 */
#ifndef MCP_ENCODE_VALUE_H
#define MCP_ENCODE_VALUE_H

#include "fmgr.h"

#include "encode/cursor.h"

typedef struct McpValueEncoder McpValueEncoder;

/*
 * Append a value that is not null.  Once it is certain that out->size will
 * pass "limit", an encoder may stop short, leaving out->size above the limit;
 * the caller must then rewind.
 */
typedef void McpEncode(McpValueEncoder *encoder, Datum value, McpOut *out,
					   size_t limit);

struct McpValueEncoder
{
	McpEncode *encode;
	MemoryContext context; /* where "state" lives */
	void *state;		   /* the encode function's own */
};

/* Choose the encoder.  "column" makes an integer beyond 2^53 a string. */
extern void mcp_value_encoder(McpValueEncoder *encoder, Oid type, bool column);

/* Give up on a value that takes at least "size" bytes, if that is too many. */
static inline bool
mcp_value_too_large(McpOut *out, size_t size, size_t limit)
{
	if (likely(out->size + size <= limit))
		return false;
	out->size += size;
	return true;
}

/* number.c */
extern McpEncode mcp_encode_int2;
extern McpEncode mcp_encode_int4;
extern McpEncode mcp_encode_int8;
extern McpEncode mcp_encode_int8_column;
extern McpEncode mcp_encode_float4;
extern McpEncode mcp_encode_float8;
extern McpEncode mcp_encode_numeric;

/* calendar.c */
extern McpEncode mcp_encode_date;
extern McpEncode mcp_encode_timestamp;
extern McpEncode mcp_encode_timestamptz;

/* nested.c */
extern McpEncode mcp_encode_array;
extern McpEncode mcp_encode_jsonb;

#endif
