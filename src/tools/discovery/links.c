/*
 * links.c
 *		How tables join: foreign keys and declared relationships.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "policy/access.h"
#include "tools/discovery/links.h"
#include "tools/discovery/scan.h"
#include "tools/discovery/semantic.h"
#include "tools/discovery/tables.h"

/*
 * The server copies a foreign key to each partition at either end.  A copy
 * says something new only about a partition at the source, asked for by name.
 */
static bool
is_needless_copy(Form_pg_constraint constraint, Oid relation)
{
	HeapTuple parent;
	bool same_source;

	if (!OidIsValid(constraint->conparentid))
		return false;
	if (constraint->conrelid != relation)
		return true;
	parent =
		SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint->conparentid));
	if (parent == NULL)
		return true;
	same_source =
		((Form_pg_constraint) GETSTRUCT(parent))->conrelid == relation;
	ReleaseSysCache(parent);
	return same_source;
}

static List *
add_foreign_key(List *links, HeapTuple tuple, Oid relation)
{
	Form_pg_constraint constraint = (Form_pg_constraint) GETSTRUCT(tuple);
	AttrNumber from[INDEX_MAX_KEYS];
	AttrNumber to[INDEX_MAX_KEYS];
	int count;
	McpLink *link;

	if (constraint->contype != CONSTRAINT_FOREIGN ||
		is_needless_copy(constraint, relation))
		return links;
	DeconstructFkConstraintRow(tuple, &count, from, to, NULL, NULL, NULL, NULL,
							   NULL);
	link = palloc(sizeof(McpLink));
	*link = (McpLink) {pstrdup(NameStr(constraint->conname)),
					   constraint->conrelid, constraint->confrelid};
	for (int i = 0; i < count; i++)
	{
		link->source_columns = lappend_int(link->source_columns, from[i]);
		link->target_columns = lappend_int(link->target_columns, to[i]);
	}
	return lappend(links, link);
}

static List *
all_foreign_keys(void)
{
	McpScan scan = mcp_scan(ConstraintRelationId, InvalidOid, 0, InvalidOid);
	List *links = NIL;
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
		links = add_foreign_key(links, tuple, InvalidOid);
	return links;
}

/* pg_constraint has no index on a key's target, but pg_depend has. */
static List *
add_constraints(List *constraints, Oid relation)
{
	McpScan scan = mcp_scan_dependents(relation);
	HeapTuple tuple;

	while ((tuple = mcp_scan_next(&scan)) != NULL)
	{
		Form_pg_depend dependent = (Form_pg_depend) GETSTRUCT(tuple);

		if (dependent->classid == ConstraintRelationId)
			constraints = lappend_oid(constraints, dependent->objid);
	}
	return constraints;
}

/* Those from or to a table or its partitions. */
static List *
foreign_keys_of(Oid relation)
{
	List *constraints = NIL;
	List *links = NIL;
	ListCell *cell;

	foreach(cell, get_rel_relkind(relation) == RELKIND_PARTITIONED_TABLE
					  ? find_all_inheritors(relation, NoLock, NULL)
					  : list_make1_oid(relation))
		constraints = add_constraints(constraints, lfirst_oid(cell));
	list_sort(constraints, list_oid_cmp);
	list_deduplicate_oid(constraints);

	foreach(cell, constraints)
	{
		HeapTuple tuple =
			SearchSysCache1(CONSTROID, ObjectIdGetDatum(lfirst_oid(cell)));

		if (tuple == NULL)
			continue;
		links = add_foreign_key(links, tuple, relation);
		ReleaseSysCache(tuple);
	}
	return links;
}

static List *
column_numbers(Oid relation, const List *names)
{
	List *numbers = NIL;
	ListCell *cell;

	foreach(cell, names)
		numbers = lappend_int(numbers, get_attnum(relation, lfirst(cell)));
	return numbers;
}

static McpLink *
declared_link(const McpRelationship *declared)
{
	McpLink *link = palloc(sizeof(McpLink));

	*link =
		(McpLink) {declared->name,
				   declared->source,
				   declared->target,
				   column_numbers(declared->source, declared->source_columns),
				   column_numbers(declared->target, declared->target_columns),
				   declared};
	return link;
}

static bool
joins_alike(const McpLink *a, const McpLink *b)
{
	return a->source == b->source && a->target == b->target &&
		   equal(a->source_columns, b->source_columns) &&
		   equal(a->target_columns, b->target_columns);
}

/* A declared relationship takes the place of a foreign key on its columns. */
static bool
is_redeclared(const McpLink *key)
{
	ListCell *cell;

	foreach(cell, mcp_relationships(key->source))
	{
		const McpRelationship *declared = lfirst(cell);

		if (declared->target == key->target &&
			joins_alike(declared_link(declared), key))
			return true;
	}
	return false;
}

