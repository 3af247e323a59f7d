/*
 * settings.h
 *		What set_entity() has said about tables, views and routines.
 */
#ifndef MCP_TOOLS_RECORDS_SETTINGS_H
#define MCP_TOOLS_RECORDS_SETTINGS_H

#include "nodes/pg_list.h"

/* Strings are NULL unless set.  Valid for the current job. */
typedef struct McpEntitySettings
{
	Oid oid;
	bool is_routine;
	const char *name; /* a routine always has one */
	const char *description;

	/* Lists of strings; the last two go in step. */
	List *key_columns;
	List *aliased_columns;
	List *aliases;

	bool exposed;
	bool read_only;
	const char *tool_name;
} McpEntitySettings;

/* NULL if nothing was said. */
extern const McpEntitySettings *mcp_relation_settings(Oid relation);

/* The one with exactly this name, or NULL. */
extern const McpEntitySettings *mcp_settings_by_name(const char *name);

/* All that have a name, sorted by strcmp(). */
extern List *mcp_named_settings(void);

#endif
