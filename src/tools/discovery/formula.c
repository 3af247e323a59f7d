/*
 * formula.c
 *		Checking a metric's formula or filter, and finding its columns.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "fmgr.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "parser/scanner.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "admin/names.h"

/* A column as the expression names it. */
typedef struct Reference
{
	int location;
	int ntokens;
	AttrNumber column;
} Reference;

static void
refuse(const char *what)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("a metric cannot use %s", what),
					errhint("Put that in a view, and add the metric to it.")));
}

static void
refuse_star(const ColumnRef *name)
{
	if (IsA(llast(name->fields), A_Star))
		refuse("a whole row");
}

static Node *
before_column(ParseState *pstate, ColumnRef *name)
{
	if (pstate->parentParseState != NULL)
		refuse("a subquery");
	refuse_star(name);
	return NULL;
}

static Node *
after_column(ParseState *pstate, ColumnRef *name, Node *found)
{
	List **references = pstate->p_ref_hook_state;
	Reference *reference;

	if (found == NULL)
		return NULL;
	if (!IsA(found, Var) || ((Var *) found)->varattno <= 0)
		refuse("a whole row or a system column");
	reference = palloc(sizeof(Reference));
	*reference = (Reference) {name->location, 2 * list_length(name->fields) - 1,
							  ((Var *) found)->varattno};
	*references = lappend(*references, reference);
	return NULL;
}

static void
watch_columns(ParseState *pstate, void *references)
{
	pstate->p_pre_columnref_hook = before_column;
	pstate->p_post_columnref_hook = after_column;
	pstate->p_ref_hook_state = references;
}

static Node *
parse_expression(const char *source)
{
	RawStmt *raw = linitial(raw_parser(source, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *parsed = castNode(SelectStmt, raw->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	/* This mode takes any SELECT without its first word. */
	bare->targetList = parsed->targetList;
	if (!equal(bare, parsed) || list_length(bare->targetList) != 1 ||
		linitial_node(ResTarget, bare->targetList)->name != NULL)
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("\"%s\" is not a single expression", source)));
	return linitial_node(ResTarget, bare->targetList)->val;
}

/* SELECT the aggregated expression FROM the table, or else use it as WHERE. */
static RawStmt *
make_statement(Oid relation, Node *expression, const char *aggregation)
{
	RawStmt *raw = makeNode(RawStmt);
	SelectStmt *select = makeNode(SelectStmt);
	ResTarget *target = makeNode(ResTarget);

	raw->stmt = (Node *) select;
	select->fromClause =
		list_make1(makeRangeVar(get_namespace_name(get_rel_namespace(relation)),
								get_rel_name(relation), -1));
	if (aggregation == NULL)
	{
		select->whereClause = expression;
		return raw;
	}
	if (strcmp(aggregation, "custom") != 0)
	{
		bool distinct = strcmp(aggregation, "count-distinct") == 0;
		FuncCall *call = makeFuncCall(
			list_make1(makeString(pstrdup(distinct ? "count" : aggregation))),
			list_make1(expression), COERCE_EXPLICIT_CALL, -1);

		call->agg_distinct = distinct;
		expression = (Node *) call;
	}

	/* A bare star is expanded without a call of our hooks. */
	if (IsA(expression, ColumnRef))
		refuse_star((ColumnRef *) expression);
	target->val = expression;
	target->location = -1;
	select->targetList = list_make1(target);
	return raw;
}

static int
compare_references(const ListCell *a, const ListCell *b)
{
	return ((Reference *) lfirst(a))->location -
		   ((Reference *) lfirst(b))->location;
}

static List *
find_references(Oid relation, const char *source, const char *aggregation)
{
	List *references = NIL;
	Query *query = parse_analyze_withcb(
		make_statement(relation, parse_expression(source), aggregation), source,
		watch_columns, &references, NULL);

	if (query->hasSubLinks)
		refuse("a subquery");
	if (query->hasTargetSRFs)
		refuse("a set-returning function");
	list_sort(references, compare_references);
	return references;
}

/* Where a reference ends.  The scanner ends each token with a zero byte. */
static int
end_of(const char *source, const Reference *reference)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner = scanner_init(source + reference->location, &extra,
										 &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE start = 0;
	int end = 0;

	for (int left = reference->ntokens;
		 core_yylex(&value, &start, scanner) != 0; left--)
	{
		const char *token = extra.scanbuf + start;

		/* Where a dot or the end is due, a name can go on with UESCAPE '!'. */
		if (left % 2 == 0 && pg_strcasecmp(token, "uescape") == 0)
			left += 2;
		if (left == 0)
			break;
		end = reference->location + start + (int) strlen(token);
	}
	scanner_finish(scanner);
	return end;
}

static void
append_literally(StringInfo template, const char *start, const char *end)
{
	for (const char *c = start; c < end; c++)
	{
		if (*c == '%')
			appendStringInfoChar(template, '%');
		appendStringInfoChar(template, *c);
	}
}

/* An error's position is in the expression, not in the caller's statement. */
static void
point_at_expression(void *source)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(source);
	}
}

static Datum
make_template(PG_FUNCTION_ARGS)
{
	Oid relation = PG_GETARG_OID(0);
	char *source = text_to_cstring(PG_GETARG_TEXT_PP(1));
	char *aggregation = text_to_cstring(PG_GETARG_TEXT_PP(2));
	int first = PG_GETARG_INT32(3);
	ErrorContextCallback callback = {error_context_stack, point_at_expression,
									 source};
	List *references;
	Datum *parts;
	int count = 1;
	int done = 0;
	StringInfoData template;
	ListCell *cell;

	table_close(table_open(relation, AccessShareLock), NoLock);
	error_context_stack = &callback;
	references =
		find_references(relation, source, *aggregation ? aggregation : NULL);
	error_context_stack = callback.previous;

	parts = palloc((list_length(references) + 1) * sizeof(Datum));
	initStringInfo(&template);
	foreach(cell, references)
	{
		const Reference *reference = lfirst(cell);

		/* BETWEEN analyses its operand twice. */
		if (reference->location < done)
			continue;
		append_literally(&template, source + done,
						 source + reference->location);
		appendStringInfo(&template, "%%%d$I", first + count - 1);
		parts[count++] = CStringGetTextDatum(
			get_attname(relation, reference->column, false));
		done = end_of(source, reference);
	}
	append_literally(&template, source + done, source + strlen(source));
	parts[0] = CStringGetTextDatum(template.data);
	PG_RETURN_ARRAYTYPE_P(
		construct_array(parts, count, TEXTOID, -1, false, TYPALIGN_INT));
}

PG_FUNCTION_INFO_V1(mcp_sql_metric_template);

/* Reading a literal can run a domain's check, so not as the definer. */
Datum
mcp_sql_metric_template(PG_FUNCTION_ARGS)
{
	return mcp_call_as_caller(make_template, fcinfo);
}
