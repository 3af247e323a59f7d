/*
 * out.c
 *		Escaping text into the reply.
 *
 * A string inside a quoted result is two JSON strings deep.  Both layers of
 * escapes are written in one pass.
 */
#include "postgres.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "port/pg_bitutils.h"

#include "encode/cursor.h"

/* Room is made for the worst case, so long text goes in pieces. */
constexpr int PIECE_SIZE = 1024;

/* A control character two layers deep: \\u001f */
constexpr int LONGEST_ESCAPE = 7;

const char mcp_digit_pairs[] = "00010203040506070809"
							   "10111213141516171819"
							   "20212223242526272829"
							   "30313233343536373839"
							   "40414243444546474849"
							   "50515253545556575859"
							   "60616263646566676869"
							   "70717273747576777879"
							   "80818283848586878889"
							   "90919293949596979899";

/* What follows the backslash, as in the server's escape_json(). */
static const char short_escapes[128] = {
	['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n',  ['\r'] = 'r',
	['\t'] = 't', ['"'] = '"',	['\\'] = '\\',
};

static inline bool
needs_escape(unsigned char c)
{
	return c < ' ' || c == '"' || c == '\\';
}

/* Does any of these eight bytes need an escape? */
static inline bool
word_needs_escape(uint64 word)
{
	const uint64 ones = UINT64CONST(0x0101010101010101);

	/* A subtraction borrows into the top bit of a byte that is too small. */
	return (((word - ones * ' ') | ((word ^ (ones * '"')) - ones) |
			 ((word ^ (ones * '\\')) - ones)) &
			~word & (ones * 0x80)) != 0;
}

/*
 * Copy bytes up to the first that needs an escape, and return their number.
 * May write beyond them, but never more than "len" bytes.
 */
static inline size_t
copy_plain(char *to, const char *from, size_t len)
{
	size_t done = 0;

#ifdef __SSE2__
	for (; done + sizeof(__m128i) <= len; done += sizeof(__m128i))
	{
		__m128i bytes = _mm_loadu_si128((const __m128i *) (from + done));
		__m128i control =
			_mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(' ' - 1)), bytes);
		__m128i quote = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('"'));
		__m128i backslash = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
		int found = _mm_movemask_epi8(
			_mm_or_si128(control, _mm_or_si128(quote, backslash)));

		_mm_storeu_si128((__m128i *) (to + done), bytes);
		if (found != 0)
			return done + pg_rightmost_one_pos32(found);
	}
#endif

	/* The last word overlaps the one before it. */
	while (done < len && len >= sizeof(uint64))
	{
		size_t start = Min(done, len - sizeof(uint64));
		uint64 word;

		memcpy(&word, from + start, sizeof(word));
		if (word_needs_escape(word))
			break;
		memcpy(to + start, &word, sizeof(word));
		done = start + sizeof(word);
	}

	for (; done < len && !needs_escape(from[done]); done++)
		to[done] = from[done];
	return done;
}

/*
 * Write text under one layer of escapes, or two.  Adds the bytes that the
 * outermost layer took to *outer.
 */
static pg_attribute_always_inline char *
escape(char *cursor, const char *text, size_t len, bool twice, size_t *outer)
{
	const char *end = text + len;

	for (;;)
	{
		size_t plain = copy_plain(cursor, text, end - text);
		unsigned char c;

		cursor += plain;
		text += plain;
		if (text == end)
			return cursor;

		/* NOLINTNEXTLINE(*.ArrayBound): copy_plain() stops at the end */
		c = *text++;
		*cursor++ = '\\';
		++*outer;
		if (twice)
			*cursor++ = '\\';
		if (twice && c >= ' ')
		{
			*cursor++ = '\\';
			++*outer;
		}

		if (short_escapes[c] != '\0')
			*cursor++ = short_escapes[c];
		else
		{
			*cursor++ = 'u';
			cursor = mcp_cursor_pair(cursor, 0);
			*cursor++ = (char) ('0' + (c >> 4));
			*cursor++ = "0123456789abcdef"[c & 15];
			*outer += twice ? 0 : 4;
		}
	}
}

static void
append_escaped(McpOut *out, const char *text, size_t len, bool twice)
{
	while (len > 0)
	{
		int piece = (int) Min(len, PIECE_SIZE);
		char *cursor = mcp_cursor_open(out, piece * LONGEST_ESCAPE);
		size_t outer = 0;

		cursor = escape(cursor, text, piece, twice, &outer);
		mcp_cursor_close(out, cursor, out->quoted ? outer : 0);
		text += piece;
		len -= piece;
	}
}

void
mcp_out_init(McpOut *out, bool quoted)
{
	initStringInfo(&out->buf);
	out->quoted = quoted;
	out->size = 0;
}

void
mcp_out_bytes(McpOut *out, const char *text, size_t len)
{
	if (out->quoted)
		append_escaped(out, text, len, false);
	else
	{
		appendBinaryStringInfo(&out->buf, text, (int) len);
		out->size += len;
	}
}

void
mcp_out_text(McpOut *out, const char *text)
{
	mcp_out_bytes(out, text, strlen(text));
}

void
mcp_out_printf(McpOut *out, const char *format, ...)
{
	StringInfoData text;

	initStringInfo(&text);
	for (;;)
	{
		va_list args;
		int needed;

		va_start(args, format);
		needed = appendStringInfoVA(&text, format, args);
		va_end(args);
		if (needed == 0)
			break;
		enlargeStringInfo(&text, needed);
	}
	mcp_out_bytes(out, text.data, text.len);
	pfree(text.data);
}

void
mcp_out_counted_string(McpOut *out, const char *string, size_t len)
{
	if (likely(len <= PIECE_SIZE))
	{
		char *cursor = mcp_cursor_open_string(out, (int) len * LONGEST_ESCAPE);
		size_t outer = 2;

		cursor = escape(cursor, string, len, out->quoted, &outer);
		mcp_cursor_close(out, mcp_cursor_quote(out, cursor),
						 out->quoted ? outer : 0);
	}
	else
	{
		mcp_out_text(out, "\"");
		append_escaped(out, string, len, out->quoted);
		mcp_out_text(out, "\"");
	}
}

void
mcp_out_string(McpOut *out, const char *string)
{
	if (string == NULL)
		mcp_out_literal(out, "null");
	else
		mcp_out_counted_string(out, string, strlen(string));
}

McpOutMark
mcp_out_mark(const McpOut *out)
{
	return (McpOutMark) {.len = out->buf.len, .size = out->size};
}

void
mcp_out_rewind(McpOut *out, McpOutMark mark)
{
	Assert(mark.len <= out->buf.len);
	out->buf.len = mark.len;
	out->buf.data[mark.len] = '\0';
	out->size = mark.size;
}
