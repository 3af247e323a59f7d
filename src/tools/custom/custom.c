/*
 * custom.c
 *		Listing and running the tools that users publish.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "base/store.h"
#include "policy/cache.h"
#include "sandbox/prepared.h"
#include "tools/arguments.h"
#include "tools/custom/compile.h"
#include "tools/custom/custom.h"
#include "tools/failure.h"
#include "tools/tool.h"
#include "writes/write.h"

typedef struct CustomTool
{
	McpTool tool;
	McpCompiledTool compiled;
	const char *version;	  /* an approval holds for this one only */
	const char *audit_prefix; /* the statement, up to the arguments */
	const char *lost_type;	  /* of a parameter, if one has been dropped */
} CustomTool;

typedef struct Published
{
	List *tools;
	bool has_user_types; /* which DDL can change or drop */
} Published;

static void
run_read(McpCall *call, const McpCompiledTool *compiled, ParamListInfo values)
{
	McpPrepared *prepared =
		mcp_prepare(compiled->statement, &compiled->parameters.types);
	McpRows rows;

	call->audit.operation = "SELECT";
	mcp_rows_init(&rows, &call->out, call->key->max_rows,
				  call->key->max_result_size);
	(void) mcp_prepared_execute(prepared, values, &rows.dest);
	mcp_rows_finish(&rows);
	call->notice = mcp_rows_notice(&rows);
	call->audit.returned_rows = rows.count;
}

static void
run_compiled(McpCall *call, const CustomTool *custom,
			 const McpCompiledTool *compiled)
{
	const char *arguments = call->job->arguments ? call->job->arguments : "{}";
	ParamListInfo values;

	call->audit.statement = psprintf("%s%s", custom->audit_prefix, arguments);
	if (custom->lost_type != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("type \"%s\" does not exist", custom->lost_type)));
	if (compiled->effect == MCP_EFFECT_READS &&
		(call->job->kind == MCP_JOB_APPROVE || call->job->state != NULL))
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("tool \"%s\" no longer writes, so the approval is void",
						call->tool->name)));
	mcp_expect_arguments(call, compiled->parameters.names);
	values = mcp_parameters_bind(&compiled->parameters, arguments);

	if (compiled->effect == MCP_EFFECT_READS)
		run_read(call, compiled, values);
	else
	{
		McpWrite write = {.sql = compiled->statement,
						  .params = values,
						  .routine = compiled->effect == MCP_EFFECT_CALLS,
						  .version = custom->version};
		McpWriteResult result = mcp_write(call, &write);

		if (result.outcome != MCP_WRITE_ASKING)
			mcp_out_text(&call->out, result.text);
	}
}

static void
run_published(McpCall *call)
{
	const CustomTool *custom = call->tool->definition;

	run_compiled(call, custom, &custom->compiled);
}

/* The tool passed analysis when it was published, and now it does not. */
static bool
is_breakage(const ErrorData *error)
{
	return ERRCODE_TO_CATEGORY(error->sqlerrcode) ==
			   ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
		   error->sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE &&
		   error->sqlerrcode != ERRCODE_SYNTAX_ERROR;
}

/* The agent did not write the SQL, and must not learn hidden names from it. */
static void
censor_failure(const McpCall *call, ErrorData *error)
{
	const char *tool = call->tool->name;

	if (mcp_failure_refusal(error) == MCP_REFUSAL_BY_KEY)
	{
		error->message = psprintf(
			"tool \"%s\" uses a table that this API key does not have permission to access",
			tool);
		error->hint =
			"An administrator can find the table in mcpsql.audit_log, and let the key use it.";
	}
	else if (mcp_failure_refusal(error) == MCP_REFUSAL_BY_ROLE)
	{
		error->message = psprintf(
			"tool \"%s\" needs a privilege that this API key's role does not have",
			tool);
		error->hint =
			"An administrator can find out which with mcpsql.test_tool(), and grant it.";
	}
	else if (error->sqlerrcode == ERRCODE_UNDEFINED_TABLE)
	{
		/* It may well exist, in a schema that the role cannot use. */
		error->message = psprintf(
			"tool \"%s\" uses a table that this API key cannot find", tool);
		error->detail = error->hint = NULL;
	}
}

/* Nor can the agent repair it. */
static void
report_failure(McpCall *call, const ErrorData *error)
{
	ErrorData shown = *error;

	if (is_breakage(error))
		shown.hint = psprintf(
			"Tool \"%s\" seems not to fit the database's schema any more. An administrator must correct it.",
			call->tool->name);
	mcp_out_text(&call->out, call->tool->error_prefix);
	mcp_out_text(&call->out, mcp_failure_text(call, &shown));
}

