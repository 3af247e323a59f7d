/*
 * filter.c
 *		Turning a parsed filter into a SQL condition.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "tools/records/filter.h"
#include "tools/records/result.h"
#include "tools/value.h"

/* One side of a comparison. */
typedef struct Operand
{
	const McpFilter *node;
	const McpField *field; /* if it is one */
	const char *name;	   /* for messages */
	Oid type;			   /* InvalidOid while a literal has none */
} Operand;

static Operand
make_operand(const McpEntity *entity, const McpFilter *node)
{
	Operand operand = {.node = node, .name = "filter", .type = BOOLOID};

	if (node->kind == MCP_FILTER_FIELD)
	{
		/* It may be meant as text, so guess nothing. */
		if (node->quoted && mcp_field_named(entity, node->text) == NULL)
			ereport(
				ERROR,
				(errcode(ERRCODE_MCP_FIELD_NOT_FOUND),
				 errmsg("there is no field \"%s\"", mcp_shown(node->text)),
				 errhint(
					 "Double quotes hold a field's exact name. Put text in single quotes.")));
		operand.field = mcp_field_find_readable(entity, node->text);
		operand.name = operand.field->name;
		operand.type = operand.field->type;
	}
	else if (node->kind == MCP_FILTER_TOLOWER ||
			 node->kind == MCP_FILTER_TOUPPER)
		operand.type = TEXTOID;
	else if (mcp_filter_is_literal(node))
		operand.type = InvalidOid;
	return operand;
}

/* "in" may write its operand twice, so no condition can be nested in one. */
static Operand
make_value(const McpEntity *entity, const McpFilter *node)
{
	Operand operand = make_operand(entity, node);

	if (operand.type == BOOLOID && operand.field == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "invalid filter: a function or \"in\" cannot take a condition")));
	return operand;
}

static bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/*
 * The type in which a literal meets a value of "type".  As in SQL, an integer
 * may be compared with a number that it could not hold.
 */
static Oid
literal_type(const McpFilter *literal, Oid type)
{
	char *end;

	if (type == VARCHAROID)
		return TEXTOID;
	if (!is_integer_type(type))
		return type;
	errno = 0;
	(void) strtoi64(literal->text, &end, 10);
	if (errno == 0 && end[strspn(end, " ")] == '\0')
		return INT8OID;
	return errno != 0 || strchr(".eE", *end) != NULL ? NUMERICOID : type;
}

/* The type of a literal that is compared with another. */
static Oid
own_type(const McpFilter *literal)
{
	if (literal->kind == MCP_FILTER_NUMBER)
		return NUMERICOID;
	return literal->kind == MCP_FILTER_BOOLEAN ? BOOLOID : TEXTOID;
}

static void append_text(McpBuilder *sql, const McpEntity *entity,
						const McpFilter *node);

static void
append_operand(McpBuilder *sql, const McpEntity *entity, const Operand *operand)
{
	const McpFilter *node = operand->node;

	if (operand->field != NULL)
		mcp_build_text(sql, operand->field->compared);
	else if (node->kind == MCP_FILTER_NULL)
		mcp_build_text(sql, "NULL");
	else if (mcp_filter_is_literal(node))
		mcp_build_param(sql, mcp_value_from_text(node->text, operand->type, -1,
												 operand->name));
	else if (operand->type == TEXTOID)
	{
		mcp_build_text(sql,
					   node->kind == MCP_FILTER_TOLOWER ? "lower(" : "upper(");
		append_text(sql, entity, linitial(node->args));
		mcp_build_text(sql, ")");
	}
	else
	{
		mcp_build_text(sql, "(");
		mcp_build_filter(sql, entity, node);
		mcp_build_text(sql, ")");
	}
}

/* The argument of a string function, which may be of any type. */
static void
append_text(McpBuilder *sql, const McpEntity *entity, const McpFilter *node)
{
	Operand operand = make_value(entity, node);

	if (!OidIsValid(operand.type))
		operand.type = TEXTOID;
	append_operand(sql, entity, &operand);
	if (operand.type != TEXTOID && operand.type != VARCHAROID)
		mcp_build_text(sql, "::text");
}

