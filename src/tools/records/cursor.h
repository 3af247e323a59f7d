/*
 * cursor.h
 *		The "after" of a page.  Needs no transaction.
 */
#ifndef MCP_TOOLS_RECORDS_CURSOR_H
#define MCP_TOOLS_RECORDS_CURSOR_H

#include "nodes/pg_list.h"

#include "base/digest.h"

/* Limits on the values, which are a flat list: nothing in a cursor nests. */
constexpr int MCP_POSITION_MAX_VALUES = 64;
constexpr int MCP_POSITION_MAX_BYTES = 1024;

/* A page starts "offset" rows after the row that has these values. */
typedef struct McpPosition
{
	List *values; /* of strings, or NULL for a null; NIL: from the start */
	int64 offset;
} McpPosition;

/*
 * A palloc'd cursor that only the holder of "secret" can use, and only for the
 * same "query".  NULL if the position is over the limits.
 */
extern char *mcp_position_encode(const McpPosition *position,
								 const McpDigest *secret, const char *query);

/* The most characters in a cursor with no offset, and values of this size. */
extern size_t mcp_position_length(int nvalues, size_t bytes);

/* Undo mcp_position_encode().  Any other text is an invalid parameter value. */
extern McpPosition mcp_position_decode(const char *cursor,
									   const McpDigest *secret,
									   const char *query);

#endif
