/*
 * tally.c
 *		How many rows a write changed in each table.
 *
 * The server already counts the rows that each transaction level changes, for
 * its statistics.  That covers cascades, triggers, rules and routines alike,
 * and leaves out whatever an exception block rolled back.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/pgstat_internal.h"

#include "compat.h"
#include "policy/access.h"
#include "sandbox/sandbox.h"
#include "writes/tally.h"

void
mcp_tally_start(void)
{
	if (!pgstat_track_counts)
		(void) set_config_option("track_counts", "on", PGC_SUSET, PGC_S_SESSION,
								 GUC_ACTION_LOCAL, true, 0, false);
}

McpTally *
mcp_tally_entry(List **tallies, Oid relation)
{
	McpTally *tally;
	ListCell *cell;

	if (get_rel_relispartition(relation))
	{
		/* There are none while the partition is being detached. */
		List *ancestors = get_partition_ancestors(relation);

		if (ancestors != NIL)
			relation = llast_oid(ancestors);
	}
	foreach(cell, *tallies)
		if (((McpTally *) lfirst(cell))->relation == relation)
			return lfirst(cell);

	tally = palloc0(sizeof(McpTally));
	tally->relation = relation;
	*tallies = lappend(*tallies, tally);
	return tally;
}

void
mcp_tally_add(McpTally *tally, CmdType command, int64 rows)
{
	if (command == CMD_INSERT)
		tally->inserted += rows;
	else if (command == CMD_UPDATE)
		tally->updated += rows;
	else
		tally->deleted += rows;
}

int64
mcp_tally_total(const McpTally *tally)
{
	return tally->inserted + tally->updated + tally->deleted;
}

static const char *
table_phrase(Oid relation)
{
	return mcp_table_visible(mcp_sandbox_rules(), relation)
			   ? mcp_table_name(relation)
			   : "another table";
}

void
mcp_tally_refuse(Oid relation)
{
	int limit = mcp_sandbox_key()->max_write_rows;

	ereport(
		ERROR,
		(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		 errmsg_plural("cannot change more than %d row of %s in one write",
					   "cannot change more than %d rows of %s in one write",
					   limit, limit, table_phrase(relation)),
		 errdetail(
			 "That is the key's max_write_rows.  Rows changed by cascades and triggers count too."),
		 errhint("Change fewer rows in each call.")));
}

/* Not TOAST, catalogs, materialized views or a routine's scratch tables. */
static bool
holds_user_data(Oid relation)
{
	return get_rel_relkind(relation) == RELKIND_RELATION &&
		   !IsCatalogRelationOid(relation) &&
		   get_rel_persistence(relation) != RELPERSISTENCE_TEMP;
}

/* A statement on a parent changes rows of the tables that inherit from it. */
static Oid
counted_as(Oid relation, List *direct)
{
	Oid table = relation;
	ListCell *cell;

	foreach(cell, direct)
	{
		Oid target = ((McpTally *) lfirst(cell))->relation;

		if (target == relation)
			return relation;
		if (typeInheritsFrom(get_rel_type_id(relation),
							 get_rel_type_id(target)))
			table = target;
	}
	return table;
}

static List *
count_all(List *direct)
{
	PgStat_SubXactStatus *level =
		pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel());
	List *tallies = NIL;

	for (const PgStat_TableXactStatus *counts = level->first; counts != NULL;
		 counts = counts->next)
	{
		Oid relation = mcp_counted_table(counts->parent);
		McpTally *tally;

		if (!holds_user_data(relation))
			continue;
		if (counts->truncdropped)
			ereport(ERROR,
					(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					 errmsg("cannot truncate %s in a write",
							table_phrase(relation)),
					 errdetail(
						 "The rows that TRUNCATE removes cannot be counted.")));
		tally = mcp_tally_entry(&tallies, counted_as(relation, direct));
		tally->inserted += counts->tuples_inserted;
		tally->updated += counts->tuples_updated;
		tally->deleted += counts->tuples_deleted;
	}
	return tallies;
}

/* An UPDATE that moves a row to another partition deletes and inserts it. */
static void
subtract_direct(McpTally *tally, const McpTally *direct)
{
	int64 moved = Max(direct->updated - tally->updated, 0);

	tally->inserted = Max(tally->inserted - direct->inserted, 0);
	tally->updated = Max(tally->updated - direct->updated, 0);
	tally->deleted = Max(tally->deleted - direct->deleted, 0);
	moved = Min(moved, Min(tally->inserted, tally->deleted));
	tally->inserted -= moved;
	tally->deleted -= moved;
}

static int
by_relation(const ListCell *a, const ListCell *b)
{
	Oid left = ((const McpTally *) lfirst(a))->relation;
	Oid right = ((const McpTally *) lfirst(b))->relation;

	return (left > right) - (left < right);
}

List *
mcp_tally_finish(List *direct)
{
	List *indirect = NIL;
	ListCell *cell;

	direct = list_copy(direct);
	foreach(cell, count_all(direct))
	{
		McpTally *tally = lfirst(cell);
		const McpTally *own = mcp_tally_entry(&direct, tally->relation);

		subtract_direct(tally, own);
		if (mcp_tally_total(tally) + mcp_tally_total(own) >
			mcp_sandbox_key()->max_write_rows)
			mcp_tally_refuse(tally->relation);
		if (mcp_tally_total(tally) > 0)
			indirect = lappend(indirect, tally);
	}
	list_sort(indirect, by_relation);
	return indirect;
}