static void
append_null_test(McpBuilder *sql, const McpEntity *entity, Operand *operand,
				 bool null)
{
	if (!OidIsValid(operand->type))
		operand->type = TEXTOID;
	append_operand(sql, entity, operand);
	mcp_build_null_test(sql, operand->type, null);
}

/* Give a literal the type of what it is compared with. */
static void
adopt_type(Operand *literal, const Operand *other)
{
	literal->type = literal_type(literal->node, other->type);
	literal->name = other->name;
}

/* The plain sign, for the parser to resolve between two different types. */
static const char *
mixed_comparison(const Operand *left, const Operand *right, McpFilterKind kind)
{
	if (TypeCategory(left->type) != TypeCategory(right->type))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("cannot compare \"%s\" of type %s with \"%s\" of type %s",
					left->name, format_type_be(left->type), right->name,
					format_type_be(right->type))));
	return mcp_comparison(TEXTOID, kind, left->name);
}

static void
append_comparison(McpBuilder *sql, const McpEntity *entity, McpFilterKind kind,
				  Operand left, const McpFilter *other)
{
	Operand right = make_operand(entity, other);
	const char *sign;

	if (left.node->kind == MCP_FILTER_NULL || other->kind == MCP_FILTER_NULL)
	{
		append_null_test(sql, entity,
						 other->kind == MCP_FILTER_NULL ? &left : &right,
						 kind == MCP_FILTER_EQ);
		return;
	}

	if (!OidIsValid(left.type) && !OidIsValid(right.type))
		left.type = own_type(left.node);
	if (!OidIsValid(left.type))
	{
		sign = mcp_comparison(right.type, kind, right.name);
		adopt_type(&left, &right);
	}
	else if (!OidIsValid(right.type) || left.type == right.type)
	{
		sign = mcp_comparison(left.type, kind, left.name);
		if (!OidIsValid(right.type))
			adopt_type(&right, &left);
	}
	else
		sign = mixed_comparison(&left, &right, kind);

	append_operand(sql, entity, &left);
	mcp_build_text(sql, sign);
	append_operand(sql, entity, &right);
}

/* One array for the whole list, so that its length does not change the text. */
static void
append_any(McpBuilder *sql, const McpEntity *entity, const Operand *tested,
		   const List *literals)
{
	Oid type = tested->type;
	ArrayBuildState *array;
	ListCell *cell;

	foreach(cell, literals)
		if (type != NUMERICOID && literal_type(lfirst(cell), type) != type)
			type = literal_type(lfirst(cell), type);

	append_operand(sql, entity, tested);
	mcp_build_text(sql,
				   mcp_comparison(tested->type, MCP_FILTER_EQ, tested->name));
	array = initArrayResult(type, CurrentMemoryContext, false);
	foreach(cell, literals)
		accumArrayResult(array,
						 mcp_value_from_text(((McpFilter *) lfirst(cell))->text,
											 type, -1, tested->name)
							 .value,
						 false, type, CurrentMemoryContext);
	mcp_build_text(sql, "ANY (");
	mcp_build_value(sql, get_array_type(type),
					makeArrayResult(array, CurrentMemoryContext));
	mcp_build_text(sql, ")");
}

