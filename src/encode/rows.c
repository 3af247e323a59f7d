/*
 * rows.c
 *		Rows as JSON objects, and the receiver that caps them.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "encode/rows.h"
#include "encode/value.h"

/* A prefix this short is copied whole, which needs no call of memcpy(). */
constexpr int SHORT_PREFIX = 32;

constexpr size_t NO_LIMIT = SIZE_MAX;

typedef struct Column
{
	McpValueEncoder value;
	int index; /* in the row */
	const char *name;
	uint32 hash;	 /* of the name */
	int last_suffix; /* given to a later column of this name */

	/* Where ,"name": lies in the encoder's prefixes, ready for the reply. */
	int prefix_start;
	int prefix_len;
	int prefix_escapes;
} Column;

struct McpRowEncoder
{
	McpOut prefixes;
	int count;
	Column columns[FLEXIBLE_ARRAY_MEMBER];
};

static void
set_name(Column *column, const char *name)
{
	column->name = name;
	column->hash = hash_bytes((const unsigned char *) name, (int) strlen(name));
}

/* The first of "count" columns that has the same name, or NULL. */
static Column *
find_namesake(Column *columns, int count, const Column *wanted)
{
	for (int i = 0; i < count; i++)
	{
		if (columns[i].hash == wanted->hash &&
			strcmp(columns[i].name, wanted->name) == 0)
			return &columns[i];
	}
	return NULL;
}

/* Turn id, id into id, id_2, without taking another column's own name. */
static void
rename_repeats(Column *columns, int count)
{
	for (int i = 1; i < count; i++)
	{
		Column *first = find_namesake(columns, i, &columns[i]);
		Column renamed = columns[i];

		if (first == NULL)
			continue;
		do
		{
			set_name(&renamed,
					 psprintf("%s_%d", first->name, ++first->last_suffix));
		} while (find_namesake(columns, count, &renamed) != NULL);
		columns[i] = renamed;
	}
}

static void
build_prefixes(McpRowEncoder *encoder, bool quoted)
{
	McpOut *prefixes = &encoder->prefixes;

	mcp_out_rewind(prefixes, (McpOutMark) {});
	prefixes->quoted = quoted;
	for (int i = 0; i < encoder->count; i++)
	{
		Column *column = &encoder->columns[i];
		McpOutMark start = mcp_out_mark(prefixes);

		mcp_out_plain(prefixes, i == 0 ? "{" : ",", 1);
		mcp_out_string(prefixes, column->name);
		mcp_out_literal(prefixes, ":");
		column->prefix_start = start.len;
		column->prefix_len = prefixes->buf.len - start.len;
		column->prefix_escapes =
			column->prefix_len - (int) (prefixes->size - start.size);
	}
	memset(mcp_cursor_open(prefixes, SHORT_PREFIX), 0, SHORT_PREFIX);
}

McpRowEncoder *
mcp_row_encoder(TupleDesc desc, int ncolumns)
{
	McpRowEncoder *encoder =
		palloc(offsetof(McpRowEncoder, columns) + ncolumns * sizeof(Column));

	encoder->count = 0;
	for (int i = 0; i < ncolumns; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);
		Column *column = &encoder->columns[encoder->count];

		if (attribute->attisdropped)
			continue;
		mcp_value_encoder(&column->value, attribute->atttypid, true);
		set_name(column, pstrdup(NameStr(attribute->attname)));
		column->index = i;
		column->last_suffix = 1;
		encoder->count++;
	}
	rename_repeats(encoder->columns, encoder->count);

	mcp_out_init(&encoder->prefixes, true);
	build_prefixes(encoder, true);
	return encoder;
}

/* Stops short, with out->size above the limit, if the row does not fit. */
static void
encode_row(McpRowEncoder *encoder, const Datum *values, const bool *nulls,
		   McpOut *out, size_t limit)
{
	if (unlikely(encoder->prefixes.quoted != out->quoted))
		build_prefixes(encoder, out->quoted);
	if (unlikely(encoder->count == 0))
		mcp_out_literal(out, "{");

	for (int i = 0; i < encoder->count && out->size <= limit; i++)
	{
		Column *column = &encoder->columns[i];
		const char *prefix = encoder->prefixes.buf.data + column->prefix_start;
		char *cursor = mcp_cursor_open(out, column->prefix_len + SHORT_PREFIX);

		if (likely(column->prefix_len <= SHORT_PREFIX))
			memcpy(cursor, prefix, SHORT_PREFIX);
		else
			memcpy(cursor, prefix, column->prefix_len);
		mcp_cursor_close(out, cursor + column->prefix_len,
						 column->prefix_escapes);

		if (nulls[column->index])
			mcp_out_literal(out, "null");
		else
			column->value.encode(&column->value, values[column->index], out,
								 limit);
	}
	mcp_out_literal(out, "}");
}

