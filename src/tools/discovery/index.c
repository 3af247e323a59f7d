/*
 * index.c
 *		The words and joins of all that a key can see, ready for searching.
 *
 * Each set of rights has its own index, so that nothing hidden can sway a
 * ranking or be the word that a typo is corrected to.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "tools/discovery/index.h"
#include "tools/discovery/scan.h"
#include "tools/discovery/semantic.h"
#include "tools/discovery/view.h"

/* How much a word says about a table, by where it stands. */
constexpr float IN_TABLE_NAME = 2.0F;
constexpr float IN_METRIC_NAME = 1.5F;
constexpr float IN_COLUMN_NAME = 0.6F;
constexpr float IN_SCHEMA_NAME = 0.4F;

/* Of the weight of the name it describes. */
constexpr float DESCRIPTION_SHARE = 0.5F;

typedef struct Builder
{
	McpIndex *index;
	MemoryContext kept; /* the current context is scratch */
	int table;
} Builder;

static McpTerm *
term_for(Builder *builder, const char *text)
{
	McpIndex *index = builder->index;
	bool found;
	McpTerm *term = hash_search(index->terms_by_text, text, HASH_ENTER, &found);
	MemoryContext scratch;

	if (found)
		return term;
	term->word = mcp_word(term->text);
	scratch = MemoryContextSwitchTo(builder->kept);
	term->word.stem = pstrdup(term->word.stem);
	term->number = list_length(index->terms);
	term->npostings = 0;
	term->postings = palloc(sizeof(McpPosting));
	index->terms = lappend(index->terms, term);
	MemoryContextSwitchTo(scratch);
	return term;
}

static void
post(McpTerm *term, int table, float weight)
{
	int count = term->npostings;

	if (count > 0 && term->postings[count - 1].table == table)
	{
		term->postings[count - 1].weight =
			Max(term->postings[count - 1].weight, weight);
		return;
	}

	/* The array is full at each power of two. */
	if (count > 0 && (count & (count - 1)) == 0)
		term->postings =
			repalloc(term->postings, sizeof(McpPosting) * 2 * count);
	term->postings[term->npostings++] = (McpPosting) {table, weight};
}

/* A word counts up to double as it makes up more of the text. */
static void
add_text(Builder *builder, const char *text, float weight)
{
	List *words = mcp_words(text);
	ListCell *cell;

	foreach(cell, words)
		post(term_for(builder, lfirst(cell)), builder->table,
			 weight + weight / (float) list_length(words));
}

static void
add_named(Builder *builder, const char *name, McpNote note, float weight)
{
	add_text(builder, name, weight);
	add_text(builder, note.display_name, weight);
	add_text(builder, note.synonyms, weight);
	add_text(builder, note.description, weight * DESCRIPTION_SHARE);
}

/* "orderlines" for "order_lines". */
static char *
run_together(const char *name)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, mcp_words(name))
		appendStringInfoString(&text, lfirst(cell));
	return text.data;
}

static void
add_table(Builder *builder, const McpRules *rules, const McpTable *table)
{
	int ncolumns;
	const McpColumn *columns = mcp_scan_columns(rules, table->oid, &ncolumns);
	ListCell *cell;

	add_text(builder, table->schema, IN_SCHEMA_NAME);
	add_named(builder, table->name, mcp_note(table->oid, NULL, table->comment),
			  IN_TABLE_NAME);
	add_text(builder, run_together(table->name), IN_TABLE_NAME);
	for (int i = 0; i < ncolumns; i++)
		add_named(builder, columns[i].name,
				  mcp_note(table->oid, columns[i].name, columns[i].comment),
				  IN_COLUMN_NAME);
	foreach(cell, mcp_metrics(rules->role, table->oid))
	{
		const McpMetric *metric = lfirst(cell);

		add_named(builder, metric->name, metric->note, IN_METRIC_NAME);
	}
}

typedef struct Place
{
	Oid relation; /* first, for oid_cmp() */
	int table;
} Place;

static void
add_edge(McpIndex *index, const Place *from, const Place *to,
		 const McpLink *link)
{
	McpEdge *edge = palloc(sizeof(McpEdge));

	*edge = (McpEdge) {to->table, link};
	index->edges[from->table] = lappend(index->edges[from->table], edge);
}

static void
add_edges(McpIndex *index, const McpRules *rules)
{
	int count = index->catalog->ntables;
	Place *places = palloc(count * sizeof(Place));
	ListCell *cell;

	for (int i = 0; i < count; i++)
		places[i] = (Place) {index->catalog->tables[i].oid, i};
	qsort(places, count, sizeof(Place), oid_cmp);

	index->edges = palloc0(count * sizeof(List *));
	foreach(cell, mcp_links(rules, InvalidOid))
	{
		const McpLink *link = lfirst(cell);
		const Place *source =
			bsearch(&link->source, places, count, sizeof(Place), oid_cmp);
		const Place *target =
			bsearch(&link->target, places, count, sizeof(Place), oid_cmp);

		if (source == NULL || target == NULL)
			continue;
		add_edge(index, source, target, link);
		if (source != target)
			add_edge(index, target, source, link);
	}
	pfree(places);
}

static void *
build_index(const McpKey *key, Oid unused)
{
	McpIndex *index = palloc0(sizeof(McpIndex));
	Builder builder = {index, CurrentMemoryContext};
	HASHCTL control = {.keysize = NAMEDATALEN,
					   .entrysize = sizeof(McpTerm),
					   .hcxt = builder.kept};
	MemoryContext scratch = AllocSetContextCreate(builder.kept, "mcpsql words",
												  ALLOCSET_DEFAULT_SIZES);

	index->catalog = mcp_catalog(key);
	index->terms_by_text = hash_create("mcpsql terms", 256, &control,
									   HASH_ELEM | HASH_STRINGS | HASH_CONTEXT);
	MemoryContextSwitchTo(scratch);
	for (; builder.table < index->catalog->ntables; builder.table++)
	{
		add_table(&builder, &key->rules,
				  &index->catalog->tables[builder.table]);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(builder.kept);
	MemoryContextDelete(scratch);
	add_edges(index, &key->rules);
	return index;
}

const McpIndex *
mcp_index(const McpKey *key)
{
	return mcp_view_get(build_index, key, InvalidOid);
}
