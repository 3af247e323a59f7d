/*
 * hash.c
 *		mask_hash(): stand-ins that are equal where the values are.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "port/pg_bswap.h"
#include "utils/builtins.h"
#include "utils/uuid.h"

#include "base/digest.h"
#include "base/store.h"
#include "compat.h"
#include "masks/expression.h"
#include "policy/cache.h"
#include "sandbox/sandbox.h"

constexpr int HASH_BYTES = 16;
constexpr int FEISTEL_ROUNDS = 10;

static void *
load_secret(void)
{
	static McpStoreQuery query = {
		"SELECT secret FROM mcpsql_store.mask_secret"};
	List *rows = mcp_store_run(&query, NULL, NULL);
	McpDigest *secret = palloc(sizeof(McpDigest));
	const char *text;

	if (rows == NIL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("mask_hash() has no secret yet"),
						errhint("The first call of mask_column() makes it.")));
	text = mcp_store_text(linitial(rows), 0);
	mcp_digest(text, strlen(text), secret);
	return secret;
}

/* Whoever can hash a guess can look it up in a masked column. */
static void
check_caller(const FmgrInfo *function)
{
	const McpRules *rules = mcp_sandbox_rules();
	const Node *call = function->fn_expr;

	if (rules == NULL
			? superuser()
			: rules->unmasked ||
				  (call != NULL && IsA(call, FuncExpr) &&
				   ((const FuncExpr *) call)->funcformat == MCP_MASK_CALL))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("permission denied for function mask_hash"),
		 errdetail("Only masks, unmasked keys and superusers may call it.")));
}

static const McpDigest *
secret_for(FunctionCallInfo fcinfo)
{
	static McpCache cache = {load_secret};

	check_caller(fcinfo->flinfo);
	if (mcp_sandbox_rules() == NULL)
		mcp_cache_refresh();
	return mcp_cache_get(&cache);
}

PG_FUNCTION_INFO_V1(mcp_sql_mask_hash_text);

Datum
mcp_sql_mask_hash_text(PG_FUNCTION_ARGS)
{
	const text *value = PG_GETARG_TEXT_PP(0);
	McpDigest hash;
	char hex[2 * HASH_BYTES];

	mcp_sign(secret_for(fcinfo), VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value),
			 &hash);
	(void) hex_encode((const char *) hash.bytes, HASH_BYTES, hex);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(hex, sizeof(hex)));
}

PG_FUNCTION_INFO_V1(mcp_sql_mask_hash_uuid);

Datum
mcp_sql_mask_hash_uuid(PG_FUNCTION_ARGS)
{
	pg_uuid_t *result = palloc(sizeof(pg_uuid_t));
	McpDigest hash;

	mcp_sign(secret_for(fcinfo), PG_GETARG_UUID_P(0)->data, UUID_LEN, &hash);
	memcpy(result->data, hash.bytes, UUID_LEN);
	PG_RETURN_UUID_P(result);
}

/* The size of the smallest integer type that holds the value. */
static int
bits_of(int64 value)
{
	return value == (int16) value ? 16 : value == (int32) value ? 32 : 64;
}

/* A Feistel network, which maps the integers of that size one to one. */
static int64
shuffle(const McpDigest *secret, int64 value, int bits)
{
	int half = bits / 2;
	uint64 ones = (UINT64CONST(1) << half) - 1;
	uint64 left = ((uint64) value >> half) & ones;
	uint64 right = (uint64) value & ones;
	uint64 joined;

	for (uint64 round = 0; round < FEISTEL_ROUNDS; round++)
	{
		/* It starts with a zero byte, which no text does. */
		uint64 input = pg_hton64((uint64) bits << 40 | round << 32 | right);
		uint64 output;
		McpDigest hash;

		mcp_sign(secret, &input, sizeof(input), &hash);
		memcpy(&output, hash.bytes, sizeof(output));
		output = left ^ (pg_ntoh64(output) & ones);
		left = right;
		right = output;
	}
	joined = left << half | right;
	return bits == 16	? (int16) joined
		   : bits == 32 ? (int32) joined
						: (int64) joined;
}

PG_FUNCTION_INFO_V1(mcp_sql_mask_hash_integer);

/*
 * A hash cut to 32 bits would collide, and join the wrong rows.  Each value
 * keeps its size, so that it fits every column that the real one fits.
 */
Datum
mcp_sql_mask_hash_integer(PG_FUNCTION_ARGS)
{
	const McpDigest *secret = secret_for(fcinfo);
	int64 value = PG_GETARG_INT64(0);
	int bits = bits_of(value);

	do
		value = shuffle(secret, value, bits);
	while (bits_of(value) != bits);
	PG_RETURN_INT64(value);
}
