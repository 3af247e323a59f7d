/*
 * prepared.c
 *		Checked statements whose plans are kept between calls.
 *
 * Any change to policy or to the catalogs discards them all before the next
 * call.  A change that arrives during a call makes the server analyse the
 * statement again, and we check the new tree as it passes our hook.
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "lib/ilist.h"
#include "parser/analyze.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/resowner.h"

#include "policy/cache.h"
#include "sandbox/check.h"
#include "sandbox/prepared.h"
#include "sandbox/sandbox.h"

/* For all of an executor's statements and plans together. */
constexpr Size MEMORY_LIMIT = (Size) 8 * 1024 * 1024;

typedef struct Identity
{
	McpDigest scope;
	const char *sql;
	McpParamTypes types;
	bool writing; /* which functions pass depends on it */
} Identity;

/* Lives in its source's memory context. */
struct McpPrepared
{
	Identity identity;
	CachedPlanSource *source;
	McpFacts facts;

	dlist_node node;
	Size memory;
	TimestampTz used_at; /* the start of the call */
};

typedef struct Entry
{
	const Identity *identity;
	McpPrepared *prepared;
} Entry;

/* The most recently used comes first. */
static dlist_head statements = DLIST_STATIC_INIT(statements);
static Size total_memory;

/* The one whose plan is being fetched. */
static McpPrepared *fetching;
static post_parse_analyze_hook_type previous_analyzed;

static uint32
hash_identity(const void *key, Size size)
{
	const Identity *identity = *(const Identity *const *) key;
	uint32 scope;

	memcpy(&scope, &identity->scope, sizeof(scope));
	return hash_combine(scope, hash_bytes((const unsigned char *) identity->sql,
										  (int) strlen(identity->sql)));
}

static int
compare_identities(const void *key_a, const void *key_b, Size size)
{
	const Identity *a = *(const Identity *const *) key_a;
	const Identity *b = *(const Identity *const *) key_b;

	if (a->writing != b->writing || a->types.count != b->types.count ||
		memcmp(&a->scope, &b->scope, sizeof(McpDigest)) != 0)
		return 1;
	for (int i = 0; i < a->types.count; i++)
		if (a->types.types[i] != b->types.types[i])
			return 1;
	return strcmp(a->sql, b->sql);
}

static void
drop(McpPrepared *prepared)
{
	dlist_delete(&prepared->node);
	total_memory -= prepared->memory;
	DropCachedPlan(prepared->source);
}

static void *
new_table(void)
{
	HASHCTL control = {.keysize = sizeof(Identity *),
					   .entrysize = sizeof(Entry),
					   .hash = hash_identity,
					   .match = compare_identities,
					   .hcxt = CurrentMemoryContext};

	while (!dlist_is_empty(&statements))
		drop(dlist_head_element(McpPrepared, node, &statements));
	return hash_create("mcpsql statements", 64, &control,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
}

static McpCache cache = {new_table, true};

static void
measure(McpPrepared *prepared)
{
	const CachedPlanSource *source = prepared->source;

	total_memory -= prepared->memory;
	prepared->memory = MemoryContextMemAllocated(source->context, true);
	if (source->gplan != NULL)
		prepared->memory +=
			MemoryContextMemAllocated(source->gplan->context, true);
	total_memory += prepared->memory;
}

static void
make_room(HTAB *table)
{
	while (total_memory > MEMORY_LIMIT)
	{
		McpPrepared *oldest =
			dlist_tail_element(McpPrepared, node, &statements);
		const Identity *identity = &oldest->identity;

		if (oldest->used_at == GetCurrentStatementStartTimestamp())
			return;
		(void) hash_search(table, &identity, HASH_REMOVE, NULL);
		drop(oldest);
	}
}

/* Analysis may change the array that it is given. */
static Query *
analyze(const Identity *identity, RawStmt *raw)
{
	Size size = identity->types.count * sizeof(Oid);
	McpParamTypes types = {palloc(size), identity->types.count};
	Query *query;

	if (size > 0)
		memcpy(types.types, identity->types.types, size);
	query = mcp_statement_analyze(raw, identity->sql, &types);
	if (types.count > identity->types.count)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_PARAMETER),
						errmsg("there is no parameter $%d", types.count)));
	return query;
}

