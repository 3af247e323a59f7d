/*
 * lineage.c
 *		Following a value of a query back to what it is computed from.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"

#include "compat.h"
#include "sandbox/lineage.h"

typedef struct Trace
{
	McpLineage *lineage;
	List *queries; /* enclosing the node at hand, innermost first */
	List *visited; /* the expressions that Vars have led to so far */
} Trace;

static bool trace_node(Node *node, void *context);

/* Or recursion, or a chain of columns that each use the last twice, would never
 * end. */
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

	foreach(cell, linitial_node(Query, outer)->cteList)
	{
		CommonTableExpr *cte = lfirst_node(CommonTableExpr, cell);

		if (strcmp(cte->ctename, entry->ctename) != 0)
			continue;
		/* SEARCH and CYCLE add columns that are made of the others. */
		if (column > list_length(cte->ctecolnames))
			column = 0;
		trace_output(trace, castNode(Query, cte->ctequery), outer, column);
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
	switch (entry->rtekind)
	{
		case RTE_RELATION:
			trace->lineage->on_column(trace->lineage, entry->relid, column);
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
		case RTE_TABLEFUNC:
			trace_once((Node *) entry->tablefunc, trace);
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
	if (IsA(node, Query))
	{
		trace_output(trace, (Query *) node, trace->queries, 0);
		return false;
	}
	trace->lineage->on_node(trace->lineage, node);
	if (IsA(node, Var))
		trace_var(trace, (const Var *) node);
	else if (IsA(node, Param) &&
			 castNode(Param, node)->paramkind == PARAM_MULTIEXPR)
		trace_row_assignment(trace, (const Param *) node);
	else
		expression_tree_walker(node, trace_node, context);
	return false;
}

void
mcp_lineage_trace(McpLineage *lineage, Query *query, Node *value)
{
	trace_node(value, &(Trace) {lineage, list_make1(query)});
}

void
mcp_lineage_of_output(McpLineage *lineage, Query *query, AttrNumber column)
{
	trace_output(&(Trace) {lineage}, query, NIL, column);
}
