/*
 * execute.c
 *		execute_entity, and routines as tools of their own.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "utils/builtins.h"

#include "encode/cursor.h"
#include "policy/cache.h"
#include "sandbox/prepared.h"
#include "tools/arguments.h"
#include "tools/discovery/names.h"
#include "tools/records/builder.h"
#include "tools/records/execute.h"
#include "tools/records/input.h"
#include "tools/records/records.h"
#include "tools/records/result.h"
#include "tools/records/routine.h"
#include "tools/value.h"

[[noreturn]] static void
refuse_parameter(const McpRoutine *routine, const char *problem,
				 const char *name)
{
	StringInfoData inputs;

	initStringInfo(&inputs);
	for (int i = 0; i < routine->nparameters; i++)
	{
		const McpParameter *parameter = &routine->parameters[i];

		if (parameter->input)
			appendStringInfo(&inputs, "%s%s (%s%s)", inputs.len > 0 ? ", " : "",
							 parameter->name, format_type_be(parameter->type),
							 parameter->has_default ? ", optional" : "");
	}
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("parameter \"%s\" %s", mcp_shown(name), problem),
					errhint("\"%s\" takes %s.", routine->settings->name,
							inputs.len > 0 ? inputs.data : "no parameters")));
}

/* For each parameter, the member of "object" that gives it, or NULL. */
static const McpJson **
match_values(const McpRoutine *routine, const McpJson *object)
{
	const McpJson **values = palloc0(routine->nparameters * sizeof(McpJson *));
	List *candidates = NIL;
	ListCell *cell;

	for (int i = 0; i < routine->nparameters; i++)
	{
		const McpParameter *parameter = &routine->parameters[i];

		if (parameter->input)
			candidates =
				mcp_candidate(candidates, parameter->name, NULL, parameter);
		if (parameter->input && parameter->property != parameter->name)
			candidates =
				mcp_candidate(candidates, parameter->property, NULL, parameter);
	}
	foreach(cell, object ? object->items : NIL)
	{
		const McpJson *member = lfirst(cell);
		const McpParameter *parameter =
			mcp_name_resolve(candidates, member->name);

		if (parameter == NULL)
			refuse_parameter(routine, "does not exist", member->name);
		if (values[parameter - routine->parameters] != NULL)
			refuse_parameter(routine, "is given twice", parameter->name);
		values[parameter - routine->parameters] = member;
	}
	return values;
}

/*
 * Arguments go by position until one is left to its default, and then by name.
 * Each has its parameter's exact type, which picks the right overload.
 */
static void
build_call(McpBuilder *sql, const McpRoutine *routine, const McpJson *object)
{
	const McpJson **values = match_values(routine, object);
	const McpParameter *omitted = NULL;

	mcp_build_init(sql, routine->procedure ? "CALL " : "SELECT * FROM ");
	appendStringInfo(&sql->text, "%s(", routine->sql);
	for (int i = 0; i < routine->nparameters; i++)
	{
		const McpParameter *parameter = &routine->parameters[i];

		/* CALL wants a placeholder for each output. */
		if (!parameter->input && !routine->procedure)
			continue;
		if (parameter->input && values[i] == NULL)
		{
			if (!parameter->has_default)
				refuse_parameter(routine, "is missing", parameter->name);
			omitted = parameter;
			continue;
		}

		/* The server lets a variadic argument stand only in its own place. */
		if (omitted != NULL &&
			(parameter->sql_name == NULL || parameter->variadic))
			refuse_parameter(
				routine,
				psprintf("must be given along with \"%s\"", parameter->name),
				omitted->name);

		mcp_build_text(sql, sql->params != NIL ? ", " : "");
		mcp_build_text(sql, parameter->variadic ? "VARIADIC " : "");
		if (omitted != NULL)
			appendStringInfo(&sql->text, "%s => ",
							 quote_identifier(parameter->sql_name));
		if (parameter->input)
			mcp_build_param(sql, mcp_value_from_json(values[i], parameter->type,
													 -1, parameter->name));
		else
			mcp_build_param(sql, (ParamExternData) {.isnull = true,
													.ptype = parameter->type});
	}
	mcp_build_text(sql, ")");
}

/* The transaction is read-only, so the procedure can only compute. */
static void
call_procedure(const McpBuilder *sql, DestReceiver *dest)
{
	McpParamTypes types = {palloc(list_length(sql->params) * sizeof(Oid))};
	Query *query;
	ListCell *cell;

	foreach(cell, sql->params)
		types.types[types.count++] = ((ParamExternData *) lfirst(cell))->ptype;
	query = mcp_statement_analyze(linitial(mcp_statement_parse(sql->text.data)),
								  sql->text.data, &types);
	ExecuteCallStmt(castNode(CallStmt, query->utilityStmt),
					mcp_build_params(sql), true, dest);
}

