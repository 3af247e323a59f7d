/*
 * origin.c
 *		Telling the values that must repeat after a trial run from those that
 *		cannot.
 *
 * Only what flows into a value counts.  A subquery that merely filters by the
 * time gives a fixed value, which is compared.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "writes/origin.h"

typedef struct Trace
{
	const char *sql;
	List *varying;
	List *queries; /* enclosing the node at hand, innermost first */
	List *visited; /* the expressions that Vars have led to so far */

	bool unstable; /* met a clock, random or sequence function */
	bool computed; /* met something that does not just hand a value on */
	List *sources; /* the members of "varying" that were read */
} Trace;

static bool trace_node(Node *node, void *context);

/*
 * A function in SQL or PL/pgSQL is volatile unless its author says otherwise,
 * so that proves nothing, and its result is compared.
 */
static bool
is_unstable(Oid function, void *context)
{
	HeapTuple tuple;
	Form_pg_proc proc;
	bool unstable;

	switch (function)
	{
		case F_NOW:
		case F_TRANSACTION_TIMESTAMP:
		case F_STATEMENT_TIMESTAMP:
		case F_TXID_CURRENT:
		case F_PG_CURRENT_XACT_ID:
		case F_PG_BACKEND_PID:
			return true;
		default:
			break;
	}
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	unstable =
		proc->provolatile == PROVOLATILE_VOLATILE &&
		(proc->prolang == INTERNALlanguageId || proc->prolang == ClanguageId);
	ReleaseSysCache(tuple);
	return unstable;
}

/* The parser reads the clock for 'now', and leaves only a constant. */
static bool
is_now(const Const *constant, const char *sql)
{
	Oid type = constant->consttype;

	return (type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == TIMEOID ||
			type == TIMETZOID) &&
		   constant->location >= 0 &&
		   pg_strncasecmp(sql + constant->location, "'now'", 5) == 0;
}

static bool
reads_clock(Node *node, const char *sql)
{
	if (IsA(node, SQLValueFunction))
		return castNode(SQLValueFunction, node)->type != NAMEOID;
	return IsA(node, Const) && is_now((const Const *) node, sql);
}

static bool
hands_value_on(Node *node)
{
	const char *name;

	switch (nodeTag(node))
	{
		case T_CoalesceExpr:
		case T_CoerceToDomain:
		case T_CoerceViaIO:
		case T_Const:
		case T_List:
		case T_RelabelType:
		case T_TargetEntry:
			return true;
		case T_FuncExpr:
			return castNode(FuncExpr, node)->funcformat !=
					   COERCE_EXPLICIT_CALL &&
				   castNode(FuncExpr, node)->funcformat != COERCE_SQL_SYNTAX;
		case T_Aggref:
			name = get_func_name(castNode(Aggref, node)->aggfnoid);
			return strcmp(name, "max") == 0 || strcmp(name, "min") == 0;
		default:
			return false;
	}
}

/* Or a chain of columns that each use the last twice would never end. */
static void
trace_once(Node *node, Trace *trace)
{
	CHECK_FOR_INTERRUPTS();
	check_stack_depth();
	if (list_member_ptr(trace->visited, node))
		return;
	trace->visited = lappend(trace->visited, node);
	trace_node(node, trace);
}

/* Follow one output column of a query that lies within "outer"; 0 for all. */
static void
trace_output(Trace *trace, Query *query, List *outer, AttrNumber column)
{
	List *saved = trace->queries;
	ListCell *cell;

	check_stack_depth();
	trace->queries = lcons(query, list_copy(outer));
	foreach(cell, query->targetList)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (column == 0 || entry->resno == column)
			trace_once((Node *) entry->expr, trace);
	}
	/* The target list of a set operation names only its first branch. */
	if (query->setOperations != NULL)
		foreach(cell, query->rtable)
			if (lfirst_node(RangeTblEntry, cell)->subquery != NULL)
				trace_output(trace, lfirst_node(RangeTblEntry, cell)->subquery,
							 trace->queries, column);
	trace->queries = saved;
}

static void
trace_cte(Trace *trace, const RangeTblEntry *entry, AttrNumber column)
{
	List *outer = list_copy_tail(trace->queries, (int) entry->ctelevelsup);
	ListCell *cell;

	if (entry->self_reference)
		return;
	foreach(cell, linitial_node(Query, outer)->cteList)
	{
		CommonTableExpr *cte = lfirst_node(CommonTableExpr, cell);

		if (strcmp(cte->ctename, entry->ctename) == 0)
			trace_output(trace, castNode(Query, cte->ctequery), outer, column);
	}
}

static void
trace_table(Trace *trace, Oid relation, AttrNumber column)
{
	ListCell *cell;

	foreach(cell, trace->varying)
	{
		McpColumnRef *ref = lfirst(cell);

		if (ref->relation == relation && (column == 0 || ref->column == column))
			trace->sources = list_append_unique_ptr(trace->sources, ref);
	}
}

/* One of a list of columns; all for 0. */
static Node *
column_of(List *columns, AttrNumber column)
{
	return column > 0 ? list_nth(columns, column - 1) : (Node *) columns;
}

