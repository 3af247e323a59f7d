/*
 * settings.c
 *		What set_entity() has said about tables, views and routines.
 */
#include "postgres.h"

#include "base/store.h"
#include "policy/cache.h"
#include "tools/records/settings.h"

typedef enum SettingsColumn
{
	SETTINGS_OID,
	SETTINGS_IS_ROUTINE,
	SETTINGS_NAME,
	SETTINGS_DESCRIPTION,
	SETTINGS_KEY_COLUMNS,
	SETTINGS_ALIASED_COLUMNS,
	SETTINGS_ALIASES,
	SETTINGS_EXPOSED,
	SETTINGS_READ_ONLY,
	SETTINGS_TOOL_NAME
} SettingsColumn;

/* Two sorted lists of McpEntitySettings. */
typedef struct Lookup
{
	List *relations;
	List *named;
} Lookup;

static McpStoreQuery all_settings = {
	"SELECT o.oid, e.relation IS NULL, e.name, e.description,"
	" (SELECT array_agg(k.column_name::text ORDER BY k.ordinal)"
	"  FROM mcpsql_store.entity_key k WHERE k.relation = e.relation"
	"  HAVING count(*) = e.key_length),"
	" a.columns, a.aliases, e.exposed, e.read_only, e.tool_name"
	" FROM mcpsql_store.entity e,"
	" coalesce(e.relation::oid, mcpsql_store.routine_oid(e.routine)) o(oid),"
	" LATERAL (SELECT array_agg(column_name::text), array_agg(alias)"
	"  FROM mcpsql_store.entity_alias WHERE relation = e.relation)"
	"  a(columns, aliases)"
	" WHERE o.oid IS NOT NULL ORDER BY o.oid"};

static int
compare_oid(const void *oid, const void *cell)
{
	const McpEntitySettings *settings = lfirst((const ListCell *) cell);

	return (*(const Oid *) oid > settings->oid) -
		   (*(const Oid *) oid < settings->oid);
}

static int
compare_name(const void *name, const void *cell)
{
	const McpEntitySettings *settings = lfirst((const ListCell *) cell);

	return strcmp(name, settings->name);
}

static int
order_by_name(const ListCell *a, const ListCell *b)
{
	return compare_name(((const McpEntitySettings *) lfirst(a))->name, b);
}

static void *
load_lookup(void)
{
	Lookup *lookup = palloc0(sizeof(Lookup));
	ListCell *cell;

	foreach(cell, mcp_store_run(&all_settings, NULL, NULL))
	{
		const McpStoreRow *row = lfirst(cell);
		McpEntitySettings *settings = palloc(sizeof(McpEntitySettings));

		*settings = (McpEntitySettings) {
			.oid = DatumGetObjectId(row->values[SETTINGS_OID]),
			.is_routine = DatumGetBool(row->values[SETTINGS_IS_ROUTINE]),
			.name = mcp_store_text(row, SETTINGS_NAME),
			.description = mcp_store_text(row, SETTINGS_DESCRIPTION),
			.key_columns = mcp_store_texts(row, SETTINGS_KEY_COLUMNS),
			.aliased_columns = mcp_store_texts(row, SETTINGS_ALIASED_COLUMNS),
			.aliases = mcp_store_texts(row, SETTINGS_ALIASES),
			.exposed = DatumGetBool(row->values[SETTINGS_EXPOSED]),
			.read_only = DatumGetBool(row->values[SETTINGS_READ_ONLY]),
			.tool_name = mcp_store_text(row, SETTINGS_TOOL_NAME),
		};
		if (!settings->is_routine)
			lookup->relations = lappend(lookup->relations, settings);
		if (settings->name != NULL)
			lookup->named = lappend(lookup->named, settings);
	}
	list_sort(lookup->named, order_by_name);
	return lookup;
}

static const Lookup *
get_lookup(void)
{
	/* Routines are stored by name, so DDL can change what they stand for. */
	static McpCache cache = {load_lookup, true};

	return mcp_cache_get(&cache);
}

static const McpEntitySettings *
search(const List *list, const void *wanted,
	   int (*compare)(const void *, const void *))
{
	const ListCell *cell;

	if (list == NIL)
		return NULL;
	cell = bsearch(wanted, list_head(list), list_length(list), sizeof(ListCell),
				   compare);
	return cell ? lfirst(cell) : NULL;
}

const McpEntitySettings *
mcp_relation_settings(Oid relation)
{
	return search(get_lookup()->relations, &relation, compare_oid);
}

const McpEntitySettings *
mcp_settings_by_name(const char *name)
{
	return search(get_lookup()->named, name, compare_name);
}

List *
mcp_named_settings(void)
{
	return get_lookup()->named;
}
