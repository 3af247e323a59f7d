/*
 * parameters.c
 *		A custom tool's parameters: their declarations, schema and values.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/json.h"

#include "tools/custom/parameters.h"
#include "tools/value.h"

static void
require_kind(const McpJson *json, McpJsonKind kind, const char *what)
{
	if (json->kind != kind)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must be %s, not %s", what, mcp_json_kind_name(kind),
						mcp_json_kind_name(json->kind))));
}

static bool
is_plain_value(const McpJson *json)
{
	return json->scalar != NULL && json->kind != MCP_JSON_NULL;
}

/* The choices as they were written, joined by commas. */
static char *
list_choices(const McpJson *choices)
{
	return pnstrdup(choices->source + 1, choices->source_len - 2);
}

/* The choice that a value stands for, in any letter case if only one fits. */
static const McpJson *
find_choice(const McpJson *choices, const McpJson *value, const char *name)
{
	const McpJson *similar = NULL;
	int count = 0;
	ListCell *cell;

	foreach(cell, is_plain_value(value) ? choices->items : NIL)
	{
		const McpJson *choice = lfirst(cell);

		if (strcmp(choice->scalar, value->scalar) == 0)
			return choice;
		if (pg_strcasecmp(choice->scalar, value->scalar) == 0)
		{
			similar = choice;
			count++;
		}
	}
	if (count != 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("value of \"%s\" must be one of %s", name,
							   list_choices(choices))));
	return similar;
}

static void
check_choices(const McpJson *choices, const char *what)
{
	bool valid = choices->kind == MCP_JSON_ARRAY && choices->items != NIL;
	ListCell *cell;

	foreach(cell, choices->items)
		valid = valid && is_plain_value(lfirst(cell));
	if (!valid)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("%s must list strings, numbers or booleans", what)));
}

static void
read_option(McpDeclaration *declaration, const McpJson *option)
{
	const char *what = psprintf("\"%s\" of parameter \"%s\"", option->name,
								option->parent->name);

	if (pg_strcasecmp(option->name, "type") == 0)
	{
		require_kind(option, MCP_JSON_STRING, what);
		declaration->type = option->scalar;
	}
	else if (pg_strcasecmp(option->name, "description") == 0)
	{
		require_kind(option, MCP_JSON_STRING, what);
		declaration->description = option->scalar;
	}
	else if (pg_strcasecmp(option->name, "enum") == 0)
	{
		check_choices(option, what);
		declaration->choices = option;
	}
	else if (pg_strcasecmp(option->name, "default") == 0)
		declaration->fallback = option;
	else
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("unknown option %s", what),
			 errhint("The options are type, description, default and enum.")));
}

static void
read_declaration(McpParameters *parameters, const McpJson *json)
{
	int index = 0;
	ListCell *cell;

	while (index < parameters->types.count &&
		   strcmp(parameters->names[index], json->name) != 0)
		index++;
	if (index == parameters->types.count)
		ereport(
			ERROR,
			(errcode(ERRCODE_UNDEFINED_PARAMETER),
			 errmsg("parameter \"%s\" is not in the tool's SQL", json->name),
			 errhint("Write {{%s}} where its value belongs.", json->name)));

	require_kind(json, MCP_JSON_OBJECT,
				 psprintf("declaration of parameter \"%s\"", json->name));
	foreach(cell, json->items)
		read_option(&parameters->declarations[index], lfirst(cell));
}

McpParameters
mcp_parameters_declare(const List *names, const char *json)
{
	int count = list_length(names);
	McpParameters parameters = {palloc0((count + 1) * sizeof(char *)),
								palloc0(count * sizeof(McpDeclaration)),
								{palloc0(count * sizeof(Oid)), count}};
	const McpJson *declarations = mcp_json_parse(json);
	ListCell *cell;

	foreach(cell, names)
		parameters.names[foreach_current_index(cell)] = lfirst(cell);
	require_kind(declarations, MCP_JSON_OBJECT, "parameters");
	foreach(cell, declarations->items)
		read_declaration(&parameters, lfirst(cell));
	return parameters;
}

static ParamExternData
convert(const McpParameters *parameters, int index, const McpJson *value)
{
	const McpJson *choices = parameters->declarations[index].choices;
	const char *name = parameters->names[index];

	if (choices != NULL && value->kind != MCP_JSON_NULL)
		value = find_choice(choices, value, name);
	return mcp_value_from_json(value, parameters->types.types[index], -1, name);
}

