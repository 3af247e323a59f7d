/*
 * key.c
 *		Finding keys, and keeping them until policy changes.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/timestamp.h"

#include "base/store.h"
#include "compat.h"
#include "policy/cache.h"
#include "policy/key.h"

static int default_max_rows = 1000;
static int default_max_result_size = 32 * 1024;
static int default_timeout = 30000;
static int default_max_write_rows = 100;
static int default_rate_limit = 600;

/* The columns of FIND_KEY. */
typedef enum KeyColumn
{
	KEY_ID,
	KEY_NAME,
	KEY_ROLE,
	KEY_PRINCIPAL,
	KEY_SCOPE,
	KEY_ALL_TABLES,
	KEY_TABLES,
	KEY_SCHEMAS,
	KEY_FUNCTIONS,
	KEY_UNMASKED,
	KEY_CLAIMS,
	KEY_SETTINGS,
	KEY_TOOLS,
	KEY_APPROVAL,
	KEY_MAX_ROWS,
	KEY_MAX_RESULT_SIZE,
	KEY_TIMEOUT,
	KEY_MAX_WRITE_ROWS,
	KEY_ALLOW_FULL_TABLE,
	KEY_RATE_LIMIT,
	KEY_MAX_CONCURRENCY,
	KEY_MAX_COST,
	KEY_NETWORKS,
	KEY_EXPIRES_AT
} KeyColumn;

#define FIND_KEY(expiry, condition)                                            \
	"SELECT k.id, k.name, k.role_id, k.principal, k.scope, k.all_tables,"      \
	" k.tables, k.schemas, k.functions, k.unmasked, k.claims, k.settings,"     \
	" k.tools, k.approval, k.max_rows, k.max_result_size, k.timeout_ms,"       \
	" k.max_write_rows, k.allow_full_table, k.rate_limit, k.max_concurrency,"  \
	" k.max_cost, k.networks, " expiry                                         \
	" FROM mcpsql_store.usable_key k WHERE " condition

static McpStoreQuery find_by_hash = {
	FIND_KEY("least(k.expires_at,"
			 " CASE WHEN k.hash <> $1 THEN k.old_hash_expires_at END)",
			 "k.hash = $1 OR k.old_hash = $1"),
	{BYTEAOID}};
static McpStoreQuery find_by_name = {FIND_KEY("k.expires_at", "k.name = $1"),
									 {TEXTOID}};
static McpStoreQuery find_by_id = {FIND_KEY("k.expires_at", "k.id = $1"),
								   {INT8OID}};
static McpStoreQuery find_anonymous = {FIND_KEY("k.expires_at", "k.anonymous")};

/* A way to find a key: the query, and a digest of its argument. */
typedef struct Lookup
{
	McpStoreQuery *query;
	McpDigest digest;
} Lookup;

typedef struct CachedKey
{
	Lookup lookup;
	const McpKey *key;
} CachedKey;

