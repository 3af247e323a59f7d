/*
 * search.c
 *		The search_schema tool.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "tools/arguments.h"
#include "tools/discovery/rank.h"
#include "tools/discovery/semantic.h"
#include "tools/discovery/tables.h"
#include "tools/discovery/tools.h"

constexpr int MAX_QUERY_CHARS = 2000;
constexpr int DEFAULT_TABLES = 5;
constexpr int MAX_TABLES = 25;
constexpr int MAX_MATCHES = 5;

/* Of a wider table, the keys and best matches. */
constexpr int MAX_COLUMNS = 40;

/* A column or metric of a table that was found. */
typedef struct Scored
{
	const char *label;
	const McpColumn *column; /* NULL for a metric */
	float score;
	int place;
} Scored;

static int
compare_scored(const ListCell *a, const ListCell *b)
{
	const Scored *x = lfirst(a);
	const Scored *y = lfirst(b);

	if (x->score != y->score)
		return x->score < y->score ? 1 : -1;
	return x->place - y->place;
}

static List *
add_scored(List *list, const McpRanking *ranking, const char *name,
		   McpNote note, const McpColumn *column)
{
	Scored *scored = palloc(sizeof(Scored));

	*scored = (Scored) {
		column ? quote_identifier(name) : psprintf("Metric %s", name), column,
		mcp_rank_text(ranking, name) +
			mcp_rank_text(ranking, note.display_name) +
			mcp_rank_text(ranking, note.synonyms) +
			mcp_rank_text(ranking, note.description) / 2,
		list_length(list)};
	return lappend(list, scored);
}

/* A table's metrics and columns, best match first. */
static List *
score_members(const McpKey *key, const McpRanking *ranking,
			  const McpTableDetail *detail)
{
	List *list = NIL;
	ListCell *cell;

	foreach(cell, mcp_metrics(key->rules.role, detail->table.oid))
	{
		const McpMetric *metric = lfirst(cell);

		list = add_scored(list, ranking, metric->name, metric->note, NULL);
	}
	for (int i = 0; i < detail->ncolumns; i++)
	{
		const McpColumn *column = &detail->columns[i];

		list = add_scored(
			list, ranking, column->name,
			mcp_note(detail->table.oid, column->name, column->comment), column);
	}
	list_sort(list, compare_scored);
	return list;
}

/* Append a member that is an array of strings, unless it would be empty. */
static void
write_strings(McpOut *out, const char *name, const List *strings)
{
	ListCell *cell;

	if (strings == NIL)
		return;
	mcp_out_printf(out, ",\"%s\":[", name);
	foreach(cell, strings)
	{
		mcp_out_string(out, lfirst(cell));
		mcp_out_text(out, lnext(strings, cell) ? "," : "]");
	}
}

static void
write_columns(McpOut *out, const McpTableDetail *detail, const List *members)
{
	List *matches = NIL;
	List *shown = NIL;
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, members)
	{
		const Scored *member = lfirst(cell);

		if (member->score > 0 && list_length(matches) < MAX_MATCHES)
			matches = lappend(matches, pstrdup(member->label));
		if (member->column != NULL && (list_length(shown) < MAX_COLUMNS ||
									   member->column->key_ordinal > 0))
			shown = lappend_int(shown, member->column->number);
	}
	for (int i = 0; i < detail->ncolumns; i++)
	{
		const McpColumn *column = &detail->columns[i];

		if (list_member_int(shown, column->number))
			columns = lappend(columns,
							  psprintf(column->meaning ? "%s %s (%s)" : "%s %s",
									   quote_identifier(column->name),
									   column->type_name, column->meaning));
	}

	write_strings(out, "matches", matches);
	write_strings(out, "columns", columns);
	if (list_length(columns) < detail->ncolumns)
		mcp_out_printf(out, ",\"columnsNotShown\":%d",
					   detail->ncolumns - list_length(columns));
}

static void
write_primary_key(McpOut *out, const McpTableDetail *detail)
{
	const McpUniqueKey *key = detail->keys ? linitial(detail->keys) : NULL;
	List *names = NIL;

	for (int i = 0; key != NULL && key->primary && i < key->ncolumns; i++)
		names =
			lappend(names, pstrdup(quote_identifier(key->columns[i]->name)));
	write_strings(out, "primaryKey", names);
}

