/*
 * planner.c
 *		Masking each query that is planned for a key.
 *
 * By now views are expanded and policies added.  The sandbox keeps a SQL
 * function that reads tables from being inlined, so its queries come here too,
 * and it keeps the plans of masked and unmasked keys apart.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "utils/lsyscache.h"

#include "base/store.h"
#include "compat.h"
#include "masks/estimates.h"
#include "masks/guards.h"
#include "masks/masks.h"
#include "masks/rewrite.h"
#include "sandbox/sandbox.h"

/* What a query and its subqueries were found to hold. */
typedef struct Survey
{
	bool by_foreign_key;
	bool has_masks;
	bool writes;
} Survey;

static planner_hook_type previous_planner;

/*
 * Only the server's foreign key code suspends FORCE ROW LEVEL SECURITY, but
 * the triggers that a cascade fires run in that state too.  Its own statements
 * are told from theirs by their wording.
 */
static bool
is_foreign_key_query(const char *sql)
{
	static const char *const starts[] = {"SELECT 1 FROM ", "DELETE FROM \"",
										 "DELETE FROM ONLY \"",
										 "UPDATE ONLY \"", "UPDATE \""};

	if (!InNoForceRLSOperation() || sql == NULL ||
		strstr(sql, " OPERATOR(") == NULL)
		return false;
	for (size_t i = 0; i < lengthof(starts); i++)
		if (strncmp(sql, starts[i], strlen(starts[i])) == 0)
			return true;
	return false;
}

static bool
survey_node(Node *node, void *context)
{
	Survey *survey = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = (RangeTblEntry *) node;

		if (entry->rtekind == RTE_RELATION && !survey->by_foreign_key)
		{
			mcp_masks_check_read(entry->relid, entry->relkind);
			survey->has_masks |= mcp_table_masks(entry->relid) != NIL;
		}
		return false;
	}
	if (!IsA(node, Query))
		return expression_tree_walker(node, survey_node, survey);

	if (((Query *) node)->resultRelation != 0)
	{
		mcp_masks_check_write((Query *) node, survey->by_foreign_key);
		survey->writes = true;
	}
	return query_tree_walker((Query *) node, survey_node, survey,
							 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
}

static void
refuse_to_store(Oid relation, AttrNumber column)
{
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg(
			 "cannot use masked column %s in this write",
			 mcp_column_label(relation, get_attname(relation, column, false))),
		 errdetail("Its mask could be stored as if it were the data."),
		 errhint(
			 "A write can return it, but cannot use it in values, FROM, triggers or routines.")));
}

static void
check_use_in_write(const Query *query, const McpMaskUse *use)
{
	const McpMask *stored =
		query->hasModifyingCTE ? use->anywhere : use->stored;

	if (stored != NULL)
		refuse_to_store(stored->relation, stored->column);

	/* Under the default mask, "WHERE email IS NULL" is true of every row. */
	if (use->choosing != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("cannot choose rows to change by masked column %s",
					mcp_column_label(use->choosing->relation,
									 use->choosing->name)),
			 errdetail("Rows with different values can have the same mask."),
			 errhint("Choose them by their key.")));
}

/*
 * A plan that is kept may be run by a read and later by a write, so it carries
 * the column along, as a dependency on a cache that does not exist.
 */
static void
mark_plan(PlannedStmt *plan, const McpMask *mask)
{
	PlanInvalItem *mark = makeNode(PlanInvalItem);

	mark->cacheId = -mask->column;
	mark->hashValue = mask->relation;
	plan->invalItems = lappend(plan->invalItems, mark);
}

void
mcp_masks_check_nested(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, mcp_sandbox_writing() ? plan->invalItems : NIL)
	{
		const PlanInvalItem *item = lfirst(cell);

		if (item->cacheId < 0)
			refuse_to_store(item->hashValue, (AttrNumber) -item->cacheId);
	}
}

static PlannedStmt *
plan_query(Query *query, const char *sql, int options, ParamListInfo params)
{
	planner_hook_type plan =
		previous_planner ? previous_planner : standard_planner;
	const McpRules *rules = mcp_sandbox_rules();
	bool were_hidden = mcp_estimates_hidden;
	Survey survey = {};
	McpMaskUse use = {};
	PlannedStmt *volatile planned = NULL;

	if (rules != NULL && !rules->unmasked && !mcp_store_active() &&
		mcp_masks_refresh())
	{
		survey.by_foreign_key = is_foreign_key_query(sql);
		(void) survey_node((Node *) query, &survey);
	}
	if (!survey.has_masks && !were_hidden)
		return plan(query, sql, options, params);

	if (survey.has_masks)
		query = mcp_mask_query(query, &use);
	if (survey.writes)
		check_use_in_write(query, &use);

	mcp_estimates_hidden = survey.has_masks;
	PG_TRY();
	{
		planned = plan(query, sql, options, params);
	}
	PG_FINALLY();
	{
		mcp_estimates_hidden = were_hidden;
	}
	PG_END_TRY();

	if (use.anywhere != NULL)
		mark_plan(planned, use.anywhere);
	return planned;
}

void
mcp_masks_install(void)
{
	previous_planner = planner_hook;
	planner_hook = plan_query;
	mcp_estimates_install();
}
