/*
 * trigger.c
 *		Keeping masked values from the triggers that a key's write fires.
 *
 * A trigger gets the real row, and no hook stands in between.  So it may fire
 * only if it plainly takes nothing masked from that row.  What it reads by
 * queries is refused as they start; see planner.c.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "optimizer/optimizer.h"
#include "parser/scanner.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "masks/rules.h"
#include "masks/trigger.h"

/* The first codes of the scanner's tokens, as scanner.h promises them. */
constexpr int TOKEN_IDENT = 258;
constexpr int TOKEN_UNICODE_IDENT = 259;

typedef struct Token
{
	int code;
	const char *word; /* a name or keyword; else "" */
} Token;

static bool
is_keyword(int code)
{
	for (int i = 0; i < ScanKeywords.num_keywords; i++)
		if (ScanKeywordTokens[i] == code)
			return true;
	return false;
}

/* PL/pgSQL reads its text with this scanner too. */
static List *
scan(const char *source)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner =
		scanner_init(source, &extra, &ScanKeywords, ScanKeywordTokens);
	List *tokens = NIL;
	Token *token;

	extra.escape_string_warning = false;
	do
	{
		core_YYSTYPE value;
		YYLTYPE location;

		token = palloc(sizeof(Token));
		token->code = core_yylex(&value, &location, scanner);
		token->word = token->code == TOKEN_IDENT ? value.str
					  : is_keyword(token->code)	 ? value.keyword
												 : "";
		tokens = lappend(tokens, token);
	} while (token->code != 0);
	scanner_finish(scanner);
	return tokens;
}

/* Past either end, the token that ends the text. */
static const Token *
token_at(const List *tokens, int place)
{
	return place >= 0 && place < list_length(tokens) ? list_nth(tokens, place)
													 : llast(tokens);
}

static bool
is_unmasked_column(Oid relation, const char *name)
{
	AttrNumber column = get_attnum(relation, name);

	return column > 0 && mcp_find_mask(relation, column) == NULL;
}

static bool
is_tied(Oid relation, const char *name)
{
	ListCell *mask;
	ListCell *tied;

	foreach(mask, mcp_table_masks(relation))
		foreach(tied, ((McpMask *) lfirst(mask))->tied)
			if (strcmp(lfirst(tied), name) == 0)
				return true;
	return false;
}

/*
 * Is each NEW and OLD either returned, or followed by an unmasked column?  Nor
 * may a value of the "chosen" columns reach one that is tied to a masked one.
 */
static bool
source_is_safe(const char *source, Oid relation, List *chosen)
{
	List *tokens = scan(source);
	bool names_chosen = false;
	bool names_tied = false;

	for (int i = 0; i < list_length(tokens); i++)
	{
		const Token *token = token_at(tokens, i);
		int next = token_at(tokens, i + 1)->code;
		const char *column = token_at(tokens, i + 2)->word;

		if (token->code == TOKEN_UNICODE_IDENT)
			return false;
		if (strcmp(token->word, "new") != 0 && strcmp(token->word, "old") != 0)
			continue;
		if (next == ';' && strcmp(token_at(tokens, i - 1)->word, "return") == 0)
			continue;
		if (next != '.' || !is_unmasked_column(relation, column))
			return false;
		if (strcmp(token->word, "new") == 0)
		{
			names_chosen |= list_member(chosen, makeString(pstrdup(column)));
			names_tied |= is_tied(relation, column);
		}
	}
	return !(names_chosen && names_tied);
}

static bool
function_is_safe(Oid function, Oid relation, List *chosen)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Oid language;
	char *source;
	bool isnull;

	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	language = ((Form_pg_proc) GETSTRUCT(tuple))->prolang;
	source = TextDatumGetCString(
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	ReleaseSysCache(tuple);

	if (language == ClanguageId)
		return strcmp(source, "moddatetime") == 0;
	return strcmp(get_language_name(language, false), "plpgsql") == 0 &&
		   source_is_safe(source, relation, chosen);
}

static bool
is_safe(const Trigger *trigger, Oid relation, List *updated)
{
	Bitmapset *tested = NULL;

	if (trigger->tgoldtable != NULL || trigger->tgnewtable != NULL)
		return false;
	if (!TRIGGER_FOR_ROW(trigger->tgtype))
		return true;
	if (trigger->tgqual != NULL)
	{
		Node *condition = stringToNode(trigger->tgqual);

		pull_varattnos(condition, PRS2_OLD_VARNO, &tested);
		pull_varattnos(condition, PRS2_NEW_VARNO, &tested);
	}
	return mcp_find_mask_among(relation, tested) == NULL &&
		   (trigger->tgfoid == F_SUPPRESS_REDUNDANT_UPDATES_TRIGGER ||
			function_is_safe(trigger->tgfoid, relation,
							 TRIGGER_FOR_BEFORE(trigger->tgtype) ? updated
																 : NIL));
}

static bool
may_fire(const Trigger *trigger, Relation table, int events, List *updated)
{
	int matching = trigger->tgtype & events;

	if (trigger->tgisinternal || trigger->tgenabled == TRIGGER_DISABLED)
		return false;
	if (matching != TRIGGER_TYPE_UPDATE || trigger->tgnattr == 0)
		return matching != 0;
	for (int i = 0; i < trigger->tgnattr; i++)
	{
		Form_pg_attribute column =
			TupleDescAttr(RelationGetDescr(table), trigger->tgattr[i] - 1);

		if (column->attgenerated != '\0' ||
			list_member(updated, makeString(NameStr(column->attname))))
			return true;
	}
	return false;
}

void
mcp_masks_check_triggers(Oid relation, int events, List *updated)
{
	Relation table = try_table_open(relation, AccessShareLock);
	const TriggerDesc *triggers;

	if (table == NULL)
		return;

	/* A catalog lookup may rebuild the relation's own copy. */
	triggers = CopyTriggerDesc(table->trigdesc);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (may_fire(trigger, table, events, updated) &&
			!is_safe(trigger, relation, updated))
			ereport(
				ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("cannot fire trigger %s, which may use a masked column",
						mcp_label(relation, trigger->tgname)),
				 errhint("This write needs an unmasked key.")));
	}
	table_close(table, NoLock);
}
