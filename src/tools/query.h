/*
 * query.h
 *		Registers execute_query_sql.
 */
#ifndef MCP_TOOLS_QUERY_H
#define MCP_TOOLS_QUERY_H

extern void mcp_query_init(void);

#endif
