/*
 * stats.c
 *		The call counters, for SQL.
 */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"

#include "base/shmem.h"
#include "policy/usage.h"

PG_FUNCTION_INFO_V1(mcp_sql_usage);
PG_FUNCTION_INFO_V1(mcp_sql_forget_usage);

Datum
mcp_sql_usage(PG_FUNCTION_ARGS)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	if (!mcp_preloaded())
		PG_RETURN_VOID();
	foreach(cell, mcp_usage_list())
	{
		const McpUsage *usage = lfirst(cell);
		Datum values[] = {NameGetDatum(&usage->key_name),
						  NameGetDatum(&usage->tool),
						  Int64GetDatum(usage->calls),
						  Int64GetDatum(usage->unsaved_calls),
						  Int64GetDatum(usage->failures),
						  Float8GetDatum(usage->total_ms),
						  Float8GetDatum(usage->max_ms),
						  TimestampTzGetDatum(usage->last_call)};
		bool nulls[lengthof(values)] = {false};

		if (usage->database == MyDatabaseId)
			tuplestore_putvalues(result->setResult, result->setDesc, values,
								 nulls);
	}
	PG_RETURN_VOID();
}

Datum
mcp_sql_forget_usage(PG_FUNCTION_ARGS)
{
	if (mcp_preloaded())
		mcp_usage_forget(MyDatabaseId,
						 PG_ARGISNULL(0) ? NULL : NameStr(*PG_GETARG_NAME(0)));
	PG_RETURN_VOID();
}
