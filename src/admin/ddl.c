/*
 * ddl.c
 *		The event trigger that keeps stored references in step with DDL.
 *
 * The work is SQL, in sql/install/03_references.sql.  This decides from the
 * parse tree whether there is any, so that most commands pay nothing.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/event_trigger.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/store.h"
#include "policy/cache.h"

static McpStoreQuery list_names = {"SELECT mcpsql_store.referenced_names()"};
static McpStoreQuery follow_renames = {
	"SELECT mcpsql_store.follow_renames($1)", {JSONBOID}, true};
static McpStoreQuery forget_dropped = {
	"SELECT mcpsql_store.forget_dropped()", {0}, true};
static McpStoreQuery find_lost = {"SELECT mcpsql_store.find_lost()", {0}, true};

/* What our names stood for when the current rename began. */
static McpStoreRow *names_before;

static bool
renames(const Node *command)
{
	return IsA(command, RenameStmt) || IsA(command, AlterObjectSchemaStmt);
}

static bool
may_create_table(const Node *command)
{
	switch (nodeTag(command))
	{
		case T_CreateStmt:
			return ((const CreateStmt *) command)->relation->relpersistence !=
				   RELPERSISTENCE_TEMP;
		case T_CreateTableAsStmt:
			return ((const CreateTableAsStmt *) command)
					   ->into->rel->relpersistence != RELPERSISTENCE_TEMP;
		case T_CreateForeignTableStmt:
		case T_CreateSchemaStmt:
		case T_ImportForeignSchemaStmt:
		case T_ViewStmt:
			return true;
		default:
			return renames(command);
	}
}

static void
left_parent(const RangeVar *child, const RangeVar *parent)
{
	static McpStoreQuery query = {
		"SELECT mcpsql_store.leave_parent($1, $2)", {OIDOID, OIDOID}, true};
	Oid child_id = RangeVarGetRelid(child, NoLock, true);
	Datum args[] = {ObjectIdGetDatum(child_id),
					ObjectIdGetDatum(RangeVarGetRelid(parent, NoLock, true))};

	/* Nothing reports the end of a temporary table to us. */
	if (OidIsValid(child_id) &&
		get_rel_persistence(child_id) != RELPERSISTENCE_TEMP)
		mcp_store_run(&query, args, NULL);
}

static void
table_altered(const AlterTableStmt *command)
{
	ListCell *cell;

	foreach(cell, command->cmds)
	{
		const AlterTableCmd *change = lfirst(cell);

		if (change->subtype == AT_DropInherit)
			left_parent(command->relation, (RangeVar *) change->def);
		else if (change->subtype == AT_DetachPartition ||
				 change->subtype == AT_DetachPartitionFinalize)
			left_parent(((PartitionCmd *) change->def)->name,
						command->relation);
	}
}

static void
command_ended(const Node *command)
{
	if (renames(command) && names_before != NULL)
		mcp_store_run(&follow_renames, names_before->values, NULL);
	if (IsA(command, AlterTableStmt))
		table_altered((const AlterTableStmt *) command);
	if (may_create_table(command))
		mcp_store_run(&find_lost, NULL, NULL);

	/* The server announces no change to a comment; our caches hold them. */
	if (IsA(command, CommentStmt))
		mcp_cache_invalidate();
}

static void
forget_names(void *arg)
{
	names_before = NULL;
}

static void
rename_starts(void)
{
	MemoryContext previous = MemoryContextSwitchTo(TopTransactionContext);
	MemoryContextCallback *callback = palloc0(sizeof(MemoryContextCallback));

	callback->func = forget_names;
	MemoryContextRegisterResetCallback(TopTransactionContext, callback);
	names_before = linitial(mcp_store_run(&list_names, NULL, NULL));
	MemoryContextSwitchTo(previous);
}

PG_FUNCTION_INFO_V1(mcp_sql_follow_ddl);

Datum
mcp_sql_follow_ddl(PG_FUNCTION_ARGS)
{
	const EventTriggerData *trigger = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");

	if (strcmp(trigger->event, "sql_drop") == 0)
		mcp_store_run(&forget_dropped, NULL, NULL);
	else if (strcmp(trigger->event, "ddl_command_end") == 0)
		command_ended(trigger->parsetree);
	else if (renames(trigger->parsetree))
		rename_starts();
	PG_RETURN_VOID();
}