/* From a row that starts with name, description, sql and version. */
static CustomTool *
make_tool(const McpStoreRow *row, McpCompiledTool compiled, const char *label)
{
	CustomTool *custom = palloc(sizeof(CustomTool));
	bool reads = compiled.effect == MCP_EFFECT_READS;

	*custom = (CustomTool) {
		.tool = {.name = mcp_store_text(row, 0),
				 .description = mcp_store_text(row, 1),
				 .access = reads ? MCP_TOOL_READS : MCP_TOOL_WRITES,
				 .additive = compiled.effect == MCP_EFFECT_INSERTS,
				 .error_prefix =
					 reads ? "Execution failed: " : "Error executing DML: ",
				 .definition = custom},
		.compiled = compiled,
		.version = mcp_store_text(row, 3),
		.audit_prefix =
			psprintf("%s\n-- %s, arguments: ", mcp_store_text(row, 2), label),
	};
	return custom;
}

/* Analyses nothing, so that a broken tool harms no other. */
static CustomTool *
published_tool(const McpStoreRow *row, bool *has_user_types)
{
	McpCompiledTool compiled = {mcp_store_text(row, 6),
								DatumGetChar(row->values[7]),
								mcp_parameters_declare(mcp_store_texts(row, 8),
													   mcp_store_text(row, 4))};
	CustomTool *custom = make_tool(
		row, compiled, psprintf("revision %d", DatumGetInt32(row->values[5])));
	ListCell *cell;

	foreach(cell, mcp_store_oids(row, 10))
	{
		int i = foreach_current_index(cell);
		Oid type = lfirst_oid(cell);

		custom->compiled.parameters.types.types[i] = type;
		if (!OidIsValid(type))
			custom->lost_type = list_nth(mcp_store_texts(row, 9), i);
		if (!OidIsValid(type) || type >= FirstNormalObjectId)
			*has_user_types = true;
	}
	custom->tool.input_schema = mcp_parameters_schema(&compiled.parameters);
	custom->tool.run = run_published;
	custom->tool.fail = report_failure;
	custom->tool.censor = censor_failure;
	return custom;
}

static void *
load_published(void)
{
	static McpStoreQuery query = {
		"SELECT name, description, sql, revision || ' ' || extract(epoch FROM published_at),"
		" parameters::text, revision, statement, effect, names, types,"
		" ARRAY(SELECT coalesce(to_regtype(t)::oid, 0) FROM unnest(types) t)"
		" FROM mcpsql_store.published_tool ORDER BY name"};
	Published *published = palloc0(sizeof(Published));
	ListCell *cell;

	foreach(cell, mcp_store_run(&query, NULL, NULL))
		published->tools = lappend(
			published->tools,
			&published_tool(lfirst(cell), &published->has_user_types)->tool);
	return published;
}

/* Any session's DDL expires the second cache, so few databases should pay. */
static List *
published_tools(void)
{
	static McpCache by_policy = {load_published, false};
	static McpCache by_catalog = {load_published, true};
	Published *published = mcp_cache_get(&by_policy);

	if (published->has_user_types)
		published = mcp_cache_get(&by_catalog);
	return published->tools;
}

static void
run_draft(McpCall *call)
{
	const CustomTool *custom = call->tool->definition;
	McpCompiledTool compiled = custom->compiled;

	mcp_custom_analyze(&compiled);
	run_compiled(call, custom, &compiled);
}

/* No key's list can name a tool that is not yet published. */
static bool
any_key_may_test(const McpTool *tool, const McpKey *key)
{
	return true;
}

static const McpTool *
draft_tool(const McpJob *job)
{
	static McpStoreQuery query = {
		"SELECT name, description, sql, 'draft', parameters::text"
		" FROM mcpsql_store.tool_draft WHERE name = $1",
		{TEXTOID}};
	Datum name = CStringGetTextDatum(job->name);
	List *rows = mcp_store_run(&query, &name, NULL);
	const McpStoreRow *row;
	CustomTool *custom;

	if (rows == NIL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("custom tool \"%s\" does not exist", job->name)));
	row = linitial(rows);
	custom = make_tool(
		row, mcp_custom_parse(mcp_store_text(row, 2), mcp_store_text(row, 4)),
		"draft");

	/* Under a name of its own, a disabled tool can still be tested. */
	custom->tool.name = psprintf("%s (draft)", custom->tool.name);
	custom->tool.audit_action = "mcp.test_tool.executed";
	custom->tool.run = run_draft;
	custom->tool.granted = any_key_may_test;
	return &custom->tool;
}

void
mcp_custom_tools_init(void)
{
	mcp_register_tool_source(published_tools);
	mcp_register_job(MCP_JOB_TEST_TOOL, draft_tool);
}
