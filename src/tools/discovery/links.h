/*
 * links.h
 *		How tables join: foreign keys and declared relationships.
 */
#ifndef MCP_TOOLS_DISCOVERY_LINKS_H
#define MCP_TOOLS_DISCOVERY_LINKS_H

#include "lib/stringinfo.h"

#include "policy/key.h"

typedef struct McpLink
{
	const char *name;
	Oid source;
	Oid target;
	List *source_columns; /* attribute numbers, in pairs with target_columns */
	List *target_columns;
	const struct McpRelationship *declared; /* NULL for a foreign key */
} McpLink;

/*
 * The links from or to a table, or with InvalidOid all, of which the key sees
 * every table and column; palloc'd.  Those from the table come first.
 */
extern List *mcp_links(const McpRules *rules, Oid relation);

/* "many-to-one" and so on, from source to target. */
extern const char *mcp_link_cardinality(const McpLink *link);

/* Append each pair as two qualified columns with "sign" between them. */
extern void mcp_append_link_pairs(StringInfo text, const McpLink *link,
								  const char *sign, const char *separator);

/* Append the link as a part of a column's description. */
extern void mcp_append_link(StringInfo text, const McpLink *link);

#endif
