/*
 * odata.c
 *		Parsing OData filters.
 *
 *		condition	all ("or" all)*
 *		all			negation ("and" negation)*
 *		negation	"not" negation | comparison
 *		comparison	value [operator value | ["not"] "in" list |
 *						   "is" ["not"] "null"]
 *		value		"(" condition ")" | call | literal | field
 *		call		function "(" value ["," value] ")"
 *
 * Models mix in SQL, so its comparison signs and null tests are accepted too.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"

#include "tools/records/odata.h"

#define SPACES " \t\r\n\f\v"
#define DIGITS "0123456789"
#define SIGNS "=<>!"
constexpr int UUID_LENGTH = 36;
constexpr int SHOWN_BYTES = 40;

typedef enum TokenKind
{
	TOKEN_END,
	TOKEN_WORD,		   /* also a run of comparison signs */
	TOKEN_PUNCTUATION, /* one of ( ) , */
	TOKEN_STRING,
	TOKEN_QUOTED_NAME
} TokenKind;

typedef struct Parser
{
	const char *text;
	bool policy;
	int depth;
	int conditions;

	/* The token under the cursor, quotes included. */
	TokenKind kind;
	const char *start;
	size_t len;
} Parser;

typedef struct Keyword
{
	const char *word;
	McpFilterKind kind;
} Keyword;

static const Keyword operators[] = {
	{"eq", MCP_FILTER_EQ},	{"ne", MCP_FILTER_NE},	{"gt", MCP_FILTER_GT},
	{"ge", MCP_FILTER_GE},	{"lt", MCP_FILTER_LT},	{"le", MCP_FILTER_LE},
	{"=", MCP_FILTER_EQ},	{"==", MCP_FILTER_EQ},	{"<>", MCP_FILTER_NE},
	{"!=", MCP_FILTER_NE},	{">", MCP_FILTER_GT},	{">=", MCP_FILTER_GE},
	{"<", MCP_FILTER_LT},	{"<=", MCP_FILTER_LE},	{"neq", MCP_FILTER_NE},
	{"gte", MCP_FILTER_GE}, {"lte", MCP_FILTER_LE}, {NULL}};

static const Keyword functions[] = {
	{"contains", MCP_FILTER_CONTAINS}, {"startswith", MCP_FILTER_STARTSWITH},
	{"endswith", MCP_FILTER_ENDSWITH}, {"tolower", MCP_FILTER_TOLOWER},
	{"toupper", MCP_FILTER_TOUPPER},   {NULL}};

static McpFilter *parse_condition(Parser *parser);

[[noreturn]] static void
syntax_error(const Parser *parser, const char *problem)
{
	const char *place = "at its end";

	if (parser->kind != TOKEN_END)
		place = psprintf(
			"at character %d, near \"%.*s\"",
			pg_mbstrlen_with_len(parser->text,
								 (int) (parser->start - parser->text)) +
				1,
			pg_mbcliplen(parser->start, (int) parser->len, SHOWN_BYTES),
			parser->start);
	ereport(
		ERROR,
		(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		 errmsg("invalid filter %s: %s", place, problem),
		 errhint(
			 "Use eq, ne, gt, ge, lt, le, in (...), and, or, not, contains(field, 'x'), startswith, endswith, tolower and toupper. Put text in single quotes, and a field name with spaces in double quotes.")));
}

static void
refuse_size(const char *what, int limit)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("filter has more than %d %s", limit, what)));
}

/* A quote stands for itself when doubled. */
static void
scan_quoted(Parser *parser)
{
	char quote = *parser->start;
	const char *end = parser->start;

	parser->kind = quote == '"' ? TOKEN_QUOTED_NAME : TOKEN_STRING;
	do
	{
		end = strchr(end + 1, quote);
		if (end == NULL)
		{
			parser->len = strlen(parser->start);
			syntax_error(parser, "the quote is not closed");
		}
		end++;
	} while (*end == quote);
	parser->len = end - parser->start;
}

static void
advance(Parser *parser)
{
	const char *start = parser->start + parser->len;

	start += strspn(start, SPACES);
	parser->start = start;
	parser->kind = TOKEN_WORD;
	if (*start == '\0')
	{
		parser->kind = TOKEN_END;
		parser->len = 0;
	}
	else if (*start == '\'' || *start == '"')
		scan_quoted(parser);
	else if (*start == '(' || *start == ')' || *start == ',')
	{
		parser->kind = TOKEN_PUNCTUATION;
		parser->len = 1;
	}
	else if (strchr(SIGNS, *start) != NULL)
		parser->len = strspn(start, SIGNS);
	else
		parser->len = strcspn(start, SPACES SIGNS "(),'\"");
}

