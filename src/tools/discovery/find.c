/*
 * find.c
 *		Finding schemas, tables and columns by a name as models send it.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "tools/discovery/names.h"
#include "tools/discovery/tables.h"

static const void *
resolve(const List *candidates, const char *name, char **hint)
{
	const void *item = mcp_name_resolve(candidates, name);

	if (item == NULL && hint != NULL)
		*hint = mcp_name_hint(candidates, name);
	return item;
}

const McpSchema *
mcp_catalog_find_schema(const McpKey *key, const char *name, char **hint)
{
	const McpCatalog *catalog = mcp_catalog(key);
	List *candidates = NIL;

	for (int i = 0; i < catalog->nschemas; i++)
	{
		const McpSchema *schema = &catalog->schemas[i];

		candidates = mcp_candidate(candidates, schema->name,
								   quote_identifier(schema->name), schema);
	}
	return resolve(candidates, name, hint);
}

const McpColumn *
mcp_catalog_find_column(const McpTableDetail *table, const char *name,
						char **hint)
{
	const McpColumn *end = table->columns + table->ncolumns;
	List *candidates = NIL;

	for (const McpColumn *column = table->columns; column < end; column++)
		if (strcmp(column->name, name) == 0)
			return column;
	for (const McpColumn *column = table->columns; column < end; column++)
		candidates = mcp_candidate(candidates, column->name,
								   quote_identifier(column->name), column);
	return resolve(candidates, name, hint);
}

static List *
table_candidates(const McpTable *tables, int count)
{
	List *candidates = NIL;

	for (int i = 0; i < count; i++)
		candidates = mcp_candidate(candidates, tables[i].name,
								   mcp_table_label(&tables[i]), &tables[i]);
	return candidates;
}

/* The usual case, which needs no list of tables. */
static const McpTableDetail *
find_exactly(const McpKey *key, const char *schema, const char *name)
{
	List *path;
	ListCell *cell;

	if (strlen(name) >= NAMEDATALEN ||
		(schema != NULL && strlen(schema) >= NAMEDATALEN))
		return NULL;
	path = schema ? list_make1_oid(get_namespace_oid(schema, true))
				  : fetch_search_path(false);
	foreach(cell, path)
	{
		const McpTableDetail *table =
			mcp_catalog_table(key, get_relname_relid(name, lfirst_oid(cell)));

		if (table != NULL)
			return table;
	}
	return NULL;
}

static const McpTable *
resolve_in_schema(const McpSchema *schema, const char *name)
{
	return mcp_name_resolve(table_candidates(schema->tables, schema->ntables),
							name);
}

static const McpTable *
resolve_unqualified(const McpCatalog *catalog, const char *name)
{
	ListCell *cell;

	foreach(cell, fetch_search_path(false))
		for (int i = 0; i < catalog->nschemas; i++)
		{
			const McpTable *table = NULL;

			if (catalog->schemas[i].oid == lfirst_oid(cell))
				table = resolve_in_schema(&catalog->schemas[i], name);
			if (table != NULL)
				return table;
		}
	return mcp_name_resolve(table_candidates(catalog->tables, catalog->ntables),
							name);
}

static const McpTableDetail *
find_loosely(const McpKey *key, const char *schema_name, const char *name)
{
	const McpTable *table;

	if (schema_name == NULL)
		table = resolve_unqualified(mcp_catalog(key), name);
	else
	{
		const McpSchema *schema =
			mcp_catalog_find_schema(key, schema_name, NULL);

		table = schema ? resolve_in_schema(schema, name) : NULL;
	}
	return table ? mcp_catalog_table(key, table->oid) : NULL;
}

/* Is it "schema.table", and in the given schema if there is one? */
static bool
is_qualified(const List *parts, const char *schema)
{
	return list_length(parts) == 2 &&
		   (schema == NULL ||
			pg_strcasecmp(linitial(parts), mcp_name_unquote(schema)) == 0);
}

const McpTableDetail *
mcp_catalog_find_table(const McpKey *key, const char *schema, const char *name,
					   char **hint)
{
	const McpTableDetail *table = NULL;
	const List *parts = mcp_name_split(name);
	bool qualified = is_qualified(parts, schema);

	/* "a.b" alone means what it means in SQL, before a table of that name. */
	if (qualified && schema == NULL)
		table = find_exactly(key, linitial(parts), lsecond(parts));
	if (table == NULL)
		table = find_exactly(key, schema, name);
	if (table == NULL)
		table = find_exactly(key, schema ? mcp_name_unquote(schema) : NULL,
							 mcp_name_unquote(name));
	if (table == NULL && qualified)
		table = find_loosely(key, linitial(parts), lsecond(parts));
	if (table == NULL)
		table = find_loosely(key, schema, name);

	if (table == NULL && hint != NULL)
		*hint = mcp_table_hint(key, qualified ? linitial(parts) : schema,
							   qualified ? lsecond(parts) : name);
	return table;
}

char *
mcp_table_hint(const McpKey *key, const char *schema_name, const char *name)
{
	const McpCatalog *catalog = mcp_catalog(key);
	const McpSchema *schema =
		schema_name ? mcp_catalog_find_schema(key, schema_name, NULL) : NULL;
	List *candidates = table_candidates(catalog->tables, catalog->ntables);

	/* Of names that are equally near, offer those of the schema first. */
	if (schema != NULL)
		candidates = list_concat(
			table_candidates(schema->tables, schema->ntables), candidates);
	return mcp_name_hint(candidates, name);
}
