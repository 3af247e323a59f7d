/*
 * names.h
 *		Matching a name as models send it against the names it may mean.
 */
#ifndef MCP_TOOLS_DISCOVERY_NAMES_H
#define MCP_TOOLS_DISCOVERY_NAMES_H

#include "nodes/pg_list.h"

/* One spelling of something.  An item may be offered under several. */
typedef struct McpCandidate
{
	const char *name;
	const char *label; /* what a hint calls it */
	const void *item;
} McpCandidate;

/* Append a McpCandidate.  No string is copied; "label" defaults to "name". */
extern List *mcp_candidate(List *candidates, const char *name,
						   const char *label, const void *item);

/*
 * The item that "given" means: by its exact name, else without surrounding
 * space and double quotes, else in any letter case.  NULL if there is none,
 * or if several fit equally well.
 */
extern const void *mcp_name_resolve(const List *candidates, const char *given);

/* "Did you mean a, b or c?", palloc'd; NULL if no name is near. */
extern char *mcp_name_hint(const List *candidates, const char *given);

/* Without surrounding space and one level of double quotes; palloc'd. */
extern char *mcp_name_unquote(const char *given);

/*
 * The parts of a dotted name, each unquoted and in its own letter case.  NIL
 * if a quote is left open or a part is empty.
 */
extern List *mcp_name_split(const char *given);

/* In lower case, by the database's locale; palloc'd. */
extern char *mcp_name_fold(const char *name);

/*
 * How many characters must be added, removed, changed or swapped with their
 * neighbour to turn one name into the other; limit + 1 if more than "limit".
 */
extern int mcp_name_distance(const char *a, const char *b, int limit);

#endif
