/*
 * token.c
 *		Access tokens: which key, subject and role one stands for.
 *
 * An accepted token is remembered by its digest until it expires or policy
 * changes, so only its first use costs a signature check.
 */
#include "postgres.h"

#include <time.h>

#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "base/store.h"
#include "policy/cache.h"
#include "policy/token.h"
#include "policy/token_jws.h"

/* How far the issuer's clock may be ahead of ours. */
constexpr int CLOCK_SKEW_SECONDS = 60;

constexpr int MAX_SUBJECT_LEN = 1024;

/* When accepted tokens take more than this, all are forgotten. */
constexpr Size ACCEPTED_MEMORY = (Size) 8 * 1024 * 1024;

/* Strings are in UTF-8, as in a token. */
typedef struct Issuer
{
	const char *name;
	const char *audience;
	List *signing_keys;
	int64 key_id;
	const char *role_claim; /* NULL: every token has the key's role */
	List *role_values;
	List *roles; /* the OID for each value */
} Issuer;

typedef struct Issuers
{
	List *all;
	const char *metadata;
	MemoryContext accepted_context;
	HTAB *accepted;
} Issuers;

typedef struct Accepted
{
	McpDigest digest; /* of the token and the role asked for */
	double expires;
	const McpKey *key;
} Accepted;

static McpStoreQuery list_issuers = {
	"SELECT issuer, audience, jwks::text, key_id, role_claim, role_values, roles"
	" FROM mcpsql_store.usable_issuer"};

static McpStoreQuery describe_issuers = {
	"SELECT mcpsql_store.issuer_metadata()"};

static char *
to_utf8(char *text)
{
	return text ? pg_server_to_any(text, (int) strlen(text), PG_UTF8) : NULL;
}

static char *
from_utf8(char *text)
{
	return pg_any_to_server(text, (int) strlen(text), PG_UTF8);
}

static Issuer *
make_issuer(const McpStoreRow *row)
{
	Issuer *issuer = palloc(sizeof(Issuer));
	ListCell *cell;

	*issuer = (Issuer) {.name = to_utf8(mcp_store_text(row, 0)),
						.audience = to_utf8(mcp_store_text(row, 1)),
						.signing_keys =
							mcp_jwks_read(to_utf8(mcp_store_text(row, 2))),
						.key_id = DatumGetInt64(row->values[3]),
						.role_claim = to_utf8(mcp_store_text(row, 4)),
						.role_values = mcp_store_texts(row, 5),
						.roles = mcp_store_oids(row, 6)};
	foreach(cell, issuer->role_values)
		lfirst(cell) = to_utf8(lfirst(cell));
	return issuer;
}

static void *
load_issuers(void)
{
	Issuers *issuers = palloc0(sizeof(Issuers));
	List *rows =
		mcp_store_installed() ? mcp_store_run(&list_issuers, NULL, NULL) : NIL;
	ListCell *cell;

	if (rows == NIL)
		return issuers;
	foreach(cell, rows)
		issuers->all = lappend(issuers->all, make_issuer(lfirst(cell)));
	issuers->metadata = mcp_store_text(
		linitial(mcp_store_run(&describe_issuers, NULL, NULL)), 0);
	issuers->accepted_context = AllocSetContextCreate(
		CurrentMemoryContext, "mcpsql tokens", ALLOCSET_DEFAULT_SIZES);
	return issuers;
}

static McpCache cache = {load_issuers};

static inline Issuers *
current_issuers(void)
{
	return mcp_cache_get(&cache);
}

bool
mcp_has_issuers(void)
{
	return current_issuers()->all != NIL;
}

const char *
mcp_issuers_metadata(void)
{
	return current_issuers()->metadata;
}

bool
mcp_token_may_act_as(const McpKey *key, Oid role)
{
	ListCell *cell;

	foreach(cell, current_issuers()->all)
	{
		const Issuer *issuer = lfirst(cell);

		if (issuer->key_id == key->id)
			return issuer->role_claim != NULL
					   ? list_member_oid(issuer->roles, role)
					   : role == key->rules.role;
	}
	return false;
}

static const Issuer *
find_issuer(McpSpan claims)
{
	McpSpan name = mcp_span_member(claims, "iss");
	ListCell *cell;

	foreach(cell, current_issuers()->all)
		if (mcp_span_is(name, ((const Issuer *) lfirst(cell))->name))
			return lfirst(cell);
	return NULL;
}

/* Is the value this string, or an array that holds it? */
static bool
holds(McpSpan value, const char *text)
{
	McpSpan element = {};

	if (!mcp_span_is_array(value))
		return mcp_span_is(value, text);
	while (mcp_span_next(value, &element))
		if (mcp_span_is(element, text))
			return true;
	return false;
}

static bool
read_time(McpSpan value, double *seconds)
{
	if (value.start == NULL || !isdigit((unsigned char) value.start[0]))
		return false;
	*seconds = strtod(value.start, NULL);
	return true;
}

static const char *
check_claims(McpSpan claims, const Issuer *issuer, double *expires)
{
	McpSpan not_before = mcp_span_member(claims, "nbf");
	const char *subject = mcp_span_string(mcp_span_member(claims, "sub"));
	double now = (double) time(NULL);
	double starts;

	if (!holds(mcp_span_member(claims, "aud"), issuer->audience))
		return "The token is meant for another audience.";
	if (!read_time(mcp_span_member(claims, "exp"), expires))
		return "The token has no expiry time.";
	if (*expires <= now)
		return "The token has expired.";
	if (not_before.start != NULL &&
		(!read_time(not_before, &starts) || starts > now + CLOCK_SKEW_SECONDS))
		return "The token is not valid yet.";
	if (subject == NULL || subject[0] == '\0' ||
		strlen(subject) > MAX_SUBJECT_LEN)
		return "The token has no subject, or one that is too long.";
	return NULL;
}

