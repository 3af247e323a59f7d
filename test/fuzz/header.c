/*
 * header.c
 *		Reading what headers and paths hold: hosts, origins, sessions and keys.
 *
 * Sources: src/protocol/url.c src/protocol/session.c src/base/credential.c
 */
#include "postgres.h"

#include "base/credential.h"
#include "fuzz.h"
#include "protocol/session.h"
#include "protocol/url.h"
#include "utils/builtins.h"

/* The server's throws on anything but pairs of hex digits. */
uint64
hex_decode(const char *src, size_t len, char *dst)
{
	fuzz_check(len % 2 == 0 && strspn(src, "0123456789abcdefABCDEF") >= len);
	for (size_t i = 0; i < len; i += 2)
		dst[i / 2] =
			(char) strtol((char[]) {src[i], src[i + 1], '\0'}, NULL, 16);
	return len / 2;
}

/* These go into headers and JSON as they are. */
static void
check_plain(const char *text)
{
	for (; text != NULL && *text != '\0'; text++)
		fuzz_check(*text > ' ' && *text <= '~' && *text != '"' &&
				   *text != '\\');
}

void
fuzz_one(char *data, size_t size)
{
	const char *origin = mcp_origin_normalize(data);
	McpSession session;
	NameData database;
	McpUrl url;

	check_plain(origin);
	if (origin != NULL)
		fuzz_check(strcmp(mcp_origin_normalize(origin), origin) == 0);
	if (mcp_authority_host(data) != NULL)
	{
		check_plain(data);
		fuzz_check(mcp_host_matches(mcp_authority_host(data), "*"));
	}
	if (mcp_url_parse(data, &url))
		check_plain(psprintf("%s%s", url.origin, url.path));

	(void) mcp_percent_decode(data);
	check_plain(mcp_percent_encode(data));
	fuzz_check(strcmp(mcp_percent_decode(mcp_percent_encode(data)), data) == 0);

	mcp_session_read(data, &session);
	fuzz_check(!mcp_revision_is_modern(session.revision));
	if (mcp_credential_database(data, &database))
		fuzz_check(strlen(NameStr(database)) < NAMEDATALEN);
}
