/*
 * store.c
 *		Running our own SQL on the extension's tables.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "base/store.h"

static bool active;

static SPIPlanPtr
plan_of(McpStoreQuery *query)
{
	if (query->plan == NULL)
	{
		int nargs = 0;
		SPIPlanPtr plan;

		while (nargs < MCP_STORE_MAX_ARGS && OidIsValid(query->types[nargs]))
			nargs++;
		plan = SPI_prepare(query->sql, nargs, query->types);
		if (plan == NULL || SPI_keepplan(plan) != 0)
			elog(ERROR, "could not prepare \"%s\"", query->sql);
		query->plan = plan;
	}
	return query->plan;
}

static McpStoreRow *
copy_row(HeapTuple tuple, TupleDesc desc)
{
	McpStoreRow *row = palloc(sizeof(McpStoreRow));

	row->values = palloc(desc->natts * sizeof(Datum));
	row->nulls = palloc(desc->natts * sizeof(bool));
	heap_deform_tuple(tuple, desc, row->values, row->nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (row->nulls[i])
			continue;
		if (column->attlen == -1)
			row->values[i] =
				PointerGetDatum(PG_DETOAST_DATUM_COPY(row->values[i]));
		else
			row->values[i] =
				datumCopy(row->values[i], column->attbyval, column->attlen);
	}
	return row;
}

static List *
run(McpStoreQuery *query, const Datum *args, const bool *nulls)
{
	MemoryContext caller = CurrentMemoryContext;
	char null_marks[MCP_STORE_MAX_ARGS];
	List *rows = NIL;
	SPIPlanPtr plan;

	SPI_connect();
	plan = plan_of(query);
	for (int i = 0; i < SPI_getargcount(plan); i++)
		null_marks[i] = nulls != NULL && nulls[i] ? 'n' : ' ';
	if (SPI_execute_plan(plan, (Datum *) args, null_marks, !query->writes, 0) <
		0)
		elog(ERROR, "could not run \"%s\"", query->sql);

	MemoryContextSwitchTo(caller);
	for (uint64 i = 0; SPI_tuptable != NULL && i < SPI_processed; i++)
		rows = lappend(rows,
					   copy_row(SPI_tuptable->vals[i], SPI_tuptable->tupdesc));
	SPI_finish();
	return rows;
}

List *
mcp_store_run(McpStoreQuery *query, const Datum *args, const bool *nulls)
{
	bool was_active = active;
	List *volatile rows = NIL;
	Oid user;
	int security;
	int guc_level;

	mcp_store_lock();

	/* After an error, the abort restores the user, settings and snapshot. */
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID,
						   security | SECURITY_LOCAL_USERID_CHANGE);
	guc_level = NewGUCNestLevel();
	(void) set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	if (IsInParallelMode())
		PushActiveSnapshot(GetActiveSnapshot());
	else
	{
		CommandCounterIncrement();
		PushActiveSnapshot(GetTransactionSnapshot());
	}

	active = true;
	PG_TRY();
	{
		rows = run(query, args, nulls);
	}
	PG_FINALLY();
	{
		active = was_active;
	}
	PG_END_TRY();

	PopActiveSnapshot();
	AtEOXact_GUC(true, guc_level);
	SetUserIdAndSecContext(user, security);
	return rows;
}

char *
mcp_store_text(const McpStoreRow *row, int column)
{
	return row->nulls[column] ? NULL : TextDatumGetCString(row->values[column]);
}

List *
mcp_store_elements(const McpStoreRow *row, int column)
{
	List *elements = NIL;
	ArrayIterator iterator;
	Datum element;
	bool isnull;

	if (row->nulls[column])
		return NIL;
	iterator =
		array_create_iterator(DatumGetArrayTypeP(row->values[column]), 0, NULL);
	while (array_iterate(iterator, &element, &isnull))
		if (!isnull)
			elements = lappend(elements, DatumGetPointer(element));
	array_free_iterator(iterator);
	return elements;
}

List *
mcp_store_texts(const McpStoreRow *row, int column)
{
	List *texts = mcp_store_elements(row, column);
	ListCell *cell;

	foreach(cell, texts)
		lfirst(cell) = text_to_cstring(lfirst(cell));
	return texts;
}

List *
mcp_store_oids(const McpStoreRow *row, int column)
{
	List *elements = mcp_store_elements(row, column);
	List *oids = NIL;
	ListCell *cell;

	foreach(cell, elements)
		oids =
			lappend_oid(oids, DatumGetObjectId(PointerGetDatum(lfirst(cell))));
	return oids;
}

bool
mcp_store_active(void)
{
	return active;
}

bool
mcp_store_installed(void)
{
	Oid locked = InvalidOid;
	Oid extension;

	/* While we wait, it can be dropped and even created again. */
	while (OidIsValid(extension = get_extension_oid("mcpsql", true)) &&
		   extension != locked)
	{
		LockDatabaseObject(ExtensionRelationId, extension, 0, AccessShareLock);
		locked = extension;
	}
	return OidIsValid(extension);
}

void
mcp_store_lock(void)
{
	if (!mcp_store_installed())
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
						errmsg("extension \"mcpsql\" does not exist")));
}

void
mcp_store_begin_upkeep(void)
{
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	XactIsoLevel = XACT_READ_COMMITTED;
	XactReadOnly = RecoveryInProgress();
	(void) set_config_option("synchronous_commit", "local", PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false);
	PushActiveSnapshot(GetTransactionSnapshot());
}

void
mcp_store_commit_upkeep(void)
{
	PopActiveSnapshot();
	CommitTransactionCommand();
}

bool
mcp_is_own_schema(Oid schema)
{
	return schema == get_namespace_oid("mcpsql_store", true) ||
		   schema == get_namespace_oid("mcpsql", true);
}
