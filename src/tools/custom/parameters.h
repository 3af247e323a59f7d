/*
 * parameters.h
 *		A custom tool's parameters: their declarations, schema and values.
 */
#ifndef MCP_TOOLS_CUSTOM_PARAMETERS_H
#define MCP_TOOLS_CUSTOM_PARAMETERS_H

#include "sandbox/statement.h"
#include "tools/document.h"

/* What was declared for a parameter; NULL where nothing was. */
typedef struct McpDeclaration
{
	const char *type;
	const char *description;
	const McpJson *fallback; /* the default; without one it is required */
	const McpJson *choices;	 /* an array of scalars */
} McpDeclaration;

/* Each array has an entry for $1, $2, ... */
typedef struct McpParameters
{
	const char **names; /* ends with NULL */
	McpDeclaration *declarations;
	McpParamTypes types; /* InvalidOid until the caller fills them in */
} McpParameters;

/*
 * Pair names with the JSON object that declares some of them, whose text must
 * outlive the result.  Throws if it is malformed.  Reads no catalog.
 */
extern McpParameters mcp_parameters_declare(const List *names,
											const char *json);

/* Throws unless every default and choice is a value of its type. */
extern void mcp_parameters_check_values(const McpParameters *parameters);

/* The tool's input schema, palloc'd. */
extern char *mcp_parameters_schema(const McpParameters *parameters);

/* The values for a JSON object of arguments; NULL if there are no parameters.
 */
extern ParamListInfo mcp_parameters_bind(const McpParameters *parameters,
										 const char *arguments);

#endif
