/*
 * odata.h
 *		Parsing OData filters.  Needs no transaction.
 */
#ifndef MCP_TOOLS_RECORDS_ODATA_H
#define MCP_TOOLS_RECORDS_ODATA_H

#include "nodes/pg_list.h"

constexpr int MCP_FILTER_MAX_BYTES = 65536;
constexpr int MCP_FILTER_MAX_DEPTH = 32;
constexpr int MCP_FILTER_MAX_CONDITIONS = 500;

typedef enum McpFilterKind
{
	/* Two or more arguments. */
	MCP_FILTER_AND,
	MCP_FILTER_OR,

	/* Two arguments.  Only EQ and NE may have a MCP_FILTER_NULL. */
	MCP_FILTER_EQ,
	MCP_FILTER_NE,
	MCP_FILTER_GT,
	MCP_FILTER_GE,
	MCP_FILTER_LT,
	MCP_FILTER_LE,
	MCP_FILTER_CONTAINS,
	MCP_FILTER_STARTSWITH,
	MCP_FILTER_ENDSWITH,

	/* The value tested, then any number of literals. */
	MCP_FILTER_IN,

	/* One argument. */
	MCP_FILTER_NOT,
	MCP_FILTER_TOLOWER,
	MCP_FILTER_TOUPPER,

	/* "text" is the name. */
	MCP_FILTER_FIELD,
	MCP_FILTER_CLAIM,

	/* Literals, which must stay last.  "text" is the value. */
	MCP_FILTER_STRING,
	MCP_FILTER_NUMBER,
	MCP_FILTER_BOOLEAN, /* "true" or "false" */
	MCP_FILTER_BARE,	/* a date, time or UUID without quotes */
	MCP_FILTER_NULL
} McpFilterKind;

typedef struct McpFilter
{
	McpFilterKind kind;
	List *args; /* of McpFilter */
	char *text; /* without its quotes */
	bool quoted;
} McpFilter;

static inline bool
mcp_filter_is_literal(const McpFilter *filter)
{
	return filter->kind >= MCP_FILTER_STRING;
}

/*
 * Parse a filter into a palloc'd tree, or throw an
 * ERRCODE_INVALID_PARAMETER_VALUE that says where it went wrong.  Types are not
 * checked: any node may stand where a condition or a value should.
 *
 * A "policy" of Data API builder writes its fields as @item.name, and may use
 * @claims.name.
 */
extern McpFilter *mcp_filter_parse(const char *text, bool policy);

/* Is the word a comparison, such as "eq" or "gte"?  If so, set "kind". */
extern bool mcp_filter_operator(const char *word, McpFilterKind *kind);

#endif
