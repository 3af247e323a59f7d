/*
 * store.h
 *		Running our own SQL on the extension's tables.
 */
#ifndef MCP_BASE_STORE_H
#define MCP_BASE_STORE_H

#include "executor/spi.h"

constexpr int MCP_STORE_MAX_ARGS = 16;

/* Declare one static, with sql and types set; it keeps its plan. */
typedef struct McpStoreQuery
{
	const char *sql;
	Oid types[MCP_STORE_MAX_ARGS]; /* of $1, $2, ...; the rest stay zero */
	bool writes;
	SPIPlanPtr plan;
} McpStoreQuery;

/* One result row.  Columns count from 0. */
typedef struct McpStoreRow
{
	Datum *values;
	bool *nulls;
} McpStoreRow;

/*
 * Run a query as the superuser, with a safe search path and a fresh snapshot,
 * exempt from the sandbox.  Needs a transaction.  "nulls" may be NULL.
 *
 * Returns a list of McpStoreRow, detoasted, in the current memory context.
 */
extern List *mcp_store_run(McpStoreQuery *query, const Datum *args,
						   const bool *nulls);

/* A text column as a palloc'd string, or NULL. */
extern char *mcp_store_text(const McpStoreRow *row, int column);

/* The elements of an array column that are not null, as pointers. */
extern List *mcp_store_elements(const McpStoreRow *row, int column);

/* A text[] column as a list of palloc'd strings. */
extern List *mcp_store_texts(const McpStoreRow *row, int column);

/* An oid[] or regclass[] column as a list of OIDs. */
extern List *mcp_store_oids(const McpStoreRow *row, int column);

/* True while mcp_store_run() is at work. */
extern bool mcp_store_active(void);

/* Does this database have the extension?  If so, it is locked as below. */
extern bool mcp_store_installed(void);

/*
 * Keep the extension from being dropped until the transaction ends, or throw
 * if it is gone.  Comes before a lock on any of its tables.
 */
extern void mcp_store_lock(void);

/*
 * A transaction for a worker's own records, whatever the defaults are.  Its
 * commit reaches the disk, but waits for no standby: calls and a shutdown would
 * wait with it.
 */
extern void mcp_store_begin_upkeep(void);
extern void mcp_store_commit_upkeep(void);

/* Is it mcpsql or mcpsql_store? */
extern bool mcp_is_own_schema(Oid schema);

#endif
