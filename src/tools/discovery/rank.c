/*
 * rank.c
 *		Which tables answer a question best, and how they join.
 *
 * For each word of the question a table gets its best match, weighted by how
 * rare the word is.  The leaders then lend part of their score to the tables
 * that they join, since one question is about tables that belong together.
 */
#include "postgres.h"

#include <math.h>

#include "miscadmin.h"

#include "tools/discovery/rank.h"

constexpr int LEADERS = 3;
constexpr float JOINED_SHARE = 0.3F;
constexpr float SCHEMA_SHARE = 0.15F;
constexpr int MAX_PATH_LINKS = 3;

/* For each table, to tables that were not found. */
constexpr int MAX_REFERENCES = 10;

/* A word that is like nothing as well as this may be a typo. */
constexpr float SPELT_WELL = 0.9F;

/* Each stem once, and no stop words unless there is nothing else. */
static List *
asked_words(const char *question)
{
	List *telling = NIL;
	List *common = NIL;
	ListCell *cell;

	foreach(cell, mcp_words(question))
	{
		McpWord *word = palloc(sizeof(McpWord));
		List **list;
		bool repeated = false;
		ListCell *earlier;

		*word = mcp_word(lfirst(cell));
		list = word->common ? &common : &telling;
		foreach(earlier, *list)
			repeated |=
				strcmp(((McpWord *) lfirst(earlier))->stem, word->stem) == 0;
		if (!repeated)
			*list = lappend(*list, word);
	}
	return telling != NIL ? telling : common;
}

static void
match_terms(const McpIndex *index, const McpWord *word, float *likeness)
{
	float best = 0;
	ListCell *cell;

	foreach(cell, index->terms)
	{
		const McpTerm *term = lfirst(cell);

		likeness[term->number] = mcp_word_likeness(word, &term->word);
		best = Max(best, likeness[term->number]);
	}
	if (best >= SPELT_WELL)
		return;
	foreach(cell, index->terms)
	{
		const McpTerm *term = lfirst(cell);
		float as_typo = mcp_typo_likeness(word, &term->word);

		likeness[term->number] = Max(likeness[term->number], as_typo);
	}
}

static void
score_word(McpRanking *ranking, const McpWord *word, float *scores)
{
	const McpIndex *index = ranking->index;
	int ntables = index->catalog->ntables;
	int nterms = list_length(index->terms);
	float *likeness = palloc(nterms * sizeof(float));
	float *best = palloc0(ntables * sizeof(float));
	float matched = 0;
	float rarity;

	CHECK_FOR_INTERRUPTS();
	match_terms(index, word, likeness);
	for (int i = 0; i < nterms; i++)
	{
		const McpTerm *term = list_nth(index->terms, i);

		for (int j = 0; likeness[i] > 0 && j < term->npostings; j++)
		{
			McpPosting posting = term->postings[j];

			best[posting.table] =
				Max(best[posting.table], likeness[i] * posting.weight);
		}
	}

	for (int i = 0; i < ntables; i++)
		matched += Min(best[i], 1);
	rarity = logf(1 + (float) ntables / (matched + 1));
	for (int i = 0; i < ntables; i++)
		scores[i] += rarity * best[i];
	for (int i = 0; i < nterms; i++)
		ranking->term_scores[i] += rarity * likeness[i];
	pfree(likeness);
	pfree(best);
}

/* Ties keep the catalog's order. */
static List *
best_tables(const float *scores, int ntables, int limit)
{
	List *best = NIL;

	for (int i = 0; i < ntables; i++)
	{
		int place = list_length(best);

		while (place > 0 && scores[list_nth_int(best, place - 1)] < scores[i])
			place--;
		if (scores[i] > 0 && place < limit)
			best = list_truncate(list_insert_nth_int(best, place, i), limit);
	}
	return best;
}