/* By its whole name, which may be a URL; else as a path, like "a.b". */
static McpSpan
find_claim(McpSpan claims, const char *name)
{
	for (;;)
	{
		McpSpan value = mcp_span_member(claims, name);
		const char *dot = strchr(name, '.');

		if (value.start != NULL || dot == NULL)
			return value;
		claims = mcp_span_member(claims, pnstrdup(name, dot - name));
		name = dot + 1;
	}
}

/* Scopes come as one string, with spaces between them. */
static bool
claims_role(const Issuer *issuer, McpSpan claim, const char *value)
{
	if (mcp_span_is_string(claim) &&
		(strcmp(issuer->role_claim, "scope") == 0 ||
		 strcmp(issuer->role_claim, "scp") == 0))
	{
		const char *scopes = mcp_span_string(claim);

		return scopes != NULL && strstr(psprintf(" %s ", scopes),
										psprintf(" %s ", value)) != NULL;
	}
	return holds(claim, value);
}

/* Returns why there is no one role for the token, or sets *role. */
static const char *
pick_role(McpSpan claims, const Issuer *issuer, const char *asked, Oid *role)
{
	List *roles = NIL;

	if (issuer->role_claim == NULL && asked == NULL)
		return NULL;
	for (int i = 0; i < list_length(issuer->roles); i++)
	{
		const char *value = list_nth(issuer->role_values, i);

		if ((asked == NULL || strcmp(asked, value) == 0) &&
			claims_role(issuer, find_claim(claims, issuer->role_claim), value))
			roles =
				list_append_unique_oid(roles, list_nth_oid(issuer->roles, i));
	}
	if (list_length(roles) > 1)
		return "The token has several roles. Choose one with the X-MS-API-ROLE header.";
	if (roles == NIL)
		return asked != NULL
				   ? "The token does not have the role in X-MS-API-ROLE, or it is not mapped."
				   : "The token has no role that is mapped to a database role.";
	*role = linitial_oid(roles);
	return NULL;
}

static const McpKey *
key_for_token(const McpKey *key, McpSpan claims, Oid role,
			  MemoryContext context)
{
	char *subject = from_utf8(mcp_span_string(mcp_span_member(claims, "sub")));
	Datum parsed = DirectFunctionCall1(
		jsonb_in,
		CStringGetDatum(from_utf8(pnstrdup(claims.start, claims.len))));
	MemoryContext previous = MemoryContextSwitchTo(context);

	key = mcp_key_for_subject(key, subject, role, DatumGetJsonbPCopy(parsed));
	MemoryContextSwitchTo(previous);
	return key;
}

static McpTokenVerdict
judge(const char *token, const char *asked, double *expires)
{
	McpJws jws;
	const Issuer *issuer;
	const char *refusal;
	const McpKey *key;
	Oid role;

	if (!mcp_jws_read(token, &jws))
		return (McpTokenVerdict) {NULL, "The token is not a signed JWT."};
	issuer = find_issuer(jws.claims);
	if (issuer == NULL)
		return (McpTokenVerdict) {NULL,
								  "The token's issuer is not accepted here."};
	refusal = mcp_jws_verify(&jws, issuer->signing_keys);
	if (refusal == NULL)
		refusal = check_claims(jws.claims, issuer, expires);
	if (refusal != NULL)
		return (McpTokenVerdict) {NULL, refusal};

	key = mcp_key_by_id(issuer->key_id);
	if (key == NULL)
		return (McpTokenVerdict) {
			NULL, "The key that serves this issuer has expired."};
	role = key->rules.role;
	refusal = pick_role(jws.claims, issuer, asked, &role);
	return (McpTokenVerdict) {
		key_for_token(key, jws.claims, role,
					  refusal == NULL ? current_issuers()->accepted_context
									  : CurrentMemoryContext),
		refusal};
}

static HTAB *
accepted_tokens(Issuers *issuers)
{
	HASHCTL control = {.keysize = sizeof(McpDigest),
					   .entrysize = sizeof(Accepted),
					   .hcxt = issuers->accepted_context};

	if (issuers->accepted == NULL ||
		MemoryContextMemAllocated(control.hcxt, false) > ACCEPTED_MEMORY)
	{
		issuers->accepted = NULL;
		MemoryContextReset(control.hcxt);
		issuers->accepted = hash_create("mcpsql accepted tokens", 64, &control,
										HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	return issuers->accepted;
}

McpTokenVerdict
mcp_token_check(const char *token, const char *role)
{
	HTAB *table = accepted_tokens(current_issuers());
	Accepted fresh;
	const Accepted *known;
	McpTokenVerdict verdict;

	mcp_digest(token, strlen(token), &fresh.digest);
	if (role != NULL)
		mcp_sign(&fresh.digest, role, strlen(role), &fresh.digest);
	known = hash_search(table, &fresh.digest, HASH_FIND, NULL);
	if (known != NULL && known->expires > (double) time(NULL) &&
		known->key->expires_at > GetCurrentTimestamp())
		return (McpTokenVerdict) {known->key};

	verdict = judge(token, role, &fresh.expires);
	fresh.key = verdict.key;
	if (verdict.refusal == NULL)
		*(Accepted *) hash_search(table, &fresh.digest, HASH_ENTER, NULL) =
			fresh;
	return verdict;
}

PG_FUNCTION_INFO_V1(mcp_sql_count_signing_keys);

Datum
mcp_sql_count_signing_keys(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(list_length(
		mcp_jwks_read(to_utf8(text_to_cstring(PG_GETARG_TEXT_PP(0))))));
}
