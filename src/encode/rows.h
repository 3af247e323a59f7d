/*
 * rows.h
 *		Rows as JSON objects, with values as to_json() gives them.
 */
#ifndef MCP_ENCODE_ROWS_H
#define MCP_ENCODE_ROWS_H

#include "executor/tuptable.h"
#include "tcop/dest.h"

#include "encode/out.h"

typedef struct McpRowEncoder McpRowEncoder;

/* For the first "ncolumns" columns of such rows; palloc'd. */
extern McpRowEncoder *mcp_row_encoder(TupleDesc desc, int ncolumns);

/* Append one object.  May leak into the current memory context. */
extern void mcp_encode_row(McpRowEncoder *encoder, const Datum *values,
						   const bool *nulls, McpOut *out);

/* Append one value, as it would stand in a row.  For occasional use. */
extern void mcp_encode_value(Oid type, Datum value, bool isnull, McpOut *out);

typedef enum McpRowsLimit
{
	MCP_ROWS_COMPLETE,
	MCP_ROWS_ROW_LIMIT,
	MCP_ROWS_BYTE_LIMIT
} McpRowsLimit;

/*
 * A DestReceiver that appends a JSON array of whole rows, and stops the
 * executor at the first row that does not fit.
 */
typedef struct McpRows
{
	DestReceiver dest;

	/* The caller may set these after mcp_rows_init(). */
	int hidden_columns; /* trailing columns to leave out */
	void (*on_row)(struct McpRows *rows, TupleTableSlot *slot); /* once kept */
	void *arg;
	bool run_to_end; /* past a limit, discard rows instead: for RETURNING */

	int64 count;
	McpRowsLimit limit; /* which one left a row out */

	/* private */
	McpOut *out;
	int64 max_rows;
	size_t max_size;
	McpRowEncoder *encoder;
	MemoryContext context;
	MemoryContext row_context;
} McpRows;

/*
 * Open the array.  "max_size" bounds out->size with the closing bracket.
 * Several statements may add rows before mcp_rows_finish() closes it.
 */
extern void mcp_rows_init(McpRows *rows, McpOut *out, int64 max_rows,
						  size_t max_size);
extern void mcp_rows_finish(McpRows *rows);

/* The "Truncated: ..." notice, palloc'd; NULL if no row was left out. */
extern char *mcp_rows_notice(const McpRows *rows);

#endif
