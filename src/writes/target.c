/*
 * target.c
 *		The table that a statement changes: its key, its definition, and what
 *		may be shown of it.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_index.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "base/store.h"
#include "compat.h"
#include "masks/masks.h"
#include "policy/access.h"
#include "sandbox/sandbox.h"
#include "writes/target.h"

/* The columns of an index that can serve as a key, else NULL. */
static Bitmapset *
key_columns(Relation table, HeapTuple tuple)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);
	Bitmapset *columns = NULL;

	if (!index->indisunique || !index->indisvalid ||
		!heap_attisnull(tuple, Anum_pg_index_indpred, NULL))
		return NULL;
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		AttrNumber column = index->indkey.values[i];

		if (column <= 0 ||
			!TupleDescAttr(table->rd_att, column - 1)->attnotnull)
			return NULL;
		columns = bms_add_member(columns, column);
	}
	return columns;
}

Oid
mcp_key_index(Relation table, Bitmapset **columns)
{
	Oid best = InvalidOid;
	ListCell *cell;

	*columns = NULL;
	foreach(cell, RelationGetIndexList(table))
	{
		HeapTuple tuple =
			SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		Bitmapset *candidate;

		if (tuple == NULL)
			continue;
		candidate = key_columns(table, tuple);
		if (candidate != NULL &&
			(!OidIsValid(best) ||
			 ((Form_pg_index) GETSTRUCT(tuple))->indisprimary))
		{
			best = lfirst_oid(cell);
			*columns = candidate;
		}
		ReleaseSysCache(tuple);
	}
	return best;
}

/*
 * The column of the changed table that a column of the named one stands for,
 * through any number of views; 0 if it is computed.
 */
static AttrNumber
base_column(const McpTarget *target, AttrNumber column)
{
	Oid relation = target->named;

	while (relation != target->relation)
	{
		Relation view;
		Query *query;
		TargetEntry *entry;
		const Var *var;

		CHECK_FOR_INTERRUPTS();
		if (column <= 0 || get_rel_relkind(relation) != RELKIND_VIEW)
			return 0;
		view = table_open(relation, AccessShareLock);
		query = get_view_query(view);
		entry = get_tle_by_resno(query->targetList, column);
		relation = InvalidOid;
		if (entry != NULL && IsA(entry->expr, Var))
		{
			var = (const Var *) entry->expr;
			relation = rt_fetch(var->varno, query->rtable)->relid;
			column = var->varattno;
		}
		table_close(view, NoLock);
	}
	return Max(column, 0);
}

/* The key_fields that set_entity() gave the named table. */
static Bitmapset *
declared_key(const McpTarget *target)
{
	static McpStoreQuery query = {
		"SELECT a.attnum FROM mcpsql_store.entity_key k JOIN pg_attribute a"
		" ON a.attrelid = k.relation AND a.attname = k.column_name"
		" WHERE k.relation = $1",
		{OIDOID}};
	Datum named = ObjectIdGetDatum(target->named);
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, mcp_store_run(&query, &named, NULL))
	{
		const McpStoreRow *row = lfirst(cell);

		columns = bms_add_member(
			columns, base_column(target, DatumGetInt16(row->values[0])));
	}
	return columns;
}

/* A trial run could not be rolled back there, nor its rows counted. */
static void
refuse_foreign(Oid relation)
{
	if (get_rel_relkind(relation) == RELKIND_FOREIGN_TABLE)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot write to a foreign table")));
}

void
mcp_target_check_plan(const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->resultRelations)
		refuse_foreign(rt_fetch(lfirst_int(cell), plan->rtable)->relid);
}

void
mcp_target_init(McpTarget *target, Oid named, const Query *query)
{
	Relation table;
	char kind;
	ListCell *cell;

	target->named = named;
	target->relation = rt_fetch(query->resultRelation, query->rtable)->relid;
	refuse_foreign(target->relation);

	table = table_open(target->relation, NoLock);
	kind = table->rd_rel->relkind;
	target->is_view = kind == RELKIND_VIEW;
	target->desc = CreateTupleDescCopy(RelationGetDescr(table));
	/* An index does not reach the rows of inheriting tables. */
	target->unique =
		OidIsValid(mcp_key_index(table, &target->key)) &&
		!(kind == RELKIND_RELATION && table->rd_rel->relhassubclass);
	table_close(table, NoLock);
	if (query->commandType != CMD_INSERT)
		mcp_masks_check_key(target->relation, target->key);
	if (target->key != NULL)
		return;

	/*
	 * A plan does not say where an INSERT will route its rows.  Only a table
	 * without a unique index can have foreign partitions.
	 */
	if (query->commandType == CMD_INSERT)
	{
		if (kind == RELKIND_PARTITIONED_TABLE)
			foreach(cell, find_all_inheritors(target->relation, NoLock, NULL))
				refuse_foreign(lfirst_oid(cell));
		return;
	}

	target->key = declared_key(target);
	if (target->key == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot change rows of %s, which has no primary key",
					mcp_table_name(named)),
			 errhint(
				 "It needs a primary key, a unique index on NOT NULL columns, or key_fields from mcpsql.set_entity().")));
	mcp_masks_check_key(target->relation, target->key);
}

