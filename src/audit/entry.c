/*
 * entry.c
 *		An audit record as bytes, and as a row of the audit table.
 */
#include "postgres.h"

#include <arpa/inet.h>

#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/inet.h"
#include "utils/json.h"
#include "utils/timestamp.h"

#include "audit/entry.h"
#include "audit/redact.h"
#include "compat.h"

constexpr int FLAG_CTE = 1;
constexpr int FLAG_SUBQUERY = 2;

/*
 * After damage a reader looks for this.  No text can hold its zero bytes, so a
 * statement cannot pose as an entry.  The last byte is the format's version.
 */
static const char magic[4] = {'\xA7', '\0', '\0', '\1'};

enum
{
	COLUMN_ID = MCP_AUDIT_COLUMN_ID - 1,
	COLUMN_AT = MCP_AUDIT_COLUMN_AT - 1,
	COLUMN_KEY_NAME,
	COLUMN_ROLE,
	COLUMN_CLIENT_ADDR,
	COLUMN_ACTION,
	COLUMN_TOOL,
	COLUMN_OUTCOME,
	COLUMN_OPERATION,
	COLUMN_STATEMENT,
	COLUMN_TABLES,
	COLUMN_CONTAINS_CTE,
	COLUMN_CONTAINS_SUBQUERY,
	COLUMN_DURATION_MS,
	COLUMN_RETURNED_ROWS,
	COLUMN_AFFECTED_ROWS,
	COLUMN_APPROVAL_STATUS,
	COLUMN_APPROVER,
	COLUMN_ERROR_CATEGORY,
	COLUMN_SUBJECT,
	COLUMN_COUNT
};

/* The columns that are not text. */
static const Oid column_types[MCP_AUDIT_COLUMNS] = {
	[COLUMN_ID] = UUIDOID,
	[COLUMN_AT] = TIMESTAMPTZOID,
	[COLUMN_CLIENT_ADDR] = INETOID,
	[COLUMN_TABLES] = TEXTARRAYOID,
	[COLUMN_CONTAINS_CTE] = BOOLOID,
	[COLUMN_CONTAINS_SUBQUERY] = BOOLOID,
	[COLUMN_DURATION_MS] = FLOAT8OID,
	[COLUMN_RETURNED_ROWS] = INT8OID,
	[COLUMN_AFFECTED_ROWS] = INT8OID,
	[COLUMN_COUNT] = INT4OID,
};

#define FIELD(name, column)                                                    \
	{CppAsString(name), offsetof(McpAuditRecord, name), column}

/* The strings in the order they are packed.  The tables come after them. */
static const struct
{
	const char *name;
	size_t offset;
	int column;
} string_fields[] = {
	FIELD(key_name, COLUMN_KEY_NAME),
	FIELD(subject, COLUMN_SUBJECT),
	FIELD(role, COLUMN_ROLE),
	FIELD(client_addr, COLUMN_CLIENT_ADDR),
	FIELD(action, COLUMN_ACTION),
	FIELD(tool, COLUMN_TOOL),
	FIELD(operation, COLUMN_OPERATION),
	FIELD(approval_status, COLUMN_APPROVAL_STATUS),
	FIELD(approver, COLUMN_APPROVER),
	FIELD(error_category, COLUMN_ERROR_CATEGORY),
	FIELD(statement, COLUMN_STATEMENT),
};

static const char *const outcome_names[] = {
	[MCP_OUTCOME_SUCCESS] = "success", [MCP_OUTCOME_FAILED] = "failed",
	[MCP_OUTCOME_DENIED] = "denied",   [MCP_OUTCOME_CANCELLED] = "cancelled",
	[MCP_OUTCOME_PENDING] = "pending",
};

static void
pack_string(StringInfo bytes, const char *string)
{
	mcp_append_redacted(bytes, string);
	appendStringInfoCharMacro(bytes, '\0');
}

void
mcp_entry_pack(StringInfo bytes, const McpAuditRecord *record)
{
	McpEntryHeader header = {
		.duration_ms = record->duration_ms,
		.returned_rows = record->returned_rows,
		.affected_rows = record->affected_rows,
		.ntables = list_length(record->tables),
		.outcome = record->outcome,
		.flags = (record->contains_cte ? FLAG_CTE : 0) |
				 (record->contains_subquery ? FLAG_SUBQUERY : 0),
	};
	ListCell *cell;

	Assert(bytes->len == 0);
	appendStringInfoSpaces(bytes, sizeof(header));
	for (size_t i = 0; i < lengthof(string_fields); i++)
	{
		const char *string = *(const char *const *) ((const char *) record +
													 string_fields[i].offset);

		if (string == NULL)
			continue;
		header.present |= 1 << i;
		pack_string(bytes, string);
	}
	foreach(cell, record->tables)
		pack_string(bytes, lfirst(cell));

	memcpy(header.magic, magic, sizeof(magic));
	header.len = bytes->len;
	memcpy(bytes->data, &header, sizeof(header));
}

