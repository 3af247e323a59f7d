/*
 * status.c
 *		The executors and the queue, for SQL.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "pool/shared.h"

/* An executor or a waiting job, copied under the lock. */
typedef struct Status
{
	Oid database;
	const char *state;
	pid_t pid;
	bool from_sql;
	int64 key_id;
	TimestampTz submitted_at;
} Status;

static const char *const state_names[] = {[MCP_EXECUTOR_STARTING] = "starting",
										  [MCP_EXECUTOR_IDLE] = "idle",
										  [MCP_EXECUTOR_AWAKE] = "idle",
										  [MCP_EXECUTOR_BUSY] = "busy",
										  [MCP_EXECUTOR_LEAVING] = "leaving"};

PG_FUNCTION_INFO_V1(mcp_sql_executors);
PG_FUNCTION_INFO_V1(mcp_sql_waiting_jobs);

static Status
slot_status(const McpSlot *slot)
{
	return (Status) {.database = slot->database,
					 .from_sql = OidIsValid(slot->job.sql_caller),
					 .key_id = slot->share.key_id,
					 .submitted_at = slot->submitted_at};
}

/* Add a row to the function's result.  In ours, zero always means null. */
static void
put_row(FunctionCallInfo fcinfo, Datum *values)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool *nulls = palloc(result->setDesc->natts * sizeof(bool));

	for (int i = 0; i < result->setDesc->natts; i++)
		nulls[i] = values[i] == 0;
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

Datum
mcp_sql_executors(PG_FUNCTION_ARGS)
{
	Status *rows = palloc0(max_worker_processes * sizeof(Status));

	mcp_require_preload();
	InitMaterializedSRF(fcinfo, 0);
	mcp_pool_lock();
	for (int i = 0; i < max_worker_processes; i++)
	{
		const McpExecutor *executor = &mcp_pool->executors[i];

		if (executor->slot != NULL)
			rows[i] = slot_status(executor->slot);
		rows[i].database = executor->database;
		rows[i].state = state_names[executor->state];
		rows[i].pid = executor->pid;
	}
	mcp_pool_unlock();

	for (int i = 0; i < max_worker_processes; i++)
		if (rows[i].state != NULL)
			put_row(fcinfo,
					(Datum[]) {Int32GetDatum(rows[i].pid),
							   ObjectIdGetDatum(rows[i].database),
							   CStringGetTextDatum(rows[i].state),
							   Int64GetDatum(rows[i].key_id),
							   TimestampTzGetDatum(rows[i].submitted_at)});
	PG_RETURN_VOID();
}

Datum
mcp_sql_waiting_jobs(PG_FUNCTION_ARGS)
{
	Status *rows;
	int count = 0;
	dlist_iter iter;

	mcp_require_preload();
	InitMaterializedSRF(fcinfo, 0);
	rows = palloc(mcp_pool->nslots * sizeof(Status));
	mcp_pool_lock();
	dlist_foreach(iter, &mcp_pool->waiting)
	{
		const McpSlot *slot = dlist_container(McpSlot, node, iter.cur);

		rows[count] = slot_status(slot);
		rows[count++].state =
			mcp_slot_blocked(slot) ? "max_concurrency" : "executor";
	}
	mcp_pool_unlock();

	for (int i = 0; i < count; i++)
		put_row(fcinfo, (Datum[]) {ObjectIdGetDatum(rows[i].database),
								   CStringGetTextDatum(
									   rows[i].from_sql ? "sql" : "http"),
								   CStringGetTextDatum(rows[i].state),
								   Int64GetDatum(rows[i].key_id),
								   TimestampTzGetDatum(rows[i].submitted_at)});
	PG_RETURN_VOID();
}
