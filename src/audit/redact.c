/*
 * redact.c
 *		Keeping keys and tokens out of what is stored.
 */
#include "postgres.h"

#include "audit/redact.h"
#include "base/credential.h"

#define HEX "0123456789abcdefABCDEF"
#define BASE64URL HEX "ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ-_"

/* Half of a key is too much to show, and is unlikely to be a table's name. */
constexpr int KEY_MIN_DIGITS = 32;

/* A token starts with a JSON object in base64: {" and a letter. */
#define TOKEN_PREFIX "eyJ"
constexpr int TOKEN_MIN_PART = 12;

constexpr int SHORTEST_CREDENTIAL = 2 * TOKEN_MIN_PART + 1;

/* The first credential of one kind in a text, and its end; or NULL. */
typedef const char *Finder(const char *text, const char **end);

static const char *
find_key(const char *text, const char **end)
{
	while ((text = strstr(text, MCP_CREDENTIAL_PREFIX)) != NULL)
	{
		const char *secret = text + strlen(MCP_CREDENTIAL_PREFIX);

		if (strspn(secret, HEX) >= KEY_MIN_DIGITS)
		{
			*end = secret + strspn(secret, HEX "_");
			break;
		}
		text = secret;
	}
	return text;
}

static const char *
find_token(const char *text, const char **end)
{
	while ((text = strstr(text, TOKEN_PREFIX)) != NULL)
	{
		const char *dot = text + strspn(text, BASE64URL);

		if (dot - text >= TOKEN_MIN_PART && *dot == '.' &&
			strspn(dot + 1, BASE64URL) >= TOKEN_MIN_PART)
		{
			*end = dot + strspn(dot, BASE64URL ".");
			break;
		}
		text = dot;
	}
	return text;
}

static void
append_without(StringInfo buffer, const char *text, Finder *find)
{
	const char *start;
	const char *end;

	while ((start = find(text, &end)) != NULL)
	{
		appendBinaryStringInfo(buffer, text, (int) (start - text));
		appendStringInfoString(buffer, "[redacted]");
		text = end;
	}
	appendStringInfoString(buffer, text);
}

void
mcp_append_redacted(StringInfo buffer, const char *text)
{
	size_t len = strlen(text);
	StringInfoData partly;

	if (len < SHORTEST_CREDENTIAL)
	{
		appendBinaryStringInfo(buffer, text, (int) len);
		return;
	}
	if (likely(strstr(text, TOKEN_PREFIX) == NULL))
	{
		append_without(buffer, text, find_key);
		return;
	}
	initStringInfo(&partly);
	append_without(&partly, text, find_token);
	append_without(buffer, partly.data, find_key);
	pfree(partly.data);
}