/* Is the token this keyword or punctuation? */
static bool
at(const Parser *parser, const char *word)
{
	return strlen(word) == parser->len &&
		   pg_strncasecmp(parser->start, word, parser->len) == 0;
}

static bool
take(Parser *parser, const char *word)
{
	if (!at(parser, word))
		return false;
	advance(parser);
	return true;
}

static void
expect(Parser *parser, const char *word)
{
	if (!take(parser, word))
		syntax_error(parser, psprintf("expected \"%s\"", word));
}

static const Keyword *
find_keyword(const Parser *parser, const Keyword *keywords)
{
	for (; keywords->word != NULL; keywords++)
		if (at(parser, keywords->word))
			return keywords;
	return NULL;
}

static void
descend(Parser *parser)
{
	if (++parser->depth > MCP_FILTER_MAX_DEPTH)
		refuse_size("levels of nesting", MCP_FILTER_MAX_DEPTH);
}

static McpFilter *
make_filter(McpFilterKind kind, List *args)
{
	McpFilter *filter = palloc0(sizeof(McpFilter));

	filter->kind = kind;
	filter->args = args;
	return filter;
}

static char *
unquote(const Parser *parser)
{
	char *text = palloc(parser->len);
	char *to = text;

	for (size_t i = 1; i < parser->len - 1; i++)
	{
		*to++ = parser->start[i];
		if (parser->start[i] == parser->start[0])
			i++;
	}
	*to = '\0';
	return text;
}

static bool
is_number(const char *word)
{
	size_t digits;

	word += *word == '-' || *word == '+';
	digits = strspn(word, DIGITS);
	word += digits;
	if (*word == '.')
	{
		size_t decimals = strspn(word + 1, DIGITS);

		digits += decimals;
		word += decimals + 1;
	}
	if (digits > 0 && (*word == 'e' || *word == 'E'))
	{
		word++;
		word += *word == '-' || *word == '+';
		digits = strspn(word, DIGITS);
		word += digits;
	}
	return digits > 0 && *word == '\0';
}

/* Only the shape counts: the field's type will judge the value. */
static bool
is_bare_value(const char *word)
{
	size_t len = strlen(word);

	if (len == UUID_LENGTH && word[8] == '-' &&
		strspn(word, DIGITS "abcdefABCDEF-") == len)
		return true;
	return strspn(word, DIGITS) > 0 && strpbrk(word, "-:/") != NULL &&
		   strspn(word, DIGITS "-+:./TZtz") == len;
}

/* In a policy every name says what it names. */
static void
classify_policy_name(const Parser *parser, McpFilter *name)
{
	if (strncmp(name->text, "@item.", strlen("@item.")) == 0)
		name->text += strlen("@item.");
	else if (strncmp(name->text, "@claims.", strlen("@claims.")) == 0)
	{
		name->kind = MCP_FILTER_CLAIM;
		name->text += strlen("@claims.");
	}
	else if (name->text[0] == '@')
		syntax_error(parser, "expected @item.name or @claims.name");
	if (name->text[0] == '\0')
		syntax_error(parser, "the name is missing");
}

/* A literal or a name. */
static McpFilter *
parse_leaf(Parser *parser)
{
	McpFilter *leaf = make_filter(MCP_FILTER_FIELD, NIL);

	if (parser->kind == TOKEN_STRING || parser->kind == TOKEN_QUOTED_NAME)
	{
		if (parser->kind == TOKEN_STRING)
			leaf->kind = MCP_FILTER_STRING;
		leaf->text = unquote(parser);
		leaf->quoted = true;
	}
	else if (parser->kind != TOKEN_WORD || strchr(SIGNS, *parser->start))
		syntax_error(parser, "expected a field or a value");
	else if (at(parser, "true") || at(parser, "false"))
	{
		leaf->kind = MCP_FILTER_BOOLEAN;
		leaf->text = pstrdup(at(parser, "true") ? "true" : "false");
	}
	else
	{
		leaf->text = pnstrdup(parser->start, parser->len);
		if (at(parser, "null"))
			leaf->kind = MCP_FILTER_NULL;
		else if (is_number(leaf->text))
			leaf->kind = MCP_FILTER_NUMBER;
		else if (is_bare_value(leaf->text))
			leaf->kind = MCP_FILTER_BARE;
		else if (parser->policy)
			classify_policy_name(parser, leaf);
	}
	advance(parser);
	return leaf;
}

static bool
at_call(const Parser *parser)
{
	const char *next = parser->start + parser->len;

	return parser->kind == TOKEN_WORD && next[strspn(next, SPACES)] == '(';
}