/* A table can at most double its score, so it cannot rise on loans alone. */
static void
favour_neighbours(const McpIndex *index, float *scores)
{
	const McpCatalog *catalog = index->catalog;
	float *loans = palloc0(catalog->ntables * sizeof(float));
	ListCell *leader;
	ListCell *cell;

	foreach(leader, best_tables(scores, catalog->ntables, LEADERS))
	{
		int lender = lfirst_int(leader);

		for (int i = 0; i < catalog->ntables; i++)
			if (catalog->tables[i].schema_oid ==
				catalog->tables[lender].schema_oid)
				loans[i] = Max(loans[i], SCHEMA_SHARE * scores[lender]);
		loans[lender] = Max(loans[lender], JOINED_SHARE * scores[lender]);
		foreach(cell, index->edges[lender])
		{
			int table = ((McpEdge *) lfirst(cell))->table;

			loans[table] = Max(loans[table], JOINED_SHARE * scores[lender]);
		}
	}
	for (int i = 0; i < catalog->ntables; i++)
		scores[i] += Min(scores[i], loans[i]);
}

McpRanking
mcp_rank(const McpIndex *index, const char *question, int limit)
{
	int ntables = index->catalog->ntables;
	McpRanking ranking = {index, NIL,
						  palloc0(list_length(index->terms) * sizeof(float))};
	float *scores = palloc0(ntables * sizeof(float));
	ListCell *cell;

	foreach(cell, asked_words(question))
		score_word(&ranking, lfirst(cell), scores);
	favour_neighbours(index, scores);
	ranking.tables = best_tables(scores, ntables, limit);
	return ranking;
}

float
mcp_rank_text(const McpRanking *ranking, const char *text)
{
	List *words = mcp_words(text);
	float score = 0;
	ListCell *cell;

	foreach(cell, words)
	{
		const McpTerm *term = hash_search(ranking->index->terms_by_text,
										  lfirst(cell), HASH_FIND, NULL);

		if (term != NULL)
			score += ranking->term_scores[term->number];
	}
	return words != NIL ? score / sqrtf((float) list_length(words)) : 0;
}

static List *
add_link(List *links, const McpLink *link)
{
	return list_append_unique_ptr(links, unconstify(McpLink *, link));
}

/* Add the shortest path from a table to any of "goals", if there is one. */
static List *
add_path(List *links, const McpIndex *index, int start, const List *goals)
{
	/* For each table reached, the way back. */
	McpEdge *back = palloc0(index->catalog->ntables * sizeof(McpEdge));
	List *frontier = list_make1_int(start);

	for (int length = 0; length < MAX_PATH_LINKS; length++)
	{
		List *reached = NIL;
		ListCell *from;
		ListCell *cell;

		foreach(from, frontier)
			foreach(cell, index->edges[lfirst_int(from)])
			{
				const McpEdge *edge = lfirst(cell);

				if (edge->table == start || back[edge->table].link != NULL)
					continue;
				back[edge->table] = (McpEdge) {lfirst_int(from), edge->link};
				reached = lappend_int(reached, edge->table);
			}
		foreach(cell, goals)
		{
			if (back[lfirst_int(cell)].link == NULL)
				continue;
			for (int at = lfirst_int(cell); at != start; at = back[at].table)
				links = add_link(links, back[at].link);
			return links;
		}
		frontier = reached;
	}
	return links;
}

List *
mcp_rank_joins(const McpRanking *ranking, int count)
{
	const McpIndex *index = ranking->index;
	List *found = list_truncate(list_copy(ranking->tables), count);
	List *earlier = NIL;
	List *links = NIL;
	List *references = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, found)
	{
		int place = lfirst_int(table);
		int room = MAX_REFERENCES;

		links = add_path(links, index, place, earlier);
		earlier = lappend_int(earlier, place);
		foreach(cell, index->edges[place])
		{
			const McpEdge *edge = lfirst(cell);

			if (list_member_int(found, edge->table))
				links = add_link(links, edge->link);
			else if (edge->link->source == index->catalog->tables[place].oid &&
					 room-- > 0)
				references = add_link(references, edge->link);
		}
	}
	return list_concat_unique_ptr(links, references);
}