static bool
may_select(Oid relation, AttrNumber column, Oid role)
{
	return pg_class_aclcheck(relation, role, ACL_SELECT) == ACLCHECK_OK ||
		   pg_attribute_aclcheck(relation, column, role, ACL_SELECT) ==
			   ACLCHECK_OK;
}

/*
 * Row security applies its SELECT policies only to a statement that reads the
 * table.  Any other may touch rows that the key cannot see, and then nothing
 * is shown but what an INSERT itself supplied.
 */
static bool
policies_allow(const McpTarget *target, const Query *query, AttrNumber column)
{
	const RTEPermissionInfo *access = mcp_result_permissions(query);
	Relation table;
	bool has_trigger;

	if ((access->requiredPerms & ACL_SELECT) != 0 ||
		check_enable_rls(target->relation, access->checkAsUser, true) !=
			RLS_ENABLED)
		return true;
	if (query->commandType != CMD_INSERT)
		return false;

	table = table_open(target->relation, NoLock);
	has_trigger =
		table->trigdesc != NULL && table->trigdesc->trig_insert_before_row;
	table_close(table, NoLock);
	return !has_trigger &&
		   bms_is_member(column - FirstLowInvalidHeapAttributeNumber,
						 access->insertedCols);
}

/*
 * Every value in a preview passes this test.  A mask fails it, as the approver
 * would take it for the data.
 */
static bool
is_readable(const McpTarget *target, const Query *query,
			AttrNumber named_column, AttrNumber column)
{
	Oid checked_as = mcp_result_permissions(query)->checkAsUser;

	/* A rule may reach rows that its view does not show. */
	return query->querySource == QSRC_ORIGINAL &&
		   may_select(target->named, named_column, GetUserId()) &&
		   may_select(target->relation, column,
					  OidIsValid(checked_as) ? checked_as : GetUserId()) &&
		   policies_allow(target, query, column) &&
		   !mcp_column_masked(mcp_sandbox_rules(), target->relation, column);
}

const char **
mcp_target_readable(const McpTarget *target, const Query *query)
{
	const char **names = palloc0(target->desc->natts * sizeof(char *));
	Relation named = table_open(target->named, NoLock);

	for (int i = 0; i < RelationGetNumberOfAttributes(named); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(named->rd_att, i);
		AttrNumber column = base_column(target, attribute->attnum);

		if (!attribute->attisdropped && column != 0 &&
			is_readable(target, query, attribute->attnum, column))
			names[column - 1] = pstrdup(NameStr(attribute->attname));
	}
	table_close(named, NoLock);
	return names;
}

/* Replacing a routine makes a new version of its catalog row. */
void
mcp_routine_definition(Oid routine, StringInfo out)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(routine));

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", routine);
	appendStringInfo(out, "routine %u %u;", routine,
					 HeapTupleHeaderGetRawXmin(tuple->t_data));
	ReleaseSysCache(tuple);
}

/* Without their OIDs, so that partitions with like triggers read alike. */
static void
append_triggers(Relation table, bool internal_too, StringInfo out)
{
	/* A catalog lookup may rebuild the relation's own copy. */
	const TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (trigger->tgisinternal && !internal_too)
			continue;
		appendStringInfo(out, "trigger %d %c %u %s;", trigger->tgtype,
						 trigger->tgenabled, trigger->tgconstrrelid,
						 trigger->tgqual != NULL ? trigger->tgqual : "");
		for (int j = 0; j < trigger->tgnattr; j++)
			appendStringInfo(out, "of %d;", trigger->tgattr[j]);
		for (int j = 0; j < trigger->tgnargs; j++)
			appendStringInfo(out, "%s;",
							 quote_literal_cstr(trigger->tgargs[j]));
		mcp_routine_definition(trigger->tgfoid, out);
	}
}

void
mcp_member_definition(Oid member, StringInfo out)
{
	Relation table = table_open(member, NoLock);

	append_triggers(table, false, out);
	table_close(table, NoLock);
}

static void
append_definition(Oid relation, StringInfo out)
{
	Relation table = table_open(relation, NoLock);
	const TupleConstr *constraints = table->rd_att->constr;

	appendStringInfo(out, "table %u %d;", relation,
					 table->rd_rel->relrowsecurity);
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute column = TupleDescAttr(table->rd_att, i);

		appendStringInfo(out, "%s %u %d %u %d %d;", NameStr(column->attname),
						 column->atttypid, column->atttypmod,
						 column->attcollation, column->attnotnull,
						 column->attidentity);
	}
	for (int i = 0; constraints != NULL && i < constraints->num_defval; i++)
		appendStringInfo(out, "%d %s;", constraints->defval[i].adnum,
						 constraints->defval[i].adbin);
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		appendStringInfoString(out, constraints->check[i].ccbin);
	for (int i = 0; table->rd_rules != NULL && i < table->rd_rules->numLocks;
		 i++)
		appendStringInfoString(
			out, nodeToString(table->rd_rules->rules[i]->actions));
	append_triggers(table, true, out);
	table_close(table, NoLock);
}

void
mcp_target_definition(const McpTarget *target, StringInfo out)
{
	append_definition(target->relation, out);
	if (target->named != target->relation)
		append_definition(target->named, out);
}
