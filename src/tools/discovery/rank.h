/*
 * rank.h
 *		Which tables answer a question best, and how they join.
 */
#ifndef MCP_TOOLS_DISCOVERY_RANK_H
#define MCP_TOOLS_DISCOVERY_RANK_H

#include "tools/discovery/index.h"

typedef struct McpRanking
{
	const McpIndex *index;
	List *tables;		/* places in the catalog, best first */
	float *term_scores; /* what each of the index's terms is worth */
} McpRanking;

/* At most "limit" tables, each matching some word; palloc'd. */
extern McpRanking mcp_rank(const McpIndex *index, const char *question,
						   int limit);

/* How well a column's or metric's text matches the question; 0 if not at all.
 */
extern float mcp_rank_text(const McpRanking *ranking, const char *text);

/*
 * The McpLinks that the first "count" tables need: those among them, a short
 * path to each that these leave apart, and those by which they refer to others.
 */
extern List *mcp_rank_joins(const McpRanking *ranking, int count);

#endif
