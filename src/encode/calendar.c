/*
 * calendar.c
 *		Dates and timestamps as JSON.
 *
 * We format the years with four digits, and leave the rest to the server.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "pgtime.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/json.h"

#include "encode/value.h"

/* 1000-01-01 and 9999-01-01: no zone shifts these out of four digits. */
constexpr int FIRST_DAY = -365242;
constexpr int LAST_DAY = 2921575;

/*
 * Time is cut into spans of twelve days.  For each span recently met we keep
 * the zone's offset, or the fact that it changes within the span.
 */
constexpr int SPAN_BITS = 20;
constexpr int SPANS_KEPT = 512;
constexpr int32 OFFSET_VARIES = PG_INT32_MIN;

typedef struct ZoneSpan
{
	const pg_tz *zone; /* the server never frees or changes one */
	uint32 number;
	int32 offset;
} ZoneSpan;

static ZoneSpan zone_spans[SPANS_KEPT];

/* Here a time is a count of seconds since FIRST_DAY. */
static pg_time_t
unix_time(uint64 seconds)
{
	return (pg_time_t) seconds +
		   (pg_time_t) (FIRST_DAY + POSTGRES_EPOCH_JDATE - UNIX_EPOCH_JDATE) *
			   SECS_PER_DAY;
}

static int32
look_up_offset(pg_time_t time)
{
	return (int32) pg_localtime(&time, session_timezone)->tm_gmtoff;
}

static void
load_span(ZoneSpan *span, uint32 number)
{
	pg_time_t start = unix_time((uint64) number << SPAN_BITS);
	pg_time_t change;
	long before;
	long after;
	int before_dst;
	int after_dst;
	int found = pg_next_dst_boundary(&start, &before, &before_dst, &change,
									 &after, &after_dst, session_timezone);

	span->zone = session_timezone;
	span->number = number;
	if (found == 0 || (found == 1 && change >= start + (1 << SPAN_BITS)))
		span->offset = look_up_offset(start);
	else
		span->offset = OFFSET_VARIES;
}

/* Seconds east of Greenwich in the session's zone. */
static inline int32
zone_offset(uint64 seconds)
{
	uint32 number = (uint32) (seconds >> SPAN_BITS);
	ZoneSpan *span = &zone_spans[number % SPANS_KEPT];

	if (unlikely(span->number != number || span->zone != session_timezone))
		load_span(span, number);
	if (unlikely(span->offset == OFFSET_VARIES))
		return look_up_offset(unix_time(seconds));
	return span->offset;
}

static void
encode_with_server(Datum value, Oid type, McpOut *out)
{
	char text[MAXDATELEN + 1];

	mcp_out_string(out, JsonEncodeDateTime(text, value, type, NULL));
}

static inline char *
write_field(char *cursor, char separator, uint32 number)
{
	*cursor = separator;
	return mcp_cursor_pair(cursor + 1, number);
}

static inline char *
write_date(char *cursor, DateADT date)
{
	int year;
	int month;
	int day;

	j2date(date + POSTGRES_EPOCH_JDATE, &year, &month, &day);
	cursor = mcp_cursor_pair(cursor, (uint32) year / 100);
	cursor = mcp_cursor_pair(cursor, (uint32) year % 100);
	cursor = write_field(cursor, '-', month);
	return write_field(cursor, '-', day);
}

static inline char *
write_time(char *cursor, uint32 seconds, uint32 microseconds)
{
	cursor = write_field(cursor, 'T', seconds / SECS_PER_HOUR);
	cursor = write_field(cursor, ':', seconds / SECS_PER_MINUTE % 60);
	cursor = write_field(cursor, ':', seconds % SECS_PER_MINUTE);
	if (microseconds == 0)
		return cursor;

	cursor = write_field(cursor, '.', microseconds / 10000);
	cursor = mcp_cursor_pair(cursor, microseconds / 100 % 100);
	cursor = mcp_cursor_pair(cursor, microseconds % 100);
	while (cursor[-1] == '0')
		cursor--;
	return cursor;
}

static inline char *
write_offset(char *cursor, int32 offset)
{
	uint32 seconds = abs(offset);

	cursor =
		write_field(cursor, offset < 0 ? '-' : '+', seconds / SECS_PER_HOUR);
	cursor = write_field(cursor, ':', seconds / SECS_PER_MINUTE % 60);
	if (seconds % SECS_PER_MINUTE != 0)
		cursor = write_field(cursor, ':', seconds % SECS_PER_MINUTE);
	return cursor;
}

/* False, with nothing written, for a value that we leave to the server. */
static pg_attribute_always_inline bool
append_timestamp(McpOut *out, Timestamp time, bool zoned)
{
	uint64 microseconds;
	uint64 seconds;
	int32 offset = 0;
	char *cursor;

	if (unlikely(time < (FIRST_DAY + 1) * USECS_PER_DAY ||
				 time > LAST_DAY * USECS_PER_DAY))
		return false;
	microseconds = time - FIRST_DAY * USECS_PER_DAY;
	seconds = microseconds / USECS_PER_SEC;

	if (zoned)
	{
		/* A zone in POSIX form can be days away from Greenwich. */
		offset = zone_offset(seconds);
		if (unlikely(abs(offset) >= SECS_PER_DAY))
			return false;
		seconds += offset;
	}

	cursor = mcp_cursor_open_string(out, MAXDATELEN);
	cursor = write_date(cursor, FIRST_DAY + (DateADT) (seconds / SECS_PER_DAY));
	cursor = write_time(cursor, seconds % SECS_PER_DAY,
						microseconds % USECS_PER_SEC);
	if (zoned)
		cursor = write_offset(cursor, offset);
	mcp_cursor_close_string(out, cursor);
	return true;
}

void
mcp_encode_date(McpValueEncoder *encoder, Datum value, McpOut *out,
				size_t limit)
{
	DateADT date = DatumGetDateADT(value);

	if (likely(date >= FIRST_DAY && date <= LAST_DAY))
		mcp_cursor_close_string(
			out, write_date(mcp_cursor_open_string(out, MAXDATELEN), date));
	else
		encode_with_server(value, DATEOID, out);
}

void
mcp_encode_timestamp(McpValueEncoder *encoder, Datum value, McpOut *out,
					 size_t limit)
{
	if (!append_timestamp(out, DatumGetTimestamp(value), false))
		encode_with_server(value, TIMESTAMPOID, out);
}

void
mcp_encode_timestamptz(McpValueEncoder *encoder, Datum value, McpOut *out,
					   size_t limit)
{
	if (!append_timestamp(out, DatumGetTimestampTz(value), true))
		encode_with_server(value, TIMESTAMPTZOID, out);
}
