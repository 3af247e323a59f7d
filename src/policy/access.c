/*
 * access.c
 *		Which tables and functions a key's rules allow.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/store.h"
#include "compat.h"
#include "policy/access.h"
#include "policy/cache.h"

/* Catalogs that hold other tables' values, or passwords; by prefix. */
static const char *const secret_catalogs[] = {
	"pg_statistic", "pg_stats",		   "pg_authid",
	"pg_shadow",	"pg_user_mapping", "pg_subscription"};

/* Volatile built-in functions that change and reveal nothing. */
static const char *const harmless_functions[] = {"array_sample",
												 "array_shuffle",
												 "clock_timestamp",
												 "gen_random_uuid",
												 "pg_database_size",
												 "pg_indexes_size",
												 "pg_is_in_recovery",
												 "pg_partition_ancestors",
												 "pg_partition_tree",
												 "pg_relation_size",
												 "pg_table_size",
												 "pg_tablespace_size",
												 "pg_total_relation_size",
												 "random",
												 "random_normal",
												 "timeofday",
												 "uuidv4",
												 "uuidv7"};

static const char *const writing_functions[] = {"currval", "lastval", "nextval",
												"pg_notify"};

/* The same for contrib's, which are known by their C symbols. */
static const char *const harmless_symbols[] = {
	"pg_random_bytes", "pg_random_uuid", "uuid_generate_v1",
	"uuid_generate_v1mc", "uuid_generate_v4"};

#define IS_ONE_OF(name, names) is_one_of(name, names, lengthof(names))

static bool
is_one_of(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/* A table and all that it inherits from or is a partition of. */
static List *
with_ancestors(Oid relation)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *family = list_make1_oid(relation);

	for (int i = 0; i < list_length(family); i++)
	{
		ScanKeyData key;
		SysScanDesc scan;
		HeapTuple tuple;

		ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber,
					F_OIDEQ, ObjectIdGetDatum(list_nth_oid(family, i)));
		scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true,
								  NULL, 1, &key);
		while ((tuple = systable_getnext(scan)) != NULL)
			family = list_append_unique_oid(
				family, ((Form_pg_inherits) GETSTRUCT(tuple))->inhparent);
		systable_endscan(scan);
	}
	table_close(catalog, AccessShareLock);
	return family;
}

static void *
load_hidden_tables(void)
{
	static McpStoreQuery query = {
		"SELECT array_agg(relation) FROM mcpsql_store.hidden_table"};

	return mcp_store_oids(linitial(mcp_store_run(&query, NULL, NULL)), 0);
}

/* Hiding reaches down to partitions, and up, as a parent shows their rows. */
static bool
is_hidden(Form_pg_class class)
{
	static McpCache cache = {load_hidden_tables};
	List *hidden = mcp_cache_get(&cache);
	List *family;
	ListCell *cell;

	if (hidden == NIL)
		return false;
	family = with_ancestors(class->oid);
	foreach(cell, hidden)
		if (list_member_oid(family, lfirst_oid(cell)) ||
			(class->relhassubclass &&
			 list_member_oid(with_ancestors(lfirst_oid(cell)), class->oid)))
			return true;
	return false;
}

static bool
is_reserved(Form_pg_class class)
{
	if (class->relkind == RELKIND_TOASTVALUE)
		return true;
	if (class->relnamespace != PG_CATALOG_NAMESPACE)
		return mcp_is_own_schema(class->relnamespace);
	for (size_t i = 0; i < lengthof(secret_catalogs); i++)
		if (strncmp(NameStr(class->relname), secret_catalogs[i],
					strlen(secret_catalogs[i])) == 0)
			return true;
	return false;
}

