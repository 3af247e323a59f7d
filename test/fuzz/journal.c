/*
 * journal.c
 *		Reading audit entries from a journal that has been damaged.
 *
 * The input serves as a statement, as rubbish between entries, and as the
 * inside of an entry whose checksum is right.
 *
 * Sources: src/audit/entry.c src/audit/redact.c
 */
#include "postgres.h"

#include "audit/entry.h"
#include "compat.h"
#include "fuzz.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

constexpr int STATEMENT_COLUMN = 9;

int MyProcPid = 1;

text *
cstring_to_text_with_len(const char *s, int len)
{
	text *result = palloc(VARHDRSZ + len);

	SET_VARSIZE(result, VARHDRSZ + len);
	memcpy(VARDATA(result), s, len);
	return result;
}

text *
cstring_to_text(const char *s)
{
	return cstring_to_text_with_len(s, (int) strlen(s));
}

ArrayType *
construct_array(Datum *elems, int nelems, Oid elmtype, int elmlen,
				bool elmbyval, char elmalign)
{
	return NULL;
}

static void
check_utf8(text *value)
{
	int len = (int) (VARSIZE(value) - VARHDRSZ);

	fuzz_check(pg_encoding_verifymbstr(PG_UTF8, VARDATA(value), len) == len);
}

/* Turn every entry into a row, and count those made at that time. */
static int
read_all(const StringInfoData *journal, TimestampTz at)
{
	/* With no spare room, reading past the end is noticed. */
	StringInfoData bytes = {.data = palloc(journal->len), .len = journal->len};
	size_t accounted = 0;
	McpEntry entry;
	int count = 0;

	memcpy(bytes.data, journal->data, journal->len);
	while (mcp_entry_next(&bytes, &entry, &accounted))
	{
		Datum values[MCP_AUDIT_COLUMNS];
		bool nulls[MCP_AUDIT_COLUMNS];

		mcp_entry_row(&entry, values, nulls);
		if (!nulls[STATEMENT_COLUMN])
			check_utf8((text *) DatumGetPointer(values[STATEMENT_COLUMN]));
		accounted += entry.header.len;
		count += entry.header.key.at == at;
	}
	fuzz_check(accounted == (size_t) journal->len);
	return count;
}

/* Whole entries survive the damage around them, and a torn one is no entry. */
static void
read_around_damage(char *data, int size)
{
	const TimestampTz at = INT64CONST(853012345678901);
	McpAuditRecord record = {
		.statement = data, .client_addr = data, .tables = lappend(NIL, data)};
	StringInfoData entry;
	StringInfoData journal;

	initStringInfo(&entry);
	mcp_entry_pack(&entry, &record);
	mcp_entry_stamp(entry.data, at, 1);

	initStringInfo(&journal);
	appendBinaryStringInfo(&journal, data, size);
	appendBinaryStringInfo(&journal, entry.data, entry.len);
	appendBinaryStringInfo(&journal, entry.data, size % entry.len);
	appendBinaryStringInfo(&journal, entry.data, entry.len);
	appendBinaryStringInfo(&journal, entry.data, entry.len - 1);
	fuzz_check(read_all(&journal, at) == 2);
}

static void
read_with_right_checksum(const char *data, int size)
{
	const int kept = offsetof(McpEntryHeader, ntables);
	McpAuditRecord record = {.statement = NULL};
	StringInfoData journal;

	initStringInfo(&journal);
	mcp_entry_pack(&journal, &record);
	journal.len = kept;
	appendBinaryStringInfo(&journal, data, size);
	if (journal.len < (int) sizeof(McpEntryHeader))
		return;
	((McpEntryHeader *) journal.data)->len = journal.len;
	mcp_entry_stamp(journal.data, 0, 1);
	(void) read_all(&journal, 0);
}

void
fuzz_one(char *data, size_t size)
{
	read_around_damage(data, (int) size);
	read_with_right_checksum(data, (int) size);
}