/*
 * A version 7 UUID: milliseconds, their fraction, and 62 random bits.  Each
 * process draws its own seed, so copies of a cluster share no ids.
 */
static pg_uuid_t
new_id(TimestampTz at)
{
	static pg_prng_state random;
	static int seeded_in;
	uint64 micros =
		at -
		(TimestampTz) (UNIX_EPOCH_JDATE - POSTGRES_EPOCH_JDATE) * USECS_PER_DAY;
	uint64 halves[2];
	pg_uuid_t id;

	if (unlikely(seeded_in != MyProcPid))
	{
		if (!pg_prng_strong_seed(&random))
			pg_prng_seed(&random, pg_prng_uint64(&pg_global_prng_state));
		seeded_in = MyProcPid;
	}
	halves[0] =
		pg_hton64((micros / 1000) << 16 | 0x7000 | micros % 1000 * 4096 / 1000);
	halves[1] = pg_hton64(UINT64CONST(1) << 63 | pg_prng_uint64(&random) >> 2);
	memcpy(id.data, halves, UUID_LEN);
	return id;
}

static pg_crc32c
checksum(const char *bytes, uint32 len)
{
	const size_t start = offsetof(McpEntryHeader, len);
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, bytes + start, len - start);
	FIN_CRC32C(crc);
	return crc;
}

void
mcp_entry_stamp(char *bytes, TimestampTz at, int32 count)
{
	McpEntryHeader header;

	memcpy(&header, bytes, sizeof(header));
	header.count = count;
	header.key.at = at;
	header.key.id = new_id(at);
	memcpy(bytes, &header, sizeof(header));
	header.checksum = checksum(bytes, header.len);
	memcpy(bytes, &header, sizeof(header));
}

/* Are there just the strings that the header promises? */
static bool
has_its_strings(const McpEntry *entry)
{
	const char *string = entry->strings;
	const char *end = string + entry->header.len - sizeof(McpEntryHeader);
	uint64 expected = entry->header.ntables;

	for (size_t i = 0; i < lengthof(string_fields); i++)
		expected += entry->header.present >> i & 1;
	for (; expected > 0; expected--)
	{
		string = memchr(string, '\0', end - string);
		if (string == NULL)
			return false;
		string++;
	}
	return string == end;
}

static bool
read_entry(const char *bytes, size_t available, McpEntry *entry)
{
	const McpEntryHeader *header = &entry->header;

	if (available < sizeof(*header) || memcmp(bytes, magic, sizeof(magic)) != 0)
		return false;
	memcpy(&entry->header, bytes, sizeof(*header));
	entry->strings = bytes + sizeof(*header);
	return header->len >= sizeof(*header) && header->len <= available &&
		   EQ_CRC32C(header->checksum, checksum(bytes, header->len)) &&
		   header->outcome < lengthof(outcome_names) && has_its_strings(entry);
}

bool
mcp_entry_next(StringInfo bytes, McpEntry *entry, size_t *damaged)
{
	for (; bytes->cursor < bytes->len; bytes->cursor++, ++*damaged)
	{
		if (read_entry(bytes->data + bytes->cursor, bytes->len - bytes->cursor,
					   entry))
		{
			bytes->cursor += (int) entry->header.len;
			return true;
		}
	}
	return false;
}

void
mcp_entry_log(const char *bytes)
{
	const char *string = bytes + sizeof(McpEntryHeader);
	McpEntryHeader header;
	StringInfoData line;

	memcpy(&header, bytes, sizeof(header));
	initStringInfo(&line);
	for (size_t i = 0; i < lengthof(string_fields); i++)
	{
		if ((header.present >> i & 1) == 0)
			continue;
		appendStringInfo(&line, " %s=", string_fields[i].name);
		escape_json(&line, string);
		string += strlen(string) + 1;
	}
	ereport(LOG,
			(errmsg("mcpsql audit: outcome=%s count=%d%s",
					outcome_names[header.outcome], header.count, line.data),
			 errhidestmt(true)));
	pfree(line.data);
}

int
mcp_entry_compare(const McpEntryKey *a, const McpEntryKey *b)
{
	if (a->at != b->at)
		return a->at < b->at ? -1 : 1;
	return memcmp(a->id.data, b->id.data, UUID_LEN);
}

void
mcp_entry_check_shape(TupleDesc desc)
{
	bool same = desc->natts == MCP_AUDIT_COLUMNS;

	for (int i = 0; same && i < MCP_AUDIT_COLUMNS; i++)
		same = TupleDescAttr(desc, i)->atttypid ==
			   (OidIsValid(column_types[i]) ? column_types[i] : TEXTOID);
	if (!same)
		ereport(ERROR,
				(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				 errmsg("columns of table \"%s\" are not as mcpsql made them",
						"mcpsql_store.audit")));
}

