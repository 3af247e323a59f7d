/*
 * compile.c
 *		From a tool's SQL and declarations to a typed statement.
 *
 * These checks tell a tool's author early what would fail.  They guard nothing:
 * every call goes through the sandbox.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/analyze.h"
#include "parser/parse_param.h"
#include "parser/parse_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "tools/custom/compile.h"
#include "tools/custom/template.h"
#include "writes/write.h"

#if PG_VERSION_NUM < 160000
#define parseTypeString(text, type, typmod, context)                           \
	parseTypeString(text, type, typmod, false)
#endif

/* An error's position counts within the tool's SQL, not the client's. */
static void
point_into(void *sql)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(sql);
	}
}

static McpToolEffect
effect_of(const List *statements)
{
	McpToolEffect effect = MCP_EFFECT_INSERTS;
	bool single = list_length(statements) == 1;
	ListCell *cell;

	foreach(cell, statements)
	{
		const Node *statement = lfirst_node(RawStmt, cell)->stmt;

		if (single && IsA(statement, SelectStmt))
			return MCP_EFFECT_READS;
		if (single && IsA(statement, CallStmt))
			return MCP_EFFECT_CALLS;
		if (IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt))
			effect = MCP_EFFECT_WRITES;
		if (!(IsA(statement, InsertStmt) || IsA(statement, UpdateStmt) ||
			  IsA(statement, DeleteStmt)) ||
			foreach_current_index(cell) == MCP_MAX_STATEMENTS)
			ereport(
				ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg(
					 "a tool must be one SELECT, one CALL, or up to %d of INSERT, UPDATE and DELETE",
					 MCP_MAX_STATEMENTS)));
	}
	return effect;
}

McpCompiledTool
mcp_custom_parse(const char *sql, const char *declarations)
{
	ErrorContextCallback context = {error_context_stack, point_into,
									unconstify(char *, sql)};
	McpTemplate template;
	McpCompiledTool tool;

	error_context_stack = &context;
	template = mcp_template_parse(sql);
	context.arg = unconstify(char *, template.statement);
	tool.statement = template.statement;
	tool.effect = effect_of(mcp_statement_parse(template.statement));
	if (tool.effect == MCP_EFFECT_READS)
		(void) mcp_statement_parse_read(template.statement);
	error_context_stack = context.previous;

	tool.parameters = mcp_parameters_declare(template.names, declarations);
	return tool;
}

/* JSON Schema's other names for scalars are PostgreSQL's too. */
static Oid
declared_type(const char *name)
{
	Oid type;
	int32 typmod;

	if (pg_strcasecmp(name, "string") == 0)
		return TEXTOID;
	if (pg_strcasecmp(name, "number") == 0)
		return NUMERICOID;
	parseTypeString(name, &type, &typmod, NULL);
	return type;
}

/*
 * The server would refuse "$1 IS NULL OR id = $1", because the type is not yet
 * known at the first $1.  So we only collect the types here.
 */
static void
infer_types(const char *sql, McpParamTypes *types)
{
	ListCell *cell;

	foreach(cell, mcp_statement_parse(sql))
	{
		ParseState *state = make_parsestate(NULL);

		state->p_sourcetext = sql;
		setup_parse_variable_parameters(state, &types->types, &types->count);
		(void) transformTopLevelStmt(state, lfirst(cell));
		free_parsestate(state);
	}
}

static void
settle_type(Oid *type, const char *name)
{
	if (!OidIsValid(*type) || *type == UNKNOWNOID)
		*type = TEXTOID;
	if (get_typtype(*type) == TYPTYPE_PSEUDO)
		ereport(ERROR, (errcode(ERRCODE_INDETERMINATE_DATATYPE),
						errmsg("parameter \"%s\" cannot have type %s", name,
							   format_type_be(*type)),
						errhint("Give it a definite type in \"parameters\".")));
}

static void
check_statements(const McpCompiledTool *tool)
{
	const McpParamTypes *types = &tool->parameters.types;
	ListCell *cell;

	foreach(cell, mcp_statement_parse(tool->statement))
	{
		Query *query = parse_analyze_fixedparams(
			lfirst(cell), tool->statement, types->types, types->count, NULL);

		if (tool->effect != MCP_EFFECT_READS &&
			tool->effect != MCP_EFFECT_CALLS)
			mcp_write_check_form(query);
	}
}

void
mcp_custom_analyze(McpCompiledTool *tool)
{
	McpParameters *parameters = &tool->parameters;
	Oid *types = parameters->types.types;
	ErrorContextCallback context = {error_context_stack, point_into,
									unconstify(char *, tool->statement)};

	for (int i = 0; i < parameters->types.count; i++)
	{
		if (!OidIsValid(types[i]) && parameters->declarations[i].type != NULL)
			types[i] = declared_type(parameters->declarations[i].type);
	}

	error_context_stack = &context;
	infer_types(tool->statement, &parameters->types);
	for (int i = 0; i < parameters->types.count; i++)
		settle_type(&parameters->types.types[i], parameters->names[i]);
	check_statements(tool);
	error_context_stack = context.previous;

	mcp_parameters_check_values(parameters);
}
