/*
 * number.c
 *		Integers, floats and numerics as JSON.
 */
#include "postgres.h"

#include <math.h>

#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/numeric.h"

#include "compat.h"
#include "encode/value.h"

/* Up to here a reader that parses numbers as doubles loses nothing. */
constexpr int64 MAX_EXACT_INTEGER = INT64CONST(1) << 53;

/*
 * The short form of a numeric: a 16-bit header, then 16-bit groups of four
 * decimal digits.  No header file describes it, but it is the on-disk format,
 * which pg_upgrade keeps fixed.  The first group counts 10000^weight.
 */
#define IS_SHORT_FORM(header) (((header) >> 14) == 2)
#define SHORT_IS_NEGATIVE(header) (((header) >> 13) & 1)
#define SHORT_SCALE(header) (((header) >> 7) & 63)
#define SHORT_WEIGHT(header) (((header) % 64) - ((header) & (1 << 6)))
constexpr int GROUP_DIGITS = 4;

static inline void
append_integer(McpOut *out, int64 number)
{
	char *cursor = mcp_cursor_open(out, MAXINT8LEN + 1);

	mcp_cursor_close(out, cursor + pg_lltoa(number, cursor), 0);
}

void
mcp_encode_int2(McpValueEncoder *encoder, Datum value, McpOut *out,
				size_t limit)
{
	append_integer(out, DatumGetInt16(value));
}

void
mcp_encode_int4(McpValueEncoder *encoder, Datum value, McpOut *out,
				size_t limit)
{
	append_integer(out, DatumGetInt32(value));
}

void
mcp_encode_int8(McpValueEncoder *encoder, Datum value, McpOut *out,
				size_t limit)
{
	append_integer(out, DatumGetInt64(value));
}

void
mcp_encode_int8_column(McpValueEncoder *encoder, Datum value, McpOut *out,
					   size_t limit)
{
	int64 number = DatumGetInt64(value);

	if (likely(number >= -MAX_EXACT_INTEGER && number <= MAX_EXACT_INTEGER))
		append_integer(out, number);
	else
	{
		char *cursor = mcp_cursor_open_string(out, MAXINT8LEN + 1);

		mcp_cursor_close_string(out, cursor + pg_lltoa(number, cursor));
	}
}

/* NaN and the infinities are no JSON numbers, so they become strings. */
static inline void
append_digits(McpOut *out, const char *digits, int len, bool finite)
{
	if (likely(finite))
		mcp_out_plain(out, digits, len);
	else
		mcp_out_counted_string(out, digits, len);
}

void
mcp_encode_float4(McpValueEncoder *encoder, Datum value, McpOut *out,
				  size_t limit)
{
	float4 number = DatumGetFloat4(value);
	char digits[FLOAT_SHORTEST_DECIMAL_LEN];
	int len = float_to_shortest_decimal_bufn(number, digits);

	append_digits(out, digits, len, isfinite(number));
}

void
mcp_encode_float8(McpValueEncoder *encoder, Datum value, McpOut *out,
				  size_t limit)
{
	float8 number = DatumGetFloat8(value);
	char digits[DOUBLE_SHORTEST_DECIMAL_LEN];
	int len = double_to_shortest_decimal_bufn(number, digits);

	append_digits(out, digits, len, isfinite(number));
}

/* Groups that are not stored are zero.  Those that are may be unaligned. */
static inline uint32
group_at(const char *groups, int count, int index)
{
	uint16 group = 0;

	if (index >= 0 && index < count)
		memcpy(&group, groups + index * sizeof(uint16), sizeof(uint16));
	return group;
}

static inline char *
write_group(char *cursor, uint32 group)
{
	/* The second remainder only keeps a corrupt value inside the table. */
	cursor = mcp_cursor_pair(cursor, group / 100 % 100);
	return mcp_cursor_pair(cursor, group % 100);
}

static void
append_short_numeric(McpOut *out, uint16 header, const char *groups, int count)
{
	int weight = SHORT_WEIGHT(header);
	int scale = SHORT_SCALE(header);
	char *cursor =
		mcp_cursor_open(out, (Max(weight, 0) + 4) * GROUP_DIGITS + scale);

	if (SHORT_IS_NEGATIVE(header))
		*cursor++ = '-';
	cursor += pg_ultoa_n(weight < 0 ? 0 : group_at(groups, count, 0), cursor);
	for (int i = 1; i <= weight; i++)
		cursor = write_group(cursor, group_at(groups, count, i));

	if (scale > 0)
	{
		char *end = cursor + 1 + scale;

		*cursor++ = '.';
		for (int i = weight + 1; cursor < end; i++)
			cursor = write_group(cursor, group_at(groups, count, i));
		cursor = end;
	}
	mcp_cursor_close(out, cursor, 0);
}

void
mcp_encode_numeric(McpValueEncoder *encoder, Datum value, McpOut *out,
				   size_t limit)
{
	struct varlena *stored = (struct varlena *) DatumGetPointer(value);
	uint16 header;

	if (unlikely(VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored)))
		stored = PG_DETOAST_DATUM(value);
	memcpy(&header, VARDATA_ANY(stored), sizeof(header));

	if (likely(IS_SHORT_FORM(header)))
		append_short_numeric(
			out, header, VARDATA_ANY(stored) + sizeof(header),
			(int) (VARSIZE_ANY_EXHDR(stored) / sizeof(uint16)) - 1);
	else
	{
		Numeric number = DatumGetNumeric(PointerGetDatum(stored));
		char *digits = DatumGetCString(
			DirectFunctionCall1(numeric_out, NumericGetDatum(number)));

		append_digits(out, digits, (int) strlen(digits),
					  !numeric_is_nan(number) && !numeric_is_inf(number));
	}
}