/*
 * Take the next string as text.  A process outside the database cannot know
 * its encoding, so bytes that are not valid in it become question marks.
 */
static Datum
take_text(const char **strings, bool ascii)
{
	int len = (int) strlen(*strings);
	text *result = cstring_to_text_with_len(*strings, len);
	char *data = VARDATA(result);
	int valid = 0;

	while (!ascii &&
		   (valid += pg_encoding_verifymbstr(GetDatabaseEncoding(),
											 data + valid, len - valid)) < len)
		data[valid++] = '?';
	*strings += len + 1;
	return PointerGetDatum(result);
}

/* One look at all the strings is much faster than verifying each. */
static bool
is_all_ascii(const McpEntry *entry)
{
	size_t len = entry->header.len - sizeof(McpEntryHeader);
	uint64 seen = 0;
	uint64 word;
	size_t i = 0;

	for (; i + sizeof(word) <= len; i += sizeof(word))
	{
		memcpy(&word, entry->strings + i, sizeof(word));
		seen |= word;
	}
	for (; i < len; i++)
		seen |= (unsigned char) entry->strings[i];
	return (seen & UINT64CONST(0x8080808080808080)) == 0;
}

/* Take the next string as an inet, less any IPv6 zone; false if it is none. */
static bool
take_address(const char **strings, Datum *value)
{
	char *text = pnstrdup(*strings, strcspn(*strings, "%"));
	inet *address = palloc0(sizeof(inet));
	bool ipv6 = strchr(text, ':') != NULL;

	*strings += strlen(*strings) + 1;
	ip_family(address) = ipv6 ? PGSQL_AF_INET6 : PGSQL_AF_INET;
	ip_bits(address) = ip_maxbits(address);
	SET_INET_VARSIZE(address);
	*value = InetPGetDatum(address);
	return inet_pton(ipv6 ? AF_INET6 : AF_INET, text, ip_addr(address)) == 1;
}

static Datum
take_tables(const char **strings, uint32 count, bool ascii)
{
	Datum *names = palloc(count * sizeof(Datum));

	for (uint32 i = 0; i < count; i++)
		names[i] = take_text(strings, ascii);
	return PointerGetDatum(
		construct_array(names, (int) count, TEXTOID, -1, false, TYPALIGN_INT));
}

void
mcp_entry_row(const McpEntry *entry, Datum *values, bool *nulls)
{
	const McpEntryHeader *header = &entry->header;
	const char *strings = entry->strings;
	bool ascii = is_all_ascii(entry);
	pg_uuid_t *id = palloc(sizeof(pg_uuid_t));

	memset(values, 0, MCP_AUDIT_COLUMNS * sizeof(Datum));
	memset(nulls, false, MCP_AUDIT_COLUMNS * sizeof(bool));
	for (size_t i = 0; i < lengthof(string_fields); i++)
	{
		int column = string_fields[i].column;

		if ((header->present >> i & 1) == 0)
			nulls[column] = true;
		else if (column == COLUMN_CLIENT_ADDR)
			nulls[column] = !take_address(&strings, &values[column]);
		else
			values[column] = take_text(&strings, ascii);
	}
	nulls[COLUMN_TABLES] = header->ntables == 0;
	if (header->ntables > 0)
		values[COLUMN_TABLES] = take_tables(&strings, header->ntables, ascii);

	*id = header->key.id;
	values[COLUMN_ID] = UUIDPGetDatum(id);
	values[COLUMN_AT] = TimestampTzGetDatum(header->key.at);
	values[COLUMN_OUTCOME] =
		CStringGetTextDatum(outcome_names[header->outcome]);
	values[COLUMN_CONTAINS_CTE] = BoolGetDatum((header->flags & FLAG_CTE) != 0);
	values[COLUMN_CONTAINS_SUBQUERY] =
		BoolGetDatum((header->flags & FLAG_SUBQUERY) != 0);
	values[COLUMN_COUNT] = Int32GetDatum(header->count);

	values[COLUMN_DURATION_MS] = Float8GetDatum(header->duration_ms);
	nulls[COLUMN_DURATION_MS] = header->duration_ms < 0;
	values[COLUMN_RETURNED_ROWS] = Int64GetDatum(header->returned_rows);
	nulls[COLUMN_RETURNED_ROWS] = header->returned_rows < 0;
	values[COLUMN_AFFECTED_ROWS] = Int64GetDatum(header->affected_rows);
	nulls[COLUMN_AFFECTED_ROWS] = header->affected_rows < 0;
}
