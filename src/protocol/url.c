/*
 * url.c
 *		The parts of URLs, hosts and origins that the gateway looks at.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"

#include "protocol/url.h"

#define DIGITS "0123456789"
#define UNRESERVED                                                             \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "-._~"

static inline bool
consists_of(const char *text, const char *characters)
{
	return text[strspn(text, characters)] == '\0';
}

char *
mcp_lower_copy(const char *text, size_t len)
{
	char *copy = pnstrdup(text, len);

	for (char *at = copy; *at != '\0'; at++)
		*at = (char) pg_ascii_tolower((unsigned char) *at);
	return copy;
}

char *
mcp_authority_host(const char *authority)
{
	size_t len;

	if (authority[0] == '[')
	{
		len = 1 + strspn(authority + 1, DIGITS "abcdefABCDEF:.");
		if (authority[len++] != ']')
			return NULL;
	}
	else
		len = strspn(authority, UNRESERVED);

	if (len == 0 ||
		(authority[len] != '\0' &&
		 (authority[len] != ':' || !consists_of(authority + len + 1, DIGITS))))
		return NULL;
	return mcp_lower_copy(authority, len);
}

bool
mcp_url_path_valid(const char *path)
{
	return path[0] == '/' && consists_of(path, UNRESERVED "/");
}

char *
mcp_path_trimmed(const char *path)
{
	size_t len = strlen(path);

	while (len > 0 && path[len - 1] == '/')
		len--;
	return pnstrdup(path, len);
}

bool
mcp_url_parse(const char *text, McpUrl *url)
{
	bool secure = pg_strncasecmp(text, "https://", 8) == 0;
	size_t start = secure ? 8 : 7;
	size_t end;
	char *port;

	if (!secure && pg_strncasecmp(text, "http://", 7) != 0)
		return false;
	end = start + strcspn(text + start, "/");
	url->origin = mcp_lower_copy(text, end);
	url->host = mcp_authority_host(url->origin + start);
	if (url->host == NULL || !consists_of(text + end, UNRESERVED "/%"))
		return false;

	port = url->origin + start + strlen(url->host);
	if (strcmp(port, secure ? ":443" : ":80") == 0)
		*port = '\0';

	url->path = mcp_path_trimmed(text + end);
	return true;
}

char *
mcp_origin_normalize(const char *text)
{
	size_t scheme_len = strspn(text, UNRESERVED "+");
	McpUrl url;

	if (mcp_url_parse(text, &url))
		return url.path[0] == '\0' ? url.origin : NULL;

	/* Browser extensions and desktop applications have schemes of their own. */
	if (scheme_len == 0 || strncmp(text + scheme_len, "://", 3) != 0 ||
		mcp_authority_host(text + scheme_len + 3) == NULL)
		return NULL;
	return mcp_lower_copy(text, strlen(text));
}

bool
mcp_host_is_loopback(const char *host)
{
	return strcmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
		   (strncmp(host, "127.", 4) == 0 && consists_of(host, DIGITS "."));
}

bool
mcp_host_matches(const char *host, const char *pattern)
{
	size_t len = strlen(host);
	size_t suffix_len;

	if (pattern[0] != '*')
		return strcmp(host, pattern) == 0;
	suffix_len = strlen(pattern + 1);
	return len > suffix_len &&
		   strcmp(host + len - suffix_len, pattern + 1) == 0;
}

char *
mcp_percent_encode(const char *text)
{
	StringInfoData out;

	initStringInfo(&out);
	for (; *text != '\0'; text++)
		if (strchr(UNRESERVED, *text) != NULL)
			appendStringInfoChar(&out, *text);
		else
			appendStringInfo(&out, "%%%02X", (unsigned char) *text);
	return out.data;
}

char *
mcp_percent_decode(const char *text)
{
	char *decoded = palloc(strlen(text) + 1);
	char *out = decoded;

	for (; *text != '\0'; out++)
	{
		if (*text != '%')
		{
			*out = *text++;
			continue;
		}
		if (!isxdigit((unsigned char) text[1]) ||
			!isxdigit((unsigned char) text[2]))
			return NULL;
		hex_decode(text + 1, 2, out);
		if (*out == '\0')
			return NULL;
		text += 3;
	}
	*out = '\0';
	return decoded;
}