static void
run_reading(McpCall *call, const McpRoutine *routine, const McpBuilder *sql)
{
	McpRows rows;
	DestReceiver *dest =
		routine->result == VOIDOID ? None_Receiver : &rows.dest;

	call->audit.operation = routine->procedure ? "CALL" : "SELECT";
	mcp_result_open(call, &rows, call->key->max_rows);
	if (routine->procedure)
		call_procedure(sql, dest);
	else
		mcp_read_prepared(sql->text.data, mcp_build_params(sql), dest);
	mcp_rows_finish(&rows);
	mcp_out_text(&call->out, MCP_RESULT_END);
	call->notice = mcp_rows_notice(&rows);
	call->audit.returned_rows = rows.count;
}

static void
run_routine(McpCall *call, const McpEntitySettings *settings,
			const McpJson *parameters)
{
	const McpRoutine *routine = mcp_routine(settings);
	McpBuilder sql;

	if (routine == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_MCP_ENTITY_NOT_FOUND),
				 errmsg("entity \"%s\" has been dropped", settings->name)));
	if (routine->writes && !call->may_write)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("entity \"%s\" may write, and this key may only read",
					settings->name),
			 errhint(
				 "An administrator can list %s in the key's tools, or mark the routine read_only.",
				 call->tool_name)));

	build_call(&sql, routine, parameters);
	if (routine->writes)
		mcp_result_of_write(call,
							&(McpWrite) {.sql = sql.text.data,
										 .params = mcp_build_params(&sql),
										 .routine = true},
							routine->result != VOIDOID);
	else
		run_reading(call, routine, &sql);
}

static void
execute_entity(McpCall *call)
{
	static const char *const arguments[] = {"entity", "parameters", NULL};
	const McpEntity *entity;

	mcp_expect_arguments(call, arguments);
	entity = mcp_input_entity(call, true);
	run_routine(call, entity->settings,
				mcp_input_object(call, "parameters", false));
}

const McpTool mcp_execute_entity_tool = {
	.name = "execute_entity",
	.description =
		"Run a function or procedure that describe_entities lists. One that writes may need a person's approval.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":{"
		"\"entity\":{\"type\":\"string\"},"
		"\"parameters\":{\"type\":\"object\",\"description\":\"Values by name\"}},"
		"\"required\":[\"entity\"]}",
	.access = MCP_TOOL_EITHER,
	.record_tool = true,
	.run = execute_entity,
	.fail = mcp_result_of_error,
};

static void
run_named_tool(McpCall *call)
{
	call->audit.statement = call->job->arguments;
	run_routine(
		call, call->tool->definition,
		mcp_json_parse(call->job->arguments ? call->job->arguments : "{}"));
}

static bool
has_named_tool(const McpTool *tool, const McpKey *key)
{
	bool listed =
		key->reading_tools ? tool->access == MCP_TOOL_READS : key->all_tools;
	ListCell *cell;

	foreach(cell, key->tools)
		listed |= strcmp(lfirst(cell), tool->name) == 0;
	return listed && mcp_routine_permitted(key, tool->definition);
}

static char *
input_schema(const McpRoutine *routine)
{
	StringInfoData properties;
	StringInfoData required;

	initStringInfo(&properties);
	initStringInfo(&required);
	for (int i = 0; i < routine->nparameters; i++)
	{
		const McpParameter *parameter = &routine->parameters[i];

		if (!parameter->input)
			continue;
		appendStringInfo(&properties, "%s\"%s\":%s",
						 properties.len > 0 ? "," : "", parameter->property,
						 mcp_value_schema(parameter->type));
		if (!parameter->has_default)
			appendStringInfo(&required, "%s\"%s\"", required.len > 0 ? "," : "",
							 parameter->property);
	}
	return psprintf(
		"{\"type\":\"object\",\"properties\":{%s},\"required\":[%s]}",
		properties.data, required.data);
}

static McpTool *
make_tool(const McpRoutine *routine)
{
	const McpEntitySettings *settings = routine->settings;
	const char *description = mcp_routine_description(settings);
	McpTool *tool = palloc(sizeof(McpTool));

	*tool = (McpTool) {
		.name = settings->tool_name,
		.description =
			*description ? description : psprintf("Run %s.", settings->name),
		.input_schema = input_schema(routine),
		.access = routine->writes ? MCP_TOOL_WRITES : MCP_TOOL_READS,
		.run = run_named_tool,
		.fail = mcp_result_of_error,
		.granted = has_named_tool,
		.definition = settings,
	};
	return tool;
}

static void *
load_tools(void)
{
	List *tools = NIL;
	ListCell *cell;

	foreach(cell, mcp_named_settings())
	{
		const McpEntitySettings *settings = lfirst(cell);
		const McpRoutine *routine =
			settings->tool_name ? mcp_routine(settings) : NULL;

		if (routine != NULL)
			tools = lappend(tools, make_tool(routine));
	}
	return tools;
}

List *
mcp_routine_tools(void)
{
	/* It goes stale along with the settings to which it points. */
	static McpCache cache = {load_tools, true};

	return mcp_cache_get(&cache);
}
