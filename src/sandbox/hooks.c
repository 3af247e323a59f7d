/*
 * hooks.c
 *		Holding functions and nested statements to a key's rules.
 *
 * The caller's own statement was checked as analysed, so its plan runs with
 * whatever views, policies and defaults brought in.  Everything that starts
 * beneath it is checked here, unless it runs for a trigger or as another user.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/store.h"
#include "masks/masks.h"
#include "policy/access.h"
#include "sandbox/check.h"
#include "sandbox/hooks.h"
#include "sandbox/parallel.h"
#include "sandbox/sandbox.h"
#include "sandbox/settings.h"
#include "sandbox/statement.h"

McpTraces mcp_traces;

/* Functions, utility commands and starting plans that we are inside of. */
static int depth;

static const PlannedStmt *trusted_plan;

static ExecutorStart_hook_type previous_start;
static ExecutorCheckPerms_hook_type previous_check;
static ProcessUtility_hook_type previous_utility;
static object_access_hook_type previous_access;
static needs_fmgr_hook_type previous_needs_fmgr;
static fmgr_hook_type previous_fmgr;

void
mcp_hooks_reset(void)
{
	depth = 0;
	trusted_plan = NULL;
}

void
mcp_statement_trust(const PlannedStmt *plan)
{
	trusted_plan = plan;
}

static bool
sandboxed(void)
{
	return !mcp_store_active() && mcp_sandbox_rules() != NULL;
}

/* Foreign keys are triggers, and SECURITY DEFINER changes the user. */
static bool
must_check(void)
{
	return depth > 0 && sandboxed() &&
		   GetUserId() == mcp_sandbox_rules()->role &&
		   DatumGetInt32(pg_trigger_depth(NULL)) == 0;
}

static void
descend(void)
{
	depth++;
	if (sandboxed())
		mcp_traces = (McpTraces) {.nested = true, .stateful = true};
}

/* The error leaves out the estimate, which tells of rows that may be hidden. */
static void
check_cost(const PlannedStmt *plan)
{
	const McpKey *key = mcp_sandbox_key();

	if (key != NULL && key->max_cost > 0 &&
		plan->planTree->total_cost > key->max_cost)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg("the estimated cost is over the key's max_cost of %.0f",
						key->max_cost),
				 errhint("Narrow the statement with a filter or a LIMIT.")));
}

/* A parallel worker's first plan is a part of one that its leader started. */
static bool
is_trusted(const PlannedStmt *plan)
{
	static bool started_any;
	bool trusted =
		IsParallelWorker() ? !started_any && depth == 0 : plan == trusted_plan;

	started_any = true;
	if (trusted)
		trusted_plan = NULL; /* another plan may get the same address */
	return trusted;
}

static void
start_executor(QueryDesc *query, int flags)
{
	ExecutorStart_hook_type start =
		previous_start ? previous_start : standard_ExecutorStart;

	if (!sandboxed())
	{
		start(query, flags);
		return;
	}
	if (query->plannedstmt->parallelModeNeeded)
		mcp_parallel_share_rules();
	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		check_cost(query->plannedstmt);
	if (is_trusted(query->plannedstmt))
	{
		start(query, flags);
		return;
	}

	mcp_masks_check_nested(query->plannedstmt);
	descend();
	PG_TRY();
	{
		start(query, flags);
	}
	PG_FINALLY();
	{
		depth--;
	}
	PG_END_TRY();
}

/* What a view reads is checked as its owner, and comes with the view. */
#if PG_VERSION_NUM >= 160000
static bool
check_permissions(List *range_table, List *permissions, bool report)
{
	ListCell *cell;

	foreach(cell, must_check() ? permissions : NIL)
	{
		const RTEPermissionInfo *info = lfirst(cell);

		if (!OidIsValid(info->checkAsUser) && info->requiredPerms != 0)
			mcp_check_nested_table(info->relid);
	}
	return !previous_check || previous_check(range_table, permissions, report);
}
#else
static bool
check_permissions(List *range_table, bool report)
{
	ListCell *cell;

	foreach(cell, must_check() ? range_table : NIL)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && !OidIsValid(entry->checkAsUser) &&
			entry->requiredPerms != 0)
			mcp_check_nested_table(entry->relid);
	}
	return !previous_check || previous_check(range_table, report);
}
#endif