void
mcp_encode_row(McpRowEncoder *encoder, const Datum *values, const bool *nulls,
			   McpOut *out)
{
	encode_row(encoder, values, nulls, out, NO_LIMIT);
}

void
mcp_encode_value(Oid type, Datum value, bool isnull, McpOut *out)
{
	McpValueEncoder encoder;

	if (isnull)
	{
		mcp_out_literal(out, "null");
		return;
	}
	mcp_value_encoder(&encoder, type, true);
	encoder.encode(&encoder, value, out, NO_LIMIT);
}

/* Append a row if it fits, with the closing bracket; else append nothing. */
static bool
append_row(McpRows *rows, TupleTableSlot *slot)
{
	McpOutMark mark = mcp_out_mark(rows->out);
	MemoryContext caller;

	slot_getallattrs(slot);
	caller = MemoryContextSwitchTo(rows->row_context);
	if (rows->count > 0)
		mcp_out_literal(rows->out, ",");
	encode_row(rows->encoder, slot->tts_values, slot->tts_isnull, rows->out,
			   rows->max_size);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rows->row_context);

	if (rows->out->size < rows->max_size)
		return true;
	mcp_out_rewind(rows->out, mark);
	return false;
}

static bool
receive_row(TupleTableSlot *slot, DestReceiver *dest)
{
	McpRows *rows = (McpRows *) dest;

	if (rows->limit != MCP_ROWS_COMPLETE)
		return rows->run_to_end;

	if (rows->count >= rows->max_rows)
		rows->limit = MCP_ROWS_ROW_LIMIT;
	else if (!append_row(rows, slot))
		rows->limit = MCP_ROWS_BYTE_LIMIT;
	else
	{
		rows->count++;
		if (rows->on_row != NULL)
			rows->on_row(rows, slot);
		return true;
	}
	return rows->run_to_end;
}

static void
start_statement(DestReceiver *dest, int operation, TupleDesc desc)
{
	McpRows *rows = (McpRows *) dest;
	MemoryContext caller = MemoryContextSwitchTo(rows->context);

	rows->encoder = mcp_row_encoder(desc, desc->natts - rows->hidden_columns);
	MemoryContextSwitchTo(caller);
}

static void
do_nothing(DestReceiver *dest)
{
}

void
mcp_rows_init(McpRows *rows, McpOut *out, int64 max_rows, size_t max_size)
{
	*rows = (McpRows) {
		.dest = {.receiveSlot = receive_row,
				 .rStartup = start_statement,
				 .rShutdown = do_nothing,
				 .rDestroy = do_nothing,
				 .mydest = DestTuplestore},
		.limit = MCP_ROWS_COMPLETE,
		.out = out,
		.max_rows = max_rows,
		.max_size = max_size,
		.context = CurrentMemoryContext,
	};
	rows->row_context = AllocSetContextCreate(
		CurrentMemoryContext, "mcpsql row", ALLOCSET_DEFAULT_SIZES);
	mcp_out_literal(out, "[");
}

void
mcp_rows_finish(McpRows *rows)
{
	mcp_out_literal(rows->out, "]");
	MemoryContextDelete(rows->row_context);
	rows->row_context = NULL;
}

char *
mcp_rows_notice(const McpRows *rows)
{
	if (rows->limit == MCP_ROWS_COMPLETE)
		return NULL;
	if (rows->limit == MCP_ROWS_ROW_LIMIT)
		return psprintf(
			"Truncated: there are more rows than the limit of %lld (max_rows). "
			"Filter or aggregate, or page with ORDER BY and LIMIT.",
			(long long) rows->max_rows);
	if (rows->count == 0)
		return psprintf(
			"Truncated: the first row alone is over the limit of %zu bytes (max_result_size). "
			"Select fewer columns, or part of a long value with left() or substr().",
			rows->max_size);
	return psprintf(
		"Truncated: only %lld %s within the limit of %zu bytes (max_result_size). "
		"Select fewer columns, filter or aggregate, or page with ORDER BY and LIMIT.",
		(long long) rows->count, rows->count == 1 ? "row fits" : "rows fit",
		rows->max_size);
}
