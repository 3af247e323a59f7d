/*
 * fold.h
 *		Counting refusals that arrive in a flood.
 */
#ifndef MCP_AUDIT_FOLD_H
#define MCP_AUDIT_FOLD_H

#include "audit/audit.h"

extern void mcp_fold_init(void);

/* Count the record if there is a flood.  If not, the caller must write it. */
[[nodiscard]] extern bool mcp_fold_count(Oid database,
										 const McpAuditRecord *record);

/*
 * Write the counts to the journals: all, or only if they are a second old.
 * Counts that cannot be written are kept.
 */
extern void mcp_fold_flush(bool all);

#endif
