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

	/* These two make sense if the outermost query is a write. */
	const McpMask *stored;	 /* anywhere but in its conditions and RETURNING */
	const McpMask *choosing; /* in its conditions, and not one to one */
} McpMaskUse;

/* A copy of the query with masks in place of columns.  Views stay as they are.
 */
extern Query *mcp_mask_query(Query *query, McpMaskUse *use);

#endif