static void
append_in(McpBuilder *sql, const McpEntity *entity, const McpFilter *filter)
{
	Operand tested = make_value(entity, linitial(filter->args));
	List *literals = NIL;
	bool with_null = false;
	ListCell *cell;

	if (!OidIsValid(tested.type))
		tested.type = own_type(tested.node);
	for_each_from(cell, filter->args, 1)
	{
		if (((McpFilter *) lfirst(cell))->kind == MCP_FILTER_NULL)
			with_null = true;
		else
			literals = lappend(literals, lfirst(cell));
	}

	mcp_build_text(sql, "(");
	if (OidIsValid(get_array_type(tested.type)))
		append_any(sql, entity, &tested, literals);
	else
	{
		/* There are no arrays of arrays. */
		mcp_build_text(sql, "false");
		foreach(cell, literals)
		{
			mcp_build_text(sql, " OR ");
			append_comparison(sql, entity, MCP_FILTER_EQ, tested, lfirst(cell));
		}
	}
	if (with_null)
	{
		mcp_build_text(sql, " OR ");
		append_null_test(sql, entity, &tested, true);
	}
	mcp_build_text(sql, ")");
}

/* LIKE, because indexes know it. */
static void
append_match(McpBuilder *sql, const McpEntity *entity, const McpFilter *filter)
{
	const McpFilter *needle = lsecond(filter->args);
	const char *before = filter->kind == MCP_FILTER_STARTSWITH ? "" : "%";
	const char *after = filter->kind == MCP_FILTER_ENDSWITH ? "" : "%";
	StringInfoData pattern;

	append_text(sql, entity, linitial(filter->args));
	mcp_build_text(sql, " LIKE ");
	if (!mcp_filter_is_literal(needle))
	{
		appendStringInfo(&sql->text, "('%s' || replace(replace(replace(",
						 before);
		append_text(sql, entity, needle);
		appendStringInfo(
			&sql->text,
			", '!', '!!'), '%%', '!%%'), '_', '!_') || '%s') ESCAPE '!'",
			after);
		return;
	}

	initStringInfo(&pattern);
	appendStringInfoString(&pattern, before);
	for (const char *p = needle->text; *p != '\0'; p++)
	{
		if (strchr("\\%_", *p) != NULL)
			appendStringInfoChar(&pattern, '\\');
		appendStringInfoChar(&pattern, *p);
	}
	appendStringInfoString(&pattern, after);
	mcp_build_value(sql, TEXTOID, CStringGetTextDatum(pattern.data));
}

/* A value that stands where a condition should. */
static void
append_truth(McpBuilder *sql, const McpEntity *entity, const McpFilter *node)
{
	Operand operand = make_operand(entity, node);

	if (node->kind == MCP_FILTER_BOOLEAN)
		operand.type = BOOLOID;
	if (operand.type != BOOLOID)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("invalid filter: \"%s\" is not a condition",
					node->text ? mcp_shown(node->text) : "tolower or toupper"),
			 errhint("Compare it with something, as in: name eq 'x'.")));
	append_operand(sql, entity, &operand);
}

void
mcp_build_filter(McpBuilder *sql, const McpEntity *entity,
				 const McpFilter *filter)
{
	ListCell *cell;

	switch (filter->kind)
	{
		case MCP_FILTER_AND:
		case MCP_FILTER_OR:
		case MCP_FILTER_NOT:
			mcp_build_text(sql, filter->kind == MCP_FILTER_NOT ? "(NOT " : "(");
			foreach(cell, filter->args)
			{
				if (foreach_current_index(cell) > 0)
					mcp_build_text(
						sql, filter->kind == MCP_FILTER_AND ? " AND " : " OR ");
				mcp_build_filter(sql, entity, lfirst(cell));
			}
			mcp_build_text(sql, ")");
			break;
		case MCP_FILTER_EQ:
		case MCP_FILTER_NE:
		case MCP_FILTER_GT:
		case MCP_FILTER_GE:
		case MCP_FILTER_LT:
		case MCP_FILTER_LE:
			append_comparison(sql, entity, filter->kind,
							  make_operand(entity, linitial(filter->args)),
							  lsecond(filter->args));
			break;
		case MCP_FILTER_CONTAINS:
		case MCP_FILTER_STARTSWITH:
		case MCP_FILTER_ENDSWITH:
			append_match(sql, entity, filter);
			break;
		case MCP_FILTER_IN:
			append_in(sql, entity, filter);
			break;
		default:
			append_truth(sql, entity, filter);
	}
}
