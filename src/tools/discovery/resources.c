/*
 * resources.c
 *		Tables as MCP resources, and completions for their URI template.
 *
 * These show what get_tables and get_columns would, to keys that have them.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "protocol/url.h"
#include "tools/arguments.h"
#include "tools/discovery/names.h"
#include "tools/discovery/tables.h"
#include "tools/discovery/tools.h"
#include "tools/document.h"

#define URI_PREFIX "postgres://table/"
#define URI_TEMPLATE URI_PREFIX "{schema}/{table}"
#define MIME_TYPE "\"mimeType\":\"application/json\""

/* Set by the protocol. */
constexpr int MAX_COMPLETIONS = 100;

static char *
encode_name(const char *name)
{
	return mcp_percent_encode(
		pg_server_to_any(name, (int) strlen(name), PG_UTF8));
}

static char *
uri_of(const McpTable *table)
{
	return psprintf(URI_PREFIX "%s/%s", encode_name(table->schema),
					encode_name(table->name));
}

static const char *
decode_name(const char *segment, size_t len)
{
	const char *name = mcp_percent_decode(pnstrdup(segment, len));

	if (name == NULL || *name == '\0' ||
		!pg_verify_mbstr(PG_UTF8, name, (int) strlen(name), true))
		return NULL;
	return pg_any_to_server(name, (int) strlen(name), PG_UTF8);
}

/* Set the table's schema and name.  False if the URI is not one of ours. */
static bool
parse_uri(const char *uri, McpTable *table)
{
	const char *slash;

	if (strncmp(uri, URI_PREFIX, strlen(URI_PREFIX)) != 0)
		return false;
	uri += strlen(URI_PREFIX);
	uri = pg_server_to_any(uri, (int) strlen(uri), PG_UTF8);
	slash = strchr(uri, '/');
	if (slash == NULL)
		return false;
	table->schema = decode_name(uri, slash - uri);
	table->name = decode_name(slash + 1, strlen(slash + 1));
	return table->schema != NULL && table->name != NULL;
}

/* Empty for a key that may not list tables: clients ask without being told. */
static const McpCatalog *
listable(const McpKey *key)
{
	static const McpCatalog nothing;

	return mcp_tool_usable(&mcp_get_tables_tool, key) ? mcp_catalog(key)
													  : &nothing;
}

/* A cursor is the URI of the last table listed, which need not exist any more.
 */
static int
first_of_page(const McpCatalog *catalog, const char *cursor)
{
	McpTable last;
	int first = 0;

	if (cursor == NULL)
		return 0;
	if (!parse_uri(cursor, &last))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("invalid cursor")));
	while (first < catalog->ntables &&
		   mcp_compare_tables(&catalog->tables[first], &last) <= 0)
		first++;
	return first;
}

static void
list_resources(McpCall *call)
{
	McpOut *out = &call->out;
	const McpCatalog *catalog = listable(call->key);
	int first =
		first_of_page(catalog, mcp_argument_string(call, "cursor", false));
	int next;

	mcp_out_text(out, "\"resources\":[");
	for (next = first; next < catalog->ntables; next++)
	{
		const McpTable *table = &catalog->tables[next];
		McpOutMark mark = mcp_out_mark(out);

		mcp_out_printf(out,
					   "%s{\"uri\":\"%s\",\"name\":", next > first ? "," : "",
					   uri_of(table));
		mcp_out_string(out, mcp_table_label(table));
		mcp_out_text(out, "," MIME_TYPE "}");
		if (next > first && out->size > (size_t) call->key->max_result_size)
		{
			mcp_out_rewind(out, mark);
			break;
		}
	}
	mcp_out_text(out, "]");
	if (next < catalog->ntables)
		mcp_out_printf(out, ",\"nextCursor\":\"%s\"",
					   uri_of(&catalog->tables[next - 1]));
}

static void
write_document(McpOut *out, const McpTableDetail *detail, size_t max_size)
{
	const char *description = detail->table.description;
	const char *notice;

	if (description != NULL && strlen(description) > max_size / 2)
		description = "Truncated: too long to show here. Call get_tables.";
	mcp_out_text(out, "{\"schema\":");
	mcp_out_string(out, detail->table.schema);
	mcp_out_text(out, ",\"table\":");
	mcp_out_string(out, detail->table.name);
	mcp_out_text(out, ",\"description\":");
	mcp_out_string(out, description);
	mcp_out_text(out, ",\"columns\":");
	notice = mcp_write_columns(out, max_size - 1, detail, 0);
	if (notice != NULL)
	{
		mcp_out_text(out, ",\"notice\":");
		mcp_out_string(out, notice);
	}
	mcp_out_text(out, "}");
}

