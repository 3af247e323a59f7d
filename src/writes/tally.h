/*
 * tally.h
 *		How many rows a write changed in each table.
 */
#ifndef MCP_WRITES_TALLY_H
#define MCP_WRITES_TALLY_H

#include "nodes/pg_list.h"

/* Partitions count towards their partitioned table. */
typedef struct McpTally
{
	Oid relation;
	int64 inserted;
	int64 updated;
	int64 deleted;
} McpTally;

/* Call before the first change, at the transaction level that will make it. */
extern void mcp_tally_start(void);

/* The table's entry in a list of McpTally, added if it is missing. */
extern McpTally *mcp_tally_entry(List **tallies, Oid relation);

extern void mcp_tally_add(McpTally *tally, CmdType command, int64 rows);
extern int64 mcp_tally_total(const McpTally *tally);

/*
 * Given what the statements changed themselves, return what else changed, by
 * order of OID.  Throws if a table is past the key's max_write_rows.
 */
extern List *mcp_tally_finish(List *direct);

/* Throws that error. */
extern void mcp_tally_refuse(Oid relation);

#endif
