/*
 * view.h
 *		The cache of what keys can see.
 */
#ifndef MCP_TOOLS_DISCOVERY_VIEW_H
#define MCP_TOOLS_DISCOVERY_VIEW_H

#include "policy/key.h"

/* Makes something in the current memory context; NULL if there is nothing. */
typedef void *(*McpViewBuilder)(const McpKey *key, Oid relation);

/*
 * What "build" gives for this key and relation, made anew after any change to
 * policy or the catalogs.  Valid until mcp_cache_refresh().
 *
 * Keys share results, so a builder may depend only on a key's role, its table
 * list and whether it is unmasked: not on its settings or claims.
 */
extern const void *mcp_view_get(McpViewBuilder build, const McpKey *key,
								Oid relation);

#endif