/* NULL without the extension. */
static void *
new_key_table(void)
{
	HASHCTL control = {.keysize = sizeof(Lookup),
					   .entrysize = sizeof(CachedKey),
					   .hcxt = CurrentMemoryContext};

	if (!mcp_store_installed())
		return NULL;
	return hash_create("mcpsql keys", 16, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static McpCache keys = {new_key_table};

static int
limit(const McpStoreRow *row, KeyColumn column, int fallback)
{
	return row->nulls[column] ? fallback : DatumGetInt32(row->values[column]);
}

static Jsonb *
jsonb_column(const McpStoreRow *row, KeyColumn column)
{
	return row->nulls[column] ? NULL : DatumGetJsonbPCopy(row->values[column]);
}

static McpDigest
digest_column(const McpStoreRow *row, KeyColumn column)
{
	McpDigest digest;

	memcpy(&digest, VARDATA(DatumGetPointer(row->values[column])),
		   sizeof(digest));
	return digest;
}

static McpApproval
approval_column(const McpStoreRow *row)
{
	const char *approval = mcp_store_text(row, KEY_APPROVAL);

	if (strcmp(approval, "none") == 0)
		return MCP_APPROVAL_NONE;
	return strcmp(approval, "confirm") == 0 ? MCP_APPROVAL_CONFIRM
											: MCP_APPROVAL_REVIEW;
}

static McpKey *
make_key(const McpStoreRow *row)
{
	McpKey *key = palloc0(sizeof(McpKey));
	const Datum *values = row->values;
	ListCell *cell;

	key->id = DatumGetInt64(values[KEY_ID]);
	key->name = mcp_store_text(row, KEY_NAME);
	key->principal = digest_column(row, KEY_PRINCIPAL);
	key->scope = digest_column(row, KEY_SCOPE);

	key->rules.role = DatumGetObjectId(values[KEY_ROLE]);
	key->rules.all_tables = DatumGetBool(values[KEY_ALL_TABLES]);
	key->rules.tables = mcp_store_oids(row, KEY_TABLES);
	key->rules.schemas = mcp_store_oids(row, KEY_SCHEMAS);
	key->rules.functions = mcp_store_oids(row, KEY_FUNCTIONS);
	key->rules.unmasked = DatumGetBool(values[KEY_UNMASKED]);
	key->rules.claims = jsonb_column(row, KEY_CLAIMS);
	key->settings = jsonb_column(row, KEY_SETTINGS);

	key->reading_tools = row->nulls[KEY_TOOLS];
	key->tools = mcp_store_texts(row, KEY_TOOLS);
	foreach(cell, key->tools)
		key->all_tools |= strcmp(lfirst(cell), "*") == 0;

	key->approval = approval_column(row);
	key->max_rows = limit(row, KEY_MAX_ROWS, default_max_rows);
	key->max_result_size =
		limit(row, KEY_MAX_RESULT_SIZE, default_max_result_size);
	key->timeout_ms = limit(row, KEY_TIMEOUT, default_timeout);
	key->max_write_rows =
		limit(row, KEY_MAX_WRITE_ROWS, default_max_write_rows);
	key->allow_full_table = DatumGetBool(values[KEY_ALLOW_FULL_TABLE]);
	key->rate_limit = limit(row, KEY_RATE_LIMIT, default_rate_limit);
	key->max_concurrency = limit(row, KEY_MAX_CONCURRENCY, 0);
	if (!row->nulls[KEY_MAX_COST])
		key->max_cost = DatumGetFloat8(values[KEY_MAX_COST]);
	key->expires_at = row->nulls[KEY_EXPIRES_AT]
						  ? DT_NOEND
						  : DatumGetTimestampTz(values[KEY_EXPIRES_AT]);
	key->networks = mcp_store_elements(row, KEY_NETWORKS);
	foreach(cell, key->networks)
		lfirst(cell) = PG_DETOAST_DATUM_COPY(PointerGetDatum(lfirst(cell)));
	return key;
}

/* Misses are not kept, or a flood of bad keys would fill our memory. */
static const McpKey *
find_key(const Lookup *lookup, Datum argument)
{
	HTAB *table = mcp_cache_get(&keys);
	CachedKey *entry;

	if (table == NULL)
		return NULL;
	entry = hash_search(table, lookup, HASH_FIND, NULL);
	if (entry == NULL)
	{
		List *rows = mcp_store_run(lookup->query, &argument, NULL);
		MemoryContext previous;
		const McpKey *key;

		if (rows == NIL)
			return NULL;
		previous = MemoryContextSwitchTo(keys.context);
		key = make_key(linitial(rows));
		MemoryContextSwitchTo(previous);
		entry = hash_search(table, lookup, HASH_ENTER, NULL);
		entry->key = key;
	}
	if (entry->key->expires_at != DT_NOEND &&
		entry->key->expires_at <= GetCurrentTimestamp())
		return NULL;
	return entry->key;
}

const McpKey *
mcp_key_by_secret(const char *secret)
{
	Lookup lookup = {secret ? &find_by_hash : &find_anonymous};

	if (secret != NULL)
		mcp_digest(secret, strlen(secret), &lookup.digest);
	return find_key(&lookup, mcp_digest_datum(&lookup.digest));
}

const McpKey *
mcp_key_by_name(const char *name)
{
	Lookup lookup = {&find_by_name};

	mcp_digest(name, strlen(name), &lookup.digest);
	return find_key(&lookup, CStringGetTextDatum(name));
}

const McpKey *
mcp_key_by_id(int64 id)
{
	Lookup lookup = {&find_by_id};

	memcpy(&lookup.digest, &id, sizeof(id));
	return find_key(&lookup, Int64GetDatum(id));
}

McpKey *
mcp_key_for_subject(const McpKey *key, const char *subject, Oid role,
					Jsonb *claims)
{
	McpKey *copy = palloc(sizeof(McpKey));
	StringInfoData scope;

	*copy = *key;
	copy->subject = pstrdup(subject);
	copy->rules.role = role;
	if (claims != NULL && key->rules.claims != NULL)
		copy->rules.claims = DatumGetJsonbP(
			DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(claims),
								JsonbPGetDatum(key->rules.claims)));
	else if (claims != NULL)
		copy->rules.claims = claims;

	/* Prefixed, so that nothing else signed under the key's secret equals it.
	 */
	subject = psprintf("subject\n%s", subject);
	mcp_sign(&key->principal, subject, strlen(subject), &copy->principal);

	initStringInfo(&scope);
	appendBinaryStringInfo(&scope, (char *) &role, sizeof(role));
	if (claims != NULL)
		appendBinaryStringInfo(&scope, (char *) claims, (int) VARSIZE(claims));
	mcp_sign(&key->scope, scope.data, scope.len, &copy->scope);
	pfree(scope.data);
	return copy;
}

static void
define_default(const char *name, const char *description, int *value, int max,
			   int unit)
{
	DefineCustomIntVariable(name, description, "A key can have its own.", value,
							*value, 1, max, PGC_SIGHUP, unit, NULL, NULL, NULL);
}

void
mcp_key_init(void)
{
	define_default("mcpsql.max_rows", "Sets the most rows in one result.",
				   &default_max_rows, INT_MAX, 0);
	define_default("mcpsql.max_result_size", "Sets the largest result.",
				   &default_max_result_size, 256 * 1024 * 1024, GUC_UNIT_BYTE);
	define_default("mcpsql.timeout", "Sets the longest time for one call.",
				   &default_timeout, INT_MAX, GUC_UNIT_MS);
	define_default("mcpsql.max_write_rows",
				   "Sets the most rows that one write changes in a table.",
				   &default_max_write_rows, INT_MAX, 0);
	define_default("mcpsql.rate_limit", "Sets the most calls a minute.",
				   &default_rate_limit, INT_MAX, 0);
}
