/*
 * read.c
 *		read_records.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "tools/arguments.h"
#include "tools/records/filter.h"
#include "tools/records/input.h"
#include "tools/records/page.h"
#include "tools/records/records.h"
#include "tools/records/result.h"

constexpr int MAX_ORDER_FIELDS = MCP_POSITION_MAX_VALUES - INDEX_MAX_KEYS;

typedef struct Read
{
	const McpEntity *entity;
	List *outputs; /* of McpField: those selected, then those only sorted on */
	List *order;   /* of McpOrder */
	const McpFilter *filter;
	McpPage page;
} Read;

static const McpOrder *
order_step(const Read *read, int step)
{
	return list_nth(read->order, step);
}

/* A field that is in the order already stays as it is. */
static void
add_order(Read *read, McpField *field, bool descending)
{
	McpOrder *order;
	ListCell *cell;

	foreach(cell, read->order)
		if (((McpOrder *) lfirst(cell))->field == field)
			return;
	order = palloc(sizeof(McpOrder));
	*order = (McpOrder) {.field = field, .descending = descending};
	read->outputs = list_append_unique_ptr(read->outputs, field);
	while (list_nth(read->outputs, order->column) != field)
		order->column++;
	read->order = lappend(read->order, order);
}

static void
read_order(Read *read, const McpCall *call)
{
	List *items = mcp_input_list(call, "orderby", read->entity);
	ListCell *cell;

	if (list_length(items) > MAX_ORDER_FIELDS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"orderby\" has more than %d fields",
							   MAX_ORDER_FIELDS)));
	foreach(cell, items)
	{
		const char *name = lfirst(cell);
		bool descending = false;
		McpField *field;

		if (mcp_field_named(read->entity, name) == NULL)
			name = mcp_input_direction(name, &descending);
		if (*name == '\0')
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("argument \"orderby\" must name a field"),
					 errhint("Write it as [\"price desc\", \"name\"].")));
		field = mcp_field_find_readable(read->entity, name);
		if (!mcp_type_sorts(field->type))
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("cannot sort by \"%s\", which is of type %s",
								   field->name, format_type_be(field->type))));
		add_order(read, field, descending);
	}
}

/*
 * Complete the order with a key, and return true.  Without one, complete it
 * with all that is shown: then only rows that look alike can swap places.
 */
static bool
complete_order(Read *read)
{
	List *keys = mcp_entity_keys(read->entity, true);
	ListCell *cell;

	foreach(cell, keys ? linitial(keys) : read->outputs)
		add_order(read, lfirst(cell), false);
	return keys != NIL;
}

/* Can two strings sort as equal, though they differ?  So it is with citext. */
static bool
compares_loosely(const McpField *field)
{
	Oid collation = field->column->collation;

	return OidIsValid(collation) && (field->type >= FirstNormalObjectId ||
									 !get_collation_isdeterministic(collation));
}

static char *
order_clause(const Read *read, bool by_keyset)
{
	McpBuilder sql;
	ListCell *cell;

	mcp_build_init(&sql, " ORDER BY ");
	foreach(cell, read->order)
	{
		const McpOrder *order = lfirst(cell);

		/* A bare name could be taken for an alias. */
		mcp_build_text(&sql, foreach_current_index(cell) > 0 ? ", t." : "t.");
		mcp_build_text(&sql, order->field->sql);
		if (!mcp_type_sorts(order->field->type))
			mcp_build_text(&sql, "::text");
		if (order->descending)
			mcp_build_text(&sql, " DESC");
	}
	foreach(cell, by_keyset ? NIL : read->outputs)
		if (compares_loosely(lfirst(cell)))
			appendStringInfo(&sql.text, ", t.%s::text COLLATE \"C\"",
							 ((const McpField *) lfirst(cell))->sql);
	return sql.text.data;
}

static bool
starts_at_null(const Read *read, int step)
{
	return list_nth(read->page.start.values, step) == NULL;
}

