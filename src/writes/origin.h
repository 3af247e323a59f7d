/*
 * origin.h
 *		Where the values that a statement assigns come from.
 */
#ifndef MCP_WRITES_ORIGIN_H
#define MCP_WRITES_ORIGIN_H

#include "writes/change.h"

typedef struct McpColumnRef
{
	Oid relation;
	AttrNumber column;
} McpColumnRef;

typedef enum McpOriginKind
{
	MCP_ORIGIN_NONE,	/* the column is not assigned */
	MCP_ORIGIN_FIXED,	/* the same in every run, unless the data changes */
	MCP_ORIGIN_DEFAULT, /* a default that does not vary */
	MCP_ORIGIN_VARYING, /* from a clock, random or sequence function */
	MCP_ORIGIN_COPIED	/* copied from a column with varying values */
} McpOriginKind;

typedef struct McpOrigin
{
	McpOriginKind kind;
	McpColumnRef source; /* when copied */
} McpOrigin;

/*
 * One for each column of the target.  "varying" lists the McpColumnRefs to
 * which earlier statements of the write gave varying values.
 */
extern McpOrigin *mcp_origins(const McpChange *change, const McpWrite *write,
							  List *varying);

#endif