static McpFilter *
parse_value(Parser *parser)
{
	McpFilter *value;

	if (!at(parser, "(") && !at_call(parser))
		return parse_leaf(parser);

	descend(parser);
	if (take(parser, "("))
		value = parse_condition(parser);
	else
	{
		const Keyword *function = find_keyword(parser, functions);

		if (function == NULL)
			syntax_error(parser, "there is no such function");
		advance(parser);
		expect(parser, "(");
		value = make_filter(function->kind, list_make1(parse_value(parser)));
		if (function->kind != MCP_FILTER_TOLOWER &&
			function->kind != MCP_FILTER_TOUPPER)
		{
			expect(parser, ",");
			value->args = lappend(value->args, parse_value(parser));
		}
		if (((McpFilter *) linitial(value->args))->kind == MCP_FILTER_NULL ||
			((McpFilter *) llast(value->args))->kind == MCP_FILTER_NULL)
			syntax_error(parser, "a function cannot take null");
	}
	expect(parser, ")");
	parser->depth--;
	return value;
}

static McpFilter *
parse_list(Parser *parser, McpFilter *value)
{
	McpFilter *in = make_filter(MCP_FILTER_IN, list_make1(value));

	expect(parser, "(");
	if (take(parser, ")"))
		return in;
	do
	{
		Parser before = *parser;

		in->args = lappend(in->args, parse_leaf(parser));
		if (!mcp_filter_is_literal(llast(in->args)))
			syntax_error(&before, "a list can hold only literal values");
	} while (take(parser, ","));
	expect(parser, ")");
	return in;
}

static McpFilter *
parse_comparison(Parser *parser)
{
	bool grouped = at(parser, "(");
	McpFilter *left = parse_value(parser);
	const Keyword *sign = find_keyword(parser, operators);

	/* Parentheses around a condition do not make it two. */
	if (!grouped && ++parser->conditions > MCP_FILTER_MAX_CONDITIONS)
		refuse_size("conditions", MCP_FILTER_MAX_CONDITIONS);
	if (sign != NULL)
	{
		Parser before = *parser;
		McpFilter *right;

		advance(parser);
		right = parse_value(parser);
		if (sign->kind != MCP_FILTER_EQ && sign->kind != MCP_FILTER_NE &&
			(left->kind == MCP_FILTER_NULL || right->kind == MCP_FILTER_NULL))
			syntax_error(&before, "only eq and ne can compare with null");
		return make_filter(sign->kind, list_make2(left, right));
	}
	if (take(parser, "in"))
		return parse_list(parser, left);
	if (take(parser, "not"))
	{
		expect(parser, "in");
		return make_filter(MCP_FILTER_NOT,
						   list_make1(parse_list(parser, left)));
	}
	if (take(parser, "is"))
	{
		McpFilterKind kind =
			take(parser, "not") ? MCP_FILTER_NE : MCP_FILTER_EQ;

		if (!at(parser, "null"))
			syntax_error(parser, "expected \"null\"");
		return make_filter(kind, list_make2(left, parse_leaf(parser)));
	}
	return left;
}

static McpFilter *
parse_negation(Parser *parser)
{
	McpFilter *negation;

	if (!take(parser, "not"))
		return parse_comparison(parser);
	descend(parser);
	negation = make_filter(MCP_FILTER_NOT, list_make1(parse_negation(parser)));
	parser->depth--;
	return negation;
}

/* A chain is one flat node, so that its length adds no depth. */
static McpFilter *
parse_chain(Parser *parser, const char *word, McpFilterKind kind,
			McpFilter *(*parse_link)(Parser *parser))
{
	McpFilter *first = parse_link(parser);
	McpFilter *chain;

	if (!at(parser, word))
		return first;
	chain = make_filter(kind, list_make1(first));
	while (take(parser, word))
		chain->args = lappend(chain->args, parse_link(parser));
	return chain;
}

static McpFilter *
parse_all(Parser *parser)
{
	return parse_chain(parser, "and", MCP_FILTER_AND, parse_negation);
}

static McpFilter *
parse_condition(Parser *parser)
{
	return parse_chain(parser, "or", MCP_FILTER_OR, parse_all);
}

McpFilter *
mcp_filter_parse(const char *text, bool policy)
{
	Parser parser = {.text = text, .policy = policy, .start = text};
	McpFilter *filter;

	if (strnlen(text, MCP_FILTER_MAX_BYTES + 1) > MCP_FILTER_MAX_BYTES)
		refuse_size("bytes", MCP_FILTER_MAX_BYTES);
	advance(&parser);
	filter = parse_condition(&parser);
	if (parser.kind != TOKEN_END)
		syntax_error(&parser, "expected an operator");
	return filter;
}

bool
mcp_filter_operator(const char *word, McpFilterKind *kind)
{
	const Keyword *found =
		find_keyword(&(Parser) {.start = word, .len = strlen(word)}, operators);

	if (found != NULL)
		*kind = found->kind;
	return found != NULL;
}
