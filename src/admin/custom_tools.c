/*
 * custom_tools.c
 *		What the management functions need to check, try and publish a tool.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "admin/call.h"
#include "tools/custom/compile.h"

PG_FUNCTION_INFO_V1(mcp_sql_check_draft);
PG_FUNCTION_INFO_V1(mcp_sql_compile_tool);
PG_FUNCTION_INFO_V1(mcp_sql_call_draft);

static McpCompiledTool
parse_arguments(FunctionCallInfo fcinfo)
{
	return mcp_custom_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)),
							text_to_cstring(PG_GETARG_TEXT_PP(1)));
}

Datum
mcp_sql_check_draft(PG_FUNCTION_ARGS)
{
	(void) parse_arguments(fcinfo);
	PG_RETURN_VOID();
}

/* Analysis can run code, such as a domain's check, so it runs as the author. */
static void
analyze_as(McpCompiledTool *tool, Oid author, const char *search_path)
{
	int guc_level = NewGUCNestLevel();
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(author, security | SECURITY_RESTRICTED_OPERATION |
									   SECURITY_LOCAL_USERID_CHANGE);
	(void) set_config_option("search_path", search_path, PGC_USERSET,
							 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	mcp_custom_analyze(tool);
	AtEOXact_GUC(false, guc_level);
	SetUserIdAndSecContext(user, security);
}

/* The statement, its effect, and its parameters' names and types. */
static Datum
compiled_row(FunctionCallInfo fcinfo, const McpCompiledTool *tool)
{
	const McpParameters *parameters = &tool->parameters;
	int count = parameters->types.count;
	Datum *names = palloc(count * sizeof(Datum));
	Datum *types = palloc(count * sizeof(Datum));
	Datum values[4];
	bool nulls[4] = {false};
	TupleDesc desc;

	for (int i = 0; i < count; i++)
	{
		names[i] = CStringGetTextDatum(parameters->names[i]);
		types[i] =
			CStringGetTextDatum(format_type_be(parameters->types.types[i]));
	}
	values[0] = CStringGetTextDatum(tool->statement);
	values[1] = CharGetDatum(tool->effect);
	values[2] = PointerGetDatum(
		construct_array(names, count, TEXTOID, -1, false, TYPALIGN_INT));
	values[3] = PointerGetDatum(
		construct_array(types, count, TEXTOID, -1, false, TYPALIGN_INT));
	(void) get_call_result_type(fcinfo, NULL, &desc);
	return HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
}

/* The last argument gives the parameters' types, unless it is empty. */
Datum
mcp_sql_compile_tool(PG_FUNCTION_ARGS)
{
	McpCompiledTool tool = parse_arguments(fcinfo);
	Datum *types;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(4), REGTYPEOID, sizeof(Oid), true,
					  TYPALIGN_INT, &types, NULL, &count);
	for (int i = 0; i < Min(count, tool.parameters.types.count); i++)
		tool.parameters.types.types[i] = DatumGetObjectId(types[i]);

	analyze_as(&tool, PG_GETARG_OID(2), text_to_cstring(PG_GETARG_TEXT_PP(3)));
	return compiled_row(fcinfo, &tool);
}

Datum
mcp_sql_call_draft(PG_FUNCTION_ARGS)
{
	PG_RETURN_JSONB_P(mcp_call_from_sql(
		(McpJob) {.kind = MCP_JOB_TEST_TOOL,
				  .credential = text_to_cstring(PG_GETARG_TEXT_PP(0)),
				  .name = text_to_cstring(PG_GETARG_TEXT_PP(1)),
				  .arguments = text_to_cstring(PG_GETARG_TEXT_PP(2))}));
}
