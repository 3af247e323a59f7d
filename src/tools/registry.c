/*
 * registry.c
 *		Which tools there are, and which of them a key may use.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/store.h"
#include "policy/cache.h"
#include "tools/registry.h"

constexpr int MAX_SOURCES = 4;

/* What the DBA has set for a tool. */
typedef struct ToolSetting
{
	const char *tool;
	bool disabled;
	int timeout_ms;
} ToolSetting;

static List *built_in;
static List *(*sources[MAX_SOURCES])(void);
static int source_count;
static const McpTool *(*resolvers[MCP_JOB_LIST_ISSUERS + 1])(const McpJob *);
static void (*recall_job)(McpJob *job);

void
mcp_register_tool(const McpTool *tool)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	built_in = lappend(built_in, (McpTool *) tool);
	MemoryContextSwitchTo(previous);
}

void
mcp_register_tool_source(List *(*source)(void) )
{
	if (source_count == MAX_SOURCES)
		elog(ERROR, "too many sources of tools");
	sources[source_count++] = source;
}

void
mcp_register_job(McpJobKind kind, const McpTool *(*resolve)(const McpJob *job))
{
	resolvers[kind] = resolve;
}

void
mcp_register_recall(void (*recall)(McpJob *job))
{
	recall_job = recall;
}

void
mcp_recall(McpJob *job)
{
	recall_job(job);
}

List *
mcp_all_tools(void)
{
	List *tools = list_copy(built_in);

	for (int i = 0; i < source_count; i++)
		tools = list_concat(tools, sources[i]());
	return tools;
}

static const McpTool *
find_among(List *tools, const char *name)
{
	ListCell *cell;

	foreach(cell, tools)
		if (strcmp(((McpTool *) lfirst(cell))->name, name) == 0)
			return lfirst(cell);
	return NULL;
}

const McpTool *
mcp_find_tool(const char *name)
{
	const McpTool *tool = find_among(built_in, name);

	for (int i = 0; tool == NULL && i < source_count; i++)
		tool = find_among(sources[i](), name);
	return tool;
}

const McpTool *
mcp_tool_for_job(const McpJob *job)
{
	if (resolvers[job->kind] != NULL)
		return resolvers[job->kind](job);
	return job->name != NULL ? mcp_find_tool(job->name) : NULL;
}

static void *
load_settings(void)
{
	static McpStoreQuery query = {
		"SELECT tool, disabled IS TRUE, coalesce(timeout_ms, 2147483647)"
		" FROM mcpsql_store.tool_setting"};
	List *settings = mcp_store_run(&query, NULL, NULL);
	ListCell *cell;

	foreach(cell, settings)
	{
		const McpStoreRow *row = lfirst(cell);
		ToolSetting *setting = palloc(sizeof(ToolSetting));

		setting->tool = mcp_store_text(row, 0);
		setting->disabled = DatumGetBool(row->values[1]);
		setting->timeout_ms = DatumGetInt32(row->values[2]);
		lfirst(cell) = setting;
	}
	return settings;
}

static const ToolSetting *
setting_of(const McpTool *tool)
{
	static const ToolSetting unset = {.timeout_ms = INT_MAX};
	static McpCache cache = {load_settings};
	List *settings = mcp_cache_get(&cache);
	ListCell *cell;

	foreach(cell, settings)
		if (strcmp(((ToolSetting *) lfirst(cell))->tool, tool->name) == 0)
			return lfirst(cell);
	return &unset;
}

int
mcp_tool_timeout(const McpTool *tool, const McpKey *key)
{
	return Min(key->timeout_ms, setting_of(tool)->timeout_ms);
}

static bool
is_granted(const McpTool *tool, const McpKey *key)
{
	ListCell *cell;

	if (tool->granted != NULL)
		return tool->granted(tool, key);
	if (key->reading_tools)
		return tool->access != MCP_TOOL_WRITES;
	if (key->all_tools)
		return true;
	foreach(cell, key->tools)
		if (strcmp(lfirst(cell), tool->name) == 0 ||
			(tool->record_tool && strcmp(lfirst(cell), "records") == 0))
			return true;
	return false;
}

bool
mcp_tool_usable(const McpTool *tool, const McpKey *key)
{
	return !setting_of(tool)->disabled && is_granted(tool, key);
}

void
mcp_tool_require(const McpTool *tool, const McpKey *key)
{
	if (!is_granted(tool, key))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("API key does not have permission to use tool: %s",
						tool->name)));
	if (setting_of(tool)->disabled)
		ereport(ERROR, (errcode(ERRCODE_MCP_TOOL_DISABLED),
						errmsg("tool \"%s\" is disabled", tool->name)));
}

bool
mcp_tool_may_write(const McpTool *tool, const McpKey *key)
{
	return tool->access != MCP_TOOL_READS && !key->reading_tools &&
		   mcp_tool_usable(tool, key);
}

bool
mcp_key_can_write(const McpKey *key)
{
	ListCell *cell;

	foreach(cell, key->reading_tools ? NIL : mcp_all_tools())
		if (mcp_tool_may_write(lfirst(cell), key))
			return true;
	return false;
}

static const char *
annotations(const McpTool *tool, const McpKey *key)
{
	if (!mcp_tool_may_write(tool, key))
		return "{\"readOnlyHint\":true,\"destructiveHint\":false,"
			   "\"idempotentHint\":true,\"openWorldHint\":false}";
	return psprintf("{\"readOnlyHint\":false,\"destructiveHint\":%s,"
					"\"idempotentHint\":false,\"openWorldHint\":false}",
					tool->additive ? "false" : "true");
}

void
mcp_list_tools(const McpKey *key, McpOut *out)
{
	const char *separator = "";
	ListCell *cell;

	mcp_out_text(out, "\"tools\":[");
	foreach(cell, mcp_all_tools())
	{
		const McpTool *tool = lfirst(cell);

		if (!mcp_tool_usable(tool, key))
			continue;
		mcp_out_text(out, separator);
		mcp_out_text(out, "{\"name\":");
		mcp_out_string(out, tool->name);
		mcp_out_text(out, ",\"description\":");
		mcp_out_string(out, tool->description ? tool->description : "");
		mcp_out_text(out, ",\"inputSchema\":");
		mcp_out_text(out, tool->input_schema);
		mcp_out_text(out, ",\"annotations\":");
		mcp_out_text(out, annotations(tool, key));
		mcp_out_text(out, "}");
		separator = ",";
	}
	mcp_out_text(out, "]");
}

PG_FUNCTION_INFO_V1(mcp_sql_tools);

Datum
mcp_sql_tools(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	mcp_cache_refresh();
	foreach(cell, mcp_all_tools())
	{
		const McpTool *tool = lfirst(cell);
		Datum values[] = {CStringGetTextDatum(tool->name),
						  BoolGetDatum(tool->access != MCP_TOOL_READS),
						  BoolGetDatum(tool->record_tool)};
		bool nulls[lengthof(values)] = {};

		tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
	}
	return (Datum) 0;
}
