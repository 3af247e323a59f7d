/*
 * span.c
 *		Finding values in JSON text without building a tree.
 *
 * A call's arguments and id must pass through digit for digit.  jansson tells
 * no positions and refuses big integers, so it only decodes escapes here.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "base/json.h"
#include "base/span.h"

typedef struct Checker
{
	const char *at;
	bool too_deep;
} Checker;

static bool check_value(Checker *checker, int depth);

static inline const char *
skip_space(const char *at)
{
	while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
		at++;
	return at;
}

static inline bool
accept_char(Checker *checker, char expected)
{
	if (*checker->at != expected)
		return false;
	checker->at++;
	return true;
}

static inline bool
accept_token(Checker *checker, char expected)
{
	checker->at = skip_space(checker->at);
	return accept_char(checker, expected);
}

static bool
check_word(Checker *checker, const char *word)
{
	for (; *word != '\0'; word++)
		if (!accept_char(checker, *word))
			return false;
	return true;
}

static bool
check_digits(Checker *checker)
{
	const char *first = checker->at;

	while (*checker->at >= '0' && *checker->at <= '9')
		checker->at++;
	return checker->at > first;
}

static bool
check_number(Checker *checker)
{
	(void) accept_char(checker, '-');
	if (!accept_char(checker, '0') && !check_digits(checker))
		return false;
	if (accept_char(checker, '.') && !check_digits(checker))
		return false;
	if (!accept_char(checker, 'e') && !accept_char(checker, 'E'))
		return true;
	if (!accept_char(checker, '+'))
		(void) accept_char(checker, '-');
	return check_digits(checker);
}

/* The opening quote has been read. */
static bool
check_string(Checker *checker)
{
	const char *at = checker->at;

	while (*at != '"' && (unsigned char) *at >= ' ')
	{
		if (*at != '\\')
			at++;
		else if (at[1] == 'u' && isxdigit((unsigned char) at[2]) &&
				 isxdigit((unsigned char) at[3]) &&
				 isxdigit((unsigned char) at[4]) &&
				 isxdigit((unsigned char) at[5]))
			at += 6;
		else if (at[1] != '\0' && strchr("\"\\/bfnrt", at[1]) != NULL)
			at += 2;
		else
			break;
	}
	checker->at = at;
	return accept_char(checker, '"');
}

/* The opening bracket or brace has been read. */
static bool
check_container(Checker *checker, char closer, int depth)
{
	if (depth > MCP_MAX_JSON_DEPTH)
	{
		checker->too_deep = true;
		return false;
	}
	if (accept_token(checker, closer))
		return true;
	do
	{
		if (closer == '}' &&
			!(accept_token(checker, '"') && check_string(checker) &&
			  accept_token(checker, ':')))
			return false;
		if (!check_value(checker, depth))
			return false;
	} while (accept_token(checker, ','));
	return accept_char(checker, closer);
}

static bool
check_value(Checker *checker, int depth)
{
	if (accept_token(checker, '"'))
		return check_string(checker);
	if (accept_char(checker, '{'))
		return check_container(checker, '}', depth + 1);
	if (accept_char(checker, '['))
		return check_container(checker, ']', depth + 1);
	if (*checker->at == 't')
		return check_word(checker, "true");
	if (*checker->at == 'f')
		return check_word(checker, "false");
	if (*checker->at == 'n')
		return check_word(checker, "null");
	return check_number(checker);
}

const char *
mcp_span_parse(const char *text, size_t len, McpSpan *value)
{
	size_t valid = pg_encoding_verifymbstr(PG_UTF8, text, (int) len);
	Checker checker = {.at = text};

	if (valid < len)
		return psprintf("The body is not valid UTF-8 text at byte %zu.",
						valid + 1);

	/* Some editors save a byte-order mark, and curl sends it along. */
	if (strncmp(text, "\xEF\xBB\xBF", 3) == 0)
		checker.at += 3;
	value->start = skip_space(checker.at);
	if (*value->start == '\0')
		return pstrdup("The body is empty.");

	if (check_value(&checker, 0))
	{
		value->len = checker.at - value->start;
		checker.at = skip_space(checker.at);
		if (*checker.at == '\0')
			return NULL;
	}
	if (checker.too_deep)
		return psprintf("The JSON is nested more than %d levels deep.",
						MCP_MAX_JSON_DEPTH);
	if (*checker.at == '\0')
		return pstrdup("The JSON ends too early.");
	return psprintf("The body is not valid JSON at byte %zu.",
					(size_t) (checker.at - text) + 1);
}