static void
trace_var(Trace *trace, const Var *var)
{
	List *saved = trace->queries;
	AttrNumber column = var->varattno;
	const RangeTblEntry *entry;
	ListCell *cell;

	trace->queries = list_copy_tail(saved, (int) var->varlevelsup);
	entry = rt_fetch(var->varno, linitial_node(Query, trace->queries)->rtable);
	trace->computed |= column == 0;
	switch (entry->rtekind)
	{
		case RTE_RELATION:
			trace_table(trace, entry->relid, column);
			break;
		case RTE_SUBQUERY:
			trace_output(trace, entry->subquery, trace->queries, column);
			break;
		case RTE_CTE:
			trace_cte(trace, entry, column);
			break;
		case RTE_JOIN:
			trace_once(column_of(entry->joinaliasvars, column), trace);
			break;
		case RTE_VALUES:
			foreach(cell, entry->values_lists)
				trace_node(column_of(lfirst(cell), column), trace);
			break;
		case RTE_FUNCTION:
			trace_once((Node *) entry->functions, trace);
			break;
#if PG_VERSION_NUM >= 180000
		case RTE_GROUP:
			trace_once(column_of(entry->groupexprs, column), trace);
			break;
#endif
		default:
			break;
	}
	trace->queries = saved;
}

/* In SET (a, b) = (SELECT ...), the subquery stands apart from its columns. */
static void
trace_row_assignment(Trace *trace, const Param *param)
{
	ListCell *cell;

	foreach(cell, linitial_node(Query, trace->queries)->targetList)
	{
		SubLink *link = (SubLink *) lfirst_node(TargetEntry, cell)->expr;

		if (IsA(link, SubLink) && link->subLinkType == MULTIEXPR_SUBLINK &&
			link->subLinkId == param->paramid >> 16)
			trace_output(trace, castNode(Query, link->subselect),
						 trace->queries,
						 (AttrNumber) (param->paramid & 0xFFFF));
	}
}

static bool
trace_node(Node *node, void *context)
{
	Trace *trace = context;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		trace_var(trace, (const Var *) node);
	else if (IsA(node, Param))
	{
		if (castNode(Param, node)->paramkind == PARAM_MULTIEXPR)
			trace_row_assignment(trace, (const Param *) node);
	}
	else if (IsA(node, Query))
		trace_output(trace, (Query *) node, trace->queries, 0);
	else if (IsA(node, NextValueExpr) || reads_clock(node, trace->sql) ||
			 check_functions_in_node(node, is_unstable, NULL))
		trace->unstable = true;
	else
	{
		if (IsA(node, SubLink))
			trace->computed |=
				castNode(SubLink, node)->subLinkType != EXPR_SUBLINK;
		else
			trace->computed |= !hands_value_on(node);
		expression_tree_walker(node, trace_node, context);
	}
	return false;
}

/* Was the column left out, or given as DEFAULT in any row? */
static bool
is_default(const McpChange *change, const TargetEntry *entry)
{
	const Query *query = change->query;
	const RTEPermissionInfo *access = mcp_result_permissions(query);
	const Var *var = (const Var *) entry->expr;
	Relation table;
	Node *fallback;
	ListCell *cell;

	if (!bms_is_member(entry->resno - FirstLowInvalidHeapAttributeNumber,
					   query->commandType == CMD_INSERT ? access->insertedCols
														: access->updatedCols))
		return true;

	/* A default that was spelt out matters only if it cannot be compared. */
	table = table_open(change->target.relation, NoLock);
	fallback = build_column_default(table, entry->resno);
	table_close(table, NoLock);
	if (!contain_volatile_functions(fallback))
		return false;
	if (IsA(var, Var) && var->varattno > 0)
		foreach(cell, rt_fetch(var->varno, query->rtable)->values_lists)
			if (equal(column_of(lfirst(cell), var->varattno), fallback))
				return true;
	return equal(entry->expr, fallback);
}

static McpOrigin
origin_of(const McpChange *change, TargetEntry *entry, Trace trace)
{
	Node *value = (Node *) entry->expr;

	trace_node(value, &trace);
	if (trace.unstable)
		return (McpOrigin){MCP_ORIGIN_VARYING};
	if (is_default(change, entry))
		return (McpOrigin){IsA(value, Var) || contain_volatile_functions(value)
							   ? MCP_ORIGIN_VARYING
							   : MCP_ORIGIN_DEFAULT};
	if (trace.sources == NIL)
		return (McpOrigin){MCP_ORIGIN_FIXED};
	if (trace.computed || list_length(trace.sources) > 1)
		return (McpOrigin){MCP_ORIGIN_VARYING};
	return (McpOrigin){MCP_ORIGIN_COPIED,
					   *(McpColumnRef *) linitial(trace.sources)};
}

McpOrigin *
mcp_origins(const McpChange *change, const char *sql, List *varying)
{
	McpOrigin *origins =
		palloc0(change->target.desc->natts * sizeof(McpOrigin));
	Trace start = {
		.sql = sql, .varying = varying, .queries = list_make1(change->query)};
	ListCell *cell;

	foreach(cell, change->query->targetList)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (!entry->resjunk)
			origins[entry->resno - 1] = origin_of(change, entry, start);
	}
	return origins;
}
