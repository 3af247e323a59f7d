/*
 * index.h
 *		The words and joins of all that a key can see, ready for searching.
 */
#ifndef MCP_TOOLS_DISCOVERY_INDEX_H
#define MCP_TOOLS_DISCOVERY_INDEX_H

#include "utils/hsearch.h"

#include "tools/discovery/catalog.h"
#include "tools/discovery/links.h"
#include "tools/discovery/words.h"

/* Tables go by their place in the catalog. */
typedef struct McpPosting
{
	int table;
	float weight; /* of the most telling place where the word stands */
} McpPosting;

typedef struct McpTerm
{
	char text[NAMEDATALEN];
	McpWord word;
	int number; /* place in McpIndex.terms */
	int npostings;
	McpPosting *postings;
} McpTerm;

typedef struct McpEdge
{
	int table; /* at the other end */
	const McpLink *link;
} McpEdge;

typedef struct McpIndex
{
	const McpCatalog *catalog;
	List *terms;
	HTAB *terms_by_text;
	List **edges; /* for each table, of McpEdge */
} McpIndex;

/* Valid for the current job. */
extern const McpIndex *mcp_index(const McpKey *key);

#endif
