/*
 * words.h
 *		Breaking names and prose into words, and how alike two words are.
 */
#ifndef MCP_TOOLS_DISCOVERY_WORDS_H
#define MCP_TOOLS_DISCOVERY_WORDS_H

#include "nodes/pg_list.h"

/*
 * The words of a text, in lower case and shorter than NAMEDATALEN; palloc'd.
 * They break at punctuation, at digits and inside CamelCase.  Scripts written
 * without spaces give every two neighbouring characters.  NULL has no words.
 */
extern List *mcp_words(const char *text);

typedef struct McpWord
{
	const char *text;
	const char *stem; /* by the server's English stemmer */
	bool common;	  /* one of that stemmer's stop words */
	bool number;
	int width;		/* in columns, so that an ideograph counts double */
	uint64 letters; /* a bit for each byte, to rule out most pairs at once */
	uint64 stem_letters;
} McpWord;

/* The text is not copied. */
extern McpWord mcp_word(const char *text);

/* From 0 to 1: how well a word of the schema answers a word that was asked. */
extern float mcp_word_likeness(const McpWord *asked, const McpWord *known);

/* Likewise, if "asked" is taken to be misspelt. */
extern float mcp_typo_likeness(const McpWord *asked, const McpWord *known);

#endif