static void
read_resource(McpCall *call)
{
	const char *uri = mcp_argument_string(call, "uri", true);
	const McpTableDetail *detail = NULL;
	char *hint = NULL;
	McpTable wanted;
	McpOut document;

	if (parse_uri(uri, &wanted))
		detail = mcp_catalog_find_table(call->key, wanted.schema, wanted.name,
										&hint);
	if (detail == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("Resource not found"), hint ? errhint("%s", hint) : 0));
	call->audit.tables = list_make1(mcp_table_label(&detail->table));

	mcp_out_init(&document, false);
	write_document(&document, detail, call->key->max_result_size);
	mcp_out_text(&call->out, "\"contents\":[{\"uri\":");
	mcp_out_string(&call->out, uri);
	mcp_out_text(&call->out, "," MIME_TYPE ",\"text\":");
	mcp_out_string(&call->out, document.buf.data);
	mcp_out_text(&call->out, "}]");
}

/* The string at a dotted path in the request's params, or NULL. */
static const char *
param(const McpJson *json, const char *path)
{
	ListCell *cell;

	foreach(cell, mcp_name_split(path))
		json = json ? mcp_json_member(json, lfirst(cell)) : NULL;
	return json && json->kind == MCP_JSON_STRING ? json->scalar : NULL;
}

static int
compare_names(const ListCell *a, const ListCell *b)
{
	return strcmp(lfirst(a), lfirst(b));
}

/* The values that a variable of the template can take, sorted. */
static List *
possible_values(const McpKey *key, const char *variable, const char *schema)
{
	const McpCatalog *catalog = listable(key);
	const McpSchema *chosen =
		schema && *schema ? mcp_catalog_find_schema(key, schema, NULL) : NULL;
	bool schemas = strcmp(variable, "schema") == 0;
	List *values = NIL;

	for (int i = 0; i < catalog->ntables; i++)
	{
		const McpTable *table = &catalog->tables[i];

		if (schemas)
			values = lappend(values, unconstify(char *, table->schema));
		else if (schema == NULL || *schema == '\0' ||
				 (chosen != NULL && chosen->oid == table->schema_oid))
			values = lappend(values, unconstify(char *, table->name));
	}
	list_sort(values, compare_names);
	return values;
}

/* Each once: those that begin with the text, then those that contain it. */
static List *
matching_values(const List *values, const char *typed)
{
	const char *wanted = mcp_name_fold(typed);
	const char *previous = "";
	List *beginning = NIL;
	List *containing = NIL;
	ListCell *cell;

	foreach(cell, values)
	{
		const char *folded = mcp_name_fold(lfirst(cell));
		const char *found = strstr(folded, wanted);

		if (found == NULL || strcmp(lfirst(cell), previous) == 0)
			continue;
		previous = lfirst(cell);
		if (found == folded)
			beginning = lappend(beginning, lfirst(cell));
		else
			containing = lappend(containing, lfirst(cell));
	}
	return list_concat(beginning, containing);
}

static void
complete(McpCall *call)
{
	const McpJson *params =
		mcp_json_parse(call->job->arguments ? call->job->arguments : "{}");
	const char *uri = param(params, "ref.uri");
	const char *variable = param(params, "argument.name");
	const char *typed = param(params, "argument.value");
	List *values;
	int count;

	if (uri == NULL || strcmp(uri, URI_TEMPLATE) != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("only the resource template %s has completions",
							   URI_TEMPLATE)));
	if (variable == NULL || typed == NULL ||
		(strcmp(variable, "schema") != 0 && strcmp(variable, "table") != 0))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "\"argument\" needs the name \"schema\" or \"table\", and a value")));

	values = matching_values(
		possible_values(call->key, variable,
						param(params, "context.arguments.schema")),
		typed);
	count = Min(list_length(values), MAX_COMPLETIONS);
	mcp_out_text(&call->out, "\"completion\":{\"values\":[");
	for (int i = 0; i < count; i++)
	{
		mcp_out_text(&call->out, i > 0 ? "," : "");
		mcp_out_string(&call->out, list_nth(values, i));
	}
	mcp_out_printf(&call->out, "],\"total\":%d,\"hasMore\":%s}",
				   list_length(values),
				   count < list_length(values) ? "true" : "false");
}

static bool
is_granted(const McpTool *tool, const McpKey *key)
{
	return tool->run != read_resource ||
		   mcp_tool_usable(&mcp_get_columns_tool, key);
}

static const McpTool *
tool_for(const McpJob *job)
{
	static const McpTool tools[] = {
		[MCP_JOB_LIST_RESOURCES] = {.name = "resources/list",
									.audit_action = "mcp.resources.list",
									.run = list_resources,
									.granted = is_granted},
		[MCP_JOB_READ_RESOURCE] = {.name = "resources/read",
								   .audit_action = "mcp.resources.read",
								   .run = read_resource,
								   .granted = is_granted},
		[MCP_JOB_COMPLETE] = {.name = "completion/complete",
							  .audit_action = "mcp.completion.complete",
							  .run = complete,
							  .granted = is_granted}};

	return &tools[job->kind];
}

void
mcp_resources_init(void)
{
	mcp_register_job(MCP_JOB_LIST_RESOURCES, tool_for);
	mcp_register_job(MCP_JOB_READ_RESOURCE, tool_for);
	mcp_register_job(MCP_JOB_COMPLETE, tool_for);
}
