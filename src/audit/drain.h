/*
 * drain.h
 *		Moving the journal to the table, and what readers need to know of it.
 */
#ifndef MCP_AUDIT_DRAIN_H
#define MCP_AUDIT_DRAIN_H

#include "audit/audit.h"

/* A transaction that moved one segment.  It may not have committed. */
typedef struct McpDrain
{
	Oid database;
	TransactionId xid;
	int64 segment;
	TimestampTz first; /* the span of the rows that it inserted */
	TimestampTz last;
} McpDrain;

extern void mcp_drain_init(void);

/* This database's latest McpDrains, each listed before its segment went. */
extern List *mcp_recent_drains(void);

#endif
