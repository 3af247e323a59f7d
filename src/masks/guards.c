/*
 * guards.c
 *		Refusing what a mask cannot make safe.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_statistic_ext_data.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "masks/copies.h"
#include "masks/expression.h"
#include "masks/guards.h"
#include "masks/masks.h"
#include "masks/rules.h"
#include "masks/trigger.h"
#include "sandbox/lineage.h"
#include "sandbox/sandbox.h"

/* What a statement does to its target.  Names also hold in partitions. */
typedef struct Change
{
	int events;		/* TRIGGER_TYPE_* */
	List *inserted; /* columns that get something other than their default */
	List *updated;
} Change;

/* What one condition of a row security policy brings together. */
typedef struct Comparison
{
	McpLineage lineage;
	Oid target;
	bool inserts;	/* so the target's row holds nothing secret */
	List *assigned; /* names of its columns */

	const char *chosen; /* one of those */
	bool masked;
} Comparison;

void
mcp_masks_check_read(Oid relation, char kind)
{
	List *masks = mcp_table_masks(relation);
	ListCell *cell;

	/* The sandbox refuses these too, but not through a view. */
	if (relation == StatisticRelationId ||
		relation == StatisticExtDataRelationId)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot read statistics while columns are masked")));

	if (kind == RELKIND_MATVIEW)
		mcp_masks_check_copy(relation);

	foreach(cell, masks)
		if (((McpMask *) lfirst(cell))->partition_key)
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg(
					 "cannot use a table that is partitioned by masked column \"%s\"",
					 ((McpMask *) lfirst(cell))->name)));
}

static void
add_action(Change *change, Relation table, CmdType command, List *targets)
{
	ListCell *cell;

	if (command == CMD_INSERT)
		change->events |= TRIGGER_TYPE_INSERT;
	else if (command == CMD_DELETE)
		change->events |= TRIGGER_TYPE_DELETE;
	else if (command == CMD_UPDATE)
		change->events |= TRIGGER_TYPE_UPDATE;

	/* A row that moves between partitions is deleted and inserted. */
	if (command == CMD_UPDATE &&
		table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		change->events |= TRIGGER_TYPE_DELETE | TRIGGER_TYPE_INSERT;

	foreach(cell, targets)
	{
		const TargetEntry *target = lfirst(cell);
		String *name;

		if (target->resjunk)
			continue;
		name = makeString(
			get_attname(RelationGetRelid(table), target->resno, false));
		if (command == CMD_UPDATE)
			change->updated = lappend(change->updated, name);
		else if (!equal(target->expr,
						build_column_default(table, target->resno)))
			change->inserted = lappend(change->inserted, name);
	}
}

static Change
change_of(const Query *query, Oid relation)
{
	Relation table = table_open(relation, NoLock);
	Change change = {0};
	ListCell *cell;

	if (query->commandType != CMD_MERGE)
		add_action(&change, table, query->commandType, query->targetList);
	if (query->onConflict != NULL && query->onConflict->onConflictSet != NIL)
		add_action(&change, table, CMD_UPDATE,
				   query->onConflict->onConflictSet);
	foreach(cell, query->mergeActionList)
	{
		const MergeAction *action = lfirst(cell);

		add_action(&change, table, action->commandType, action->targetList);
	}
	table_close(table, NoLock);
	return change;
}

static void
check_assignments(const Change *change, McpMask *mask)
{
	ListCell *cell;

	/* Nothing tells a new value from a mask that the key has read. */
	if (list_member(change->updated, makeString(mask->name)))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot update masked column \"%s\"", mask->name),
				 errhint("Leave it out, and it keeps its value.")));

	if (list_member(change->inserted, makeString(mask->name)) &&
		(mask->compared || mcp_mask_is_hash(mask)))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("cannot insert a value into masked column \"%s\"",
					mask->name),
			 errdetail(
				 "The outcome would show whether other rows have that value.")));

	foreach(cell, mask->tied)
		if (list_member(change->updated, makeString(lfirst(cell))))
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot update column \"%s\"", (char *) lfirst(cell)),
				 errdetail(
					 "It is checked or computed together with a masked column, whose value the outcome would show.")));
}

static void
skip_node(McpLineage *lineage, Node *node)
{
}

static void
meet_column(McpLineage *lineage, Oid relation, AttrNumber column)
{
	Comparison *comparison = (Comparison *) lineage;
	bool own = relation == comparison->target;
	char *name = column > 0 ? get_attname(relation, column, false) : NULL;

	if (own && name != NULL &&
		list_member(comparison->assigned, makeString(name)))
		comparison->chosen = name;
	else if (!(own && comparison->inserts) &&
			 mcp_find_mask(relation, column) != NULL)
		comparison->masked = true;
}

/* A policy sees real values, so its verdict on the key's own would answer a
 * guess. */
static void
check_policy(Query *query, Node *condition, Comparison comparison)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(condition, BoolExpr))
	{
		foreach(cell, castNode(BoolExpr, condition)->args)
			check_policy(query, lfirst(cell), comparison);
		return;
	}
	mcp_lineage_trace(&comparison.lineage, query, condition);
	if (comparison.masked && comparison.chosen != NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("cannot set column \"%s\"", comparison.chosen),
			 errdetail(
				 "A policy checks it against a masked column, whose value the outcome would show.")));
}

static void
check_policies(Query *query, Oid target)
{
	ListCell *cell;

	foreach(cell, query->withCheckOptions)
	{
		const WithCheckOption *option = lfirst(cell);
		Change change;

		if (option->kind == WCO_VIEW_CHECK)
			continue;
		change = change_of(query, target);
		check_policy(query, option->qual,
					 (Comparison){.lineage = {skip_node, meet_column},
								  .target = target,
								  .inserts = query->commandType == CMD_INSERT &&
											 change.updated == NIL,
								  .assigned = list_concat(change.inserted,
														  change.updated)});
	}
}

void
mcp_masks_check_write(Query *query, bool by_foreign_key)
{
	const RangeTblEntry *target =
		rt_fetch(query->resultRelation, query->rtable);
	Change change = {0};
	ListCell *member;

	check_policies(query, target->relid);

	/* A child's own column can be masked while its parent has no mask. */
	foreach(member, find_all_inheritors(target->relid, NoLock, NULL))
	{
		List *masks = mcp_table_masks(lfirst_oid(member));
		ListCell *cell;

		if (masks == NIL)
			continue;
		if (change.events == 0)
			change = change_of(query, target->relid);
		foreach(cell, by_foreign_key ? NIL : masks)
			check_assignments(&change, lfirst(cell));
		mcp_masks_check_triggers(lfirst_oid(member), change.events,
								 change.updated);
	}
}

void
mcp_masks_check_key(Oid relation, const Bitmapset *columns)
{
	ListCell *cell;

	if (!mcp_table_masked(mcp_sandbox_rules(), relation))
		return;
	foreach(cell, mcp_table_masks(relation))
	{
		McpMask *mask = lfirst(cell);

		if (bms_is_member(mask->column, columns) &&
			!mcp_mask_is_one_to_one(mask))
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot change rows whose key column \"%s\" is masked",
						mask->name),
				 errhint("Of all masks, only mask_hash tells rows apart.")));
	}
}
