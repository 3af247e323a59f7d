/*
 * copies.h
 *		Refusing materialized views that hold masked values.
 */
#ifndef MCP_MASKS_COPIES_H
#define MCP_MASKS_COPIES_H

/* Throw if the materialized view may show what a mask hides. */
extern void mcp_masks_check_copy(Oid relation);

#endif