static void
write_table(McpCall *call, const McpRanking *ranking, const McpTable *table,
			bool bare)
{
	McpOut *out = &call->out;
	const McpTableDetail *detail = mcp_catalog_table(call->key, table->oid);
	double rows = mcp_catalog_row_estimate(call->key, table);

	mcp_out_text(out, "{\"table\":");
	mcp_out_string(out, mcp_table_label(table));
	if (table->kind == RELKIND_VIEW)
		mcp_out_text(out, ",\"kind\":\"view\"");
	else if (table->kind == RELKIND_MATVIEW)
		mcp_out_text(out, ",\"kind\":\"materialized view\"");
	else if (table->kind == RELKIND_FOREIGN_TABLE)
		mcp_out_text(out, ",\"kind\":\"foreign table\"");
	if (rows >= 0)
		mcp_out_printf(out, ",\"estimatedRows\":%.0f", rows);
	if (table->description != NULL && !bare)
	{
		mcp_out_text(out, ",\"description\":");
		mcp_out_string(out, table->description);
	}
	if (detail != NULL && !bare)
	{
		write_primary_key(out, detail);
		write_columns(out, detail, score_members(call->key, ranking, detail));
	}
	mcp_out_text(out, "}");
}

static List *
describe_joins(const McpRanking *ranking, int count)
{
	List *joins = NIL;
	ListCell *cell;

	foreach(cell, mcp_rank_joins(ranking, count))
	{
		StringInfoData text;

		initStringInfo(&text);
		mcp_append_link_pairs(&text, lfirst(cell), " = ", " AND ");
		appendStringInfo(&text, " [%s]", mcp_link_cardinality(lfirst(cell)));
		joins = lappend(joins, text.data);
	}
	return joins;
}

/*
 * Write as many tables as fit together with their joins; if "bare", only their
 * names.  Returns how many that is, or -1 if there was no room for the first.
 */
static int
write_result(McpCall *call, const McpRanking *ranking, bool bare)
{
	McpOut *out = &call->out;
	int found = list_length(ranking->tables);
	McpOutMark start = mcp_out_mark(out);
	McpOutMark ends[MAX_TABLES + 1];

	mcp_out_text(out, "{\"tables\":[");
	ends[0] = mcp_out_mark(out);
	for (int i = 0; i < found; i++)
	{
		mcp_out_text(out, i > 0 ? "," : "");
		write_table(
			call, ranking,
			&ranking->index->catalog->tables[list_nth_int(ranking->tables, i)],
			bare);
		ends[i + 1] = mcp_out_mark(out);
	}

	for (int count = found; count >= Min(found, 1); count--)
	{
		mcp_out_rewind(out, ends[count]);
		mcp_out_text(out, "]");
		write_strings(out, "joins",
					  bare ? NIL : describe_joins(ranking, count));
		mcp_out_text(out, "}");
		if (out->size <= (size_t) call->key->max_result_size)
			return count;
	}
	mcp_out_rewind(out, start);
	return -1;
}

static void
search_schema(McpCall *call)
{
	const char *query = mcp_argument_string(call, "query", true);
	int max_size = call->key->max_result_size;
	int64 limit = DEFAULT_TABLES;
	McpRanking ranking;
	int count;

	if (pg_mbstrlen(query) > MAX_QUERY_CHARS || mcp_words(query) == NIL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "\"query\" must have at least one word and at most %d characters",
				 MAX_QUERY_CHARS)));
	if (mcp_argument_int64(call, "limit", false, &limit) &&
		(limit < 1 || limit > MAX_TABLES))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("\"limit\" must be from 1 to %d", MAX_TABLES)));

	ranking = mcp_rank(mcp_index(call->key), query, (int) limit);
	count = write_result(call, &ranking, false);
	if (count < 0)
	{
		count = write_result(call, &ranking, true);
		if (count < 0)
			mcp_refuse_result_size(max_size);
		call->notice = psprintf(
			"Truncated: the limit of %d bytes leaves room only for the names of %d of %d tables. Call get_columns.",
			max_size, count, list_length(ranking.tables));
	}
	else if (count < list_length(ranking.tables))
		call->notice = psprintf(
			"Truncated: the limit of %d bytes leaves room for the best %d of %d tables. Search more narrowly for others.",
			max_size, count, list_length(ranking.tables));
}

const McpTool mcp_search_schema_tool = {
	.name = "search_schema",
	.description =
		"Start here: find the tables for a question or keywords, with columns, keys, metrics and joins.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":{"
		"\"query\":{\"type\":\"string\"},"
		"\"limit\":{\"type\":\"integer\",\"description\":\"Tables, default 5\"}"
		"},\"required\":[\"query\"]}",
	.error_prefix = "Error searching schema: ",
	.run = search_schema};
