/*
 * policy.c
 *		Keeping a row security policy from answering guesses.
 *
 * A policy sees real values, so its verdict on a value that the key chose can
 * tell of a masked one.  A subquery has many ways to compare the two, so every
 * column in it counts, except in a filter such as "email = claim('email')".
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "masks/policy.h"
#include "masks/rules.h"

/* What one condition of a policy brings together. */
typedef struct Comparison
{
	List *queries; /* around the node, innermost first */
	bool inserts;
	List *assigned;

	List *filters;		/* the conditions that do not count */
	const char *chosen; /* one of the assigned columns */
	bool masked;
} Comparison;

/* Does it use more than one row of its own query?  Notes the first in "row". */
static bool
looks_further(Node *node, void *row)
{
	const Var *var = (const Var *) node;
	int *varno = row;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return ((Query *) node)->rtable != NIL ||
			   query_tree_walker((Query *) node, looks_further, row, 0);
	if (!IsA(node, Var))
		return expression_tree_walker(node, looks_further, row);
	if (*varno == 0)
		*varno = var->varno;
	return var->varlevelsup > 0 || var->varno != *varno;
}

static void
note_filters(Comparison *comparison, Node *condition)
{
	int varno = 0;
	ListCell *cell;

	check_stack_depth();
	if (condition == NULL)
		return;
	if (IsA(condition, BoolExpr))
		note_filters(comparison, (Node *) ((BoolExpr *) condition)->args);
	else if (IsA(condition, List))
		foreach(cell, (List *) condition)
			note_filters(comparison, lfirst(cell));
	else if (!looks_further(condition, &varno) && varno != 0 &&
			 rt_fetch(varno, linitial_node(Query, comparison->queries)->rtable)
					 ->rtekind == RTE_RELATION)
		comparison->filters = lappend(comparison->filters, condition);
}

static void
meet_column(Comparison *comparison, const Var *var)
{
	const Query *query = list_nth(comparison->queries, (int) var->varlevelsup);
	const RangeTblEntry *entry = rt_fetch(var->varno, query->rtable);
	bool own = query == llast(comparison->queries);
	bool whole = var->varattno == InvalidAttrNumber;
	bool masked;

	/* What other entries are made of is met where they are defined. */
	if (entry->rtekind != RTE_RELATION || var->varattno < 0)
	{
		comparison->masked |= entry->rtekind == RTE_JOIN && whole;
		return;
	}
	masked = whole ? mcp_table_masks(entry->relid) != NIL
				   : mcp_find_mask(entry->relid, var->varattno) != NULL;
	comparison->masked |= masked && !(own && comparison->inserts);
	if (!own || comparison->assigned == NIL || comparison->chosen != NULL)
		return;

	if (whole || (!masked && get_attgenerated(entry->relid, var->varattno)))
		comparison->chosen = strVal(linitial(comparison->assigned));
	else
	{
		char *name = get_attname(entry->relid, var->varattno, false);

		if (list_member(comparison->assigned, makeString(name)))
			comparison->chosen = name;
	}
}

static bool
compare_node(Node *node, void *context)
{
	Comparison *comparison = context;

	if (node == NULL || list_member_ptr(comparison->filters, node))
		return false;
	switch (nodeTag(node))
	{
		case T_Var:
			meet_column(comparison, (Var *) node);
			return false;
		case T_Query:
			comparison->queries = lcons(node, comparison->queries);
			(void) query_tree_walker((Query *) node, compare_node, context,
									 QTW_EXAMINE_RTES_BEFORE |
										 QTW_IGNORE_JOINALIASES);
			comparison->queries = list_delete_first(comparison->queries);
			return false;
		case T_RangeTblEntry:
			note_filters(comparison,
						 (Node *) ((RangeTblEntry *) node)->securityQuals);
			return false;
		case T_FromExpr:
			note_filters(comparison, ((FromExpr *) node)->quals);
			break;
		case T_JoinExpr:
			note_filters(comparison, ((JoinExpr *) node)->quals);
			break;
		default:
			break;
	}
	return expression_tree_walker(node, compare_node, context);
}

void
mcp_masks_check_policy(Query *query, Node *condition, bool inserts,
					   List *assigned)
{
	Comparison comparison = {list_make1(query), inserts, assigned};
	ListCell *cell;

	check_stack_depth();
	if (IsA(condition, BoolExpr))
	{
		foreach(cell, castNode(BoolExpr, condition)->args)
			mcp_masks_check_policy(query, lfirst(cell), inserts, assigned);
		return;
	}
	(void) compare_node(condition, &comparison);
	if (comparison.masked && comparison.chosen != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("cannot set column %s",
					mcp_column_label(
						rt_fetch(query->resultRelation, query->rtable)->relid,
						comparison.chosen)),
			 errdetail(
				 "A policy checks it against a masked column, whose value the outcome would show.")));
}
