/*
 * template.c
 *		Turning the {{name}} marks of a tool's SQL into parameters.
 *
 * The server's lexer says where tokens are, so a mark in a comment is no mark.
 * SQL has no use for a brace outside quotes.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scanner.h"

#include "tools/custom/template.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define DIGITS "0123456789"
#define BLANKS " \t"

/* What may stand next to $1 without running into it. */
#define SEPARATORS " \t\r\n()[],;:=<>+-*/%|"

/* The length of the mark at "text", or 0 if there is none. */
static size_t
read_mark(const char *text, char **name)
{
	const char *start;
	const char *end;
	size_t len;

	if (strncmp(text, "{{", 2) != 0)
		return 0;
	start = text + 2 + strspn(text + 2, BLANKS);
	len = strspn(start, LETTERS DIGITS);
	end = start + len + strspn(start + len, BLANKS);
	if (strspn(start, LETTERS) == 0 || len >= NAMEDATALEN ||
		strncmp(end, "}}", 2) != 0)
		return 0;
	*name = pnstrdup(start, len);
	return end + 2 - text;
}

static int
error_position(const char *sql, int offset)
{
	internalerrquery(sql);
	return internalerrposition(pg_mbstrlen_with_len(sql, offset) + 1);
}

/* Refuse a token that its author probably took for a parameter. */
static void
check_token(const char *token, const char *sql, int offset)
{
	char *name;

	if (token[0] == '$' && strspn(token + 1, DIGITS) > 0)
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("cannot use a numbered parameter in a tool"),
						errhint("Write {{name}} instead."),
						error_position(sql, offset)));

	for (const char *brace = strchr(token, '{'); brace != NULL;
		 brace = strchr(brace + 1, '{'))
	{
		if (read_mark(brace, &name) > 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_SYNTAX_ERROR),
				 errmsg("cannot use parameter \"%s\" inside quotes", name),
				 errhint(
					 "Write it without quotes, and join it to other text with ||."),
				 error_position(sql, offset + (int) (brace - token))));
	}
}

/* The number of the parameter with that name, which may be a new one. */
static int
number_of(List **names, char *name)
{
	ListCell *cell;

	foreach(cell, *names)
	{
		const char *known = lfirst(cell);

		if (strcmp(known, name) == 0)
			return foreach_current_index(cell) + 1;

		/* Arguments are matched in any letter case. */
		if (pg_strcasecmp(known, name) == 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_AMBIGUOUS_PARAMETER),
				 errmsg(
					 "parameters \"%s\" and \"%s\" differ only in letter case",
					 known, name)));
	}
	if (list_length(*names) == MCP_TEMPLATE_MAX_NAMES)
		ereport(ERROR, (errcode(ERRCODE_TOO_MANY_ARGUMENTS),
						errmsg("a tool cannot have more than %d parameters",
							   MCP_TEMPLATE_MAX_NAMES)));
	*names = lappend(*names, name);
	return list_length(*names);
}

static void
append_parameter(StringInfo statement, int number, char next)
{
	bool apart_before =
		statement->len == 0 ||
		strchr(SEPARATORS, statement->data[statement->len - 1]) != NULL;
	bool apart_after = next == '\0' || strchr(SEPARATORS, next) != NULL;

	appendStringInfo(statement, "%s$%d%s", apart_before ? "" : " ", number,
					 apart_after ? "" : " ");
}

McpTemplate
mcp_template_parse(const char *sql)
{
	core_yy_extra_type lexer;
	core_yyscan_t scanner =
		scanner_init(sql, &lexer, &ScanKeywords, ScanKeywordTokens);
	core_YYSTYPE value;
	YYLTYPE offset;
	StringInfoData statement;
	List *names = NIL;
	int copied = 0;
	int token;

	lexer.escape_string_warning = false;
	initStringInfo(&statement);
	while ((token = core_yylex(&value, &offset, scanner)) != 0)
	{
		char *name;
		size_t len;

		CHECK_FOR_INTERRUPTS();
		if (offset < copied)
			continue;
		if (token != '{')
		{
			/* The lexer keeps a zero byte after the current token. */
			check_token(lexer.scanbuf + offset, sql, offset);
			continue;
		}

		len = read_mark(sql + offset, &name);
		if (len == 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_SYNTAX_ERROR), errmsg("malformed parameter"),
				 errhint(
					 "Write {{name}}, with up to %d ASCII letters, digits and underscores, and no digit first.",
					 NAMEDATALEN - 1),
				 error_position(sql, offset)));
		appendBinaryStringInfo(&statement, sql + copied, offset - copied);
		copied = offset + (int) len;
		append_parameter(&statement, number_of(&names, name), sql[copied]);
	}
	scanner_finish(scanner);
	appendStringInfoString(&statement, sql + copied);
	return (McpTemplate) {statement.data, names};
}
