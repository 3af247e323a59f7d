/*
 * capture.h
 *		Running a statement while watching each row that it changes.
 */
#ifndef MCP_WRITES_CAPTURE_H
#define MCP_WRITES_CAPTURE_H

#include "writes/change.h"

/* Each array has one entry for each column of the target. */
typedef struct McpChangedRow
{
	NullableDatum *before;	 /* all null for an INSERT */
	NullableDatum *assigned; /* "before" with what the statement computed */
	NullableDatum *after;	 /* as triggers left it; all null for a DELETE */

	/* A trigger skipped the change and wrote something else; "after" is as
	 * assigned. */
	bool diverted;

	/* Not set for a view. */
	Oid old_table; /* the partition or child that held the row */
	Oid new_table;
	TransactionId old_version; /* its xmin */
} McpChangedRow;

typedef struct McpCapture
{
	/* Set by the caller. */
	McpChange *change;
	McpRows *returned; /* takes the statement's own RETURNING, or NULL */
	int64 room;		   /* more rows than this are too many */

	/* Optional.  Runs in a memory context that is reset after each row. */
	void (*on_row)(void *arg, const McpChangedRow *row);
	void *arg;

	int64 rows;
	int64 diverted; /* not among "rows" */
	bool raced;		/* a row was changed by another session under our hands */
} McpCapture;

/* Plan and run the change's query, which this scribbles on. */
extern void mcp_capture_run(McpCapture *capture, const McpWrite *write);

/* Did a trigger or a generation expression set this column, counted from 0? */
extern bool mcp_row_overridden(const McpChangedRow *row, TupleDesc desc, int i);

#endif
