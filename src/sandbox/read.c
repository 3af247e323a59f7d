/*
 * read.c
 *		Running a read that comes as plain text.
 *
 * A statement that keeps coming with other literals is parsed, checked and
 * rewritten once.  It is still planned for each call's values, unless reuse.c
 * finds that they cannot matter.  Any change to policy or to the catalogs
 * discards all that is kept.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"

#include "policy/cache.h"
#include "sandbox/check.h"
#include "sandbox/read.h"
#include "sandbox/reuse.h"
#include "sandbox/sandbox.h"
#include "sandbox/shape.h"

constexpr int PLACES = 2048;
constexpr Size MEMORY_LIMIT = (Size) 8 * 1024 * 1024;

/* Keeping a statement costs about as much as running it twice. */
constexpr int SIGHTINGS = 3;

typedef struct Kept
{
	McpDigest scope;
	char *tokens;
	int tokens_len;
	McpHole *holes;
	McpFacts facts;
	Query *query;	   /* rewritten; NULL if the plan suits any values */
	PlannedStmt *plan; /* or NULL */
	McpRange range;
	List *relations;
	struct Kept *next; /* in the same place */
} Kept;

/* Shapes share places, by their hash.  Each counts one newcomer at a time. */
typedef struct Place
{
	uint32 candidate;
	int sightings;
	Kept *kept;
} Place;

static void *
new_places(void)
{
	return palloc0(PLACES * sizeof(Place));
}

static McpCache cache = {new_places, true};

/* "analyzed" has just run without an error, so planning it will raise none. */
static Kept *
keep(const McpShape *shape, Query *analyzed, Kept *next)
{
	MemoryContext caller = MemoryContextSwitchTo(cache.context);
	Kept *kept = palloc0(sizeof(Kept));
	List *relations;
	List *functions;
	bool row_security;
	PlannedStmt *plan;
	Query *query;

	kept->next = next;
	kept->scope = *mcp_sandbox_scope();
	kept->tokens_len = shape->tokens.len;
	kept->tokens = palloc(shape->tokens.len);
	memcpy(kept->tokens, shape->tokens.data, shape->tokens.len);
	kept->facts = mcp_facts_of(analyzed);
	kept->holes = mcp_shape_cut_holes(shape, analyzed);
	MemoryContextSwitchTo(caller);

	/* Other texts have other lengths; pg_stat_statements would cut by this. */
	analyzed->stmt_location = -1;
	analyzed->stmt_len = 0;
	query = linitial(QueryRewrite(analyzed));
	extract_query_dependencies((Node *) query, &relations, &functions,
							   &row_security);
	plan = functions == NIL
			   ? mcp_plan_for_reuse(query, shape->sql,
									mcp_shape_fill(shape, kept->holes),
									&kept->range)
			   : NULL;

	MemoryContextSwitchTo(cache.context);
	kept->plan = copyObject(plan);
	kept->query =
		plan == NULL || kept->range.low != 0 ? copyObject(query) : NULL;
	kept->relations = list_copy(relations);
	if (plan != NULL)
		kept->relations =
			list_concat_unique_oid(kept->relations, plan->relationOids);
	MemoryContextSwitchTo(caller);
	return kept;
}

static bool
run_kept(const Kept *kept, const McpShape *shape, DestReceiver *dest)
{
	ParamListInfo params;
	ListCell *cell;

	/* Taking the locks lets in the changes that made us wait for them. */
	foreach(cell, kept->relations)
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
	if (mcp_cache_behind())
		return false;
	mcp_facts_add(&kept->facts);
	params = mcp_shape_fill(shape, kept->holes);
	if (params == NULL)
		return false;
	(void) mcp_statement_execute(
		kept->plan != NULL && mcp_range_admits(&kept->range, params)
			? kept->plan
			: mcp_statement_plan(copyObject(kept->query), shape->sql, params),
		shape->sql, params, dest);
	return true;
}

static void
run_analyzed(Query *query, const char *sql, DestReceiver *dest)
{
	(void) mcp_statement_execute(
		mcp_statement_plan(linitial(QueryRewrite(query)), sql, NULL), sql, NULL,
		dest);
}

static const Kept *
find_kept(const Place *place, const McpShape *shape)
{
	for (const Kept *kept = place->kept; kept != NULL; kept = kept->next)
		if (kept->tokens_len == shape->tokens.len &&
			memcmp(&kept->scope, mcp_sandbox_scope(), sizeof(McpDigest)) == 0 &&
			memcmp(kept->tokens, shape->tokens.data, kept->tokens_len) == 0)
			return kept;
	return NULL;
}

static uint32
hash_shape(const McpShape *shape)
{
	return hash_combine(
		hash_bytes(mcp_sandbox_scope()->bytes, sizeof(uint64)),
		hash_bytes((unsigned char *) shape->tokens.data, shape->tokens.len));
}

/* Count a shape that is not kept.  Is it time to keep it? */
static bool
is_frequent(Place *place, uint32 hash)
{
	if (place->candidate != hash || place->sightings == SIGHTINGS)
		*place = (Place) {.candidate = hash, .kept = place->kept};
	return ++place->sightings == SIGHTINGS;
}

void
mcp_read(const char *sql, DestReceiver *dest)
{
	McpShape shape;
	Place *place = NULL;
	Query *query;
	Query *copy;

	if (mcp_shape_of(sql, &shape))
	{
		uint32 hash = hash_shape(&shape);
		const Kept *kept;

		place = (Place *) mcp_cache_get(&cache) + hash % PLACES;
		kept = find_kept(place, &shape);
		if (kept == NULL)
			place = is_frequent(place, hash) ? place : NULL;
		else if (run_kept(kept, &shape, dest))
			return;
		else
			place = NULL;
	}

	query = mcp_statement_analyze_read(sql, NULL);
	if (place == NULL || mcp_facts.reads_clock)
	{
		run_analyzed(query, sql, dest);
		return;
	}
	copy = copyObject(query);
	run_analyzed(query, sql, dest);
	if (MemoryContextMemAllocated(cache.context, true) < MEMORY_LIMIT)
		place->kept = keep(&shape, copy, place->kept);
	else
		cache.generation = 0; /* start afresh */
}
