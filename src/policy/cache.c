/*
 * cache.c
 *		Per-process caches that follow changes to policy and to the catalogs.
 *
 * A trigger on every policy table sends a relcache invalidation for the table
 * of keys.  That reaches all processes at commit, and standbys through WAL.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "fmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "policy/cache.h"
#include "policy/changes.h"

/* Changes as they arrive, and as of the last refresh. */
static uint64 policy_changes = 1;
static uint64 catalog_changes = 1;
static uint64 policy_generation;
static uint64 catalog_generation;

static Oid watched_table;

static Oid
key_table(void)
{
	return get_relname_relid("api_key",
							 get_namespace_oid("mcpsql_store", true));
}

void
mcp_cache_expire(void)
{
	policy_changes++;
	catalog_changes++;
}

static void
relation_changed(Datum arg, Oid relation)
{
	if (!OidIsValid(relation) || !OidIsValid(watched_table) ||
		relation == watched_table)
		mcp_cache_expire();
	else
		catalog_changes++;
}

static void
catalog_changed(Datum arg, int cache, uint32 hash)
{
	/* Keys hold their roles by name. */
	if (cache == AUTHOID)
		mcp_cache_expire();
	else
		catalog_changes++;
}

static void
watch_changes(void)
{
	static const int catalogs[] = {
		AUTHOID,		  AUTHMEMROLEMEM, CONSTROID,  DATABASEOID, ENUMOID,
		PROCOID,		  NAMESPACEOID,	  TYPEOID,	  OPEROID,	   AMOPOPID,
		CASTSOURCETARGET, COLLOID,		  TSCONFIGOID};

	CacheRegisterRelcacheCallback(relation_changed, 0);
	for (size_t i = 0; i < lengthof(catalogs); i++)
		CacheRegisterSyscacheCallback(catalogs[i], catalog_changed, 0);
}

void
mcp_cache_refresh(void)
{
	static bool watching;

	if (!watching)
	{
		watch_changes();
		watching = true;
	}
	catalog_generation = catalog_changes;
	if (policy_generation != policy_changes)
	{
		policy_generation = policy_changes;
		watched_table = InvalidOid; /* should the lookup fail */
		watched_table = key_table();
	}
}

bool
mcp_cache_behind(void)
{
	return catalog_generation != catalog_changes;
}

void *
mcp_cache_get(McpCache *cache)
{
	uint64 generation;
	MemoryContext previous;

	if (policy_generation == 0)
		mcp_cache_refresh();
	generation =
		cache->follows_catalog ? catalog_generation : policy_generation;
	if (cache->generation == generation)
		return cache->data;

	cache->generation = 0; /* should the load fail */
	if (cache->context == NULL)
		cache->context = AllocSetContextCreate(TopMemoryContext, "mcpsql cache",
											   ALLOCSET_START_SMALL_SIZES);
	MemoryContextReset(cache->context);
	previous = MemoryContextSwitchTo(cache->context);
	cache->data = cache->load();
	MemoryContextSwitchTo(previous);
	cache->generation = generation;
	return cache->data;
}

void
mcp_cache_invalidate(void)
{
	mcp_announce_change(MCP_CHANGE_POLICY);
	CacheInvalidateRelcacheByRelid(key_table());
}

PG_FUNCTION_INFO_V1(mcp_sql_policy_changed);

Datum
mcp_sql_policy_changed(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_TRIGGER(fcinfo))
		elog(ERROR, "not called as a trigger");
	mcp_cache_invalidate();
	return PointerGetDatum(NULL);
}
