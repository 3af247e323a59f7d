/*
 * policy.h
 *		Keeping a row security policy from answering guesses.
 */
#ifndef MCP_MASKS_POLICY_H
#define MCP_MASKS_POLICY_H

#include "nodes/parsenodes.h"

/*
 * Throw if a write's check brings a masked column together with one of the
 * "assigned" names.  If it only inserts, its own row holds nothing secret.
 */
extern void mcp_masks_check_policy(Query *query, Node *condition, bool inserts,
								   List *assigned);

#endif
