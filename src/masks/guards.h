/*
 * guards.h
 *		Refusing what a mask cannot make safe.
 */
#ifndef MCP_MASKS_GUARDS_H
#define MCP_MASKS_GUARDS_H

#include "nodes/parsenodes.h"

/* Throw if reading the relation would give masked values away. */
extern void mcp_masks_check_read(Oid relation, char kind);

/*
 * Throw if a write would overwrite or probe masked values, or hand them to a
 * trigger that may use them.  Of a foreign key's action only the last is asked.
 */
extern void mcp_masks_check_write(Query *query, bool by_foreign_key);

#endif
