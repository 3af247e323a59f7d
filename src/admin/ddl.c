/*
 * ddl.c
 *		The event trigger that keeps stored references in step with DDL.
 *
 * The work is SQL, in sql/install/03_references.sql.  This decides from the
 * parse tree whether there is any, so that most commands pay nothing.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "fmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "admin/ddl.h"
#include "base/command.h"
#include "base/store.h"
#include "policy/cache.h"
#include "policy/changes.h"

static McpStoreQuery list_names = {"SELECT mcpsql_store.referenced_names()"};
static McpStoreQuery follow_renames = {
	"SELECT mcpsql_store.follow_renames($1)", {JSONBOID}, true};
static McpStoreQuery forget_dropped = {
	"SELECT mcpsql_store.forget_dropped()", {}, true};
static McpStoreQuery find_lost = {"SELECT mcpsql_store.find_lost()", {}, true};

/* What our names stood for when the current rename began. */
static McpStoreRow *names_before;

static ProcessUtility_hook_type next_utility;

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

static bool
has_unseen_rows(Oid relation)
{
	Relation table = table_open(relation, AccessShareLock);
	Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, latest, 0, NULL);
	HeapTuple row;
	bool unseen = false;

	while (!unseen && (row = systable_getnext(scan)) != NULL)
	{
		TransactionId author = HeapTupleHeaderGetXmin(row->t_data);

		unseen = !TransactionIdIsCurrentTransactionId(author) &&
				 XidInMVCCSnapshot(author, GetTransactionSnapshot());
	}
	systable_endscan(scan);
	UnregisterSnapshot(latest);
	table_close(table, AccessShareLock);
	return unseen;
}

/* A hiding rule that is newer than our snapshot would be left behind. */
static void
update_references(McpStoreQuery *query, const Datum *args)
{
	static McpStoreQuery list_rules = {
		"SELECT array_agg(tab) FROM mcpsql_store.reference_table WHERE outlives"};
	List *tables = NIL;
	ListCell *cell;

	if (IsolationUsesXactSnapshot())
		tables =
			mcp_store_oids(linitial(mcp_store_run(&list_rules, NULL, NULL)), 0);
	foreach(cell, tables)
		if (has_unseen_rows(lfirst_oid(cell)))
			ereport(
				ERROR,
				(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				 errmsg(
					 "could not serialize access due to a concurrent change of masks or hidden tables")));
	mcp_store_run(query, args, NULL);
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
		update_references(&query, args);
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
		update_references(&follow_renames, names_before->values);
	if (IsA(command, AlterTableStmt))
		table_altered((const AlterTableStmt *) command);
	if (may_create_table(command))
		update_references(&find_lost, NULL);

	/* The server announces no change to a comment; our caches hold them. */
	if (IsA(command, CommentStmt))
		mcp_cache_invalidate();
}

static void
forget_names(void *arg)
{
	names_before = NULL;
}

/* The table that a rename will lock exclusively, if any. */
static RangeVar *
renamed_table(const Node *command)
{
	const RenameStmt *rename = (const RenameStmt *) command;

	if (IsA(command, AlterObjectSchemaStmt))
		return ((const AlterObjectSchemaStmt *) command)->relation;
	return rename->renameType != OBJECT_INDEX ? rename->relation : NULL;
}

static void
rename_starts(const Node *command)
{
	RangeVar *table = renamed_table(command);
	MemoryContext previous;
	MemoryContextCallback *callback;

	/* Wait now for whoever is storing a reference, so that we list it. */
	if (table != NULL)
		(void) RangeVarGetRelidExtended(table, AccessExclusiveLock,
										RVR_MISSING_OK,
										RangeVarCallbackOwnsRelation, NULL);

	previous = MemoryContextSwitchTo(TopTransactionContext);
	callback = palloc0(sizeof(MemoryContextCallback));
	callback->func = forget_names;
	MemoryContextRegisterResetCallback(TopTransactionContext, callback);
	names_before = linitial(mcp_store_run(&list_names, NULL, NULL));
	MemoryContextSwitchTo(previous);
}

static bool
commits_prepared(const Node *command)
{
	return IsA(command, TransactionStmt) &&
		   ((const TransactionStmt *) command)->kind ==
			   TRANS_STMT_COMMIT_PREPARED;
}

/*
 * No event trigger fires for commands on roles, for COMMIT PREPARED, or for a
 * table that EXPLAIN ANALYZE creates.
 */
static void
process_utility(PlannedStmt *plan, const char *sql, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *dest,
				QueryCompletion *completion)
{
	Node *command = plan->utilityStmt;
	bool explains = IsA(command, ExplainStmt);

	/* Read-only, other DDL is about to fail with an error of its own. */
	bool ddl = context != PROCESS_UTILITY_SUBCOMMAND &&
			   (explains || !XactReadOnly) && mcp_is_lasting_ddl(command);
	bool changes = ddl || commits_prepared(command);

	next_utility(plan, sql, read_only_tree, context, params, environment, dest,
				 completion);
	if (ddl && explains && mcp_store_installed())
		update_references(&find_lost, NULL);
	if (changes)
		mcp_announce_change(MCP_CHANGE_CATALOGS);
}

void
mcp_ddl_init(void)
{
	next_utility =
		ProcessUtility_hook ? ProcessUtility_hook : standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}

PG_FUNCTION_INFO_V1(mcp_sql_follow_ddl);

Datum
mcp_sql_follow_ddl(PG_FUNCTION_ARGS)
{
	const EventTriggerData *trigger = (EventTriggerData *) fcinfo->context;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		elog(ERROR, "not called as an event trigger");

	if (strcmp(trigger->event, "sql_drop") == 0)
		update_references(&forget_dropped, NULL);
	else if (strcmp(trigger->event, "ddl_command_end") == 0)
		command_ended(trigger->parsetree);
	else if (renames(trigger->parsetree))
		rename_starts(trigger->parsetree);
	PG_RETURN_VOID();
}
