/*
 * aggregate.c
 *		aggregate_records.
 *
 * Groups are paged by offset.  Each page must compute them all anyway, and a
 * parallel sum of floats may not come out twice alike, as a keyset would need.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "tools/arguments.h"
#include "tools/discovery/names.h"
#include "tools/records/filter.h"
#include "tools/records/input.h"
#include "tools/records/page.h"
#include "tools/records/records.h"
#include "tools/records/result.h"

static const char *
read_function(const McpCall *call)
{
	static const char *const functions[] = {"count", "sum", "avg", "min",
											"max"};
	const char *given =
		mcp_name_unquote(mcp_argument_string(call, "function", true));

	for (size_t i = 0; i < lengthof(functions); i++)
		if (pg_strcasecmp(given, functions[i]) == 0)
			return functions[i];
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("there is no function \"%s\"", mcp_shown(given)),
					errhint("Use count, sum, avg, min or max.")));
}

static Oid
result_type(const char *function, const McpField *field)
{
	Oid argument = field->type;
	Oid found, type, variadic;
	Oid *declared;
	bool set;
	int nvariadic;

	if (func_get_detail(list_make1(makeString(pstrdup(function))), NIL, NIL, 1,
						&argument, false, false, false, &found, &type, &set,
						&nvariadic, &variadic, &declared,
						NULL) != FUNCDETAIL_AGGREGATE)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("cannot take the %s of \"%s\", which is of type %s",
						function, field->name, format_type_be(argument))));
	return IsPolymorphicType(type) || type == RECORDOID ? argument : type;
}

static void
require_equality(const McpField *field)
{
	if (!mcp_type_sorts(field->type))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot group by \"%s\", which is of type %s",
							   field->name, format_type_be(field->type))));
}

/* The aggregate, in the guise of a field. */
static McpField
read_aggregate(const McpCall *call, const McpEntity *entity)
{
	static const McpColumn column = {.readable = true};
	const char *function = read_function(call);
	const char *name = mcp_input_text(call, "field");
	bool distinct = mcp_argument_bool(call, "distinct");
	McpField aggregate = {"count", "count(*)", INT8OID, .column = &column};

	if (name != NULL && strcmp(name, "*") != 0)
	{
		const McpField *field = mcp_field_find_readable(entity, name);

		if (distinct)
			require_equality(field);
		aggregate.name = psprintf("%s_%s", function, field->name);
		aggregate.sql = psprintf("%s(%s%s)", function,
								 distinct ? "DISTINCT " : "", field->compared);
		aggregate.type = result_type(function, field);
	}
	else if (distinct || strcmp(function, "count") != 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s needs the argument \"field\"",
							   distinct ? "distinct" : function)));
	aggregate.compared = aggregate.sql;
	return aggregate;
}

static McpFilter *
make_node(McpFilterKind kind, const char *text, List *args)
{
	McpFilter *node = palloc(sizeof(McpFilter));

	*node = (McpFilter) {kind, args, unconstify(char *, text)};
	return node;
}

static McpFilter *
having_value(const McpJson *json)
{
	if (json->scalar == NULL || json->kind == MCP_JSON_NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"having\" cannot compare with %s",
							   mcp_json_kind_name(json->kind))));
	return make_node(MCP_FILTER_STRING, json->scalar, NIL);
}

/* One member of "having", as the filter that says the same. */
static McpFilter *
having_condition(const McpJson *member, const McpField *aggregate)
{
	List *args = list_make1(make_node(MCP_FILTER_FIELD, aggregate->name, NIL));
	McpFilterKind kind;
	ListCell *cell;

	if (pg_strcasecmp(member->name, "in") == 0)
	{
		member = mcp_json_unwrap(member, MCP_JSON_ARRAY);
		if (member->kind != MCP_JSON_ARRAY)
			args = lappend(args, having_value(member));
		else
			foreach(cell, member->items)
				args = lappend(args, having_value(lfirst(cell)));
		return make_node(MCP_FILTER_IN, NULL, args);
	}
	if (!mcp_filter_operator(member->name, &kind))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("argument \"having\" has no operator \"%s\"",
					mcp_shown(member->name)),
			 errhint(
				 "Use eq, neq, gt, gte, lt, lte or in, as in {\"gt\": 10}.")));
	return make_node(kind, NULL, lappend(args, having_value(member)));
}

