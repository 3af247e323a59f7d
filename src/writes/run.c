/*
 * run.c
 *		One run of a write, for trial or for real.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/async.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "rewrite/rewriteHandler.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"

#include "sandbox/sandbox.h"
#include "writes/preview.h"
#include "writes/run.h"
#include "writes/tally.h"
#include "writes/witness.h"

/* How often to try for a trial run that no other session disturbs. */
constexpr int MAX_TRIALS = 5;

typedef struct Run
{
	McpCall *call;
	const McpWrite *write;
	McpWitness *witness; /* NULL if nothing is to be compared */
	McpPreview *preview; /* NULL for a real run */

	McpOut json;
	McpRows rows;
	bool returns_rows;
	List *direct; /* of McpTally */
	int64 diverted;
	bool raced;
	McpEffect effect;
} Run;

typedef struct Savepoint
{
	MemoryContext context;
	ResourceOwner owner;
} Savepoint;

/* After an error, the pipeline aborts the transaction at every level. */
static Savepoint
set_savepoint(void)
{
	Savepoint savepoint = {CurrentMemoryContext, CurrentResourceOwner};

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(savepoint.context);
	return savepoint;
}

static void
leave_savepoint(Savepoint savepoint, bool keep)
{
	if (keep)
		ReleaseCurrentSubTransaction();
	else
		RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(savepoint.context);
	CurrentResourceOwner = savepoint.owner;
}

/* Where returned rows go; NULL in a trial run, which returns none. */
static McpRows *
result_rows(Run *run)
{
	const McpKey *key = run->call->key;

	if (run->preview != NULL)
		return NULL;
	if (!run->returns_rows)
	{
		mcp_out_init(&run->json, false);
		mcp_rows_init(&run->rows, &run->json, key->max_rows,
					  key->max_result_size);
		run->rows.run_to_end = true;
		run->returns_rows = true;
	}
	return &run->rows;
}

static void
run_query(const Run *run, Query *query, DestReceiver *dest)
{
	const McpWrite *write = run->write;
	PlannedStmt *plan = mcp_statement_plan(query, write->sql, write->params);

	mcp_target_check_plan(plan);
	(void) mcp_statement_execute(plan, write->sql, write->params, dest);
}

/* What a rule adds is counted like the work of a trigger. */
static void
run_rule_action(const Run *run, Query *action)
{
	if (action->commandType == CMD_UTILITY)
	{
		const NotifyStmt *notify = castNode(NotifyStmt, action->utilityStmt);

		Async_Notify(notify->conditionname, notify->payload);
	}
	else
		run_query(run, action, None_Receiver);
}

static void
watch_row(void *arg, const McpChangedRow *row)
{
	Run *run = arg;

	mcp_witness_row(run->witness, row);
	if (run->preview != NULL)
		mcp_preview_row(run->preview, row);
}

static void
run_change(Run *run, McpChange *change, bool last)
{
	McpTally *tally = mcp_tally_entry(&run->direct, change->target.relation);
	McpCapture capture = {.change = change,
						  .room = run->call->key->max_write_rows -
								  mcp_tally_total(tally),
						  .on_row = run->witness != NULL ? watch_row : NULL,
						  .arg = run};

	if (change->query->returningList != NIL)
		capture.returned = result_rows(run);
	if (run->witness != NULL)
	{
		const McpOrigin *origins =
			mcp_witness_begin(run->witness, change, last);

		if (run->preview != NULL)
			mcp_preview_begin(run->preview, change, origins);
	}
	mcp_capture_run(&capture, run->write);
	if (run->witness != NULL)
		mcp_witness_end(run->witness);
	if (run->preview != NULL)
		mcp_preview_end(run->preview);

	mcp_tally_add(tally, change->query->commandType, capture.rows);
	run->effect.affected_rows += capture.rows;
	run->diverted += capture.diverted;
	run->raced |= capture.raced;
}

static void
run_changes(Run *run)
{
	List *changes = mcp_changes_analyze(run->call, run->write);
	ListCell *cell;
	ListCell *part;

	foreach(cell, changes)
	{
		McpChange *change = lfirst(cell);

		foreach(part, change->queries)
			if (lfirst(part) == change->query)
				run_change(run, change, lnext(changes, cell) == NULL);
			else
				run_rule_action(run, lfirst(part));
	}
}

