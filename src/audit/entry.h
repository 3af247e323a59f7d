/*
 * entry.h
 *		An audit record as bytes, and as a row of the audit table.
 */
#ifndef MCP_AUDIT_ENTRY_H
#define MCP_AUDIT_ENTRY_H

#include "access/tupdesc.h"
#include "lib/stringinfo.h"
#include "port/pg_crc32c.h"
#include "utils/uuid.h"

#include "audit/audit.h"

/* The audit table's primary key. */
typedef struct McpEntryKey
{
	TimestampTz at;
	pg_uuid_t id;
} McpEntryKey;

/* Has no padding.  The strings follow it, each ending in a zero byte. */
typedef struct McpEntryHeader
{
	char magic[4];
	pg_crc32c checksum; /* of all that follows */
	uint32 len;			/* with the header */
	int32 count;
	McpEntryKey key;
	double duration_ms;
	int64 returned_rows;
	int64 affected_rows;
	uint32 ntables;
	uint16 present; /* a bit for each string that is not null */
	uint8 outcome;
	uint8 flags;
} McpEntryHeader;

typedef struct McpEntry
{
	McpEntryHeader header;
	const char *strings;
} McpEntry;

/* Fill an empty buffer with the record, less any key or token in its text. */
extern void mcp_entry_pack(StringInfo bytes, const McpAuditRecord *record);

/* Give packed bytes their time, count, a new id and the checksum. */
extern void mcp_entry_stamp(char *bytes, TimestampTz at, int32 count);

/*
 * Read the next whole entry at or after bytes->cursor, pointing into the
 * buffer.  Adds the damaged bytes that it passes over to *damaged.
 */
extern bool mcp_entry_next(StringInfo bytes, McpEntry *entry, size_t *damaged);

/* Write a stamped entry to the server log, for want of a database. */
extern void mcp_entry_log(const char *bytes);

extern int mcp_entry_compare(const McpEntryKey *a, const McpEntryKey *b);

/* Throws unless rows of this shape are what mcp_entry_row() makes. */
extern void mcp_entry_check_shape(TupleDesc desc);

/* The entry as a row, allocated in the current memory context. */
extern void mcp_entry_row(const McpEntry *entry, Datum *values, bool *nulls);

constexpr int MCP_AUDIT_COLUMNS = 21;
constexpr int MCP_AUDIT_COLUMN_ID = 1;
constexpr int MCP_AUDIT_COLUMN_AT = 2;

#endif
