/*
 * token.c
 *		Reading key sets and tokens.  No input can make a valid signature.
 *
 * Sources: src/policy/token_jws.c src/base/span.c
 */
#include "postgres.h"

#include "fuzz.h"
#include "policy/token_jws.h"

/* So that OpenSSL's keys are freed also after an error. */
static MemoryContextCallback *callbacks;

void
MemoryContextRegisterResetCallback(MemoryContext context,
								   MemoryContextCallback *cb)
{
	cb->next = callbacks;
	callbacks = cb;
}

static void
read_input(const char *data)
{
	const char *newline = strchr(data, '\n');
	const char *token = newline != NULL ? newline + 1 : data;
	McpJws jws;
	bool readable = mcp_jws_read(token, &jws);
	const List *keys = mcp_jwks_read(pnstrdup(data, token - data));

	if (readable)
		fuzz_check(mcp_jws_verify(&jws, keys) != NULL);
}

/* The input is a key set, a newline and a token. */
void
fuzz_one(char *data, size_t size)
{
	PG_TRY();
	{
		read_input(data);
	}
	PG_FINALLY();
	{
		for (; callbacks != NULL; callbacks = callbacks->next)
			callbacks->func(callbacks->arg);
	}
	PG_END_TRY();
}
