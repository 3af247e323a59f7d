/*
 * detail.c
 *		The columns, keys and links of one table, as a key sees them.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "policy/access.h"
#include "tools/discovery/links.h"
#include "tools/discovery/scan.h"
#include "tools/discovery/semantic.h"
#include "tools/discovery/tables.h"
#include "tools/discovery/view.h"

/* A description counts those beyond, which could fill any result. */
constexpr int MAX_ENUM_LABELS = 100;
constexpr int MAX_COLUMN_LINKS = 10;

/* Through domains and arrays.  getBaseType() would throw if one is gone. */
static Oid
innermost_type(Oid type)
{
	HeapTuple tuple;

	while ((tuple = SearchSysCache1(TYPEOID, ObjectIdGetDatum(type))) != NULL)
	{
		Form_pg_type row = (Form_pg_type) GETSTRUCT(tuple);
		Oid inner = IsTrueArrayType(row) ? row->typelem : row->typbasetype;

		ReleaseSysCache(tuple);
		if (!OidIsValid(inner))
			break;
		type = inner;
	}
	return type;
}

/* Qualified unless built in, since keys with any search path share it. */
static const char *
name_type(const McpRules *rules, const McpColumn *column)
{
	Oid element = get_element_type(column->type);
	Oid table = get_typ_typrelid(OidIsValid(element) ? element : column->type);
	bits16 flags = FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_ALLOW_INVALID;

	/* The type of a table's rows has that table's name. */
	if (OidIsValid(table) && get_rel_relkind(table) != RELKIND_COMPOSITE_TYPE &&
		!mcp_table_visible(rules, table))
		return OidIsValid(element) ? "record[]" : "record";
	if (column->type >= FirstGenbkiObjectId)
		flags |= FORMAT_TYPE_FORCE_QUALIFY;
	return format_type_extended(column->type, column->typmod, flags);
}

static void
append_enum_labels(StringInfo text, Oid type)
{
	List *labels = type_is_enum(type) ? mcp_scan_enum(type) : NIL;

	if (labels == NIL)
		return;
	mcp_begin_part(text);
	for (int i = 0; i < Min(list_length(labels), MAX_ENUM_LABELS); i++)
		appendStringInfo(text, "%s%s", i == 0 ? "Values: " : ", ",
						 quote_literal_cstr(list_nth(labels, i)));
	if (list_length(labels) > MAX_ENUM_LABELS)
		appendStringInfo(text, " and %d more",
						 list_length(labels) - MAX_ENUM_LABELS);
}

static void
append_links(StringInfo text, const McpTableDetail *detail, AttrNumber column)
{
	Oid relation = detail->table.oid;
	int count = 0;
	ListCell *cell;

	foreach(cell, detail->links)
	{
		const McpLink *link = lfirst(cell);

		if (((link->source == relation &&
			  list_member_int(link->source_columns, column)) ||
			 (link->target == relation &&
			  list_member_int(link->target_columns, column))) &&
			++count <= MAX_COLUMN_LINKS)
			mcp_append_link(text, link);
	}
	if (count > MAX_COLUMN_LINKS)
		appendStringInfo(text, " and %d more", count - MAX_COLUMN_LINKS);
}

static void
describe_column(const McpTableDetail *detail, McpColumn *column)
{
	StringInfoData text;

	initStringInfo(&text);
	mcp_append_note(&text,
					mcp_note(detail->table.oid, column->name, column->comment));
	append_enum_labels(&text, innermost_type(column->type));
	if (column->masked)
	{
		mcp_begin_part(&text);
		appendStringInfoString(&text, "Masked: these are not the real values");
	}
	column->meaning = text.len > 0 ? pstrdup(text.data) : NULL;
	append_links(&text, detail, column->number);
	column->description = pstrdup(text.data);
	pfree(text.data);
}

#if PG_VERSION_NUM >= 180000
/* Older rows may be null under a NOT NULL that is NOT VALID. */
static void
doubt_unvalidated(Oid relation, McpColumn *columns, int ncolumns)
{
	McpScan scan =
		mcp_scan(ConstraintRelationId, ConstraintRelidTypidNameIndexId,
				 Anum_pg_constraint_conrelid, relation);
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
	{
		Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(tuple);

		if (constraint->contype != CONSTRAINT_NOTNULL ||
			constraint->convalidated)
			continue;
		for (int i = 0; i < ncolumns; i++)
			if (columns[i].number == extractNotNullColumn(tuple))
				columns[i].not_null = false;
	}
}
#endif

/* NULL if a column of the index is hidden.  Numbers a primary key's columns. */
static McpUniqueKey *
make_key(const McpUniqueIndex *index, McpColumn *columns, int ncolumns)
{
	int width = list_length(index->columns);
	McpUniqueKey *key = palloc(sizeof(McpUniqueKey));

	*key = (McpUniqueKey) {.primary = index->primary,
						   .readable = true,
						   .not_null = true,
						   .columns = palloc(width * sizeof(McpColumn *))};
	for (int place = 0; place < width; place++)
		for (McpColumn *column = columns; column < columns + ncolumns; column++)
		{
			if (column->number != list_nth_int(index->columns, place))
				continue;
			if (index->primary)
				column->key_ordinal = place + 1;
			key->readable &= column->readable && !column->masked;
			key->not_null &= column->not_null;
			key->columns[key->ncolumns++] = column;
		}
	return key->ncolumns == width ? key : NULL;
}

static int
key_rank(const McpUniqueKey *key)
{
	return key->primary ? 0 : key->ncolumns;
}

static List *
read_keys(Oid relation, McpColumn *columns, int ncolumns)
{
	List *keys = NIL;
	ListCell *cell;

	foreach(cell, mcp_scan_unique_indexes(relation))
	{
		McpUniqueKey *key = make_key(lfirst(cell), columns, ncolumns);
		int place = 0;

		if (key == NULL)
			continue;
		while (place < list_length(keys) &&
			   key_rank(list_nth(keys, place)) <= key_rank(key))
			place++;
		keys = list_insert_nth(keys, place, key);
	}
	return keys;
}

static bool
has_had_children(Oid relation)
{
	FormData_pg_class class;

	return mcp_read_class(relation, &class) && class.relhassubclass;
}

static void *
build_detail(const McpKey *key, Oid relation)
{
	McpTableDetail *detail = palloc0(sizeof(McpTableDetail));
	McpColumn *columns;

	if (!mcp_read_table(&key->rules, relation, &detail->table))
		return NULL;
	columns = mcp_scan_columns(&key->rules, relation, &detail->ncolumns);
#if PG_VERSION_NUM >= 180000
	doubt_unvalidated(relation, columns, detail->ncolumns);
#endif
	detail->columns = columns;
	detail->keys = read_keys(relation, columns, detail->ncolumns);
	detail->links = mcp_links(&key->rules, relation);
	detail->inherited = detail->table.kind != RELKIND_PARTITIONED_TABLE &&
						has_had_children(relation);
	for (int i = 0; i < detail->ncolumns; i++)
	{
		columns[i].type_name = name_type(&key->rules, &columns[i]);
		describe_column(detail, &columns[i]);
	}
	return detail;
}

const McpTableDetail *
mcp_catalog_table(const McpKey *key, Oid relation)
{
	return mcp_view_get(build_detail, key, relation);
}