/* Until it is saved, all of it goes with the current memory context. */
static McpPrepared *
create(const Identity *identity)
{
	RawStmt *raw = mcp_statement_parse_read(identity->sql);
	CachedPlanSource *source =
		CreateCachedPlan(raw, identity->sql, CreateCommandTag(raw->stmt));
	Query *query = analyze(identity, raw);
	MemoryContext previous = MemoryContextSwitchTo(source->context);
	McpPrepared *prepared = palloc0(sizeof(McpPrepared));

	prepared->source = source;
	prepared->facts = mcp_facts_of(query);
	prepared->facts.reads_clock = mcp_facts.reads_clock;
	MemoryContextSwitchTo(previous);

	CompleteCachedPlan(source, QueryRewrite(query), NULL, identity->types.types,
					   identity->types.count, NULL, NULL,
					   CURSOR_OPT_PARALLEL_OK, false);
	prepared->identity = *identity;
	prepared->identity.sql = source->query_string;
	prepared->identity.types.types = source->param_types;
	return prepared;
}

McpPrepared *
mcp_prepare(const char *sql, const McpParamTypes *types)
{
	HTAB *table = mcp_cache_get(&cache);
	Identity wanted = {.scope = *mcp_sandbox_scope(),
					   .sql = sql,
					   .types = types ? *types : (McpParamTypes) {},
					   .writing = mcp_sandbox_writing()};
	const Identity *identity = &wanted;
	Entry *entry = hash_search(table, &identity, HASH_FIND, NULL);
	McpPrepared *prepared;

	if (entry != NULL)
	{
		prepared = entry->prepared;
		dlist_move_head(&statements, &prepared->node);
		mcp_facts_add(&prepared->facts);
		if (prepared->facts.reads_clock)
			prepared->source->is_valid = false;
	}
	else
	{
		make_room(table);
		prepared = create(identity);
		identity = &prepared->identity;
		entry = hash_search(table, &identity, HASH_ENTER, NULL);
		entry->prepared = prepared;
		SaveCachedPlan(prepared->source);
		dlist_push_head(&statements, &prepared->node);
		measure(prepared);
	}
	prepared->used_at = GetCurrentStatementStartTimestamp();
	return prepared;
}

static void
query_analyzed(ParseState *state, Query *query, JumbleState *jumble)
{
	if (fetching != NULL &&
		state->p_sourcetext == fetching->source->query_string)
		mcp_check_query(query);
	if (previous_analyzed)
		previous_analyzed(state, query, jumble);
}

static CachedPlan *
fetch_plan(McpPrepared *prepared, ParamListInfo params)
{
	const CachedPlan *generic = prepared->source->gplan;
	CachedPlan *plan;

	fetching = prepared;
	PG_TRY();
	{
		plan =
			GetCachedPlan(prepared->source, params, CurrentResourceOwner, NULL);
	}
	PG_FINALLY();
	{
		fetching = NULL;
	}
	PG_END_TRY();
	if (prepared->source->gplan != generic)
		measure(prepared);
	return plan;
}

uint64
mcp_prepared_execute(McpPrepared *prepared, ParamListInfo params,
					 DestReceiver *dest)
{
	CachedPlan *plan = fetch_plan(prepared, params);
	uint64 processed =
		mcp_statement_execute(linitial(plan->stmt_list),
							  prepared->source->query_string, params, dest);

	ReleaseCachedPlan(plan, CurrentResourceOwner);
	return processed;
}

void
mcp_read_prepared(const char *sql, ParamListInfo params, DestReceiver *dest)
{
	int count = params != NULL ? params->numParams : 0;
	McpParamTypes types = {palloc(count * sizeof(Oid)), count};

	for (int i = 0; i < count; i++)
		types.types[i] = params->params[i].ptype;
	(void) mcp_prepared_execute(mcp_prepare(sql, &types), params, dest);
}

void
mcp_prepared_start_process(void)
{
	previous_analyzed = post_parse_analyze_hook;
	post_parse_analyze_hook = query_analyzed;
}
