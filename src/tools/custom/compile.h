/*
 * compile.h
 *		From a tool's SQL and declarations to a typed statement.
 */
#ifndef MCP_TOOLS_CUSTOM_COMPILE_H
#define MCP_TOOLS_CUSTOM_COMPILE_H

#include "tools/custom/parameters.h"

/* What a tool's statements do.  Stored as a "char". */
typedef enum McpToolEffect
{
	MCP_EFFECT_READS = 'r',
	MCP_EFFECT_INSERTS = 'i', /* and nothing else */
	MCP_EFFECT_WRITES = 'w',
	MCP_EFFECT_CALLS = 'c' /* one CALL */
} McpToolEffect;

typedef struct McpCompiledTool
{
	const char *statement;
	McpToolEffect effect;
	McpParameters parameters;
} McpCompiledTool;

/* As much as needs no catalog: all but the parameters' types.  Throws. */
extern McpCompiledTool mcp_custom_parse(const char *sql,
										const char *declarations);

/*
 * Analyse the statements as the current user, and fill in the types that are
 * still missing.  Throws if the tool does not fit the database.
 */
extern void mcp_custom_analyze(McpCompiledTool *tool);

#endif
