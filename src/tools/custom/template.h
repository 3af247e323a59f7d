/*
 * template.h
 *		Turning the {{name}} marks of a tool's SQL into parameters.
 */
#ifndef MCP_TOOLS_CUSTOM_TEMPLATE_H
#define MCP_TOOLS_CUSTOM_TEMPLATE_H

#include "nodes/pg_list.h"

constexpr int MCP_TEMPLATE_MAX_NAMES = 100;

typedef struct McpTemplate
{
	const char *statement; /* with $1, $2, ... */
	List *names;		   /* of $1, $2, ... */
} McpTemplate;

/* Throws, pointing into "sql", at a mark that cannot become a parameter. */
extern McpTemplate mcp_template_parse(const char *sql);

#endif