/* Partitions have their parent's columns, but not under the same numbers. */
static void
move_to_parent(McpLink *key, Oid parent)
{
	ListCell *cell;

	foreach(cell, key->source_columns)
	{
		const char *name =
			get_attname(key->source, (AttrNumber) lfirst_int(cell), true);

		lfirst_int(cell) = name ? get_attnum(parent, name) : InvalidAttrNumber;
	}
	key->source = parent;
}

/* Foreign keys that were put on partitions show once, as their parent's. */
static List *
fold_partitions(const McpRules *rules, const List *keys, Oid relation)
{
	List *folded = NIL;
	List *moved = NIL;
	ListCell *cell;

	foreach(cell, keys)
	{
		McpLink *key = lfirst(cell);
		Oid parent = key->source == relation
						 ? relation
						 : mcp_listed_as(rules, key->source);

		if (parent == key->source)
			folded = lappend(folded, key);
		else
		{
			move_to_parent(key, parent);
			moved = lappend(moved, key);
		}
	}
	foreach(cell, moved)
	{
		int i = list_length(folded) - 1;

		CHECK_FOR_INTERRUPTS();
		while (i >= 0 && !joins_alike(list_nth(folded, i), lfirst(cell)))
			i--;
		if (i < 0)
			folded = lappend(folded, lfirst(cell));
	}
	return folded;
}

static bool
end_is_visible(const McpRules *rules, Oid relation, const List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
		if (lfirst_int(cell) == InvalidAttrNumber ||
			!mcp_column_right(rules->role, relation,
							  (AttrNumber) lfirst_int(cell), MCP_COLUMN_RIGHTS))
			return false;
	return mcp_table_visible(rules, relation);
}

/* Declared ones first, then in an order that survives a dump. */
static int
compare_links(const ListCell *a, const ListCell *b)
{
	const McpLink *x = lfirst(a);
	const McpLink *y = lfirst(b);
	int order = (x->declared == NULL) - (y->declared == NULL);

	if (order == 0)
		order = strcmp(x->name, y->name);
	return order != 0 ? order : oid_cmp(&x->source, &y->source);
}

List *
mcp_links(const McpRules *rules, Oid relation)
{
	List *links =
		OidIsValid(relation) ? foreign_keys_of(relation) : all_foreign_keys();
	List *outgoing = NIL;
	List *others = NIL;
	ListCell *cell;

	links = fold_partitions(rules, links, relation);
	foreach(cell, mcp_relationships(relation))
		links = lappend(links, declared_link(lfirst(cell)));
	list_sort(links, compare_links);

	foreach(cell, links)
	{
		McpLink *link = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!end_is_visible(rules, link->source, link->source_columns) ||
			!end_is_visible(rules, link->target, link->target_columns) ||
			(link->declared == NULL && is_redeclared(link)))
			continue;
		if (link->source == relation)
			outgoing = lappend(outgoing, link);
		else if (link->target == relation || !OidIsValid(relation))
			others = lappend(others, link);
	}
	return list_concat(outgoing, others);
}

const char *
mcp_link_cardinality(const McpLink *link)
{
	ListCell *cell;

	if (link->declared != NULL)
		return link->declared->cardinality;
	foreach(cell, mcp_scan_unique_indexes(link->source))
		if (list_difference_int(((McpUniqueIndex *) lfirst(cell))->columns,
								link->source_columns) == NIL)
			return "one-to-one";
	return "many-to-one";
}

static void
append_column(StringInfo text, Oid relation, int column)
{
	const char *name = get_attname(relation, (AttrNumber) column, true);

	appendStringInfo(text, "%s.%s", mcp_table_name(relation),
					 name ? quote_identifier(name) : "?");
}

void
mcp_append_link_pairs(StringInfo text, const McpLink *link, const char *sign,
					  const char *separator)
{
	for (int i = 0; i < list_length(link->source_columns); i++)
	{
		appendStringInfoString(text, i > 0 ? separator : "");
		append_column(text, link->source,
					  list_nth_int(link->source_columns, i));
		appendStringInfoString(text, sign);
		append_column(text, link->target,
					  list_nth_int(link->target_columns, i));
	}
}

void
mcp_append_link(StringInfo text, const McpLink *link)
{
	mcp_begin_part(text);
	appendStringInfo(text, "Relationship %s: ", link->name);
	mcp_append_link_pairs(text, link, " -> ", ", ");
	appendStringInfo(text, " [%s, %s]", mcp_link_cardinality(link),
					 link->declared ? link->declared->direction
									: "source-to-target");
}
