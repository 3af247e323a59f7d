/*
 * usage.c
 *		Rate budgets and call counters, in shared memory.
 *
 * A budget is the time at which it will be whole again.  Each call moves that
 * on by a minute's share, and may not move it more than a minute ahead.  So a
 * key can spend its whole limit at once, and regains it evenly.
 */
#include "postgres.h"

#include "access/xact.h"
#include "lib/dshash.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "base/shmem.h"
#include "base/store.h"
#include "policy/usage.h"

typedef struct Budget
{
	McpDigest principal;
	TimestampTz whole_at;
} Budget;

typedef struct Tables
{
	dshash_table_handle budgets;
	dshash_table_handle counters;
} Tables;

static Size
tables_size(void)
{
	return sizeof(Tables);
}

static McpShmem usage_shmem = {"mcpsql usage", tables_size};

/* Attach to a table for good; the first process to ask creates it. */
static dshash_table *
attach(dshash_table_handle *handle, size_t key_size, size_t entry_size)
{
	dshash_parameters parameters = {.key_size = key_size,
									.entry_size = entry_size,
									.compare_function = dshash_memcmp,
									.hash_function = dshash_memhash,
#if PG_VERSION_NUM >= 170000
									.copy_function = dshash_memcpy,
#endif
									.tranche_id = mcp_shmem_tranche()};
	dsa_area *area = mcp_shmem_area();
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);
	dshash_table *table;

	LWLockAcquire(usage_shmem.lock, LW_EXCLUSIVE);
	if (DsaPointerIsValid(*handle))
		table = dshash_attach(area, &parameters, *handle, NULL);
	else
	{
		table = dshash_create(area, &parameters, NULL);
		*handle = dshash_get_hash_table_handle(table);
	}
	LWLockRelease(usage_shmem.lock);
	MemoryContextSwitchTo(previous);
	return table;
}

static dshash_table *
budgets(void)
{
	static dshash_table *table;

	if (table == NULL)
		table = attach(&((Tables *) usage_shmem.memory)->budgets,
					   sizeof(McpDigest), sizeof(Budget));
	return table;
}

static dshash_table *
counters(void)
{
	static dshash_table *table;

	if (table == NULL)
		table =
			attach(&((Tables *) usage_shmem.memory)->counters,
				   offsetof(McpUsage, tool) + NAMEDATALEN, sizeof(McpUsage));
	return table;
}

int
mcp_usage_spend(const McpKey *key, TimestampTz now)
{
	bool found;
	Budget *budget = dshash_find_or_insert(budgets(), &key->principal, &found);
	TimestampTz whole_at = (found ? Max(budget->whole_at, now) : now) +
						   USECS_PER_MINUTE / key->rate_limit;
	int64 excess = whole_at - now - USECS_PER_MINUTE;

	if (excess <= 0)
		budget->whole_at = whole_at;
	dshash_release_lock(budgets(), budget);
	return excess <= 0 ? 0 : (int) ((excess - 1) / USECS_PER_SEC + 1);
}

void
mcp_usage_count(const McpKey *key, const char *tool, bool failed,
				TimestampTz at, double duration_ms)
{
	McpUsage first = {.database = MyDatabaseId};
	McpUsage *usage;
	bool found;

	strlcpy(NameStr(first.key_name), key->name, NAMEDATALEN);
	strlcpy(NameStr(first.tool), tool, NAMEDATALEN);
	usage = dshash_find_or_insert(counters(), &first, &found);
	if (!found)
		*usage = first;
	usage->calls++;
	usage->unsaved_calls++;
	usage->failures += failed;
	usage->total_ms += duration_ms;
	usage->max_ms = Max(usage->max_ms, duration_ms);
	usage->last_call = Max(usage->last_call, at);
	dshash_release_lock(counters(), usage);
}

List *
mcp_usage_list(void)
{
	List *list = NIL;
	dshash_seq_status scan;
	const McpUsage *usage;

	dshash_seq_init(&scan, counters(), false);
	while ((usage = dshash_seq_next(&scan)) != NULL)
		list = lappend(
			list, memcpy(palloc(sizeof(McpUsage)), usage, sizeof(McpUsage)));
	dshash_seq_term(&scan);
	return list;
}

void
mcp_usage_forget(Oid database, const char *key_name)
{
	dshash_seq_status scan;
	const McpUsage *usage;

	dshash_seq_init(&scan, counters(), true);
	while ((usage = dshash_seq_next(&scan)) != NULL)
		if (usage->database == database &&
			(key_name == NULL ||
			 strcmp(NameStr(usage->key_name), key_name) == 0))
			dshash_delete_current(&scan);
	dshash_seq_term(&scan);
}

/* A whole budget is the same as none, and tokens bring ever new subjects. */
static void
forget_whole_budgets(void)
{
	TimestampTz now = GetCurrentTimestamp();
	dshash_seq_status scan;
	const Budget *budget;

	dshash_seq_init(&scan, budgets(), true);
	while ((budget = dshash_seq_next(&scan)) != NULL)
		if (budget->whole_at <= now)
			dshash_delete_current(&scan);
	dshash_seq_term(&scan);
}

static void
forget_dropped_databases(void)
{
	ListCell *cell;

	foreach(cell, mcp_usage_list())
	{
		Oid database = ((const McpUsage *) lfirst(cell))->database;

		if (!SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)))
			mcp_usage_forget(database, NULL);
	}
}

static List *
take_unsaved(void)
{
	List *list = NIL;
	dshash_seq_status scan;
	McpUsage *usage;

	dshash_seq_init(&scan, counters(), true);
	while ((usage = dshash_seq_next(&scan)) != NULL)
		if (usage->database == MyDatabaseId && usage->unsaved_calls > 0)
		{
			list = lappend(list, memcpy(palloc(sizeof(McpUsage)), usage,
										sizeof(McpUsage)));
			usage->unsaved_calls = 0;
		}
	dshash_seq_term(&scan);
	return list;
}

void
mcp_usage_save(void)
{
	static McpStoreQuery add = {
		"SELECT mcpsql_store.add_usage($1, $2, $3)",
		{NAMEARRAYOID, INT8ARRAYOID, TIMESTAMPTZARRAYOID},
		true};
	ArrayBuildState *columns[3] = {NULL};
	Datum args[lengthof(columns)];
	ListCell *cell;

	forget_whole_budgets();
	forget_dropped_databases();
	if (XactReadOnly || !mcp_store_installed())
		return;
	foreach(cell, take_unsaved())
	{
		const McpUsage *usage = lfirst(cell);

		columns[0] =
			accumArrayResult(columns[0], NameGetDatum(&usage->key_name), false,
							 NAMEOID, CurrentMemoryContext);
		columns[1] =
			accumArrayResult(columns[1], Int64GetDatum(usage->unsaved_calls),
							 false, INT8OID, CurrentMemoryContext);
		columns[2] =
			accumArrayResult(columns[2], TimestampTzGetDatum(usage->last_call),
							 false, TIMESTAMPTZOID, CurrentMemoryContext);
	}
	if (columns[0] == NULL)
		return;
	for (size_t i = 0; i < lengthof(columns); i++)
		args[i] = makeArrayResult(columns[i], CurrentMemoryContext);
	mcp_store_run(&add, args, NULL);
}

void
mcp_usage_init(void)
{
	mcp_shmem_register(&usage_shmem);
}
