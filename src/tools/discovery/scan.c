/*
 * scan.c
 *		Reading the system catalogs without opening any user's table.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_description.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "tools/discovery/scan.h"

bool (*mcp_column_masked_hook)(const McpRules *rules, Oid relation,
							   AttrNumber column);

McpScan
mcp_scan(Oid catalog, Oid index, AttrNumber column, Oid value)
{
	McpScan scan = {table_open(catalog, AccessShareLock)};
	bool keyed = OidIsValid(index);
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value));
	scan.scan =
		systable_beginscan(scan.catalog, index, keyed, NULL, keyed, &key);
	return scan;
}

McpScan
mcp_scan_dependents(Oid relation)
{
	McpScan scan = {table_open(DependRelationId, AccessShareLock)};
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_depend_refclassid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(RelationRelationId));
	ScanKeyInit(&keys[1], Anum_pg_depend_refobjid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(relation));
	scan.scan = systable_beginscan(scan.catalog, DependReferenceIndexId, true,
								   NULL, lengthof(keys), keys);
	return scan;
}

HeapTuple
mcp_scan_next(McpScan *scan)
{
	HeapTuple tuple;

	CHECK_FOR_INTERRUPTS();
	tuple = systable_getnext(scan->scan);
	if (tuple == NULL)
	{
		systable_endscan(scan->scan);
		table_close(scan->catalog, AccessShareLock);
	}
	return tuple;
}

AclMode
mcp_table_rights(Oid role, Oid relation, AclMode rights)
{
	AclMode held = 0;
	bool missing = false;

	for (AclMode right = 1; right <= rights; right <<= 1)
		if ((rights & right) != 0 &&
			pg_class_aclcheck_ext(relation, role, right, &missing) ==
				ACLCHECK_OK)
			held |= right;
	return held;
}

static bool
granted_on_column(Oid role, Oid relation, AttrNumber column, AclMode rights)
{
	bool missing = false;

	return pg_attribute_aclcheck_ext(relation, column, role, rights,
									 &missing) == ACLCHECK_OK;
}

bool
mcp_column_right(Oid role, Oid relation, AttrNumber column, AclMode rights)
{
	return mcp_table_rights(role, relation, rights) != 0 ||
		   granted_on_column(role, relation, column, rights);
}

/* "held" are the rights on the table. */
static bool
attribute_right(HeapTuple tuple, Oid role, AclMode held, AclMode right)
{
	Form_pg_attribute attribute = (Form_pg_attribute) GETSTRUCT(tuple);

	/* Few columns have grants, and asking fills the system cache. */
	return (held & right) != 0 ||
		   (!heap_attisnull(tuple, Anum_pg_attribute_attacl, NULL) &&
			granted_on_column(role, attribute->attrelid, attribute->attnum,
							  right));
}

static int
compare_columns(const void *a, const void *b)
{
	return ((const McpColumn *) a)->number - ((const McpColumn *) b)->number;
}

static void
add_comments(Oid relation, McpColumn *columns, int count)
{
	McpScan scan = mcp_scan(DescriptionRelationId, DescriptionObjIndexId,
							Anum_pg_description_objoid, relation);
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
	{
		Form_pg_description row = (Form_pg_description) GETSTRUCT(tuple);
		McpColumn wanted = {.number = (AttrNumber) row->objsubid};
		McpColumn *column = bsearch(&wanted, columns, count, sizeof(McpColumn),
									compare_columns);
		bool isnull;

		if (column != NULL && row->classoid == RelationRelationId)
			column->comment = TextDatumGetCString(
				heap_getattr(tuple, Anum_pg_description_description,
							 RelationGetDescr(scan.catalog), &isnull));
	}
}