static DestReceiver *
routine_receiver(Run *run)
{
	McpRows *rows = result_rows(run);

	return rows != NULL ? &rows->dest : None_Receiver;
}

static void
run_routine(Run *run)
{
	Query *query = mcp_routine_analyze(run->call, run->write);
	CallStmt *call = (CallStmt *) query->utilityStmt;

	if (run->witness != NULL)
		mcp_witness_routine(run->witness, query);
	if (call == NULL)
	{
		run_query(run, linitial(QueryRewrite(query)), routine_receiver(run));
		return;
	}

	/* As an atomic call, the procedure cannot COMMIT. */
	PushActiveSnapshot(GetTransactionSnapshot());
	ExecuteCallStmt(castNode(CallStmt, (Node *) call), run->write->params, true,
					call->outargs != NIL ? routine_receiver(run)
										 : None_Receiver);
	PopActiveSnapshot();
}

/* So that their errors show in a trial run, and their changes are counted. */
static void
fire_deferred_triggers(void)
{
	CommandCounterIncrement();
	AfterTriggerSetState(makeNode(ConstraintsSetStmt));
}

static void
perform(Run *run)
{
	McpEffect *effect = &run->effect;
	List *indirect;
	ListCell *cell;

	mcp_tally_start();
	if (run->write->routine)
		run_routine(run);
	else
		run_changes(run);
	fire_deferred_triggers();
	mcp_sandbox_check_deadline();

	indirect = mcp_tally_finish(run->direct);
	if (run->write->routine)
		foreach(cell, indirect)
			effect->affected_rows += mcp_tally_total(lfirst(cell));
	if (run->witness != NULL)
		effect->fingerprint = mcp_witness_finish(run->witness, indirect);
	if (run->preview != NULL)
		effect->preview =
			mcp_preview_finish(run->preview, run->write, indirect);
	if (run->returns_rows)
	{
		mcp_rows_finish(&run->rows);
		effect->returned = run->json.buf.data;
		effect->returned_rows = run->rows.count;
		if (run->rows.limit != MCP_ROWS_COMPLETE)
			effect->notice = psprintf(
				"Truncated: the whole write was committed, but only %lld of its returned rows fit within %s. "
				"Do not repeat it; read the rows with a query.",
				(long long) run->rows.count,
				run->rows.limit == MCP_ROWS_ROW_LIMIT ? "max_rows"
													  : "max_result_size");
	}
}

static McpEffect
matched(const Run *run)
{
	if (run->write->must_match && run->effect.affected_rows == 0 &&
		run->diverted != 1)
		ereport(ERROR,
				(errcode(ERRCODE_NO_DATA_FOUND), errmsg("no row matches")));
	return run->effect;
}

McpEffect
mcp_run_directly(McpCall *call, const McpWrite *write)
{
	Run run = {.call = call, .write = write};

	perform(&run);
	return matched(&run);
}

McpEffect
mcp_run_trial(McpCall *call, const McpWrite *write)
{
	for (int i = 0; i < MAX_TRIALS; i++)
	{
		Savepoint savepoint = set_savepoint();
		Run run = {.call = call,
				   .write = write,
				   .witness = mcp_witness_create(call->key, write),
				   .preview = mcp_preview_create()};

		perform(&run);
		leave_savepoint(savepoint, false);
		if (!run.raced)
			return matched(&run);
	}
	ereport(
		ERROR,
		(errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		 errmsg(
			 "could not preview the write: other sessions keep changing its rows"),
		 errhint("Try again.")));
}

bool
mcp_run_approved(McpCall *call, const McpWrite *write,
				 const McpDigest *fingerprint, McpEffect *effect)
{
	Savepoint savepoint = set_savepoint();
	Run run = {.call = call,
			   .write = write,
			   .witness = mcp_witness_create(call->key, write)};
	bool same;

	perform(&run);
	same = !run.raced && mcp_digest_equal(&run.effect.fingerprint, fingerprint);
	leave_savepoint(savepoint, same);
	*effect = run.effect;
	return same;
}
