/*
 * semantic.c
 *		What describe(), add_metric() and add_relationship() have stored.
 */
#include "postgres.h"

#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/store.h"
#include "policy/cache.h"
#include "tools/discovery/scan.h"
#include "tools/discovery/semantic.h"

#define NOTE_COLUMNS                                                           \
	"display_name, description, array_to_string(synonyms, ', ')"

/* All about one table.  That of InvalidOid has every relationship. */
typedef struct Metadata
{
	Oid relation;
	List *notes;
	List *metrics;
	List *relationships;
} Metadata;

static Metadata *
metadata_for(HTAB *tables, Oid relation)
{
	bool found;
	Metadata *entry = hash_search(tables, &relation, HASH_ENTER, &found);

	if (!found)
		*entry = (Metadata) {relation};
	return entry;
}

/* Every row begins with the table, a name and the columns of a note. */
static McpNote
read_note(const McpStoreRow *row)
{
	return (McpNote) {mcp_store_text(row, 1), mcp_store_text(row, 2),
					  mcp_store_text(row, 3), mcp_store_text(row, 4)};
}

static void
add_note(HTAB *tables, const McpStoreRow *row)
{
	Metadata *table = metadata_for(tables, DatumGetObjectId(row->values[0]));
	McpNote *note = palloc(sizeof(McpNote));

	*note = read_note(row);
	table->notes = lappend(table->notes, note);
}

static void
add_metric(HTAB *tables, const McpStoreRow *row)
{
	Metadata *table = metadata_for(tables, DatumGetObjectId(row->values[0]));
	McpMetric *metric = palloc(sizeof(McpMetric));

	*metric = (McpMetric) {.name = mcp_store_text(row, 1),
						   .note = read_note(row),
						   .aggregation = mcp_store_text(row, 5),
						   .formula = mcp_store_text(row, 6),
						   .grain = mcp_store_text(row, 7),
						   .filter = mcp_store_text(row, 8),
						   .columns = mcp_store_texts(row, 9)};
	table->metrics = lappend(table->metrics, metric);
}

static void
add_relationship(HTAB *tables, const McpStoreRow *row)
{
	McpRelationship *link = palloc(sizeof(McpRelationship));
	List *owners;
	ListCell *cell;

	*link = (McpRelationship) {.name = mcp_store_text(row, 0),
							   .source = DatumGetObjectId(row->values[1]),
							   .target = DatumGetObjectId(row->values[2]),
							   .source_columns = mcp_store_texts(row, 3),
							   .target_columns = mcp_store_texts(row, 4),
							   .cardinality = mcp_store_text(row, 5),
							   .direction = mcp_store_text(row, 6)};
	owners = list_append_unique_oid(list_make2_oid(InvalidOid, link->source),
									link->target);
	foreach(cell, owners)
	{
		Metadata *table = metadata_for(tables, lfirst_oid(cell));

		table->relationships = lappend(table->relationships, link);
	}
	list_free(owners);
}

static void
load_rows(HTAB *tables, McpStoreQuery *query,
		  void (*add)(HTAB *tables, const McpStoreRow *row))
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "mcpsql metadata rows", ALLOCSET_DEFAULT_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(scratch);
	List *rows = mcp_store_run(query, NULL, NULL);
	ListCell *cell;

	MemoryContextSwitchTo(previous);
	foreach(cell, rows)
		add(tables, lfirst(cell));
	MemoryContextDelete(scratch);
}

static void *
load_metadata(void)
{
	static McpStoreQuery notes = {
		"SELECT relation, column_name::text, " NOTE_COLUMNS
		" FROM mcpsql_store.description"};
	static McpStoreQuery metrics = {
		"SELECT relation, name, " NOTE_COLUMNS
		", aggregation, formula, grain, filter, columns"
		" FROM mcpsql_store.current_metric ORDER BY name COLLATE \"C\""};
	static McpStoreQuery relationships = {
		"SELECT name, source, target, source_columns, target_columns,"
		" cardinality, direction FROM mcpsql_store.current_relationship"};
	HASHCTL control = {.keysize = sizeof(Oid),
					   .entrysize = sizeof(Metadata),
					   .hcxt = CurrentMemoryContext};
	HTAB *tables = hash_create("mcpsql metadata", 64, &control,
							   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);

	load_rows(tables, &notes, add_note);
	load_rows(tables, &metrics, add_metric);
	load_rows(tables, &relationships, add_relationship);
	return tables;
}

static const Metadata *
metadata_of(Oid relation)
{
	static McpCache cache = {load_metadata};
	static const Metadata none;
	const Metadata *table =
		hash_search(mcp_cache_get(&cache), &relation, HASH_FIND, NULL);

	return table ? table : &none;
}

McpNote
mcp_note(Oid relation, const char *column, const char *comment)
{
	McpNote found = {};
	ListCell *cell;

	foreach(cell, metadata_of(relation)->notes)
	{
		const McpNote *note = lfirst(cell);

		if (column && note->column ? strcmp(note->column, column) == 0
								   : column == note->column)
			found = *note;
	}
	if (found.description == NULL)
		found.description = comment;
	return found;
}

static bool
can_read_all(Oid role, Oid relation, const List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		AttrNumber column = get_attnum(relation, lfirst(cell));

		if (column == InvalidAttrNumber ||
			!mcp_column_right(role, relation, column, ACL_SELECT))
			return false;
	}
	return true;
}

List *
mcp_metrics(Oid role, Oid relation)
{
	List *metrics = NIL;
	ListCell *cell;

	foreach(cell, metadata_of(relation)->metrics)
		if (can_read_all(role, relation, ((McpMetric *) lfirst(cell))->columns))
			metrics = lappend(metrics, lfirst(cell));
	return metrics;
}

const List *
mcp_relationships(Oid relation)
{
	return metadata_of(relation)->relationships;
}

void
mcp_begin_part(StringInfo text)
{
	if (text->len > 0)
		appendStringInfoString(text,
							   text->data[text->len - 1] == '.' ? " " : ". ");
}

static void
append_part(StringInfo text, const char *label, const char *value)
{
	if (value == NULL)
		return;
	mcp_begin_part(text);
	appendStringInfo(text, "%s%s", label, value);
}

void
mcp_append_note(StringInfo text, McpNote note)
{
	append_part(text, "Display Name: ", note.display_name);
	append_part(text, "", note.description);
	append_part(text, "Synonyms: ", note.synonyms);
}

void
mcp_append_metric(StringInfo text, const McpMetric *metric)
{
	const char *const optional[][2] = {
		{"grain", metric->grain},
		{"filter", metric->filter},
		{"name", metric->note.display_name},
		{"description", metric->note.description},
		{"synonyms", metric->note.synonyms}};

	mcp_begin_part(text);
	appendStringInfo(text, "Metric %s [aggregation=%s; formula=%s",
					 metric->name, metric->aggregation, metric->formula);
	for (size_t i = 0; i < lengthof(optional); i++)
		if (optional[i][1] != NULL)
			appendStringInfo(text, "; %s=%s", optional[i][0], optional[i][1]);
	appendStringInfoChar(text, ']');
}