McpColumn *
mcp_scan_columns(const McpRules *rules, Oid relation, int *count)
{
	AclMode held = mcp_table_rights(rules->role, relation, MCP_COLUMN_RIGHTS);
	McpScan scan = mcp_scan(AttributeRelationId, AttributeRelidNumIndexId,
							Anum_pg_attribute_attrelid, relation);
	int room = 8;
	McpColumn *columns = palloc(room * sizeof(McpColumn));
	HeapTuple tuple;

	*count = 0;
	while ((tuple = mcp_scan_next(&scan)) != NULL)
	{
		Form_pg_attribute attribute = (Form_pg_attribute) GETSTRUCT(tuple);

		if (attribute->attnum <= 0 || attribute->attisdropped ||
			!attribute_right(tuple, rules->role, held, MCP_COLUMN_RIGHTS))
			continue;
		if (*count == room)
		{
			room *= 2;
			columns = repalloc(columns, room * sizeof(McpColumn));
		}
		columns[(*count)++] = (McpColumn) {
			.name = pstrdup(NameStr(attribute->attname)),
			.number = attribute->attnum,
			.type = attribute->atttypid,
			.typmod = attribute->atttypmod,
			.collation = attribute->attcollation,
			.readable = attribute_right(tuple, rules->role, held, ACL_SELECT),
			.insertable = attribute_right(tuple, rules->role, held, ACL_INSERT),
			.updatable = attribute_right(tuple, rules->role, held, ACL_UPDATE),
			.masked =
				mcp_column_masked_hook != NULL &&
				mcp_column_masked_hook(rules, relation, attribute->attnum),
			.not_null = attribute->attnotnull,
			.has_default = attribute->atthasdef,
			.identity = attribute->attidentity,
			.generated = attribute->attgenerated};
	}
	qsort(columns, *count, sizeof(McpColumn), compare_columns);
	add_comments(relation, columns, *count);
	return columns;
}

/* For lists of catalog rows that begin with an OID. */
static int
compare_first_oids(const ListCell *a, const ListCell *b)
{
	return oid_cmp(GETSTRUCT((HeapTuple) lfirst(a)),
				   GETSTRUCT((HeapTuple) lfirst(b)));
}

static List *
copy_rows(McpScan scan, list_sort_comparator order)
{
	List *rows = NIL;
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
		rows = lappend(rows, heap_copytuple(tuple));
	list_sort(rows, order);
	return rows;
}

List *
mcp_scan_unique_indexes(Oid relation)
{
	List *rows = copy_rows(mcp_scan(IndexRelationId, IndexIndrelidIndexId,
									Anum_pg_index_indrelid, relation),
						   compare_first_oids);
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, rows)
	{
		HeapTuple tuple = lfirst(cell);
		Form_pg_index row = (Form_pg_index) GETSTRUCT(tuple);
		McpUniqueIndex *index;

		if (!row->indisunique || !row->indisvalid ||
			!heap_attisnull(tuple, Anum_pg_index_indexprs, NULL) ||
			!heap_attisnull(tuple, Anum_pg_index_indpred, NULL))
			continue;
		index = palloc0(sizeof(McpUniqueIndex));
		index->primary = row->indisprimary;
		for (int i = 0; i < row->indnkeyatts; i++)
			index->columns =
				list_append_unique_int(index->columns, row->indkey.values[i]);
		indexes = lappend(indexes, index);
	}
	list_free_deep(rows);
	return indexes;
}

static Form_pg_enum
enum_row(const ListCell *cell)
{
	return (Form_pg_enum) GETSTRUCT((HeapTuple) lfirst(cell));
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	return enum_row(a)->enumsortorder < enum_row(b)->enumsortorder ? -1 : 1;
}

List *
mcp_scan_enum(Oid type)
{
	List *labels = copy_rows(mcp_scan(EnumRelationId, EnumTypIdLabelIndexId,
									  Anum_pg_enum_enumtypid, type),
							 compare_labels);
	ListCell *cell;

	foreach(cell, labels)
		lfirst(cell) = NameStr(enum_row(cell)->enumlabel);
	return labels;
}
