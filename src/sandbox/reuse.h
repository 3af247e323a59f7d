/*
 * reuse.h
 *		Plans that serve other values than those they were made for.
 */
#ifndef MCP_SANDBOX_REUSE_H
#define MCP_SANDBOX_REUSE_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

/* The parameters that bound a plan's one scan of a range; 0 if it has none. */
typedef struct McpRange
{
	int low;
	int high;
	int64 width; /* between their values when it was planned */
} McpRange;

/*
 * Plan a rewritten query with the parameters as examples only, which clears
 * their flags.  NULL if other values could make that plan a bad one.
 */
extern PlannedStmt *mcp_plan_for_reuse(Query *query, const char *sql,
									   ParamListInfo params, McpRange *range);

/* Does the plan that came with this range suit these values? */
extern bool mcp_range_admits(const McpRange *range, ParamListInfo params);

#endif
