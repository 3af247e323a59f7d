/*
 * listing.c
 *		The tools that list schemas, tables and columns.
 */
#include "postgres.h"

#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "tools/arguments.h"
#include "tools/discovery/tools.h"
#include "tools/discovery/names.h"
#include "tools/discovery/tables.h"

/* A list that is given out a page at a time. */
typedef struct Listing
{
	const char *tool;
	const char *separator;
	const char *end;
	const void *entries;
	int count;
	const char *(*name)(const void *entries, int i);

	/* Append an entry; if "bare", without its description. */
	void (*write)(McpOut *out, const void *entries, int i, bool bare);
} Listing;

/* A name as it is, unless a reader could not tell where it ends. */
static const char *
listed_name(const char *name)
{
	if (strpbrk(name, ",()\"\r\n") != NULL || scanner_isspace(name[0]) ||
		scanner_isspace(name[strlen(name) - 1]))
		return quote_identifier(name);
	return name;
}

void
mcp_refuse_result_size(size_t max_size)
{
	ereport(ERROR,
			(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			 errmsg("not even one entry fits the limit of %zu bytes", max_size),
			 errhint("Raise the key's max_result_size.")));
}

/* Append an entry if it fits. */
static bool
try_entry(McpOut *out, size_t max_size, const Listing *list, int i,
		  const char *separator, bool bare)
{
	McpOutMark mark = mcp_out_mark(out);

	mcp_out_text(out, separator);
	list->write(out, list->entries, i, bare);
	if (out->size + strlen(list->end) <= max_size)
		return true;
	mcp_out_rewind(out, mark);
	return false;
}

/* Append entries from "first" on.  Returns the notice, if one is due. */
static char *
write_page(McpOut *out, size_t max_size, const Listing *list, int first)
{
	int next = first;
	bool shortened = false;
	StringInfoData notice;

	while (next < list->count &&
		   try_entry(out, max_size, list, next,
					 next > first ? list->separator : "", false))
		next++;
	if (next == first && next < list->count)
	{
		if (!try_entry(out, max_size, list, next++, "", true))
			mcp_refuse_result_size(max_size);
		shortened = true;
	}
	mcp_out_text(out, list->end);
	if (next == list->count && !shortened)
		return NULL;

	initStringInfo(&notice);
	appendStringInfo(&notice, "Truncated: the limit of %zu bytes was reached.",
					 max_size);
	if (shortened)
		appendStringInfoString(
			&notice, " This entry's description is too long to show.");
	if (next < list->count)
	{
		appendStringInfo(&notice, " For the other %d, call %s with \"after\": ",
						 list->count - next, list->tool);
		escape_json(&notice, listed_name(list->name(list->entries, next - 1)));
	}
	return notice.data;
}

/* The name need not exist any more: the page begins where it would sort. */
static void
write_sorted_page(McpCall *call, const Listing *list)
{
	const char *after = mcp_argument_string(call, "after", false);
	int first = 0;

	if (after != NULL)
	{
		after = mcp_name_unquote(after);
		while (first < list->count &&
			   strcmp(list->name(list->entries, first), after) <= 0)
			first++;
	}
	call->notice =
		write_page(&call->out, call->key->max_result_size, list, first);
}

static const char *
schema_name(const void *schemas, int i)
{
	return ((const McpSchema *) schemas)[i].name;
}

static void
write_schema(McpOut *out, const void *schemas, int i, bool bare)
{
	mcp_out_text(out, listed_name(schema_name(schemas, i)));
}

static void
get_schemas(McpCall *call)
{
	const McpCatalog *catalog = mcp_catalog(call->key);

	write_sorted_page(call, &(Listing) {"get_schemas", ", ", "",
										catalog->schemas, catalog->nschemas,
										schema_name, write_schema});
	if (catalog->nschemas == 0)
		call->notice =
			"This key can use no table: its role has no grant on one, or its table list allows none.";
}

static const char *
table_name(const void *tables, int i)
{
	return ((const McpTable *) tables)[i].name;
}

static void
write_table(McpOut *out, const void *tables, int i, bool bare)
{
	const McpTable *table = (const McpTable *) tables + i;

	mcp_out_text(out, listed_name(table->name));
	if (table->description != NULL && !bare)
		mcp_out_printf(out, " (%s)", table->description);
}

static void
get_tables(McpCall *call)
{
	static const char *const arguments[] = {"schemaName", "after", NULL};
	const char *name;
	const McpSchema *schema;
	char *hint;

	mcp_expect_arguments(call, arguments);
	name = mcp_argument_string(call, "schemaName", true);
	schema = mcp_catalog_find_schema(call->key, name, &hint);
	if (schema == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_SCHEMA),
			 errmsg(
				 "there is no schema \"%s\" with a table that this key can use",
				 name),
			 errhint("%s", hint ? hint : "Call get_schemas.")));
	write_sorted_page(call,
					  &(Listing) {"get_tables", ", ", "", schema->tables,
								  schema->ntables, table_name, write_table});
}

