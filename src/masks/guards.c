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
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "compat.h"
#include "masks/copies.h"
#include "masks/expression.h"
#include "masks/guards.h"
#include "masks/masks.h"
#include "masks/policy.h"
#include "masks/rules.h"
#include "masks/trigger.h"
#include "sandbox/sandbox.h"

/* What a statement does to its target.  Names also hold in partitions. */
typedef struct Change
{
	int events;		/* TRIGGER_TYPE_* */
	List *inserted; /* columns that get something other than their default */
	List *updated;
	bool deletes; /* other than by moving a row */
} Change;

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
					 "cannot use a table that is partitioned by masked column %s",
					 mcp_column_label(relation,
									  ((McpMask *) lfirst(cell))->name))));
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

	change->deletes |= command == CMD_DELETE;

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
	Change change = {};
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
check_assignments(const Change *change, Oid target, McpMask *mask)
{
	ListCell *cell;

	/* Nothing tells a new value from a mask that the key has read. */
	if (list_member(change->updated, makeString(mask->name)))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("cannot update masked column %s",
							   mcp_column_label(target, mask->name)),
						errhint("Leave it out, and it keeps its value.")));

	if (list_member(change->inserted, makeString(mask->name)) &&
		(mask->compared || mcp_mask_is_hash(mask)))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("cannot insert a value into masked column %s",
					mcp_column_label(target, mask->name)),
			 errdetail(
				 "The outcome would show whether other rows have that value.")));

	foreach(cell, mask->tied)
		if (list_member(change->updated, makeString(lfirst(cell))))
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot update column %s",
						mcp_column_label(target, lfirst(cell))),
				 errdetail(
					 "It is checked or computed together with a masked column, whose value the outcome would show.")));
}

/* A cascade's count, or a foreign key's error, tells which rows refer to it. */
static void
check_referenced(const Change *change, List *keys)
{
	ListCell *cell;

	foreach(cell, keys)
		if (change->deletes ||
			list_member(change->updated, makeString(lfirst(cell))))
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg(
					 "cannot delete a row or change a key that a masked column may refer to"),
				 errdetail("The outcome would show whether it does."),
				 errhint("This write needs an unmasked key.")));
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
		mcp_masks_check_policy(query, option->qual,
							   query->commandType == CMD_INSERT &&
								   change.updated == NIL,
							   list_concat(change.inserted, change.updated));
	}
}

static bool
has_parameter(Node *node, void *context)
{
	return node != NULL &&
		   (IsA(node, Param) ||
			expression_tree_walker(node, has_parameter, context));
}

/* Is a foreign key's statement that of ON UPDATE CASCADE? */
static bool
passes_key_on(const Query *query)
{
	const TargetEntry *first;

	if (query->commandType != CMD_UPDATE)
		return false;
	first = linitial(query->targetList);
	return has_parameter((Node *) first->expr, NULL);
}

void
mcp_masks_check_write(Query *query, bool by_foreign_key)
{
	const RangeTblEntry *target =
		rt_fetch(query->resultRelation, query->rtable);
	Change change = {};
	ListCell *member;

	check_policies(query, target->relid);

	/* A child's own column can be masked while its parent has no mask. */
	foreach(member, find_all_inheritors(target->relid, NoLock, NULL))
	{
		List *masks = mcp_table_masks(lfirst_oid(member));
		List *keys = mcp_telling_keys(lfirst_oid(member));
		ListCell *cell;

		if (masks == NIL && keys == NIL)
			continue;
		if (change.events == 0)
			change = change_of(query, target->relid);
		check_referenced(&change, keys);
		if (masks == NIL)
			continue;
		foreach(cell, by_foreign_key && !passes_key_on(query) ? NIL : masks)
			check_assignments(&change, target->relid, lfirst(cell));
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
				 errmsg("cannot change rows whose key column %s is masked",
						mcp_column_label(relation, mask->name)),
				 errhint("Of all masks, only mask_hash tells rows apart.")));
	}
}
