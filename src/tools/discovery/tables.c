/*
 * tables.c
 *		The schemas and tables that a key can see.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/catalog.h"
#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/comment.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "policy/access.h"
#include "tools/discovery/scan.h"
#include "tools/discovery/semantic.h"
#include "tools/discovery/tables.h"
#include "tools/discovery/view.h"

bool
mcp_read_class(Oid relation, FormData_pg_class *class)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relation));

	if (tuple == NULL)
		return false;
	memcpy(class, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
	ReleaseSysCache(tuple);
	return true;
}

static bool
is_user_table(const FormData_pg_class *class)
{
	return class->oid >= FirstNormalObjectId &&
		   class->relpersistence != RELPERSISTENCE_TEMP &&
		   (class->relkind == RELKIND_RELATION ||
			class->relkind == RELKIND_PARTITIONED_TABLE ||
			class->relkind == RELKIND_VIEW ||
			class->relkind == RELKIND_MATVIEW ||
			class->relkind == RELKIND_FOREIGN_TABLE);
}

static char *
describe_table(Oid role, const McpTable *table)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	mcp_append_note(&text, mcp_note(table->oid, NULL, table->comment));
	foreach(cell, mcp_metrics(role, table->oid))
		mcp_append_metric(&text, lfirst(cell));
	return text.len > 0 ? text.data : NULL;
}

bool
mcp_read_table(const McpRules *rules, Oid relation, McpTable *table)
{
	FormData_pg_class class;

	if (!mcp_read_class(relation, &class) || !is_user_table(&class) ||
		!mcp_table_visible(rules, relation))
		return false;
	*table = (McpTable) {.oid = relation,
						 .schema_oid = class.relnamespace,
						 .schema = get_namespace_name(class.relnamespace),
						 .name = pstrdup(NameStr(class.relname)),
						 .kind = class.relkind};
	if (table->schema == NULL || IsReservedName(table->schema) ||
		strcmp(table->schema, "information_schema") == 0)
		return false;
	table->comment = GetComment(relation, RelationRelationId, 0);
	table->description = describe_table(rules->role, table);
	return true;
}

Oid
mcp_listed_as(const McpRules *rules, Oid relation)
{
	Oid listed = relation;
	ListCell *cell;

	if (!get_rel_relispartition(relation))
		return relation;
	foreach(cell, get_partition_ancestors(relation))
		if (mcp_table_visible(rules, lfirst_oid(cell)))
			listed = lfirst_oid(cell);
	return listed;
}

char *
mcp_table_label(const McpTable *table)
{
	return quote_qualified_identifier(table->schema, table->name);
}

static List *
tables_with_column_grants(void)
{
	McpScan scan = mcp_scan(AttributeRelationId, InvalidOid, 0, InvalidOid);
	List *tables = NIL;
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
		if (!heap_attisnull(tuple, Anum_pg_attribute_attacl, NULL))
			tables = lappend_oid(
				tables, ((Form_pg_attribute) GETSTRUCT(tuple))->attrelid);
	return tables;
}

/*
 * The tables on which the role may have some right.  Asking the server about
 * each of the others would load all their columns into the system cache.
 */
static List *
granted_tables(const McpRules *rules)
{
	McpScan scan = mcp_scan(RelationRelationId, InvalidOid, 0, InvalidOid);
	List *tables = NIL;
	bool all_granted = true;
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
	{
		Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

		if (!is_user_table(class) || !mcp_table_allowed(rules, class->oid))
			continue;
		if (mcp_table_rights(rules->role, class->oid,
							 MCP_COLUMN_RIGHTS | ACL_DELETE) != 0)
			tables = lappend_oid(tables, class->oid);
		else
			all_granted = false;
	}
	if (!all_granted)
		tables = list_concat(tables, tables_with_column_grants());
	list_sort(tables, list_oid_cmp);
	list_deduplicate_oid(tables);
	return tables;
}

int
mcp_compare_tables(const void *a, const void *b)
{
	const McpTable *x = a;
	const McpTable *y = b;
	int order = strcmp(x->schema, y->schema);

	return order != 0 ? order : strcmp(x->name, y->name);
}

static void
group_by_schema(McpCatalog *catalog)
{
	McpSchema *schemas = palloc(catalog->ntables * sizeof(McpSchema));
	int count = 0;

	for (int i = 0; i < catalog->ntables; i++)
	{
		const McpTable *table = &catalog->tables[i];

		if (count == 0 || schemas[count - 1].oid != table->schema_oid)
			schemas[count++] =
				(McpSchema) {table->schema_oid, table->schema, table};
		schemas[count - 1].ntables++;
	}
	catalog->schemas = schemas;
	catalog->nschemas = count;
}

static void
copy_table(McpTable *copy, const McpTable *table)
{
	*copy = *table;
	copy->schema = pstrdup(table->schema);
	copy->name = pstrdup(table->name);
	if (table->comment != NULL)
		copy->comment = pstrdup(table->comment);
	if (table->description != NULL)
		copy->description = pstrdup(table->description);
}

static void *
build_catalog(const McpKey *key, Oid unused)
{
	MemoryContext kept = CurrentMemoryContext;
	MemoryContext scratch =
		AllocSetContextCreate(kept, "mcpsql table", ALLOCSET_DEFAULT_SIZES);
	McpCatalog *catalog = palloc0(sizeof(McpCatalog));
	List *granted = granted_tables(&key->rules);
	McpTable *tables = palloc(list_length(granted) * sizeof(McpTable));
	ListCell *cell;

	foreach(cell, granted)
	{
		Oid relation = lfirst_oid(cell);
		McpTable table;
		bool listed;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		listed = mcp_listed_as(&key->rules, relation) == relation &&
				 mcp_read_table(&key->rules, relation, &table);
		MemoryContextSwitchTo(kept);
		if (listed)
			copy_table(&tables[catalog->ntables++], &table);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);

	qsort(tables, catalog->ntables, sizeof(McpTable), mcp_compare_tables);
	catalog->tables = tables;
	group_by_schema(catalog);
	return catalog;
}

const McpCatalog *
mcp_catalog(const McpKey *key)
{
	return mcp_view_get(build_catalog, key, InvalidOid);
}

/* Autovacuum never analyses a partitioned table, only its partitions. */
static double
sum_of_partitions(Oid relation)
{
	double rows = -1;
	ListCell *cell;

	foreach(cell, find_all_inheritors(relation, NoLock, NULL))
	{
		FormData_pg_class class;

		if (mcp_read_class(lfirst_oid(cell), &class) &&
			class.relkind != RELKIND_PARTITIONED_TABLE && class.reltuples >= 0)
			rows = Max(rows, 0) + class.reltuples;
	}
	return rows;
}

double
mcp_catalog_row_estimate(const McpKey *key, const McpTable *table)
{
	const McpTableDetail *detail = mcp_catalog_table(key, table->oid);
	bool readable = false;
	FormData_pg_class class;

	for (int i = 0; detail != NULL && i < detail->ncolumns; i++)
		readable |= detail->columns[i].readable;
	if (!readable || !mcp_read_class(table->oid, &class) ||
		class.relrowsecurity)
		return -1;
	if (class.relkind == RELKIND_PARTITIONED_TABLE)
		return sum_of_partitions(table->oid);
	return class.reltuples;
}
