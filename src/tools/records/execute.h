/*
 * execute.h
 *		Routines as tools of their own.
 */
#ifndef MCP_TOOLS_RECORDS_EXECUTE_H
#define MCP_TOOLS_RECORDS_EXECUTE_H

#include "nodes/pg_list.h"

/* For mcp_register_tool_source(). */
extern List *mcp_routine_tools(void);

#endif