void
mcp_parameters_check_values(const McpParameters *parameters)
{
	for (int i = 0; i < parameters->types.count; i++)
	{
		const McpDeclaration *declaration = &parameters->declarations[i];
		ListCell *cell;

		if (declaration->fallback != NULL)
			(void) convert(parameters, i, declaration->fallback);
		foreach(cell, declaration->choices ? declaration->choices->items : NIL)
			(void) mcp_value_from_json(lfirst(cell), parameters->types.types[i],
									   -1, parameters->names[i]);
	}
}

ParamListInfo
mcp_parameters_bind(const McpParameters *parameters, const char *arguments)
{
	ParamListInfo values;
	const McpJson *given;

	if (parameters->types.count == 0)
		return NULL;
	given = mcp_json_parse(arguments != NULL ? arguments : "{}");
	values = makeParamList(parameters->types.count);
	for (int i = 0; i < parameters->types.count; i++)
	{
		const McpJson *value = mcp_json_member(given, parameters->names[i]);

		if (value == NULL || value->kind == MCP_JSON_NULL)
			value = parameters->declarations[i].fallback;
		if (value == NULL)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("argument \"%s\" is required",
								   parameters->names[i])));
		values->params[i] = convert(parameters, i, value);
	}
	return values;
}

/* Start a member or element, after a comma unless it is the first. */
static void
append_name(StringInfo buf, const char *name)
{
	char last = buf->data[buf->len - 1];

	if (last != '{' && last != '[')
		appendStringInfoChar(buf, ',');
	escape_json(buf, name);
}

static void
append_member(StringInfo buf, const char *name, const McpJson *value)
{
	append_name(buf, name);
	appendStringInfoChar(buf, ':');
	appendBinaryStringInfo(buf, value->source, value->source_len);
}

/* Add a remark to a description, which may be NULL. */
static const char *
with_remark(const char *description, const char *remark)
{
	return description ? psprintf("%s (%s)", description, remark) : remark;
}

/* The type's own schema, with what was declared laid over it. */
static void
append_property(StringInfo buf, const McpDeclaration *declaration, Oid type)
{
	const McpJson *schema = mcp_json_parse(mcp_value_schema(type));
	const McpJson *json_type = mcp_json_member(schema, "type");
	const McpJson *choices = declaration->choices;
	const char *description = declaration->description;
	ListCell *cell;

	appendStringInfoString(buf, ":{");
	foreach(cell, schema->items)
	{
		const McpJson *member = lfirst(cell);

		if (strcmp(member->name, "description") == 0)
			description = with_remark(description, member->scalar);
		else if (strcmp(member->name, "enum") != 0 || choices == NULL)
			append_member(buf, member->name, member);
	}

	/* Gemini takes "enum" only for strings. */
	if (choices && json_type && strcmp(json_type->scalar, "string") == 0)
	{
		appendStringInfoString(buf, ",\"enum\":[");
		foreach(cell, choices->items)
			append_name(buf, ((const McpJson *) lfirst(cell))->scalar);
		appendStringInfoChar(buf, ']');
	}
	else if (choices != NULL)
		description = with_remark(description,
								  psprintf("one of %s", list_choices(choices)));

	if (declaration->fallback && declaration->fallback->kind != MCP_JSON_NULL)
		append_member(buf, "default", declaration->fallback);
	if (description != NULL)
	{
		append_name(buf, "description");
		appendStringInfoChar(buf, ':');
		escape_json(buf, description);
	}
	appendStringInfoChar(buf, '}');
}

char *
mcp_parameters_schema(const McpParameters *parameters)
{
	StringInfoData buf;
	StringInfoData required;

	initStringInfo(&buf);
	initStringInfo(&required);
	appendStringInfoString(&buf, "{\"type\":\"object\",\"properties\":{");
	for (int i = 0; i < parameters->types.count; i++)
	{
		Oid type = parameters->types.types[i];

		append_name(&buf, parameters->names[i]);
		append_property(&buf, &parameters->declarations[i],
						OidIsValid(type) ? type : TEXTOID);
		if (parameters->declarations[i].fallback != NULL)
			continue;
		if (required.len == 0)
			appendStringInfoString(&required, ",\"required\":[");
		append_name(&required, parameters->names[i]);
	}
	appendStringInfo(&buf, "}%s%s}", required.data, required.len ? "]" : "");
	return buf.data;
}
