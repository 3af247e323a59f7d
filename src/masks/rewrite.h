/*
 * rewrite.h
 *		Putting masks into a query tree.
 */
#ifndef MCP_MASKS_REWRITE_H
#define MCP_MASKS_REWRITE_H

#include "nodes/parsenodes.h"

#include "masks/rules.h"

/* The first masked column that a query was found to use; NULL if none. */
typedef struct McpMaskUse
{
	const McpMask *anywhere;

	/* Leaving out the outermost query's conditions and RETURNING. */
	const McpMask *as_value;
} McpMaskUse;

/* A copy of the query with masks in place of columns.  Views stay as they are.
 */
extern Query *mcp_mask_query(Query *query, McpMaskUse *use);

#endif
