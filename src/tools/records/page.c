/*
 * page.c
 *		One page of rows, and the cursor that leads to the next.
 *
 * A cursor is made of values that the query returned and of nothing else, so
 * it holds only what the key may read.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "encode/cursor.h"
#include "sandbox/prepared.h"
#include "tools/arguments.h"
#include "tools/records/input.h"
#include "tools/records/page.h"
#include "tools/records/result.h"

constexpr int DEFAULT_SIZE = 100;

/* A row of the page, or the first that was left out. */
typedef struct SeenRow
{
	McpOutMark end;
	NullableDatum values[FLEXIBLE_ARRAY_MEMBER]; /* of the keyset */
} SeenRow;

static const McpField *
keyset_field(const McpPage *page, int step)
{
	return ((const McpOrder *) list_nth(page->keyset, step))->field;
}

/* What a cursor is bound to. */
static char *
describe_query(const McpPage *page)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, page->query)
		appendStringInfo(&text, "%zu %s", strlen(lfirst(cell)),
						 (char *) lfirst(cell));
	for (int i = 0; i < list_length(page->keyset); i++)
		appendStringInfo(&text, " %u", keyset_field(page, i)->type);
	return text.data;
}

static char *
print_value(Oid type, Datum value)
{
	Oid function;
	bool is_varlena;

	getTypeOutputInfo(type, &function, &is_varlena);
	return OidOutputFunctionCall(function, value);
}

void
mcp_page_build_start(const McpPage *page, McpBuilder *sql, int step)
{
	Oid type = keyset_field(page, step)->type;
	Oid function;
	Oid ioparam;

	getTypeInputInfo(type, &function, &ioparam);
	mcp_build_value(sql, type,
					OidInputFunctionCall(function,
										 list_nth(page->start.values, step),
										 ioparam, -1));
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *dest)
{
	McpPage *page = (McpPage *) dest;
	bool wants_more = page->receive(slot, dest);
	MemoryContext caller = MemoryContextSwitchTo(page->call->context);
	SeenRow *row = palloc(offsetof(SeenRow, values) +
						  list_length(page->keyset) * sizeof(NullableDatum));
	ListCell *cell;

	row->end = mcp_out_mark(&page->call->out);
	foreach(cell, page->keyset)
	{
		int column = ((const McpOrder *) lfirst(cell))->column;
		Form_pg_attribute attribute =
			TupleDescAttr(slot->tts_tupleDescriptor, column);
		NullableDatum *copy = &row->values[foreach_current_index(cell)];

		copy->value = slot_getattr(slot, column + 1, &copy->isnull);
		if (!copy->isnull && !attribute->attbyval)
			copy->value = datumCopy(copy->value, false, attribute->attlen);
	}
	page->seen = lappend(page->seen, row);
	MemoryContextSwitchTo(caller);
	return wants_more;
}

static void
read_size(McpPage *page)
{
	int max_rows = page->call->key->max_rows;
	int64 first = DEFAULT_SIZE;
	bool given = mcp_argument_int64(page->call, "first", false, &first);

	if (first == 0 || first < -1)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg(
				 "argument \"first\" must be positive, or -1 for the largest page")));
	page->size = first == -1 ? max_rows : Min(first, max_rows);
	page->capped = given && first > max_rows;
}

void
mcp_page_open(McpPage *page, McpCall *call, const List *keyset,
			  const List *query)
{
	const char *after = mcp_input_text(call, "after");

	*page = (McpPage) {.call = call, .keyset = keyset, .query = query};
	read_size(page);
	if (after != NULL)
		page->start = mcp_position_decode(after, &call->key->principal,
										  describe_query(page));
	if (page->start.values != NIL &&
		list_length(page->start.values) != list_length(keyset))
		elog(ERROR, "cursor does not fit its query");

	mcp_result_open(call, &page->rows, page->size);
	page->receive = page->rows.dest.receiveSlot;
	page->rows.dest.receiveSlot = receive_row;
}

void
mcp_page_fetch(McpPage *page, McpBuilder *sql)
{
	/* As a parameter, it would make the generic plan look too costly to use. */
	appendStringInfo(&sql->text, " LIMIT %lld", (long long) page->size + 1);
	if (page->start.offset > 0)
	{
		mcp_build_text(sql, " OFFSET ");
		mcp_build_value(sql, INT8OID, Int64GetDatum(page->start.offset));
	}
	mcp_read_prepared(sql->text.data, mcp_build_params(sql), &page->rows.dest);
}

/* A cursor for the row at "index", or NULL if its values are too long. */
static char *
cursor_at(const McpPage *page, int index, const char *query)
{
	const SeenRow *row = list_nth(page->seen, index);
	McpPosition position = {NIL};

	for (int i = 0; i < list_length(page->keyset); i++)
		position.values = lappend(position.values,
								  row->values[i].isnull
									  ? NULL
									  : print_value(keyset_field(page, i)->type,
													row->values[i].value));
	return mcp_position_encode(&position, &page->call->key->principal, query);
}

/* The cursor for what follows the first "count" rows. */
static char *
cursor_after(const McpPage *page, int count)
{
	const char *query = describe_query(page);
	char *cursor = page->keyset ? cursor_at(page, count - 1, query) : NULL;
	const char *next;

	/* Count on from where this page started. */
	if (cursor == NULL)
		return mcp_position_encode(
			&(McpPosition) {page->start.values, page->start.offset + count},
			&page->call->key->principal, query);

	/* The next page would skip that row. */
	next = cursor_at(page, count, query);
	if (next != NULL && strcmp(cursor, next) == 0)
		ereport(
			ERROR,
			(errcode(ERRCODE_MCP_INVALID_ENTITY),
			 errmsg("cannot page, because two records have the same key"),
			 errhint(
				 "The entity's key_fields must be unique. Until they are, add fields to \"orderby\" that tell the records apart.")));
	return cursor;
}

/* Append "after", giving up rows to make room.  Returns how many stay. */
static int
append_cursor(const McpPage *page)
{
	McpOut *out = &page->call->out;

	for (int count = (int) page->rows.count; count > 0; count--)
	{
		mcp_out_rewind(out, ((SeenRow *) list_nth(page->seen, count - 1))->end);
		mcp_out_text(out, "],\"after\":");
		mcp_out_string(out, cursor_after(page, count));
		if (out->size <= mcp_result_room(page->call))
			return count;
	}
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		 errmsg(
			 "the next record alone is over the limit of %d bytes (max_result_size)",
			 page->call->key->max_result_size),
		 errhint("Ask for fewer fields.")));
}

void
mcp_page_close(McpPage *page)
{
	McpCall *call = page->call;
	bool more = page->rows.limit != MCP_ROWS_COMPLETE;
	int64 count = page->rows.count;

	mcp_rows_finish(&page->rows);
	if (more)
		count = append_cursor(page);
	mcp_out_text(&call->out, MCP_RESULT_END);
	call->audit.operation = "SELECT";
	call->audit.returned_rows = count;

	if (more && count < page->size)
		call->notice = psprintf(
			"Truncated: the page was shortened to the limit of %d bytes (max_result_size). "
			"Send \"after\" for the next page.",
			call->key->max_result_size);
	else if (more && page->capped)
		call->notice = psprintf(
			"Truncated: the page was shortened to the limit of %d rows (max_rows). "
			"Send \"after\" for the next page.",
			call->key->max_rows);
}
