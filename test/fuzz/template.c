/*
 * template.c
 *		Finding the {{name}} marks in a custom tool's SQL.
 *
 * The server's lexer cannot be linked here, so a small one stands in for it.
 * test/client/custom-tools.test.js tries random templates on the real one.
 *
 * Sources: src/tools/custom/template.c
 */
#include "postgres.h"

#include "parser/scanner.h"

#include "fuzz.h"
#include "mb/pg_wchar.h"
#include "tools/custom/template.h"

const uint16 ScanKeywordTokens[1];

static const char *source;
static size_t position;

core_yyscan_t
scanner_init(const char *str, core_yy_extra_type *yyext,
			 const ScanKeywordList *keywordlist, const uint16 *keyword_tokens)
{
	source = str;
	position = 0;
	yyext->scanbuf = pstrdup(str);
	return yyext;
}

void
scanner_finish(core_yyscan_t yyscanner)
{
}

/* Knows quoted strings, words and single characters. */
int
core_yylex(core_YYSTYPE *lvalp, YYLTYPE *llocp, core_yyscan_t yyscanner)
{
	char *buffer = ((core_yy_extra_type *) yyscanner)->scanbuf;
	const char *token;
	size_t len;

	buffer[position] = source[position];
	position += strspn(source + position, " \t\n");
	token = source + position;
	if (*token == '\0')
		return 0;
	len = *token == '\'' ? 1 + strcspn(token + 1, "'")
						 : strspn(token, "abcdefABCDEF_$0123456789");
	len += len == 0 || (*token == '\'' && token[len] == '\'');
	*llocp = (YYLTYPE) position;
	position += len;
	buffer[position] = '\0';
	return (unsigned char) *token;
}

int
pg_mbstrlen_with_len(const char *mbstr, int len)
{
	fuzz_check(len >= 0 && (size_t) len < strlen(mbstr));
	return len;
}

int
internalerrquery(const char *query)
{
	return 0;
}

int
internalerrposition(int cursorpos)
{
	return 0;
}

void
fuzz_one(char *data, size_t size)
{
	McpTemplate template = mcp_template_parse(data);
	int count = list_length(template.names);
	bool quoted = false;

	fuzz_check(count <= MCP_TEMPLATE_MAX_NAMES);
	fuzz_check(count > 0 || strcmp(template.statement, data) == 0);
	for (int i = 0; i < count; i++)
	{
		fuzz_check(strstr(data, list_nth(template.names, i)) != NULL);
		fuzz_check(strstr(template.statement, psprintf("$%d", i + 1)) != NULL);
	}
	for (const char *c = template.statement; *c != '\0'; c++)
	{
		quoted ^= *c == '\'';
		fuzz_check(quoted || *c != '{');
	}
}
