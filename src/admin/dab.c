/*
 * dab.c
 *		Turning a database policy of Data API builder into a SQL condition.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "fmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "policy/access.h"
#include "tools/records/odata.h"
#include "tools/value.h"

typedef struct Translation
{
	Oid relation;
	Datum *fields; /* of text: the names that the policy uses */
	int nfields;
	Datum *columns; /* of text: the column of each field */
	List *claims;	/* of String: the calls that read a claim */
	StringInfoData sql;
} Translation;

static void append_condition(Translation *t, const McpFilter *filter);

/* A line break would let the file's text pose as a line of the script. */
static char *
one_line_literal(const char *text)
{
	if (strpbrk(text, "\r\n") != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a string holds a line break")));
	return quote_literal_cstr(text);
}

static char *
column_of(const Translation *t, const McpFilter *field)
{
	for (int i = 0; i < t->nfields; i++)
		if (strcmp(TextDatumGetCString(t->fields[i]), field->text) == 0)
			return TextDatumGetCString(t->columns[i]);
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
					errmsg("there is no field \"%s\"", field->text)));
}

/* The type that an operand gives to a claim or string it is compared with. */
static Oid
type_of(const Translation *t, const McpFilter *operand)
{
	switch (operand->kind)
	{
		case MCP_FILTER_FIELD:
			return getBaseType(get_atttype(
				t->relation, get_attnum(t->relation, column_of(t, operand))));
		case MCP_FILTER_NUMBER:
			return NUMERICOID;
		case MCP_FILTER_BOOLEAN:
			return BOOLOID;
		default:
			return TEXTOID;
	}
}

/* The subquery reads it once per statement.  A typmod would cut it short. */
static void
append_claim(Translation *t, const McpFilter *claim, Oid type)
{
	char *call = psprintf("mcpsql.claim(%s)", one_line_literal(claim->text));

	t->claims = list_append_unique(t->claims, makeString(call));
	if (type == TEXTOID || type == NAMEOID || type == CHAROID)
		appendStringInfo(&t->sql, "(SELECT %s)", call);
	else
		appendStringInfo(&t->sql, "(SELECT %s::%s)", call,
						 format_type_with_typemod(type, -1));
}

static void
append_operand(Translation *t, const McpFilter *operand, Oid type)
{
	switch (operand->kind)
	{
		case MCP_FILTER_FIELD:
			appendStringInfoString(&t->sql,
								   quote_identifier(column_of(t, operand)));
			break;
		case MCP_FILTER_CLAIM:
			append_claim(t, operand, type);
			break;
		case MCP_FILTER_STRING:
		case MCP_FILTER_BARE:
			/* Refuses a date whose meaning would depend on DateStyle. */
			(void) mcp_value_from_text(operand->text, type, -1, "policy");
			appendStringInfoString(&t->sql, one_line_literal(operand->text));
			break;
		case MCP_FILTER_NUMBER:
		case MCP_FILTER_BOOLEAN:
		case MCP_FILTER_NULL:
			appendStringInfoString(&t->sql, operand->text);
			break;
		default:
			appendStringInfoChar(&t->sql, '(');
			append_condition(t, operand);
			appendStringInfoChar(&t->sql, ')');
	}
}

static void
append_comparison(Translation *t, const McpFilter *filter, const char *sign)
{
	const McpFilter *left = linitial(filter->args);
	const McpFilter *right = lsecond(filter->args);

	if (left->kind == MCP_FILTER_NULL || right->kind == MCP_FILTER_NULL)
	{
		append_operand(t, left->kind == MCP_FILTER_NULL ? right : left,
					   TEXTOID);
		appendStringInfoString(&t->sql, filter->kind == MCP_FILTER_EQ
											? " IS NULL"
											: " IS NOT NULL");
		return;
	}
	append_operand(t, left, type_of(t, right));
	appendStringInfo(&t->sql, " %s ", sign);
	append_operand(t, right, type_of(t, left));
}

static void
append_term(Translation *t, const McpFilter *term)
{
	if (term->kind == MCP_FILTER_AND || term->kind == MCP_FILTER_OR)
		append_operand(t, term, BOOLOID);
	else
		append_condition(t, term);
}

static void
append_condition(Translation *t, const McpFilter *filter)
{
	static const char *const signs[] = {
		[MCP_FILTER_AND] = " AND ", [MCP_FILTER_OR] = " OR ",
		[MCP_FILTER_EQ] = "=",		[MCP_FILTER_NE] = "<>",
		[MCP_FILTER_GT] = ">",		[MCP_FILTER_GE] = ">=",
		[MCP_FILTER_LT] = "<",		[MCP_FILTER_LE] = "<="};
	ListCell *cell;

	if (filter->kind == MCP_FILTER_AND || filter->kind == MCP_FILTER_OR)
	{
		foreach(cell, filter->args)
		{
			if (cell != list_head(filter->args))
				appendStringInfoString(&t->sql, signs[filter->kind]);
			append_term(t, lfirst(cell));
		}
	}
	else if ((size_t) filter->kind < lengthof(signs))
		append_comparison(t, filter, signs[filter->kind]);
	else if (filter->kind == MCP_FILTER_NOT)
	{
		appendStringInfoString(&t->sql, "NOT ");
		append_operand(t, linitial(filter->args), BOOLOID);
	}
	else if (filter->args == NIL)
		append_operand(t, filter, BOOLOID);
	else
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("a policy cannot use functions or \"in\"")));
}

PG_FUNCTION_INFO_V1(mcp_sql_dab_condition);

/* Throws unless the result is valid in a policy on the relation. */
Datum
mcp_sql_dab_condition(PG_FUNCTION_ARGS)
{
	McpFilter *filter =
		mcp_filter_parse(text_to_cstring(PG_GETARG_TEXT_PP(0)), true);
	Translation t = {.relation = PG_GETARG_OID(1)};
	int ncolumns;
	char *condition;
	ListCell *cell;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(2), TEXTOID, -1, false,
					  TYPALIGN_INT, &t.fields, NULL, &t.nfields);
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(3), TEXTOID, -1, false,
					  TYPALIGN_INT, &t.columns, NULL, &ncolumns);
	if (ncolumns != t.nfields)
		elog(ERROR, "fields and columns differ in number");

	initStringInfo(&t.sql);
	append_condition(&t, filter);
	condition = t.sql.data;

	/* Without a claim that the policy names, Data API builder allows nothing.
	 */
	if (t.claims != NIL && filter->kind == MCP_FILTER_OR)
		condition = psprintf("(%s)", condition);
	foreach(cell, t.claims)
		condition = psprintf("%s AND (SELECT %s) IS NOT NULL", condition,
							 strVal(lfirst(cell)));

	SPI_connect();
	if (SPI_prepare(psprintf("SELECT FROM %s WHERE %s",
							 mcp_table_name(t.relation), condition),
					0, NULL) == NULL)
		elog(ERROR, "could not check a policy");
	SPI_finish();

	PG_RETURN_TEXT_P(cstring_to_text(condition));
}
