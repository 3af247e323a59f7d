/*
 * compat.h
 *		The newest server API, filled in for older major versions.
 */
#ifndef MCP_COMPAT_H
#define MCP_COMPAT_H

#include "storage/latch.h"
#include "utils/acl.h"
#include "utils/guc.h"

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

/* What a query needs of its result table; the table of a PgStat_TableStatus. */
#if PG_VERSION_NUM >= 160000
#include "parser/parse_relation.h"
#define mcp_result_permissions(query)                                          \
	getRTEPermissionInfo((query)->rteperminfos,                                \
						 rt_fetch((query)->resultRelation, (query)->rtable))
#define mcp_counted_table(status) ((status)->id)
#else
#define mcp_result_permissions(query)                                          \
	rt_fetch((query)->resultRelation, (query)->rtable)
#define mcp_counted_table(status) ((status)->t_id)
#define RTEPermissionInfo RangeTblEntry
#endif

#if PG_VERSION_NUM < 180000
#include "executor/executor.h"
#define ExecutorRun(query, direction, count)                                   \
	ExecutorRun(query, direction, count, true)
#endif

#if PG_VERSION_NUM < 170000
#define CreateWaitEventSet(owner, n) CreateWaitEventSet(TopMemoryContext, n)
#endif

#if PG_VERSION_NUM < 160000
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "nodes/nodeFuncs.h"
#include "utils/guc_tables.h"

/* These declare their callbacks with "()", which in C23 means no arguments. */
#define mcp_walker(f) ((bool (*)(void))(pg_funcptr_t) (f))
#define mcp_mutator(f) ((Node * (*) (void) )(pg_funcptr_t) (f))
#define expression_tree_walker(node, f, context)                               \
	expression_tree_walker(node, mcp_walker(f), context)
#define raw_expression_tree_walker(node, f, context)                           \
	raw_expression_tree_walker(node, mcp_walker(f), context)
#define query_tree_walker(query, f, context, flags)                            \
	query_tree_walker(query, mcp_walker(f), context, flags)
#define expression_tree_mutator(node, f, context)                              \
	expression_tree_mutator(node, mcp_mutator(f), context)
#define query_tree_mutator(query, f, context, flags)                           \
	query_tree_mutator(query, mcp_mutator(f), context, flags)

/* For a setting that exists, by its exact name. */
static inline struct config_generic *
find_option(const char *name, bool create, bool skip_errors, int elevel)
{
	struct config_generic **option = get_guc_variables();

	while (strcmp((*option)->name, name) != 0)
		option++;
	return *option;
}

/* For databases, schemas and routines. */
static inline AclResult
object_aclcheck(Oid classid, Oid object, Oid role, AclMode mode)
{
	if (classid == DatabaseRelationId)
		return pg_database_aclcheck(object, role, mode);
	if (classid == NamespaceRelationId)
		return pg_namespace_aclcheck(object, role, mode);
	return pg_proc_aclcheck(object, role, mode);
}

#define member_can_set_role(member, role) is_member_of_role(member, role)
#endif

#endif
