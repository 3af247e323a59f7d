/*
 * filter.h
 *		Turning a parsed filter into a SQL condition.
 */
#ifndef MCP_TOOLS_RECORDS_FILTER_H
#define MCP_TOOLS_RECORDS_FILTER_H

#include "tools/records/builder.h"

/*
 * Append the condition, in a form that AND may follow.  Its literals become
 * parameters of the type that they are compared with.
 */
extern void mcp_build_filter(McpBuilder *sql, const McpEntity *entity,
							 const McpFilter *filter);

#endif
