/*
 * span.h
 *		Finding values in JSON text without building a tree.
 */
#ifndef MCP_BASE_SPAN_H
#define MCP_BASE_SPAN_H

constexpr int MCP_MAX_JSON_DEPTH = 128;

/* A JSON value as it was written.  "start" is NULL if the value is absent. */
typedef struct McpSpan
{
	const char *start;
	size_t len;
} McpSpan;

/*
 * Check that text, which a zero byte follows, is one JSON value in UTF-8.
 * Returns NULL and sets *value, or a palloc'd sentence on what is wrong.
 * The other functions take only spans that come from here.
 */
extern const char *mcp_span_parse(const char *text, size_t len, McpSpan *value);

/* Find members by name in one pass.  Anything but an object has none. */
extern void mcp_span_members(McpSpan object, int count,
							 const char *const *names, McpSpan *values);
extern McpSpan mcp_span_member(McpSpan object, const char *name);

/* Step to an array's next element, starting from an absent one. */
extern bool mcp_span_next(McpSpan array, McpSpan *element);

/* A string's text, palloc'd.  NULL for other values and for "\u0000". */
extern char *mcp_span_string(McpSpan value);

/* Is it a string with this text? */
extern bool mcp_span_is(McpSpan value, const char *text);

/* Are both present, and written alike? */
extern bool mcp_span_equal(McpSpan a, McpSpan b);

extern bool mcp_span_is_integer(McpSpan value);

static inline bool
mcp_span_is_object(McpSpan value)
{
	return value.start != NULL && value.start[0] == '{';
}

static inline bool
mcp_span_is_array(McpSpan value)
{
	return value.start != NULL && value.start[0] == '[';
}

static inline bool
mcp_span_is_string(McpSpan value)
{
	return value.start != NULL && value.start[0] == '"';
}

static inline bool
mcp_span_is_true(McpSpan value)
{
	return value.start != NULL && value.start[0] == 't';
}

/* Neither absent nor null. */
static inline bool
mcp_span_is_set(McpSpan value)
{
	return value.start != NULL && value.start[0] != 'n';
}

#endif