static void
check_utility(const Node *statement)
{
	const char *name;

	if (IsA(statement, VariableSetStmt))
		name = ((const VariableSetStmt *) statement)->name;
	else
		return;
	if (mcp_setting_is_fixed(mcp_sandbox_key(), name))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot change a setting that is fixed for this key")));
}

static void
process_utility(PlannedStmt *plan, const char *sql, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *dest,
				QueryCompletion *completion)
{
	ProcessUtility_hook_type process =
		previous_utility ? previous_utility : standard_ProcessUtility;

	if (must_check())
		check_utility(plan->utilityStmt);
	if (sandboxed() && mcp_sandbox_writing() &&
		context != PROCESS_UTILITY_SUBCOMMAND)
		mcp_check_ddl(plan->utilityStmt);
	descend();
	PG_TRY();
	{
		process(plan, sql, read_only_tree, context, params, environment, dest,
				completion);
	}
	PG_FINALLY();
	{
		depth--;
	}
	PG_END_TRY();
}

/* Not even a trigger or another user may do what outlasts a trial run. */
static bool
sets_sequence(Oid function)
{
	return function == F_SETVAL_REGCLASS_INT8 ||
		   function == F_SETVAL_REGCLASS_INT8_BOOL;
}

static void
check_execution(Oid function)
{
	if (func_volatile(function) == PROVOLATILE_VOLATILE)
		mcp_traces.stateful = true;
	if (must_check() || sets_sequence(function) ||
		(function >= FirstNormalObjectId && mcp_function_reserved(function)))
		mcp_check_function(function, mcp_sandbox_writing());
	if (must_check())
		mcp_check_catalog_function(function);
}

static void
access_object(ObjectAccessType access, Oid catalog, Oid object, int part,
			  void *arg)
{
	if (access == OAT_FUNCTION_EXECUTE && sandboxed())
		check_execution(object);
	else if (access == OAT_TRUNCATE && must_check())
		mcp_check_nested_table(object);
	if (previous_access)
		previous_access(access, catalog, object, part, arg);
}

/*
 * A procedural language evaluates simple expressions without a plan, so we
 * must see its functions start.  Asking for the hook also keeps a SQL function
 * from being inlined, which would slip its body between the two checks.  One
 * that is neither volatile nor returns a set is inlined only if its body is a
 * plain expression that is not volatile either.
 */
static bool
needs_fmgr(Oid function)
{
	HeapTuple tuple;
	Form_pg_proc proc;
	bool needed;

	if (previous_needs_fmgr && previous_needs_fmgr(function))
		return true;
	if (function < FirstNormalObjectId)
		return false;
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (tuple == NULL)
		return false;
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	if (proc->prolang == SQLlanguageId)
		needed = proc->proretset || proc->provolatile == PROVOLATILE_VOLATILE;
	else
		needed =
			proc->prolang != ClanguageId && proc->prolang != INTERNALlanguageId;
	ReleaseSysCache(tuple);
	return needed;
}

static void
watch_function(FmgrHookEventType event, FmgrInfo *info, Datum *state)
{
	if (previous_fmgr)
		previous_fmgr(event, info, state);
	if (event == FHET_START)
		descend();
	else
		depth--;
}

void
mcp_hooks_install(void)
{
	static bool installed;

	if (installed)
		return;
	installed = true;

	previous_start = ExecutorStart_hook;
	ExecutorStart_hook = start_executor;
	previous_check = ExecutorCheckPerms_hook;
	ExecutorCheckPerms_hook = check_permissions;
	previous_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	previous_access = object_access_hook;
	object_access_hook = access_object;
	previous_needs_fmgr = needs_fmgr_hook;
	needs_fmgr_hook = needs_fmgr;
	previous_fmgr = fmgr_hook;
	fmgr_hook = watch_function;
	mcp_masks_install();
}
