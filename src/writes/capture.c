/*
 * capture.c
 *		Running a statement while watching each row that it changes.
 *
 * A statement runs once and as written, so that what we see is what it did.
 * Two things are added to the rewritten query, where they need no privilege
 * and bring in no further policy.  RETURNING gains the new row.  The target
 * list gains the old row as junk columns, which reach the ModifyTable node
 * beside the assigned values.  We copy each row on its way into that node,
 * where a trigger may overwrite it.
 *
 * A row that goes in and does not come out was skipped.  If the command counter
 * moved meanwhile, a trigger wrote something in its place, as for a soft
 *delete.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "pgstat.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "writes/capture.h"
#include "writes/tally.h"

typedef struct Receiver
{
	DestReceiver dest;
	McpCapture *capture;
	DestReceiver *forward;		 /* for the caller's RETURNING, or NULL */
	ExecProcNodeMtd fetch_input; /* of the node below ModifyTable */
	TupleTableSlot *input;
	CommandId fetched_at; /* invalid once that row has come out */
	MemoryContext row_context;
	McpChangedRow row;

	/* Positions count from 0. */
	int first_new; /* in the returned row */
	int first_old; /* in the node's input row */
	int *assigned; /* there, by column; -1 if it is not assigned */
} Receiver;

/* For copy_input(), which takes no argument of ours. */
static Receiver *current;

static List *
append_entry(List *entries, Expr *value, bool junk)
{
	AttrNumber last = 0;

	if (entries != NIL)
		last = llast_node(TargetEntry, entries)->resno;
	return lappend(entries, makeTargetEntry(value, (AttrNumber) (last + 1),
											pstrdup("mcpsql"), junk));
}

static Expr *
placeholder(void)
{
	return (Expr *) makeNullConst(BOOLOID, -1, InvalidOid);
}

/* All the target's columns, then, except for a view, the table's OID. */
static List *
append_row(List *entries, const McpTarget *target, int source, bool junk)
{
	for (int i = 0; i < target->desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(target->desc, i);
		Expr *value = placeholder();

		if (!column->attisdropped)
			value =
				(Expr *) makeVar(source, column->attnum, column->atttypid,
								 column->atttypmod, column->attcollation, 0);
		entries = append_entry(entries, value, junk);
	}
	if (target->is_view)
		return entries;
	return append_entry(entries,
						(Expr *) makeVar(source, TableOidAttributeNumber,
										 OIDOID, -1, InvalidOid, 0),
						junk);
}

static void
add_old_row(Receiver *receiver, Query *query, const McpTarget *target)
{
	int source = query->resultRelation;

	/* The rewriter ends the list with a view's old row, from its subquery. */
	if (target->is_view)
		source = castNode(Var, llast_node(TargetEntry, query->targetList)->expr)
					 ->varno;

	receiver->first_old = list_length(query->targetList);
	query->targetList = append_row(query->targetList, target, source, true);
	if (!target->is_view)
		query->targetList = append_entry(
			query->targetList,
			(Expr *) makeVar(source, MinTransactionIdAttributeNumber, XIDOID,
							 -1, InvalidOid, 0),
			true);
}

static void
add_rows(Receiver *receiver, Query *query, const McpTarget *target)
{
	int ncolumns = target->desc->natts;
	bool inserts = query->commandType == CMD_INSERT;
	ListCell *cell;

	receiver->row.before = palloc(ncolumns * sizeof(NullableDatum));
	receiver->row.assigned = palloc(ncolumns * sizeof(NullableDatum));
	receiver->row.after = palloc(ncolumns * sizeof(NullableDatum));
	receiver->assigned = palloc(ncolumns * sizeof(int));
	for (int i = 0; i < ncolumns; i++)
	{
		receiver->row.before[i] = receiver->row.after[i] =
			(NullableDatum) {.isnull = true};
		receiver->assigned[i] = -1;
	}

	/* The planner lays out an INSERT's input like the table. */
	foreach(cell, query->targetList)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (!entry->resjunk)
			receiver->assigned[entry->resno - 1] =
				inserts ? entry->resno - 1 : foreach_current_index(cell);
	}

	if (!inserts)
		add_old_row(receiver, query, target);

	receiver->first_new = list_length(query->returningList);
	if (query->commandType != CMD_DELETE)
		query->returningList = append_row(query->returningList, target,
										  query->resultRelation, false);
}

static NullableDatum
value_at(const TupleTableSlot *slot, int position)
{
	return (NullableDatum) {slot->tts_values[position],
							slot->tts_isnull[position]};
}

/* "returned" is NULL for a diverted row. */
static void
read_row(Receiver *receiver, TupleTableSlot *returned)
{
	const McpChange *change = receiver->capture->change;
	bool has_old = change->query->commandType != CMD_INSERT;
	bool has_new = change->query->commandType != CMD_DELETE;
	int ncolumns = change->target.desc->natts;
	TupleTableSlot *input = receiver->input;
	McpChangedRow *row = &receiver->row;

	slot_getallattrs(input);
	if (returned != NULL)
		slot_getallattrs(returned);
	row->diverted = returned == NULL;
	for (int i = 0; i < ncolumns; i++)
	{
		if (has_old)
			row->before[i] = value_at(input, receiver->first_old + i);
		row->assigned[i] = receiver->assigned[i] < 0
							   ? row->before[i]
							   : value_at(input, receiver->assigned[i]);
		if (has_new)
			row->after[i] = row->diverted
								? row->assigned[i]
								: value_at(returned, receiver->first_new + i);
	}
	if (change->target.is_view)
		return;
	if (has_old)
	{
		const Datum *system =
			input->tts_values + receiver->first_old + ncolumns;

		row->old_table = DatumGetObjectId(system[0]);
		row->old_version = DatumGetTransactionId(system[1]);
	}
	if (has_new)
		row->new_table =
			row->diverted
				? row->old_table
				: DatumGetObjectId(
					  returned->tts_values[receiver->first_new + ncolumns]);
}