static bool
is_listed(const McpRules *rules, Form_pg_class class)
{
	ListCell *cell;

	if (rules->all_tables || list_member_oid(rules->tables, class->oid) ||
		list_member_oid(rules->schemas, class->relnamespace) ||
		isTempNamespace(class->relnamespace))
		return true;
	if (!class->relispartition)
		return false;
	foreach(cell, with_ancestors(class->oid))
		if (list_member_oid(rules->tables, lfirst_oid(cell)) ||
			list_member_oid(rules->schemas,
							get_rel_namespace(lfirst_oid(cell))))
			return true;
	return false;
}

bool
mcp_table_allowed(const McpRules *rules, Oid relation)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));
	Form_pg_class class;
	bool allowed;

	if (tuple == NULL)
		return false;
	class = (Form_pg_class) GETSTRUCT(tuple);
	allowed =
		is_listed(rules, class) && !is_reserved(class) && !is_hidden(class);
	ReleaseSysCache(tuple);
	return allowed;
}

bool
mcp_table_visible(const McpRules *rules, Oid relation)
{
	const AclMode on_columns = ACL_SELECT | ACL_INSERT | ACL_UPDATE;
	Oid schema = get_rel_namespace(relation);
	bool dropped = false;

	return OidIsValid(schema) && mcp_table_allowed(rules, relation) &&
		   object_aclcheck(NamespaceRelationId, schema, rules->role,
						   ACL_USAGE) == ACLCHECK_OK &&
		   (pg_class_aclcheck_ext(relation, rules->role,
								  on_columns | ACL_DELETE,
								  &dropped) == ACLCHECK_OK ||
			(!dropped &&
			 pg_attribute_aclcheck_all(relation, rules->role, on_columns,
									   ACLMASK_ANY) == ACLCHECK_OK));
}

static HeapTuple
find_function(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	return tuple;
}

/* Ours, except claim() and the masks, which only compute. */
static bool
is_management(Form_pg_proc proc)
{
	return proc->oid >= FirstNormalObjectId &&
		   mcp_is_own_schema(proc->pronamespace) &&
		   (proc->provolatile == PROVOLATILE_VOLATILE || proc->prosecdef ||
			proc->pronamespace != get_namespace_oid("mcpsql", true));
}

static bool
language_is_trusted(Oid language)
{
	HeapTuple tuple = SearchSysCache1(LANGOID, ObjectIdGetDatum(language));
	bool trusted;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for language %u", language);
	trusted = ((Form_pg_language) GETSTRUCT(tuple))->lanpltrusted;
	ReleaseSysCache(tuple);
	return trusted;
}

static bool
is_harmless(HeapTuple tuple, bool writing)
{
	Form_pg_proc proc = (Form_pg_proc) GETSTRUCT(tuple);
	const char *name = NameStr(proc->proname);
	bool isnull;

	/* What such a function does comes back through our hooks. */
	if (proc->provolatile != PROVOLATILE_VOLATILE ||
		language_is_trusted(proc->prolang))
		return true;
	if (proc->oid < FirstNormalObjectId)
		return IS_ONE_OF(name, harmless_functions) ||
			   (writing && IS_ONE_OF(name, writing_functions));
	return proc->prolang == ClanguageId &&
		   IS_ONE_OF(TextDatumGetCString(SysCacheGetAttr(
						 PROCOID, tuple, Anum_pg_proc_prosrc, &isnull)),
					 harmless_symbols);
}

bool
mcp_function_allowed(const McpRules *rules, Oid function, bool writing)
{
	HeapTuple tuple = find_function(function);
	bool allowed = !is_management((Form_pg_proc) GETSTRUCT(tuple)) &&
				   (is_harmless(tuple, writing) ||
					list_member_oid(rules->functions, function));

	ReleaseSysCache(tuple);
	return allowed;
}

bool
mcp_function_reserved(Oid function)
{
	HeapTuple tuple = find_function(function);
	bool reserved = is_management((Form_pg_proc) GETSTRUCT(tuple));

	ReleaseSysCache(tuple);
	return reserved;
}

char *
mcp_table_name(Oid relation)
{
	const char *name = get_rel_name(relation);

	if (name == NULL)
		return psprintf("%u", relation);
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relation)), name);
}
