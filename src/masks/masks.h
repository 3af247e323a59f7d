/*
 * masks.h
 *		Showing keys an expression in place of a column.
 *
 * Masks are applied as a query is planned, so nothing that runs through the
 * planner has to know of them.  A value read from a tuple in any other way is
 * the real one.
 */
#ifndef MCP_MASKS_MASKS_H
#define MCP_MASKS_MASKS_H

#include "nodes/plannodes.h"

#include "policy/key.h"

/* Once in each process that runs callers' SQL. */
extern void mcp_masks_install(void);

/* At the start of each call: drop the plans that were made for other masks. */
extern void mcp_masks_enter(void);

/* Throw if a write's trigger or function is about to read a masked column. */
extern void mcp_masks_check_nested(const PlannedStmt *plan);

/* Throw if, once masked, these columns may not tell a write's rows apart. */
extern void mcp_masks_check_key(Oid relation, const Bitmapset *columns);

/*
 * Is the column masked under these rules?  A view's column is if it passes a
 * masked one through unchanged.  Needs a transaction, and locks nothing.
 */
extern bool mcp_column_masked(const McpRules *rules, Oid relation,
							  AttrNumber column);

/* Has the table a column that is? */
extern bool mcp_table_masked(const McpRules *rules, Oid relation);

#endif