/* The value that starts here, in text that has been checked. */
static McpSpan
value_at(const char *start)
{
	const char *at = start;
	int depth = 0;

	if (*at != '"' && *at != '{' && *at != '[')
		return (McpSpan) {start, strcspn(start, ",]} \t\r\n")};

	do
	{
		if (*at == '"')
		{
			for (at++; *at != '"'; at++)
				if (*at == '\\')
					at++;
		}
		else if (*at == '{' || *at == '[')
			depth++;
		else if (*at == '}' || *at == ']')
			depth--;
		at++;
	} while (depth > 0);
	return (McpSpan) {start, at - start};
}

/* What follows a value and the colon or comma after it. */
static const char *
after(McpSpan value)
{
	const char *at = skip_space(value.start + value.len);

	return *at == ',' || *at == ':' ? skip_space(at + 1) : at;
}

static inline bool
has_escapes(McpSpan string)
{
	return memchr(string.start, '\\', string.len) != NULL;
}

static inline bool
same_text(const char *bytes, size_t len, const char *text)
{
	return strncmp(bytes, text, len) == 0 && text[len] == '\0';
}

void
mcp_span_members(McpSpan object, int count, const char *const *names,
				 McpSpan *values)
{
	memset(values, 0, count * sizeof(McpSpan));
	if (!mcp_span_is_object(object))
		return;

	for (const char *at = skip_space(object.start + 1); *at == '"';)
	{
		McpSpan name = value_at(at);
		McpSpan value = value_at(after(name));
		char *decoded = has_escapes(name) ? mcp_span_string(name) : NULL;

		/* Of a repeated name the last counts, as in jsonb and JavaScript. */
		for (int i = 0; i < count; i++)
			if (decoded != NULL
					? strcmp(decoded, names[i]) == 0
					: same_text(name.start + 1, name.len - 2, names[i]))
				values[i] = value;
		if (decoded != NULL)
			pfree(decoded);
		at = after(value);
	}
}

McpSpan
mcp_span_member(McpSpan object, const char *name)
{
	McpSpan value;

	mcp_span_members(object, 1, &name, &value);
	return value;
}

bool
mcp_span_next(McpSpan array, McpSpan *element)
{
	const char *at =
		element->start == NULL ? skip_space(array.start + 1) : after(*element);

	if (*at == ']')
		return false;
	*element = value_at(at);
	return true;
}

char *
mcp_span_string(McpSpan value)
{
	char *text;
	json_t *decoded;

	if (!mcp_span_is_string(value))
		return NULL;

	/* Decoding never lengthens, and nothing may throw while jansson holds. */
	text = palloc(value.len);
	if (!has_escapes(value))
	{
		memcpy(text, value.start + 1, value.len - 2);
		text[value.len - 2] = '\0';
		return text;
	}
	decoded = json_loadb(value.start, value.len, JSON_DECODE_ANY, NULL);
	if (decoded == NULL)
	{
		pfree(text);
		return NULL;
	}
	strlcpy(text, json_string_value(decoded), value.len);
	json_decref(decoded);
	return text;
}

bool
mcp_span_is(McpSpan value, const char *text)
{
	char *decoded;
	bool same;

	if (!mcp_span_is_string(value))
		return false;
	if (!has_escapes(value))
		return same_text(value.start + 1, value.len - 2, text);
	decoded = mcp_span_string(value);
	if (decoded == NULL)
		return false;
	same = strcmp(decoded, text) == 0;
	pfree(decoded);
	return same;
}

bool
mcp_span_equal(McpSpan a, McpSpan b)
{
	return a.start != NULL && b.start != NULL && a.len == b.len &&
		   memcmp(a.start, b.start, a.len) == 0;
}

bool
mcp_span_is_integer(McpSpan value)
{
	return value.start != NULL &&
		   strspn(value.start, "-0123456789") == value.len;
}
