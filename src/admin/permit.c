/*
 * permit.c
 *		mcpsql.permit(): grants that we plan, and run with the caller's rights.
 *
 * A SECURITY DEFINER function would grant with the superuser's rights, and a
 * plain SQL one could not reach our helpers or the audit.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "base/store.h"

constexpr int PERMIT_NARGS = 5;

static McpStoreQuery plan_query = {
	.sql = "SELECT ARRAY(SELECT mcpsql_store.permit_statements(p))"
		   " FROM mcpsql_store.read_permission($1, $2, $3, $4, $5) p",
	.types = {TEXTOID, NAMEOID, TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID},
};

static McpStoreQuery finish_query = {
	.sql = "SELECT mcpsql_store.finish_permit("
		   "mcpsql_store.read_permission($1, $2, $3, $4, $5), $6)",
	.types = {TEXTOID, NAMEOID, TEXTARRAYOID, TEXTARRAYOID, TEXTARRAYOID,
			  TEXTARRAYOID},
	.writes = true,
};

PG_FUNCTION_INFO_V1(mcp_sql_permit);

Datum
mcp_sql_permit(PG_FUNCTION_ARGS)
{
	Datum args[PERMIT_NARGS + 1];
	bool nulls[PERMIT_NARGS + 1];
	McpStoreRow *plan;
	List *statements;
	ListCell *cell;

	for (int i = 0; i < PERMIT_NARGS; i++)
	{
		args[i] = PG_GETARG_DATUM(i);
		nulls[i] = PG_ARGISNULL(i);
	}
	plan = linitial(mcp_store_run(&plan_query, args, nulls));
	statements = mcp_store_texts(plan, 0);

	SPI_connect();
	foreach(cell, statements)
	{
		if (SPI_execute(lfirst(cell), false, 0) != SPI_OK_UTILITY)
			elog(ERROR, "could not run \"%s\"", (char *) lfirst(cell));
	}
	SPI_finish();

	args[PERMIT_NARGS] = plan->values[0];
	nulls[PERMIT_NARGS] = false;
	(void) mcp_store_run(&finish_query, args, nulls);

	PG_RETURN_VOID();
}