/* Returns the argument's text, or an empty one. */
static char *
append_having(McpBuilder *sql, const McpCall *call, McpField *aggregate)
{
	const McpJson *having = mcp_input_object(call, "having", false);
	McpEntity entity = {.fields = aggregate, .nfields = 1};
	const char *word = " HAVING ";
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	if (having != NULL &&
		list_length(having->items) > MCP_FILTER_MAX_CONDITIONS)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("argument \"having\" has more than %d conditions",
						MCP_FILTER_MAX_CONDITIONS)));
	foreach(cell, having ? having->items : NIL)
	{
		const McpJson *member = lfirst(cell);

		if (member->kind == MCP_JSON_NULL)
			continue;
		mcp_build_text(sql, word);
		mcp_build_filter(sql, &entity, having_condition(member, aggregate));
		appendStringInfo(&text, "%.*s,", member->source_len, member->source);
		word = " AND ";
	}
	return text.data;
}

static bool
read_descending(const McpCall *call, const McpField *aggregate)
{
	List *items = mcp_input_list(call, "orderby", NULL);
	bool descending = true;
	const char *name =
		items ? mcp_input_direction(linitial(items), &descending) : "";

	if (list_length(items) > 1 ||
		(*name != '\0' && pg_strcasecmp(name, aggregate->name) != 0))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"orderby\" must be asc or desc"),
						errdetail("Groups are sorted by their aggregate.")));
	return descending;
}

/* Append the output columns' numbers, from 1 to "count". */
static void
append_numbers(McpBuilder *sql, const char *before, int count)
{
	for (int i = 1; i <= count; i++)
		appendStringInfo(&sql->text, "%s%d", i == 1 ? before : ", ", i);
}

/* Named by number, since an alias may be the name of another column. */
static void
append_groups(McpBuilder *sql, const List *groups)
{
	ListCell *cell;

	foreach(cell, groups)
		require_equality(lfirst(cell));
	append_numbers(sql, " GROUP BY ", list_length(groups));
}

static void
aggregate_records(McpCall *call)
{
	static const char *const arguments[] = {
		"entity", "function", "field", "distinct", "filter", "groupby",
		"having", "orderby",  "first", "after",	   NULL};
	const McpEntity *entity;
	McpField aggregate;
	List *groups;
	char *filter;
	char *having;
	McpBuilder sql;
	McpPage page;

	mcp_expect_arguments(call, arguments);
	entity = mcp_input_entity(call, false);
	if (mcp_readable_fields(entity) == NIL)
		mcp_refuse_action("read", mcp_entity_name(call->key, entity));
	aggregate = read_aggregate(call, entity);
	groups = mcp_input_fields(call, "groupby", entity);
	filter = mcp_input_text(call, "filter");

	mcp_build_init(&sql, "SELECT ");
	mcp_build_outputs(&sql, lappend(list_copy(groups), &aggregate));
	mcp_build_text(&sql, " FROM ");
	mcp_build_table(&sql, entity);
	if (filter != NULL)
	{
		mcp_build_text(&sql, " WHERE ");
		mcp_build_filter(&sql, entity, mcp_filter_parse(filter, false));
	}
	append_groups(&sql, groups);
	having = append_having(&sql, call, &aggregate);
	if (groups != NIL)
	{
		appendStringInfo(&sql.text, " ORDER BY %d %s NULLS LAST",
						 list_length(groups) + 1,
						 read_descending(call, &aggregate) ? "DESC" : "ASC");
		append_numbers(&sql, ", ", list_length(groups));
	}

	mcp_page_open(
		&page, call, NIL,
		list_make3(pstrdup(sql.text.data), filter ? filter : "", having));
	mcp_page_fetch(&page, &sql);
	mcp_page_close(&page);
}

const McpTool mcp_aggregate_records_tool = {
	.name = "aggregate_records",
	.description =
		"Count, sum, average, or find the minimum or maximum over a table or view, as a whole or by group. Filter and paging are as in read_records.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":{"
		"\"entity\":{\"type\":\"string\"},"
		"\"function\":{\"type\":\"string\",\"enum\":[\"count\",\"sum\",\"avg\",\"min\",\"max\"]},"
		"\"field\":{\"type\":\"string\",\"description\":\"Omit to count records\"},"
		"\"distinct\":{\"type\":\"boolean\"},"
		"\"filter\":{\"type\":\"string\",\"description\":\"OData, applied before grouping\"},"
		"\"groupby\":{\"type\":\"array\",\"items\":{\"type\":\"string\"}},"
		"\"having\":{\"type\":\"object\",\"description\":\"Tests of the aggregate: eq neq gt gte lt lte in. E.g. {\\\"gt\\\":10}\"},"
		"\"orderby\":{\"type\":\"string\",\"enum\":[\"asc\",\"desc\"],\"description\":\"By the aggregate. Default desc\"},"
		"\"first\":{\"type\":\"integer\"},"
		"\"after\":{\"type\":\"string\"}},"
		"\"required\":[\"entity\",\"function\"]}",
	.access = MCP_TOOL_READS,
	.record_tool = true,
	.run = aggregate_records,
	.fail = mcp_result_of_error,
};
