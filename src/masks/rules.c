/*
 * rules.c
 *		Which columns are masked, and how.
 *
 * This is no McpCache, which holds still for the length of a call.  A query
 * that has waited for a lock may find a table that was dropped and made anew,
 * or a new partition, and must find its masks too.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/syscache.h"

#include "base/store.h"
#include "masks/masks.h"
#include "masks/rules.h"
#include "policy/access.h"
#include "sandbox/sandbox.h"

/* A table that has masks, may get them back, or is referred to by one. */
typedef struct WatchedTable
{
	Oid relation;
	List *masks;
	List *telling_keys;
} WatchedTable;

static MemoryContext context;
static HTAB *tables;	 /* NULL if there are none */
static Oid policy_table; /* invalidated by any change of policy */
static bool stale = true;
static bool loading;
static bool provisional; /* loaded under a snapshot that may be old */

/*
 * A new child, partition, index, constraint, trigger or referring foreign key
 * invalidates the table that it is added to.
 */
static void
relation_changed(Datum arg, Oid relation)
{
	if (loading || !OidIsValid(relation) || relation == policy_table ||
		(tables != NULL && hash_search(tables, &relation, HASH_FIND, NULL)))
		stale = true;
}

/* Masks call functions, and so do triggers. */
static void
function_changed(Datum arg, int cache, uint32 hash)
{
	if (loading || tables != NULL)
		stale = true;
}

static void
add_row(HTAB *loaded, const McpStoreRow *row)
{
	Oid relation = DatumGetObjectId(row->values[0]);
	bool found;
	WatchedTable *table = hash_search(loaded, &relation, HASH_ENTER, &found);
	McpMask *mask;

	if (!found)
		table->masks = table->telling_keys = NIL;
	if (row->nulls[1])
	{
		table->telling_keys =
			list_concat(table->telling_keys, mcp_store_texts(row, 5));
		return;
	}
	mask = palloc0(sizeof(McpMask));
	mask->relation = relation;
	mask->column = DatumGetInt16(row->values[1]);
	mask->name = mcp_store_text(row, 2);
	mask->source = mcp_store_text(row, 3);
	mask->compared = DatumGetBool(row->values[4]);
	mask->tied = mcp_store_texts(row, 5);
	mask->partition_key = DatumGetBool(row->values[6]);
	table->masks = lappend(table->masks, mask);
}

static void
load(void)
{
	static McpStoreQuery query = {"SELECT * FROM mcpsql_store.mask_rules()"};
	MemoryContext fresh = AllocSetContextCreate(
		CurrentMemoryContext, "mcpsql masks", ALLOCSET_START_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(fresh);
	HASHCTL options = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(WatchedTable),
					   .hcxt = fresh};
	List *rows = mcp_store_run(&query, NULL, NULL);
	HTAB *loaded = NULL;
	ListCell *cell;

	if (rows != NIL)
		loaded = hash_create("mcpsql masked tables", list_length(rows),
							 &options, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	foreach(cell, rows)
		add_row(loaded, lfirst(cell));
	MemoryContextSwitchTo(previous);
	policy_table =
		get_relname_relid("api_key", get_namespace_oid("mcpsql_store", false));

	if (tables != NULL || loaded != NULL)
		ResetPlanCache();

	/* A planner further up the stack may still use the old masks. */
	if (context != NULL)
		MemoryContextSetParent(context, TopTransactionContext);
	MemoryContextSetParent(fresh, TopMemoryContext);
	context = fresh;
	tables = loaded;
}

bool
mcp_masks_refresh(void)
{
	static bool watching;

	if (!watching)
	{
		CacheRegisterRelcacheCallback(relation_changed, 0);
		CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
		watching = true;
	}

	/* A load that failed has left "loading" set. */
	if (stale || loading)
	{
		stale = false;
		loading = true;
		provisional = IsolationUsesXactSnapshot() || IsInParallelMode();
		load();
		loading = false;
	}
	return tables != NULL;
}

void
mcp_masks_enter(void)
{
	stale = stale || provisional;
	(void) mcp_masks_refresh();
}

static const WatchedTable *
find_table(Oid relation)
{
	static const WatchedTable none;
	const WatchedTable *table =
		tables != NULL ? hash_search(tables, &relation, HASH_FIND, NULL) : NULL;

	return table != NULL ? table : &none;
}

List *
mcp_table_masks(Oid relation)
{
	return find_table(relation)->masks;
}

List *
mcp_telling_keys(Oid relation)
{
	return find_table(relation)->telling_keys;
}

McpMask *
mcp_find_mask(Oid relation, AttrNumber column)
{
	ListCell *cell;

	foreach(cell, mcp_table_masks(relation))
		if (((McpMask *) lfirst(cell))->column == column)
			return lfirst(cell);
	return NULL;
}

McpMask *
mcp_find_mask_among(Oid relation, const Bitmapset *columns)
{
	const int offset = -FirstLowInvalidHeapAttributeNumber;
	ListCell *cell;

	foreach(cell, mcp_table_masks(relation))
	{
		McpMask *mask = lfirst(cell);

		if (bms_is_member(mask->column + offset, columns) ||
			bms_is_member(InvalidAttrNumber + offset, columns))
			return mask;
	}
	return NULL;
}

char *
mcp_mask_name(Oid relation, AttrNumber column)
{
	return psprintf("%s.%s", mcp_table_name(relation),
					quote_identifier(get_attname(relation, column, false)));
}

#define HIDDEN_LABEL "(hidden)"

const char *
mcp_label(Oid relation, const char *name)
{
	const McpRules *rules = mcp_sandbox_rules();

	return rules == NULL || mcp_table_visible(rules, relation)
			   ? psprintf("\"%s\"", name)
			   : HIDDEN_LABEL;
}

const char *
mcp_column_label(Oid relation, const char *name)
{
	const AclMode any = ACL_SELECT | ACL_INSERT | ACL_UPDATE;
	const McpRules *rules = mcp_sandbox_rules();
	AttrNumber column = get_attnum(relation, name);

	if (column == InvalidAttrNumber ||
		(rules != NULL &&
		 pg_class_aclcheck(relation, rules->role, any) != ACLCHECK_OK &&
		 pg_attribute_aclcheck(relation, column, rules->role, any) !=
			 ACLCHECK_OK))
		return HIDDEN_LABEL;
	return mcp_label(relation, name);
}

bool
mcp_table_masked(const McpRules *rules, Oid relation)
{
	return !rules->unmasked && mcp_masks_refresh() &&
		   mcp_table_masks(relation) != NIL;
}
