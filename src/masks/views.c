/*
 * views.c
 *		Telling which columns are masked, through any number of views.
 *
 * Masks hold without this.  It serves to describe a column, and to keep one
 * that is masked from being taken for a key.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "catalog/pg_rewrite.h"
#include "miscadmin.h"
#include "nodes/parsenodes.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "masks/masks.h"
#include "masks/rules.h"
#include "policy/cache.h"

typedef struct ViewEntry
{
	Oid view;
	Bitmapset *masked;
} ViewEntry;

static bool is_masked(Oid relation, AttrNumber column, List *path);

static void *
new_table(void)
{
	HASHCTL options = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(ViewEntry),
					   .hcxt = CurrentMemoryContext};

	return hash_create("mcpsql masked views", 16, &options,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* NIL if the view is gone. */
static List *
target_list_of(Oid view)
{
	HeapTuple tuple = SearchSysCache2(RULERELNAME, ObjectIdGetDatum(view),
									  CStringGetDatum(ViewSelectRuleName));
	char *actions;
	bool isnull;

	if (tuple == NULL)
		return NIL;
	actions = TextDatumGetCString(SysCacheGetAttr(
		RULERELNAME, tuple, Anum_pg_rewrite_ev_action, &isnull));
	ReleaseSysCache(tuple);
	return linitial_node(Query, (List *) stringToNode(actions))->targetList;
}

static Bitmapset *
masked_columns_of(Oid view, List *path)
{
	static McpCache cache = {new_table, true};
	HTAB *views = mcp_cache_get(&cache);
	ViewEntry *entry = hash_search(views, &view, HASH_FIND, NULL);
	Bitmapset *masked = NULL;
	MemoryContext previous;
	ListCell *cell;

	if (entry != NULL)
		return entry->masked;

	path = lappend_oid(list_copy(path), view);
	foreach(cell, target_list_of(view))
	{
		const TargetEntry *target = lfirst(cell);

		if (is_masked(target->resorigtbl, target->resorigcol, path))
			masked = bms_add_member(masked, target->resno);
	}
	previous = MemoryContextSwitchTo(cache.context);
	masked = bms_copy(masked);
	MemoryContextSwitchTo(previous);
	entry = hash_search(views, &view, HASH_ENTER, NULL);
	entry->masked = masked;
	return masked;
}

/* "path" has the views that led here, as views can be defined in a circle. */
static bool
is_masked(Oid relation, AttrNumber column, List *path)
{
	check_stack_depth();
	if (column > 0 && get_rel_relkind(relation) == RELKIND_VIEW &&
		!list_member_oid(path, relation))
		return bms_is_member(column, masked_columns_of(relation, path));
	return mcp_find_mask(relation, column) != NULL;
}

bool
mcp_column_masked(const McpRules *rules, Oid relation, AttrNumber column)
{
	return !rules->unmasked && mcp_masks_refresh() &&
		   is_masked(relation, column, NIL);
}
