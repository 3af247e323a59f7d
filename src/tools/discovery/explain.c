/*
 * explain.c
 *		The explain_sql tool.
 *
 * A plan shows what is under a view, the conditions of row security and how
 * many rows each removed; its costs tell how common a value is.  So a key gets
 * the server's own text only if it may read all of every table in the plan, and
 * otherwise an outline.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/explain.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "policy/access.h"
#include "sandbox/statement.h"
#include "tools/arguments.h"
#include "tools/discovery/scan.h"
#include "tools/discovery/tables.h"
#include "tools/discovery/tools.h"
#include "tools/document.h"

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#if PG_VERSION_NUM < 170000
#define ExplainOnePlan(plan, into, state, sql, params, env, time, buffers,     \
					   memory)                                                 \
	ExplainOnePlan(plan, into, state, sql, params, env, time, buffers)
#endif

#define OUTLINE_NOTICE                                                         \
	"This is an outline without conditions, costs or row counts, because the query uses data that this key cannot read in full."

/* The table itself, or the parent through which the key sees a partition. */
static const McpTableDetail *
shown_table(const McpKey *key, Oid relation)
{
	if (!mcp_table_allowed(&key->rules, relation))
		return NULL;
	return mcp_catalog_table(key, mcp_listed_as(&key->rules, relation));
}

static bool
reads_every_column(const McpKey *key, const McpTableDetail *table)
{
	for (int i = 0; i < table->ncolumns; i++)
		if (table->columns[i].masked)
			return false;
	return mcp_table_rights(key->rules.role, table->table.oid, ACL_SELECT) != 0;
}

static bool
has_row_security(Oid relation)
{
	FormData_pg_class class;

	return !mcp_read_class(relation, &class) || class.relrowsecurity;
}

/* A view can read a partition past the policies of the parent that is shown. */
static bool
is_open(const McpKey *key, const PlannedStmt *plan)
{
	ListCell *cell;

	foreach(cell, plan->relationOids)
	{
		const McpTableDetail *table = shown_table(key, lfirst_oid(cell));

		if (table == NULL || !reads_every_column(key, table) ||
			has_row_security(lfirst_oid(cell)) ||
			has_row_security(table->table.oid))
			return false;
	}
	return true;
}

static char *
run_explain(PlannedStmt *plan, const char *sql, bool analyze, bool as_json)
{
	ExplainState *state = NewExplainState();

	state->analyze = state->timing = state->summary = analyze;
	if (as_json)
	{
		state->format = EXPLAIN_FORMAT_JSON;
		state->verbose = true; /* for each table's schema */
	}
	pgstat_report_activity(STATE_RUNNING, sql);
	mcp_statement_trust(plan);
	ExplainBeginOutput(state);
	ExplainOnePlan(plan, NULL, state, sql, NULL, NULL, NULL, NULL, NULL);
	ExplainEndOutput(state);
	return state->str->data;
}

static const char *
field(const McpJson *node, const char *name)
{
	const McpJson *member = mcp_json_member(node, name);

	return member ? member->scalar : NULL;
}

/* NULL if the node scans no table, or one that the key cannot see. */
static const McpTableDetail *
scanned_table(const McpKey *key, const McpJson *node)
{
	const char *schema = field(node, "Schema");
	const char *name = field(node, "Relation Name");

	if (schema == NULL || name == NULL)
		return NULL;
	return shown_table(
		key, get_relname_relid(name, get_namespace_oid(schema, true)));
}

static void
outline_node(StringInfo text, const McpKey *key, const McpJson *node, int depth)
{
	const McpTableDetail *table = scanned_table(key, node);
	const McpJson *children = mcp_json_member(node, "Plans");
	ListCell *cell;

	check_stack_depth();
	appendStringInfoSpaces(text, 2 * depth);
	appendStringInfo(text, "%s%s", depth > 0 ? "-> " : "",
					 field(node, "Node Type"));
	if (field(node, "Join Type") != NULL)
		appendStringInfo(text, " (%s)", field(node, "Join Type"));

	/* An index is named after its columns. */
	if (table != NULL && field(node, "Index Name") != NULL &&
		reads_every_column(key, table))
		appendStringInfo(text, " using %s", field(node, "Index Name"));
	if (table != NULL)
		appendStringInfo(text, " on %s", mcp_table_label(&table->table));
	appendStringInfoChar(text, '\n');
	foreach(cell, children ? children->items : NIL)
		outline_node(text, key, lfirst(cell), depth + 1);
}

static char *
outline(const McpKey *key, const char *json)
{
	const McpJson *all = mcp_json_parse(json);
	const McpJson *root;
	const char *time;
	StringInfoData text;

	if (all == NULL)
		elog(ERROR, "could not read a plan");
	root = mcp_json_member(linitial(all->items), "Plan");
	time = field(linitial(all->items), "Execution Time");
	initStringInfo(&text);
	outline_node(&text, key, root, 0);
	if (time != NULL)
		appendStringInfo(&text, "Execution Time: %s ms\n", time);
	return text.data;
}

/* Write whole lines, without the last line end.  False if some are left out. */
static bool
write_lines(McpOut *out, const char *text, size_t max_size)
{
	size_t whole = strlen(text) - 1;
	size_t len = Min(whole, max_size);

	while (len > 0 && text[len] != '\n')
		len--;
	if (len == 0)
		mcp_refuse_result_size(max_size);
	mcp_out_bytes(out, text, len);
	return len == whole;
}

static void
explain_sql(McpCall *call)
{
	static const char *const arguments[] = {"sql", "analyze", NULL};
	bool analyze = mcp_argument_bool(call, "analyze");
	PlannedStmt *plan;
	bool open;
	const char *text;

	mcp_expect_arguments(call, arguments);
	call->sql = call->audit.statement = mcp_argument_string(call, "sql", true);
	call->audit.operation = analyze ? "EXPLAIN ANALYZE" : "EXPLAIN";
	plan = mcp_statement_plan(
		linitial(QueryRewrite(mcp_statement_analyze_read(call->sql, NULL))),
		call->sql, NULL);

	open = is_open(call->key, plan);
	text = run_explain(plan, call->sql, analyze, !open);
	if (!open)
	{
		text = outline(call->key, text);
		call->notice = OUTLINE_NOTICE;
	}
	if (!write_lines(&call->out, text, call->key->max_result_size))
		call->notice = psprintf(
			"Truncated: the plan is longer than the limit of %d bytes. Explain a part of the query.%s",
			call->key->max_result_size, open ? "" : " " OUTLINE_NOTICE);
}

const McpTool mcp_explain_sql_tool = {
	.name = "explain_sql",
	.description = "Show the plan of one SELECT.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":{"
		"\"sql\":{\"type\":\"string\"},"
		"\"analyze\":{\"type\":\"boolean\",\"description\":\"Also run and time it\"}"
		"},\"required\":[\"sql\"]}",
	.error_prefix = "Error explaining SQL: ",
	.run = explain_sql};
