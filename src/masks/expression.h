/*
 * expression.h
 *		Reading, checking and applying a mask's expression.
 */
#ifndef MCP_MASKS_EXPRESSION_H
#define MCP_MASKS_EXPRESSION_H

#include "masks/rules.h"

/*
 * How a call of mask_hash() that is part of a mask is told from one that a key
 * wrote.  The parser gives this form only to functions of pg_catalog.
 */
constexpr CoercionForm MCP_MASK_CALL = COERCE_SQL_SYNTAX;

/*
 * The mask of a Var's column, with the Var's type, typmod and collation.
 * Throws if the mask has ceased to be valid.
 */
extern Expr *mcp_mask_expression(McpMask *mask, const Var *column);

/* Does the mask call mask_hash()? */
extern bool mcp_mask_is_hash(McpMask *mask);

/* Does it do nothing else, so that it tells all values apart? */
extern bool mcp_mask_is_one_to_one(McpMask *mask);

#endif
