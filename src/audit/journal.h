/*
 * journal.h
 *		The files that hold audit entries until they reach the table.
 */
#ifndef MCP_AUDIT_JOURNAL_H
#define MCP_AUDIT_JOURNAL_H

#include "audit/entry.h"

/* One file of a database's journal. */
typedef struct McpSegment
{
	Oid database;
	int64 number;
	bool sealed; /* nobody is writing to it, or ever will */
} McpSegment;

extern void mcp_journal_init(void);

/* Append one stamped entry.  Reports a failure at "elevel". */
[[nodiscard]] extern bool mcp_journal_write(Oid database, const char *bytes,
											size_t len, int elevel);

/* Forget the open file, so that the next write notices if it was removed. */
extern void mcp_journal_close(void);

/* Seal the segments with that number, if they are still being written. */
extern void mcp_journal_seal(int64 number);

/* The McpSegments of a database, or of all for InvalidOid; oldest first. */
extern List *mcp_journal_segments(Oid database);

/*
 * A segment's entries in the order of their keys, palloc'd; NULL if the file
 * is gone.  Sets *damaged to the number of bytes that belong to no entry.
 */
extern McpEntry *mcp_segment_read(const McpSegment *segment, int *count,
								  size_t *damaged);

extern char *mcp_segment_path(const McpSegment *segment);

/* In bytes; 0 if the file is gone. */
extern int64 mcp_segment_size(const McpSegment *segment);

extern void mcp_segment_remove(const McpSegment *segment);

#endif
