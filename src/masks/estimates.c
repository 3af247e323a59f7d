/*
 * estimates.c
 *		Keeping masked values from shaping a plan.
 *
 * Statistics would show in estimates and in the choice of plan, and an index
 * would return rows in the order of the real values.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"

#include "masks/estimates.h"
#include "masks/rules.h"

bool mcp_estimates_hidden;

static get_relation_info_hook_type previous_info;
static get_relation_stats_hook_type previous_stats;
static get_attavgwidth_hook_type previous_width;

/* In the form that pull_varattnos() gives. */
static Bitmapset *
add_column(Bitmapset *columns, int column)
{
	return bms_add_member(columns, column - FirstLowInvalidHeapAttributeNumber);
}

static bool
is_ordered_by_mask(const IndexOptInfo *index, Oid relation)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < index->nkeycolumns; i++)
		if (index->indexkeys[i] != 0)
			columns = add_column(columns, index->indexkeys[i]);
	pull_varattnos((Node *) index->indexprs, index->rel->relid, &columns);
	return mcp_find_mask_among(relation, columns) != NULL;
}

static bool
describes_mask(const StatisticExtInfo *statistics, Oid relation)
{
	Bitmapset *columns = NULL;
	int column = -1;

	while ((column = bms_next_member(statistics->keys, column)) >= 0)
		columns = add_column(columns, column);
	pull_varattnos((Node *) statistics->exprs, statistics->rel->relid,
				   &columns);
	return mcp_find_mask_among(relation, columns) != NULL;
}

static void
limit_relation(PlannerInfo *root, Oid relation, bool parent, RelOptInfo *info)
{
	ListCell *cell;

	if (previous_info)
		previous_info(root, relation, parent, info);
	if (!mcp_estimates_hidden || mcp_table_masks(relation) == NIL)
		return;

	/* A bitmap scan stays possible: it returns rows in the table's order. */
	foreach(cell, info->indexlist)
	{
		IndexOptInfo *index = lfirst(cell);

		if (is_ordered_by_mask(index, relation))
			index->amhasgettuple = index->amcanparallel = false;
	}
	foreach(cell, info->statlist)
		if (describes_mask(lfirst(cell), relation))
			info->statlist = foreach_delete_current(info->statlist, cell);
}

/* To answer with no tuple is to say that there are no statistics. */
static bool
hide_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber column,
				VariableStatData *data)
{
	if (mcp_estimates_hidden && entry->rtekind == RTE_RELATION &&
		mcp_find_mask(entry->relid, column) != NULL)
		return true;
	return previous_stats && previous_stats(root, entry, column, data);
}

static int32
hide_width(Oid relation, AttrNumber column)
{
	if (mcp_estimates_hidden && mcp_find_mask(relation, column) != NULL)
		return get_typavgwidth(get_atttype(relation, column), -1);
	return previous_width ? previous_width(relation, column) : 0;
}

void
mcp_estimates_install(void)
{
	previous_info = get_relation_info_hook;
	get_relation_info_hook = limit_relation;
	previous_stats = get_relation_stats_hook;
	get_relation_stats_hook = hide_statistics;
	previous_width = get_attavgwidth_hook;
	get_attavgwidth_hook = hide_width;
}