static const char *
column_name(const void *columns, int i)
{
	return ((const McpColumn *) columns)[i].name;
}

static void
write_column(McpOut *out, const void *columns, int i, bool bare)
{
	const McpColumn *column = (const McpColumn *) columns + i;

	mcp_out_text(out, "{\"Name\":");
	mcp_out_string(out, column->name);
	mcp_out_text(out, ",\"Column\":");
	mcp_out_string(out, column->name);
	mcp_out_text(out, ",\"Type\":");
	mcp_out_string(out, column->type_name);
	mcp_out_text(out, ",\"Description\":");
	mcp_out_string(out, bare ? "" : column->description);
	if (column->key_ordinal > 0)
		mcp_out_printf(out, ",\"IsPrimaryKey\":true,\"PrimaryKeyOrdinal\":%d}",
					   column->key_ordinal);
	else
		mcp_out_text(out,
					 ",\"IsPrimaryKey\":false,\"PrimaryKeyOrdinal\":null}");
}

char *
mcp_write_columns(McpOut *out, size_t max_size, const McpTableDetail *table,
				  int first)
{
	mcp_out_text(out, "[");
	return write_page(out, max_size,
					  &(Listing) {"get_columns", ",", "]", table->columns,
								  table->ncolumns, column_name, write_column},
					  first);
}

/* The answer is the same whether or not a table that the key lacks exists. */
static const McpTableDetail *
require_table(const McpKey *key, const char *schema, const char *name)
{
	char *hint;
	const McpTableDetail *table =
		mcp_catalog_find_table(key, schema, name, &hint);
	const char *advice;

	if (table != NULL)
		return table;
	advice = hint ? hint : "Call get_tables or search_schema.";
	if (schema != NULL)
		name = psprintf("%s.%s", schema, name);
	if (!key->rules.all_tables)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("API key does not have permission to access table: %s",
						name),
				 errhint("%s", advice)));
	ereport(ERROR,
			(errcode(ERRCODE_UNDEFINED_TABLE),
			 errmsg("there is no table \"%s\" that this key can use", name),
			 errhint("%s", advice)));
}

static void
get_columns(McpCall *call)
{
	static const char *const arguments[] = {"schemaName", "tableName", "after",
											NULL};
	const char *schema = mcp_argument_string(call, "schemaName", false);
	const char *after = mcp_argument_string(call, "after", false);
	const McpTableDetail *table;
	int first = 0;

	mcp_expect_arguments(call, arguments);
	table = require_table(call->key, schema && *schema ? schema : NULL,
						  mcp_argument_string(call, "tableName", true));
	call->audit.tables = list_make1(mcp_table_label(&table->table));
	if (after != NULL && *after != '\0')
	{
		const McpColumn *last = mcp_catalog_find_column(table, after, NULL);

		if (last == NULL)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("\"after\" names no column of this table"),
					 errhint("Leave it out to start from the first column.")));
		first = (int) (last - table->columns) + 1;
	}
	call->notice =
		mcp_write_columns(&call->out, call->key->max_result_size, table, first);
}

#define AFTER                                                                  \
	"\"after\":{\"type\":\"string\",\"description\":\"From a Truncated notice\"}"

const McpTool mcp_get_schemas_tool = {
	.name = "get_schemas",
	.description = "List the schemas.",
	.input_schema = "{\"type\":\"object\",\"properties\":{" AFTER "}}",
	.audit_action = "mcp.get_schemas",
	.error_prefix = "Error getting schemas: ",
	.run = get_schemas};

const McpTool mcp_get_tables_tool = {
	.name = "get_tables",
	.description =
		"List a schema's tables and views, with their meaning and metrics.",
	.input_schema = "{\"type\":\"object\",\"properties\":{"
					"\"schemaName\":{\"type\":\"string\"}," AFTER
					"},\"required\":[\"schemaName\"]}",
	.audit_action = "mcp.get_tables",
	.error_prefix = "Error getting tables: ",
	.run = get_tables};

const McpTool mcp_get_columns_tool = {
	.name = "get_columns",
	.description =
		"List a table's columns, types, keys and relationships. In SQL, double-quote names with capitals.",
	.input_schema = "{\"type\":\"object\",\"properties\":{"
					"\"schemaName\":{\"type\":\"string\"},"
					"\"tableName\":{\"type\":\"string\"}," AFTER
					"},\"required\":[\"schemaName\",\"tableName\"]}",
	.audit_action = "mcp.get_columns",
	.error_prefix = "Error getting columns: ",
	.run = get_columns};
