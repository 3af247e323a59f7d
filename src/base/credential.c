/*
 * credential.c
 *		The format of a key: a secret and the name of its database.
 *
 * A key is "mcp_", 256 random bits in hex, "_", and the database's name in hex.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "base/credential.h"

constexpr int SECRET_BYTES = 32;
constexpr size_t SECRET_AT = sizeof(MCP_CREDENTIAL_PREFIX) - 1;
constexpr size_t HINT_AT = SECRET_AT + (size_t) 2 * SECRET_BYTES + 1;

char *
mcp_credential_create(const char *database)
{
	char secret[SECRET_BYTES];
	size_t name_len = strlen(database);
	char *key = palloc0(HINT_AT + 2 * name_len + 1);

	if (!pg_strong_random(secret, sizeof(secret)))
		ereport(ERROR, (errcode(ERRCODE_INTERNAL_ERROR),
						errmsg("could not generate a random key")));
	strlcpy(key, MCP_CREDENTIAL_PREFIX, sizeof(MCP_CREDENTIAL_PREFIX));
	hex_encode(secret, sizeof(secret), key + SECRET_AT);
	key[HINT_AT - 1] = '_';
	hex_encode(database, name_len, key + HINT_AT);
	return key;
}

bool
mcp_credential_database(const char *credential, Name database)
{
	size_t len = strlen(credential);
	size_t digits;

	if (len <= HINT_AT ||
		strncmp(credential, MCP_CREDENTIAL_PREFIX, SECRET_AT) != 0 ||
		credential[HINT_AT - 1] != '_')
		return false;

	/* hex_decode() throws on anything else. */
	digits = strspn(credential + HINT_AT, "0123456789abcdef");
	if (digits != len - HINT_AT || digits % 2 != 0 || digits / 2 >= NAMEDATALEN)
		return false;

	memset(database, 0, sizeof(*database));
	hex_decode(credential + HINT_AT, digits, NameStr(*database));
	return true;
}
