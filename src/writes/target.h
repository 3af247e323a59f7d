/*
 * target.h
 *		The table that a statement changes.
 */
#ifndef MCP_WRITES_TARGET_H
#define MCP_WRITES_TARGET_H

#include "lib/stringinfo.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "utils/relcache.h"

typedef struct McpTarget
{
	Oid named;	  /* what the statement says, which may be a view */
	Oid relation; /* what the executor changes */
	bool is_view; /* a view after all, by its INSTEAD OF triggers */
	TupleDesc desc;
	Bitmapset *key; /* column numbers; may be empty for an INSERT */
	bool unique;	/* an index guarantees that the key tells rows apart */
} McpTarget;

/* From a rewritten query.  Throws if its table cannot be written safely. */
extern void mcp_target_init(McpTarget *target, Oid named, const Query *query);

/* Throws if the plan would change a foreign table. */
extern void mcp_target_check_plan(const PlannedStmt *plan);

/*
 * For each column of target->desc, the name under which the key may read it;
 * NULL for one that it may not.
 */
extern const char **mcp_target_readable(const McpTarget *target,
										const Query *query);

/* Append bytes that change when the table, or the routine, is altered. */
extern void mcp_target_definition(const McpTarget *target, StringInfo out);
extern void mcp_routine_definition(Oid routine, StringInfo out);

/* Likewise for what a partition or child can add: its triggers. */
extern void mcp_member_definition(Oid member, StringInfo out);

/* The primary key's index, else a unique one without nulls, else InvalidOid. */
extern Oid mcp_key_index(Relation table, Bitmapset **columns);

#endif
