/*
 * rewrite.c
 *		Putting masks into a query tree.
 *
 * Each Var of a masked column is replaced where it stands.  Putting a subquery
 * in the table's place would not serve for the target of a write, row locks or
 * system columns.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "utils/rel.h"

#include "compat.h"
#include "masks/expression.h"
#include "masks/rewrite.h"

/* What becomes of a value, if the outermost query is a write. */
typedef enum Purpose
{
	PURPOSE_STORE,
	PURPOSE_CHOOSE_ROWS,
	PURPOSE_SHOW
} Purpose;

typedef struct Rewrite
{
	List *queries;	/* the unchanged ones around the node, innermost first */
	List *policies; /* lists of row security's conditions */
	List *aliases;	/* lists of all the columns of a join */
	List *outputs;	/* TargetEntrys of subqueries that count only if used */
	List *followed[PURPOSE_SHOW + 1]; /* those that were, by purpose */
	bool uncounted;					  /* inside an alias or such an entry */
	Purpose purpose;
	McpMaskUse use;
} Rewrite;

static Node *mask_node(Node *node, void *context);

/* Another column of the same row, which outer joins null along with it. */
static Var *
sibling(const Var *var, AttrNumber column, Oid type, int32 typmod,
		Oid collation)
{
	Var *other = copyObject(unconstify(Var *, var));

	other->varattno = other->varattnosyn = column;
	other->varnosyn = other->varno;
	other->vartype = type;
	other->vartypmod = typmod;
	other->varcollid = collation;
	return other;
}

/*
 * A mask may turn null into a value, but must stay null where an outer join
 * found no row.  This also keeps a constant one from being folded out of
 * grouping sets.
 */
static Node *
if_row_exists(const Var *var, Expr *value)
{
	NullTest *exists = makeNode(NullTest);
	CaseWhen *when = makeNode(CaseWhen);
	CaseExpr *choice = makeNode(CaseExpr);

	exists->arg =
		(Expr *) sibling(var, TableOidAttributeNumber, OIDOID, -1, InvalidOid);
	exists->nulltesttype = IS_NOT_NULL;
	when->expr = (Expr *) exists;
	when->result = value;
	choice->casetype = var->vartype;
	choice->casecollid = var->varcollid;
	choice->args = list_make1(when);
	choice->defresult =
		(Expr *) makeNullConst(var->vartype, var->vartypmod, var->varcollid);
	exists->location = when->location = choice->location = -1;
	return (Node *) choice;
}

static Expr *
use_mask(Rewrite *rewrite, McpMask *mask, const Var *var)
{
	if (rewrite->uncounted)
		return mcp_mask_expression(mask, var);
	if (rewrite->use.anywhere == NULL)
		rewrite->use.anywhere = mask;
	if (rewrite->use.stored == NULL && rewrite->purpose == PURPOSE_STORE)
		rewrite->use.stored = mask;
	if (rewrite->use.choosing == NULL &&
		rewrite->purpose == PURPOSE_CHOOSE_ROWS &&
		!mcp_mask_is_one_to_one(mask))
		rewrite->use.choosing = mask;
	return mcp_mask_expression(mask, var);
}

static Expr *
mask_whole_row(Rewrite *rewrite, Oid relation, const Var *var)
{
	Relation table = table_open(relation, NoLock);
	TupleDesc columns = RelationGetDescr(table);
	RowExpr *row = makeNode(RowExpr);

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);
		McpMask *mask = mcp_find_mask(relation, column->attnum);
		Var *field = sibling(var, column->attnum, column->atttypid,
							 column->atttypmod, column->attcollation);
		Expr *value = (Expr *) field;

		if (column->attisdropped)
			value = (Expr *) makeNullConst(INT4OID, -1, InvalidOid);
		else if (mask != NULL)
			value = use_mask(rewrite, mask, field);
		row->args = lappend(row->args, value);
	}
	table_close(table, NoLock);
	row->row_typeid = var->vartype;
	row->row_format = COERCE_IMPLICIT_CAST;
	row->location = -1;
	return (Expr *) row;
}

/* A join's column is masked in its definition, but counts only if used. */
static void
note_join_column(Rewrite *rewrite, const RangeTblEntry *join, const Var *var)
{
	List *queries = rewrite->queries;
	ListCell *cell;

	rewrite->queries = list_copy_tail(queries, (int) var->varlevelsup);
	foreach(cell, join->joinaliasvars)
		if (var->varattno == InvalidAttrNumber ||
			var->varattno == foreach_current_index(cell) + 1)
			(void) mask_node(lfirst(cell), rewrite);
	rewrite->queries = queries;
}

/* Does it matter only through what the query around it makes of it? */
static bool
is_plain_output(const TargetEntry *entry)
{
	return !entry->resjunk && entry->ressortgroupref == 0 &&
		   !expression_returns_set((Node *) entry->expr) &&
		   !contain_volatile_functions((Node *) entry->expr);
}

static void
defer_outputs(Rewrite *rewrite, const Query *subquery)
{
	ListCell *cell;

	foreach(cell, subquery->targetList)
		if (is_plain_output(lfirst(cell)))
			rewrite->outputs = lappend(rewrite->outputs, lfirst(cell));
}

