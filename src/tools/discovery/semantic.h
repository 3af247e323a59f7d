/*
 * semantic.h
 *		What describe(), add_metric() and add_relationship() have stored.
 *
 * Results are valid until mcp_cache_refresh(), unless said to be palloc'd.
 */
#ifndef MCP_TOOLS_DISCOVERY_SEMANTIC_H
#define MCP_TOOLS_DISCOVERY_SEMANTIC_H

#include "lib/stringinfo.h"

#include "policy/key.h"

/* What people call a table, column or metric.  Any part may be missing. */
typedef struct McpNote
{
	const char *column; /* for a column's note */
	const char *display_name;
	const char *description;
	const char *synonyms; /* joined by ", " */
} McpNote;

typedef struct McpMetric
{
	const char *name;
	McpNote note;
	const char *aggregation;
	const char *formula;
	const char *grain;	/* or NULL */
	const char *filter; /* or NULL */
	List *columns;		/* names of those that formula and filter use */
} McpMetric;

typedef struct McpRelationship
{
	const char *name;
	Oid source;
	Oid target;
	List *source_columns; /* names, in pairs with target_columns */
	List *target_columns;
	const char *cardinality;
	const char *direction;
} McpRelationship;

/*
 * The note on a column, or with "column" NULL on its table.  "comment" stands
 * in for a missing description.
 */
extern McpNote mcp_note(Oid relation, const char *column, const char *comment);

/* The table's metrics whose columns the role can read, by name; palloc'd. */
extern List *mcp_metrics(Oid role, Oid relation);

/* Those from or to a table, or with InvalidOid all.  Rights are not checked. */
extern const List *mcp_relationships(Oid relation);

/* Begin another part of a description: parts are joined by ". ". */
extern void mcp_begin_part(StringInfo text);

/* Append the parts that show a note or a metric. */
extern void mcp_append_note(StringInfo text, McpNote note);
extern void mcp_append_metric(StringInfo text, const McpMetric *metric);

#endif