/* NOT NULL binds no mask, no foreign server and not every child table. */
static bool
may_be_null(const Read *read, const McpColumn *column)
{
	const McpTableDetail *detail = read->entity->detail;

	return !column->not_null || column->masked || detail->inherited ||
		   detail->table.kind == RELKIND_FOREIGN_TABLE;
}

/* Do nulls come after the value at which this step starts? */
static bool
nulls_follow(const Read *read, int step)
{
	const McpOrder *order = order_step(read, step);

	return !order->descending && may_be_null(read, order->field->column) &&
		   !starts_at_null(read, step);
}

static void
append_null_test(const Read *read, McpBuilder *sql, int step, bool null)
{
	const McpField *field = order_step(read, step)->field;

	mcp_build_text(sql, field->sql);
	mcp_build_null_test(sql, field->type, null);
}

static const char *
comparison(const Read *read, int step, McpFilterKind kind)
{
	const McpField *field = order_step(read, step)->field;

	return mcp_comparison(field->type, kind, field->name);
}

/* The operator that holds for what comes later, or no earlier. */
static const char *
later(const Read *read, int step, bool or_equal)
{
	if (order_step(read, step)->descending)
		return comparison(read, step, or_equal ? MCP_FILTER_LE : MCP_FILTER_LT);
	return comparison(read, step, or_equal ? MCP_FILTER_GE : MCP_FILTER_GT);
}

static void
append_comparison(const Read *read, McpBuilder *sql, int step, const char *sign)
{
	mcp_build_text(sql, order_step(read, step)->field->compared);
	mcp_build_text(sql, sign);
	mcp_page_build_start(&read->page, sql, step);
}

/* True for exactly the rows after the start, from this step on. */
static void
append_after(const Read *read, McpBuilder *sql, int step)
{
	mcp_build_text(sql, "(");
	if (!starts_at_null(read, step))
		append_comparison(read, sql, step, later(read, step, false));
	else if (order_step(read, step)->descending)
		append_null_test(read, sql, step, false);
	else
		mcp_build_text(sql, "false");
	if (nulls_follow(read, step))
	{
		mcp_build_text(sql, " OR ");
		append_null_test(read, sql, step, true);
	}

	if (step + 1 < list_length(read->order))
	{
		mcp_build_text(sql, " OR ");
		if (starts_at_null(read, step))
			append_null_test(read, sql, step, true);
		else
			append_comparison(read, sql, step,
							  comparison(read, step, MCP_FILTER_EQ));
		mcp_build_text(sql, " AND ");
		append_after(read, sql, step + 1);
	}
	mcp_build_text(sql, ")");
}

/*
 * Where an index scan can begin: a row comparison over as many steps as go the
 * same way.  It is true for the rows after the start, except those that are
 * null in the first step.  Returns true if it holds for no other row.
 */
static bool
append_bound(const Read *read, McpBuilder *sql)
{
	const char *sign = later(read, 0, false);
	int steps = 1;
	bool exact;

	while (steps < list_length(read->order) && !starts_at_null(read, steps) &&
		   !nulls_follow(read, steps) &&
		   strcmp(later(read, steps, false), sign) == 0)
		steps++;
	exact = steps == list_length(read->order);

	for (int i = 0; i < steps; i++)
	{
		mcp_build_text(sql, i == 0 ? "(" : ", ");
		mcp_build_text(sql, order_step(read, i)->field->compared);
	}
	mcp_build_text(sql, ")");
	mcp_build_text(sql, later(read, 0, !exact));
	for (int i = 0; i < steps; i++)
	{
		mcp_build_text(sql, i == 0 ? "(" : ", ");
		mcp_page_build_start(&read->page, sql, i);
	}
	mcp_build_text(sql, ")");
	return exact;
}