static void
report_row(Receiver *receiver, TupleTableSlot *returned)
{
	const McpCapture *capture = receiver->capture;
	MemoryContext caller;

	if (capture->on_row == NULL)
		return;
	caller = MemoryContextSwitchTo(receiver->row_context);
	read_row(receiver, returned);
	capture->on_row(capture->arg, &receiver->row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(receiver->row_context);
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *dest)
{
	Receiver *receiver = (Receiver *) dest;
	McpCapture *capture = receiver->capture;

	if (++capture->rows > capture->room)
		mcp_tally_refuse(capture->change->target.named);
	receiver->fetched_at = InvalidCommandId;
	report_row(receiver, slot);
	if (receiver->forward != NULL)
		receiver->forward->receiveSlot(slot, receiver->forward);
	return true;
}

static void
start_rows(DestReceiver *dest, int operation, TupleDesc desc)
{
	DestReceiver *forward = ((Receiver *) dest)->forward;

	if (forward != NULL)
		forward->rStartup(forward, operation, desc);
}

static void
end_rows(DestReceiver *dest)
{
}

/* Differs from its last result if anything has been written since. */
static CommandId
write_mark(void)
{
	CommandCounterIncrement();
	return GetCurrentCommandId(false);
}

static TupleTableSlot *
copy_input(PlanState *node)
{
	TupleTableSlot *slot;

	if (current->fetched_at != InvalidCommandId &&
		current->fetched_at != write_mark())
	{
		current->capture->diverted++;
		report_row(current, NULL);
	}
	slot = current->fetch_input(node);
	if (!TupIsNull(slot) && current->capture->on_row != NULL)
		ExecCopySlot(current->input, slot);
	current->fetched_at = write_mark();
	return slot;
}

static void
watch_input(Receiver *receiver, PlanState *source)
{
	MemoryContext caller = MemoryContextSwitchTo(source->state->es_query_cxt);

	receiver->input = ExecInitExtraTupleSlot(
		source->state, ExecGetResultType(source), &TTSOpsVirtual);
	receiver->fetch_input = source->ExecProcNodeReal;
	ExecSetExecProcNode(source, copy_input);
	receiver->fetched_at = InvalidCommandId;
	current = receiver;
	MemoryContextSwitchTo(caller);
}

static void
execute(Receiver *receiver, PlannedStmt *plan, const McpWrite *write)
{
	QueryDesc *run;
	const ModifyTableState *node;

	pgstat_report_activity(STATE_RUNNING, write->sql);
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	run =
		CreateQueryDesc(plan, write->sql, GetActiveSnapshot(), InvalidSnapshot,
						&receiver->dest, write->params, NULL, 0);
	mcp_statement_trust(plan);
	ExecutorStart(run, 0);
	if (!IsA(run->planstate, ModifyTableState))
		elog(ERROR, "a write's plan does not begin with ModifyTable");
	node = (const ModifyTableState *) run->planstate;
	watch_input(receiver, outerPlanState(node));
	ExecutorRun(run, ForwardScanDirection, 0);

	/* After a recheck, the input row is not the one that was changed. */
	receiver->capture->raced = node->mt_epqstate.recheckestate != NULL;
	current = NULL;
	ExecutorFinish(run);
	ExecutorEnd(run);
	FreeQueryDesc(run);
	PopActiveSnapshot();
}

void
mcp_capture_run(McpCapture *capture, const McpWrite *write)
{
	Query *query = capture->change->query;
	int own_columns = list_length(query->returningList);
	Receiver receiver = {.dest = {.receiveSlot = receive_row,
								  .rStartup = start_rows,
								  .rShutdown = end_rows,
								  .rDestroy = end_rows,
								  .mydest = DestTuplestore},
						 .capture = capture};
	PlannedStmt *plan;

	if (capture->on_row != NULL)
	{
		add_rows(&receiver, query, &capture->change->target);
		receiver.row_context = AllocSetContextCreate(
			CurrentMemoryContext, "mcpsql changed row", ALLOCSET_DEFAULT_SIZES);
	}
	/* Returning something lets us stop at the first row too many. */
	if (query->returningList == NIL)
		query->returningList = append_entry(NIL, placeholder(), false);
	if (own_columns > 0 && capture->returned != NULL)
	{
		capture->returned->hidden_columns =
			list_length(query->returningList) - own_columns;
		receiver.forward = &capture->returned->dest;
	}

	plan = mcp_statement_plan(query, write->sql, write->params);
	mcp_target_check_plan(plan);
	execute(&receiver, plan, write);
}

bool
mcp_row_overridden(const McpChangedRow *row, TupleDesc desc, int i)
{
	Form_pg_attribute column = TupleDescAttr(desc, i);
	NullableDatum given = row->assigned[i];
	NullableDatum kept = row->after[i];

	if (given.isnull || kept.isnull)
		return given.isnull != kept.isnull;
	/* Equal TOAST pointers spare us fetching the values. */
	return !datumIsEqual(given.value, kept.value, column->attbyval,
						 column->attlen) &&
		   !datum_image_eq(given.value, kept.value, column->attbyval,
						   column->attlen);
}
