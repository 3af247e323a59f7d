/*
 * copies.c
 *		Refusing materialized views that hold masked values.
 *
 * One without masks must not use a masked column at all, as its choice of rows
 * tells of the values too.  Once an administrator has given it a mask, each
 * column that is computed from a masked one needs its own.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "compat.h"
#include "masks/copies.h"
#include "masks/rewrite.h"
#include "sandbox/lineage.h"

typedef struct Source
{
	Oid view;
	AttrNumber column;
} Source;

typedef struct Search
{
	McpLineage lineage;
	List *visited; /* of Source, as views can be defined in a circle */
	bool found;
} Search;

static bool search_node(Node *node, void *context);

static bool
has_definition(char kind)
{
	return kind == RELKIND_VIEW || kind == RELKIND_MATVIEW;
}

static Query *
definition_of(Oid relation)
{
	Relation view = table_open(relation, AccessShareLock);
	Query *query = NULL;

	check_stack_depth();
	for (int i = 0; i < view->rd_rules->numLocks; i++)
		if (view->rd_rules->rules[i]->event == CMD_SELECT)
			query = copyObject(
				linitial_node(Query, view->rd_rules->rules[i]->actions));
	table_close(view, NoLock);
	AcquireRewriteLocks(query, false, false);
	return query;
}

static bool
is_first_visit(Search *search, Oid view, AttrNumber column)
{
	Source *source;
	ListCell *cell;

	foreach(cell, search->visited)
	{
		source = lfirst(cell);
		if (source->view == view && source->column == column)
			return false;
	}
	source = palloc(sizeof(Source));
	*source = (Source) {view, column};
	search->visited = lappend(search->visited, source);
	return true;
}

/* Users' functions, and those like crosstab(), hide what they have read. */
static bool
may_read_tables(Oid function, void *context)
{
	HeapTuple tuple;
	Form_pg_proc proc;
	bool may;

	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	may = proc->provolatile != PROVOLATILE_IMMUTABLE &&
		  ((proc->prolang != ClanguageId &&
			proc->prolang != INTERNALlanguageId) ||
		   proc->prorettype == RECORDOID);
	ReleaseSysCache(tuple);
	return may;
}

static void
meet_node(McpLineage *lineage, Node *node)
{
	((Search *) lineage)->found |=
		check_functions_in_node(node, may_read_tables, NULL);
}

static void
meet_column(McpLineage *lineage, Oid relation, AttrNumber column)
{
	Search *search = (Search *) lineage;

	if (column == InvalidAttrNumber ? mcp_table_masks(relation) != NIL
									: mcp_find_mask(relation, column) != NULL)
		search->found = true;
	else if (has_definition(get_rel_relkind(relation)) &&
			 is_first_visit(search, relation, column))
		mcp_lineage_of_output(lineage, definition_of(relation), column);
}

/* The first column that needs a mask and has none; 0 if there is none. */
static AttrNumber
exposed_column(Oid relation)
{
	Query *query = definition_of(relation);
	Search search = {.lineage = {meet_node, meet_column}};
	ListCell *cell;

	foreach(cell, query->targetList)
	{
		const TargetEntry *entry = lfirst(cell);

		if (entry->resjunk || mcp_find_mask(relation, entry->resno) != NULL)
			continue;
		mcp_lineage_of_output(&search.lineage, query, entry->resno);
		if (search.found)
			return entry->resno;
	}
	return InvalidAttrNumber;
}

static bool
exposes_masked_column(Oid view, Search *search)
{
	Query *query;
	McpMaskUse use;

	if (!is_first_visit(search, view, InvalidAttrNumber))
		return false;
	if (mcp_table_masks(view) != NIL)
		return exposed_column(view) != InvalidAttrNumber;
	query = definition_of(view);
	(void) mcp_mask_query(query, &use);
	return use.anywhere != NULL || search_node((Node *) query, search);
}

static bool
search_node(Node *node, void *context)
{
	const RangeTblEntry *entry = (const RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, search_node, context,
								 QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
		return entry->rtekind == RTE_RELATION &&
			   has_definition(entry->relkind) &&
			   exposes_masked_column(entry->relid, context);
	return check_functions_in_node(node, may_read_tables, NULL) ||
		   expression_tree_walker(node, search_node, context);
}

void
mcp_masks_check_copy(Oid relation)
{
	if (!exposes_masked_column(relation, &(Search) {}))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg(
			 "cannot read materialized view %s, which may be computed from a masked column",
			 mcp_label(relation, get_rel_name(relation))),
		 mcp_table_masks(relation) == NIL
			 ? errhint("An administrator can give it masks of its own.")
			 : errhint(
				   "An administrator can mask its column %s too; the mask VALUE shows it as it is.",
				   mcp_column_label(
					   relation, get_attname(relation, exposed_column(relation),
											 false)))));
}