/* Begin the query.  With "narrowed", one more condition must follow. */
static void
begin_query(const Read *read, McpBuilder *sql, bool narrowed)
{
	mcp_build_init(sql, "SELECT ");
	mcp_build_outputs(sql, read->outputs);
	mcp_build_text(sql, " FROM ");
	mcp_build_table(sql, read->entity);
	mcp_build_text(sql, read->filter || narrowed ? " t WHERE " : " t");
	if (read->filter != NULL)
		mcp_build_filter(sql, read->entity, read->filter);
	if (read->filter != NULL && narrowed)
		mcp_build_text(sql, " AND ");
}

static void
fetch_rows(Read *read, const char *order)
{
	McpPage *page = &read->page;
	bool resumes = page->start.values != NIL;

	/* An offset cannot be counted across the two queries below. */
	bool bounded = resumes && !starts_at_null(read, 0) &&
				   (page->start.offset == 0 || !nulls_follow(read, 0));
	McpBuilder sql;

	begin_query(read, &sql, resumes);
	if (resumes && !(bounded && append_bound(read, &sql)))
	{
		mcp_build_text(&sql, bounded ? " AND " : "");
		append_after(read, &sql, 0);
	}
	mcp_build_text(&sql, order);
	mcp_page_fetch(page, &sql);

	/* With "OR ... IS NULL", the query above could not have used an index. */
	if (bounded && nulls_follow(read, 0) &&
		page->rows.limit == MCP_ROWS_COMPLETE)
	{
		begin_query(read, &sql, true);
		append_null_test(read, &sql, 0, true);
		mcp_build_text(&sql, order);
		mcp_page_fetch(page, &sql);
	}
}

static void
read_records(McpCall *call)
{
	static const char *const arguments[] = {
		"entity", "select", "filter", "orderby", "first", "after", NULL};
	Read read = {NULL};
	const McpTable *table;
	char *filter;
	char *order;
	int selected;
	bool by_keyset;

	mcp_expect_arguments(call, arguments);
	read.entity = mcp_input_entity(call, false);
	read.outputs = mcp_input_fields(call, "select", read.entity);
	if (read.outputs == NIL)
		read.outputs = mcp_readable_fields(read.entity);
	if (read.outputs == NIL)
		mcp_refuse_action("read", mcp_entity_name(call->key, read.entity));
	selected = list_length(read.outputs);

	filter = mcp_input_text(call, "filter");
	if (filter != NULL)
		read.filter = mcp_filter_parse(filter, false);
	read_order(&read, call);
	by_keyset = complete_order(&read);
	order = order_clause(&read, by_keyset);

	table = &read.entity->detail->table;
	mcp_page_open(&read.page, call, by_keyset ? read.order : NIL,
				  list_make4(unconstify(char *, table->schema),
							 unconstify(char *, table->name),
							 filter ? filter : "", order));
	read.page.rows.hidden_columns = list_length(read.outputs) - selected;
	fetch_rows(&read, order);
	mcp_page_close(&read.page);
}

const McpTool mcp_read_records_tool = {
	.name = "read_records",
	.description =
		"Read a page of records from a table or view. If the result has \"after\", more follow: repeat the call with it.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":{"
		"\"entity\":{\"type\":\"string\"},"
		"\"select\":{\"type\":\"string\",\"description\":\"Fields, comma-separated. Default: all\"},"
		"\"filter\":{\"type\":\"string\",\"description\":\"OData: eq ne gt ge lt le in and or not contains startswith endswith tolower toupper. E.g. price gt 5 and contains(name,'it''s') and day ge 2024-01-31 and note eq null\"},"
		"\"orderby\":{\"type\":\"array\",\"items\":{\"type\":\"string\"},\"description\":\"E.g. [\\\"price desc\\\",\\\"name\\\"]\"},"
		"\"first\":{\"type\":\"integer\",\"description\":\"Page size. Default 100; -1 for the largest\"},"
		"\"after\":{\"type\":\"string\"}},"
		"\"required\":[\"entity\"]}",
	.access = MCP_TOOL_READS,
	.record_tool = true,
	.run = read_records,
	.fail = mcp_result_of_error,
};
