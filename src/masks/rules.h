/*
 * rules.h
 *		Which columns are masked, and how.
 */
#ifndef MCP_MASKS_RULES_H
#define MCP_MASKS_RULES_H

#include "nodes/primnodes.h"

typedef struct McpMask
{
	Oid relation;
	AttrNumber column;
	char *name;
	char *source;		/* the expression's text; NULL gives null */
	bool compared;		/* a constraint checks it against other rows */
	bool partition_key; /* so it cannot be masked */
	List *tied; /* names of the columns it is checked or computed with */

	/* Private to expression.c, which fills them on first use. */
	Node *expression;
	bool hashes;
} McpMask;

/*
 * Load the masks if they have changed, and say whether there are any.  Call
 * it with the tables of interest locked.  The lookups below answer from the
 * last load, and their results last until the transaction ends.
 */
extern bool mcp_masks_refresh(void);

/* A list of McpMask. */
extern List *mcp_table_masks(Oid relation);

/*
 * The names of a table's columns that a masked foreign key refers to, and that
 * do not have the same mask.
 */
extern List *mcp_telling_keys(Oid relation);

/* NULL if the column has none. */
extern McpMask *mcp_find_mask(Oid relation, AttrNumber column);

/* The first mask on one of the columns that pull_varattnos() found, or NULL. */
extern McpMask *mcp_find_mask_among(Oid relation, const Bitmapset *columns);

/* "schema.table.column", for messages. */
extern char *mcp_mask_name(Oid relation, AttrNumber column);

/*
 * For a refusal: the quoted name of a table, or of its trigger or column, or a
 * stand-in if the key cannot see it, as beneath a view.
 */
extern const char *mcp_label(Oid relation, const char *name);
extern const char *mcp_column_label(Oid relation, const char *name);

#endif
