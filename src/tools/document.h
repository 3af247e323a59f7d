/*
 * document.h
 *		JSON as a tree that remembers how each value was written.
 *
 * jsonb keeps every digit, but not the sign of a zero nor the text of a json
 * value, so values bound for SQL are taken from this tree instead.
 */
#ifndef MCP_TOOLS_DOCUMENT_H
#define MCP_TOOLS_DOCUMENT_H

#include "nodes/pg_list.h"

typedef enum McpJsonKind
{
	MCP_JSON_NULL,
	MCP_JSON_BOOLEAN,
	MCP_JSON_NUMBER,
	MCP_JSON_STRING,
	MCP_JSON_ARRAY,
	MCP_JSON_OBJECT
} McpJsonKind;

typedef struct McpJson
{
	McpJsonKind kind;
	char *name;			/* if it is a member of an object */
	char *scalar;		/* a string's content, or another scalar as written */
	List *items;		/* of McpJson: elements or members, in order */
	const char *source; /* its own stretch of the parsed text */
	int source_len;
	struct McpJson *parent;
} McpJson;

/*
 * Parse text in the database's encoding, which must outlive the palloc'd tree.
 * NULL if it is not JSON.
 */
extern McpJson *mcp_json_parse(const char *text);

/*
 * The member of that name, in any letter case if none matches exactly; NULL if
 * there is none.  Of repeated members the last counts, as in jsonb.
 */
extern McpJson *mcp_json_member(const McpJson *object, const char *name);

/*
 * Models often send an array or object inside a string.  Returns the value
 * within if it is of that kind, and otherwise "json" itself.
 */
extern const McpJson *mcp_json_unwrap(const McpJson *json, McpJsonKind kind);

/* "a string", "an object" and so on, for messages. */
extern const char *mcp_json_kind_name(McpJsonKind kind);

#endif
