/*
 * change.h
 *		A write's statements, checked and rewritten.
 */
#ifndef MCP_WRITES_CHANGE_H
#define MCP_WRITES_CHANGE_H

#include "writes/target.h"
#include "writes/write.h"

/* One INSERT, UPDATE or DELETE. */
typedef struct McpChange
{
	List *queries; /* what rules made of it, in order */
	Query *query;  /* the one among them that is the statement itself */
	McpTarget target;
} McpChange;

/*
 * The McpChanges of a write.  Throws if any is refused, so that nothing runs
 * unless all may.  Sets the audit record's operation.
 */
extern List *mcp_changes_analyze(McpCall *call, const McpWrite *write);

/* The checked CALL or SELECT of a write with "routine" set. */
extern Query *mcp_routine_analyze(McpCall *call, const McpWrite *write);

/* "INSERT", "UPDATE" or "DELETE". */
extern const char *mcp_change_verb(const McpChange *change);

#endif
