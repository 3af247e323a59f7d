/*
 * view.c
 *		The cache of what keys can see.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "policy/cache.h"
#include "tools/discovery/view.h"

/* The cache may hold this much, and a few of its largest item besides. */
constexpr Size BASE_BUDGET = (Size) 8 * 1024 * 1024;
constexpr int LARGE_ITEMS = 4;

typedef struct ItemId
{
	McpViewBuilder build;
	int view; /* place in Views.rules */
	Oid relation;
} ItemId;

typedef struct Item
{
	ItemId id;
	const void *data;
} Item;

typedef struct Views
{
	List *rules; /* of McpRules, all different */
	HTAB *items;
	Size size;
	Size largest;
} Views;

static void *
make_views(void)
{
	Views *views = palloc0(sizeof(Views));
	HASHCTL control = {.keysize = sizeof(ItemId),
					   .entrysize = sizeof(Item),
					   .hcxt = CurrentMemoryContext};

	views->items = hash_create("mcpsql views", 64, &control,
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	return views;
}

static McpCache cache = {make_views, true};

static int
find_view(Views *views, const McpRules *rules)
{
	MemoryContext previous;
	McpRules *copy;
	ListCell *cell;

	foreach(cell, views->rules)
	{
		const McpRules *known = lfirst(cell);

		if (known->role == rules->role &&
			known->all_tables == rules->all_tables &&
			known->unmasked == rules->unmasked &&
			equal(known->tables, rules->tables) &&
			equal(known->schemas, rules->schemas))
			return foreach_current_index(cell);
	}

	previous = MemoryContextSwitchTo(cache.context);
	copy = palloc(sizeof(McpRules));
	*copy = (McpRules) {.role = rules->role,
						.all_tables = rules->all_tables,
						.unmasked = rules->unmasked,
						.tables = list_copy(rules->tables),
						.schemas = list_copy(rules->schemas)};
	views->rules = lappend(views->rules, copy);
	MemoryContextSwitchTo(previous);
	return list_length(views->rules) - 1;
}

/* The job may still use any item, so a full cache is emptied after it. */
static void
keep(Views *views, MemoryContext context)
{
	Size size = MemoryContextMemAllocated(context, true);

	MemoryContextSetParent(context, cache.context);
	views->size += size;
	views->largest = Max(views->largest, size);
	if (views->size > BASE_BUDGET + LARGE_ITEMS * views->largest)
		mcp_cache_expire();
}

const void *
mcp_view_get(McpViewBuilder build, const McpKey *key, Oid relation)
{
	Views *views = mcp_cache_get(&cache);
	ItemId id = {build, find_view(views, &key->rules), relation};
	Item *item = hash_search(views->items, &id, HASH_FIND, NULL);
	MemoryContext context;
	MemoryContext previous;
	const void *data;

	if (item != NULL)
		return item->data;

	/* Until it is complete, the item goes with the caller's memory. */
	context = AllocSetContextCreate(CurrentMemoryContext, "mcpsql view",
									ALLOCSET_SMALL_SIZES);
	previous = MemoryContextSwitchTo(context);
	data = build(key, relation);
	MemoryContextSwitchTo(previous);
	if (data == NULL)
	{
		MemoryContextDelete(context);
		return NULL;
	}

	item = hash_search(views->items, &id, HASH_ENTER, NULL);
	item->data = data;
	keep(views, context);
	return data;
}
