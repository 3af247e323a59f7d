/*
 * words.c
 *		Breaking names and prose into words, and how alike two words are.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "common/string.h"
#include "mb/pg_wchar.h"
#include "nodes/value.h"
#include "port/pg_bitutils.h"
#include "tsearch/ts_cache.h"
#include "tsearch/ts_public.h"

#include "tools/discovery/names.h"
#include "tools/discovery/words.h"

typedef enum CharKind
{
	CHAR_BREAK,
	CHAR_DIGIT,
	CHAR_UPPER,
	CHAR_LETTER,
	CHAR_WIDE
} CharKind;

static bool
is_unicode_punctuation(pg_wchar c)
{
	return c <= 0xBF || (c >= 0x2000 && c <= 0x206F) ||
		   (c >= 0x3000 && c <= 0x3004) || (c >= 0x3008 && c <= 0x3020) ||
		   (c >= 0xFF01 && c <= 0xFF0F) || (c >= 0xFF1A && c <= 0xFF20);
}

static CharKind
kind_of(const char *c)
{
	if (*c >= 'a' && *c <= 'z')
		return CHAR_LETTER;
	if (*c >= 'A' && *c <= 'Z')
		return CHAR_UPPER;
	if (*c >= '0' && *c <= '9')
		return CHAR_DIGIT;
	if (!IS_HIGHBIT_SET(*c) ||
		(GetDatabaseEncoding() == PG_UTF8 &&
		 is_unicode_punctuation(utf8_to_unicode((const unsigned char *) c))))
		return CHAR_BREAK;
	return pg_dsplen(c) == 2 ? CHAR_WIDE : CHAR_LETTER;
}

static const char *
next_char(const char *c)
{
	return c + (IS_HIGHBIT_SET(*c) ? pg_mblen(c) : 1);
}

static const char *
skip(const char *c, CharKind kind)
{
	while (kind_of(c) == kind)
		c = next_char(c);
	return c;
}

/* The end of the word that begins with a capital: "Order", "ID" or "IDs". */
static const char *
skip_capitalised(const char *start)
{
	const char *small = skip(start, CHAR_UPPER);
	const char *end = skip(small, CHAR_LETTER);

	if (small == start + 1 || end == small ||
		(*small == 's' && end == small + 1))
		return end;
	return small - 1; /* HTTPStatus */
}

static List *
add_word(List *words, const char *start, const char *end)
{
	char *word = mcp_name_fold(pnstrdup(start, end - start));

	word[pg_mbcliplen(word, (int) strlen(word), NAMEDATALEN - 1)] = '\0';
	return lappend(words, word);
}

static List *
add_pairs(List *words, const char *start, const char *end)
{
	if (next_char(start) == end)
		return add_word(words, start, end);
	for (const char *c = start; next_char(c) < end; c = next_char(c))
		words = add_word(words, c, next_char(next_char(c)));
	return words;
}

List *
mcp_words(const char *text)
{
	List *words = NIL;

	while (text != NULL && *text != '\0')
	{
		CharKind kind = kind_of(text);
		const char *end = kind == CHAR_BREAK   ? next_char(text)
						  : kind == CHAR_UPPER ? skip_capitalised(text)
											   : skip(text, kind);

		if (kind == CHAR_WIDE)
			words = add_pairs(words, text, end);
		else if (kind != CHAR_BREAK)
			words = add_word(words, text, end);
		text = end;
	}
	return words;
}

/* NULL for a stop word. */
static const char *
stem_of(const char *word)
{
	TSDictionaryCacheEntry *dictionary =
		lookup_ts_dictionary_cache(get_ts_dict_oid(
			list_make2(makeString("pg_catalog"), makeString("english_stem")),
			false));
	const TSLexeme *lexemes = (TSLexeme *) DatumGetPointer(FunctionCall4(
		&dictionary->lexize, PointerGetDatum(dictionary->dictData),
		PointerGetDatum(word), Int32GetDatum((int32) strlen(word)),
		PointerGetDatum(NULL)));
	char *stem = lexemes->lexeme;
	size_t len = stem ? strlen(stem) : 0;

	/* "countri" is in no compound of "country", but "countr" is. */
	if (len > 4 && stem[len - 1] == 'i')
		stem[len - 1] = '\0';
	return stem;
}

static uint64
letters_of(const char *text)
{
	uint64 letters = 0;

	for (const char *c = text; *c != '\0'; c++)
		letters |= UINT64CONST(1) << ((unsigned char) *c % 64);
	return letters;
}

McpWord
mcp_word(const char *text)
{
	McpWord word = {text, text, .number = kind_of(text) == CHAR_DIGIT};

	if (!word.number && pg_is_ascii(text))
	{
		const char *stem = stem_of(text);

		word.common = stem == NULL;
		word.stem = stem ? stem : text;
	}
	for (const char *c = text; *c != '\0'; c = next_char(c))
		word.width += kind_of(c) == CHAR_WIDE ? 2 : 1;
	word.letters = letters_of(text);
	word.stem_letters = letters_of(word.stem);
	return word;
}

/* Is one word, or its stem, inside the other? */
static bool
is_inside(const McpWord *part, const McpWord *whole)
{
	if ((part->letters & ~whole->letters) == 0 && strlen(part->text) >= 3 &&
		strstr(whole->text, part->text) != NULL)
		return true;
	return (part->stem_letters & ~whole->letters) == 0 &&
		   strlen(part->stem) >= 4 && strstr(whole->text, part->stem) != NULL;
}

float
mcp_word_likeness(const McpWord *asked, const McpWord *known)
{
	if (asked->letters == known->letters &&
		strcmp(asked->text, known->text) == 0)
		return 1;
	if (asked->number || known->number)
		return 0;
	if (asked->stem_letters == known->stem_letters &&
		strcmp(asked->stem, known->stem) == 0)
		return 0.95F;

	/* SQL runs an unquoted OrderLine together, and people abbreviate. */
	if (is_inside(asked, known))
		return 0.5F +
			   0.4F * Min((float) asked->width / (float) known->width, 1);
	if (!known->common && is_inside(known, asked))
		return 0.7F * Min((float) known->width / (float) asked->width, 1);
	return 0;
}

float
mcp_typo_likeness(const McpWord *asked, const McpWord *known)
{
	int limit = asked->width >= 8 ? 2 : 1;

	/* The first test also allows for the "s" of a plural. */
	if (pg_popcount64(asked->letters ^ known->letters) > 2 * limit + 1 ||
		asked->width < 4 || asked->number || known->number ||
		kind_of(asked->text) == CHAR_WIDE)
		return 0;
	if (mcp_name_distance(asked->text, known->text, limit) <= limit ||
		(strlen(asked->stem) >= 4 &&
		 mcp_name_distance(asked->stem, known->stem, 1) <= 1))
		return 0.6F;
	return 0;
}
