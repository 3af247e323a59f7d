/*
 * page.h
 *		One page of rows, and the cursor that leads to the next.
 */
#ifndef MCP_TOOLS_RECORDS_PAGE_H
#define MCP_TOOLS_RECORDS_PAGE_H

#include "encode/rows.h"
#include "sandbox/call.h"
#include "tools/records/builder.h"
#include "tools/records/cursor.h"

/* One step of an order, with nulls sorted as SQL does by default. */
typedef struct McpOrder
{
	const McpField *field;
	bool descending;
	int column; /* where the query returns it, from 0 */
} McpOrder;

typedef struct McpPage
{
	McpRows rows; /* must be first */

	/* Where it starts, with one value for each step of the keyset, or none. */
	McpPosition start;

	/* private */
	McpCall *call;
	const List *keyset;
	const List *query;
	int64 size;
	bool capped;
	List *seen;
	bool (*receive)(TupleTableSlot *slot, DestReceiver *dest);
} McpPage;

/*
 * Read the arguments "first" and "after", and open the result.
 *
 * "keyset" lists the McpOrders that together give every row a place of its
 * own; with NIL the page goes by offset.  "query" lists strings that must not
 * change between pages.
 */
extern void mcp_page_open(McpPage *page, McpCall *call, const List *keyset,
						  const List *query);

/* Append the value that a step of the keyset has at the start; not a null. */
extern void mcp_page_build_start(const McpPage *page, McpBuilder *sql,
								 int step);

/* Add rows from an ordered query, to which this appends LIMIT and OFFSET. */
extern void mcp_page_fetch(McpPage *page, McpBuilder *sql);

/* Finish the result. */
extern void mcp_page_close(McpPage *page);

#endif