/* The same goes for a column of a view or subquery. */
static void
note_subquery_column(Rewrite *rewrite, Query *subquery, const Var *var)
{
	List **followed = &rewrite->followed[rewrite->purpose];
	List *queries = rewrite->queries;
	ListCell *cell;

	rewrite->queries =
		lcons(subquery, list_copy_tail(queries, (int) var->varlevelsup));
	foreach(cell, subquery->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if ((var->varattno != InvalidAttrNumber &&
			 var->varattno != entry->resno) ||
			list_member_ptr(*followed, entry))
			continue;
		*followed = lappend(*followed, entry);
		(void) mask_node((Node *) entry->expr, rewrite);
	}
	rewrite->queries = queries;
}

static Node *
mask_var(Rewrite *rewrite, Var *var)
{
	const Query *query = list_nth(rewrite->queries, (int) var->varlevelsup);
	const RangeTblEntry *entry = rt_fetch(var->varno, query->rtable);
	McpMask *mask;

	if (entry->rtekind == RTE_JOIN && !rewrite->uncounted)
		note_join_column(rewrite, entry, var);
	if (entry->rtekind == RTE_SUBQUERY && !rewrite->uncounted)
		note_subquery_column(rewrite, entry->subquery, var);

	/* The composite type is EXCLUDED, which holds the statement's own values.
	 */
	if (entry->rtekind != RTE_RELATION ||
		entry->relkind == RELKIND_COMPOSITE_TYPE ||
		mcp_table_masks(entry->relid) == NIL)
		return (Node *) copyObject(var);

	if (var->varattno == InvalidAttrNumber)
		return if_row_exists(var, mask_whole_row(rewrite, entry->relid, var));
	mask = mcp_find_mask(entry->relid, var->varattno);
	if (mask == NULL)
		return (Node *) copyObject(var);
	return if_row_exists(var, use_mask(rewrite, mask, var));
}

static bool
has_row_security(Oid relation)
{
	Relation table = table_open(relation, NoLock);
	bool enabled = table->rd_rel->relrowsecurity;

	table_close(table, NoLock);
	return enabled;
}

static Query *
mask_query(Rewrite *rewrite, Query *query)
{
	ListCell *cell;

	foreach(cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		/* Without row security they are those of a security barrier view. */
		if (entry->securityQuals != NIL && entry->rtekind == RTE_RELATION &&
			has_row_security(entry->relid))
			rewrite->policies =
				lappend(rewrite->policies, entry->securityQuals);
		if (entry->joinaliasvars != NIL)
			rewrite->aliases = lappend(rewrite->aliases, entry->joinaliasvars);
		if (entry->rtekind == RTE_SUBQUERY && query->setOperations == NULL)
			defer_outputs(rewrite, entry->subquery);
	}
	rewrite->queries = lcons(query, rewrite->queries);
	query = query_tree_mutator(query, mask_node, rewrite, 0);
	rewrite->queries = list_delete_first(rewrite->queries);
	return query;
}

/* A policy must judge the real row, or it would let the wrong ones through. */
static bool
is_policy(const Rewrite *rewrite, const Node *node)
{
	if (IsA(node, WithCheckOption))
		return ((const WithCheckOption *) node)->kind != WCO_VIEW_CHECK;
	return IsA(node, List) && list_member_ptr(rewrite->policies, node);
}

static Purpose
purpose_of(const Rewrite *rewrite, const Node *node)
{
	const Query *outermost = llast(rewrite->queries);
	const TargetEntry *entry = (const TargetEntry *) node;

	if (node == (Node *) outermost->jointree)
		return PURPOSE_CHOOSE_ROWS;
	if (node == (Node *) outermost->returningList)
		return PURPOSE_SHOW;

	/*
	 * A preview's old row is junk, but so are the subquery of SET (a, b) and
	 * the whole row that a view's trigger gets.
	 */
	if (IsA(node, TargetEntry) && entry->resjunk && IsA(entry->expr, Var) &&
		((const Var *) entry->expr)->varattno != InvalidAttrNumber &&
		list_length(rewrite->queries) == 1)
		return PURPOSE_SHOW;
	return rewrite->purpose;
}

static Node *
mask_node(Node *node, void *context)
{
	Rewrite *rewrite = context;
	Purpose purpose = rewrite->purpose;
	bool uncounted = rewrite->uncounted;
	Node *masked;

	if (node == NULL || is_policy(rewrite, node))
		return node;
	if (IsA(node, Var))
		return mask_var(rewrite, (Var *) node);
	if (IsA(node, Query))
		return (Node *) mask_query(rewrite, (Query *) node);

	if (IsA(node, SubLink) &&
		castNode(SubLink, node)->subLinkType == EXISTS_SUBLINK)
		defer_outputs(rewrite,
					  castNode(Query, castNode(SubLink, node)->subselect));

	rewrite->purpose = purpose_of(rewrite, node);
	rewrite->uncounted |=
		(IsA(node, List) && list_member_ptr(rewrite->aliases, node)) ||
		(IsA(node, TargetEntry) && list_member_ptr(rewrite->outputs, node));
	masked = expression_tree_mutator(node, mask_node, rewrite);
	rewrite->purpose = purpose;
	rewrite->uncounted = uncounted;
	return masked;
}

Query *
mcp_mask_query(Query *query, McpMaskUse *use)
{
	Rewrite rewrite = {};

	query = mask_query(&rewrite, query);
	*use = rewrite.use;
	return query;
}
