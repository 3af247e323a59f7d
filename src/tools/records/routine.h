/*
 * routine.h
 *		Functions and procedures that set_entity() has registered.
 */
#ifndef MCP_TOOLS_RECORDS_ROUTINE_H
#define MCP_TOOLS_RECORDS_ROUTINE_H

#include "policy/key.h"
#include "tools/records/settings.h"

typedef struct McpParameter
{
	const char *name;	  /* arg1, arg2, ... if it has none */
	const char *sql_name; /* NULL if it has none */
	const char *property; /* a name that every client accepts in a schema */
	Oid type;
	bool input;
	bool output;
	bool variadic;
	bool has_default;
} McpParameter;

typedef struct McpRoutine
{
	const McpEntitySettings *settings;
	const char *sql; /* its qualified name */
	bool procedure;
	bool writes;
	Oid result;
	McpParameter *parameters;
	int nparameters;
} McpRoutine;

/* Read one from the catalogs; palloc'd.  NULL if it has just been dropped. */
extern McpRoutine *mcp_routine(const McpEntitySettings *settings);

/* The description that it was given, or its comment; never NULL. */
extern const char *mcp_routine_description(const McpEntitySettings *settings);

/* Do the role's privileges and the sandbox let the key run it? */
extern bool mcp_routine_permitted(const McpKey *key,
								  const McpEntitySettings *settings);

#endif
