/*
 * lineage.h
 *		Following a value of a query back to what it is computed from.
 *
 * Only what flows into the value counts, not what chooses or orders rows.
 */
#ifndef MCP_SANDBOX_LINEAGE_H
#define MCP_SANDBOX_LINEAGE_H

#include "nodes/parsenodes.h"

/* Make this the first member of a struct that gathers what is found. */
typedef struct McpLineage
{
	/* Each node of each expression on the way. */
	void (*on_node)(struct McpLineage *lineage, Node *node);

	/* Each column of a table or unexpanded view; 0 for the whole row. */
	void (*on_column)(struct McpLineage *lineage, Oid relation,
					  AttrNumber column);
} McpLineage;

/* Follow an expression of the query's own level. */
extern void mcp_lineage_trace(McpLineage *lineage, Query *query, Node *value);

/* Follow one of the query's output columns; 0 for all. */
extern void mcp_lineage_of_output(McpLineage *lineage, Query *query,
								  AttrNumber column);

#endif
