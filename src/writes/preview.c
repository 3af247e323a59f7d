/*
 * preview.c
 *		What a person is shown of a trial run.
 *
 * Only our own words start a line.  Values are JSON, names are quoted, SQL is
 * set off by a bar, and none of them can break a line or reorder the text.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "policy/access.h"
#include "sandbox/sandbox.h"
#include "writes/preview.h"
#include "writes/tally.h"

constexpr int SHOWN_ROWS = 20;
constexpr int SHOWN_CHARACTERS = 200;

/* How much of what two long values share stays in front of their difference. */
constexpr int SHARED_CHARACTERS = 20;

struct McpPreview
{
	StringInfoData text;

	/* The statement at hand. */
	const McpChange *change;
	const McpOrigin *origins;
	const char **names;
	StringInfoData rows;
	int64 count;
	int64 diverted; /* of those */
};

/* Controls, line separators, and what is invisible or sets a direction. */
static bool
is_invisible(pg_wchar c)
{
	return c < 0x20 || (c >= 0x7F && c <= 0x9F) || c == 0xAD || c == 0x61C ||
		   (c >= 0x200B && c <= 0x200F) || (c >= 0x2028 && c <= 0x202E) ||
		   (c >= 0x2060 && c <= 0x206F) || c == 0xFEFF ||
		   (c >= 0xE0000 && c <= 0xE007F);
}

/* Append text with such characters escaped, except those in "kept". */
static void
append_escaped(StringInfo out, const char *text, const char *kept)
{
	const char *next = pg_server_to_any(text, (int) strlen(text), PG_UTF8);
	StringInfoData utf8;

	initStringInfo(&utf8);
	while (*next != '\0')
	{
		int length = pg_utf_mblen((const unsigned char *) next);
		pg_wchar c = utf8_to_unicode((const unsigned char *) next);

		if (is_invisible(c) && strchr(kept, *next) == NULL)
			appendStringInfo(&utf8, c > 0xFFFF ? "\\U%08x" : "\\u%04x", c);
		else
			appendBinaryStringInfo(&utf8, next, length);
		next += length;
	}
	appendStringInfoString(out, pg_any_to_server(utf8.data, utf8.len, PG_UTF8));
}

static void
append_inline(StringInfo out, const char *text)
{
	append_escaped(out, text, "");
}

static char *
json_of(Oid type, NullableDatum value)
{
	McpOut json;

	mcp_out_init(&json, false);
	mcp_encode_value(type, value.value, value.isnull, &json);
	return json.buf.data;
}

/* In SQL_ASCII a character is a byte, but clients will read UTF-8. */
static int
character_length(const char *text)
{
	int encoding = GetDatabaseEncoding();

	return pg_encoding_mblen_bounded(
		encoding == PG_SQL_ASCII ? PG_UTF8 : encoding, text);
}

static const char *
skip_characters(const char *text, int count)
{
	for (int i = 0; i < count && *text != '\0'; i++)
		text += character_length(text);
	return text;
}

/* Append a value from that character on, saying what is left out. */
static void
append_clipped(StringInfo out, const char *json, int first)
{
	const char *start = skip_characters(json, first);
	const char *end = skip_characters(start, SHOWN_CHARACTERS);

	if (start > json)
		appendStringInfo(out, "[%zu bytes]...", (size_t) (start - json));
	append_inline(out, pnstrdup(start, end - start));
	if (*end != '\0')
		appendStringInfo(out, "...[%zu more bytes]", strlen(end));
}

/* The character from which to show two values, so that they differ. */
static int
first_of_interest(const char *a, const char *b)
{
	int shared = 0;

	while (*a != '\0' && strncmp(a, b, character_length(a)) == 0)
	{
		b += character_length(a);
		a += character_length(a);
		shared++;
	}
	if (*a == *b && *a == '\0')
		return 0;
	return shared > SHOWN_CHARACTERS / 2 ? shared - SHARED_CHARACTERS : 0;
}

static char *
column_json(const McpPreview *preview, const NullableDatum *row, int i)
{
	return json_of(TupleDescAttr(preview->change->target.desc, i)->atttypid,
				   row[i]);
}

static bool
is_recomputed(const McpPreview *preview, const McpChangedRow *row, int i)
{
	McpOriginKind kind = preview->origins[i].kind;

	return (kind != MCP_ORIGIN_NONE && kind != MCP_ORIGIN_FIXED) ||
		   mcp_row_overridden(row, preview->change->target.desc, i);
}

static bool
is_written(const McpPreview *preview, const McpChangedRow *row, int i)
{
	return preview->origins[i].kind != MCP_ORIGIN_NONE ||
		   is_recomputed(preview, row, i);
}

/* One line: an inserted or deleted row, or the key of an updated one. */
static void
append_row_line(McpPreview *preview, const McpChangedRow *row)
{
	CmdType command = preview->change->query->commandType;
	const McpTarget *target = &preview->change->target;
	const NullableDatum *values =
		command == CMD_INSERT ? row->after : row->before;
	StringInfo out = &preview->rows;
	bool any = false;

	for (int i = 0; i < target->desc->natts; i++)
	{
		if (preview->names[i] == NULL ||
			(command == CMD_UPDATE && !bms_is_member(i + 1, target->key)) ||
			(command == CMD_INSERT && !is_written(preview, row, i)))
			continue;
		appendStringInfoString(out, any ? ", " : "\n  - ");
		append_inline(out, quote_identifier(preview->names[i]));
		appendStringInfoString(out, " = ");
		append_clipped(out, column_json(preview, values, i), 0);
		if (command == CMD_INSERT && is_recomputed(preview, row, i))
			appendStringInfoString(out, " (recomputed)");
		any = true;
	}
	if (!any)
		appendStringInfo(out, "\n  - row %lld", (long long) preview->count);
	if (row->diverted)
		appendStringInfoString(out, " (left to a trigger)");
}

static void
append_change_line(McpPreview *preview, const McpChangedRow *row, int i)
{
	StringInfo out = &preview->rows;
	const char *before = column_json(preview, row->before, i);
	const char *after = column_json(preview, row->after, i);
	int first = first_of_interest(before, after);

	appendStringInfoString(out, "\n      ");
	append_inline(out, quote_identifier(preview->names[i]));
	appendStringInfoString(out, ": ");
	append_clipped(out, before, first);
	appendStringInfoString(out, " -> ");
	append_clipped(out, after, first);
	if (is_recomputed(preview, row, i))
		appendStringInfoString(out, " (recomputed)");
}

McpPreview *
mcp_preview_create(void)
{
	McpPreview *preview = palloc0(sizeof(McpPreview));

	initStringInfo(&preview->text);
	initStringInfo(&preview->rows);
	return preview;
}

void
mcp_preview_begin(McpPreview *preview, const McpChange *change,
				  const McpOrigin *origins)
{
	preview->change = change;
	preview->origins = origins;
	preview->names = mcp_target_readable(&change->target, change->query);
	preview->count = preview->diverted = 0;
	resetStringInfo(&preview->rows);
}

void
mcp_preview_row(McpPreview *preview, const McpChangedRow *row)
{
	preview->diverted += row->diverted;
	if (++preview->count > SHOWN_ROWS)
		return;
	append_row_line(preview, row);
	if (preview->change->query->commandType != CMD_UPDATE)
		return;
	for (int i = 0; i < preview->change->target.desc->natts; i++)
		if (preview->names[i] != NULL && is_written(preview, row, i))
			append_change_line(preview, row, i);
}

static void
start_section(StringInfo out, const char *title)
{
	appendStringInfo(out, "%s%s", out->len > 0 ? "\n" : "", title);
}

void
mcp_preview_end(McpPreview *preview)
{
	StringInfo out = &preview->text;
	int64 changed = preview->count - preview->diverted;

	start_section(out, mcp_change_verb(preview->change));
	appendStringInfoChar(out, ' ');
	append_inline(out, mcp_table_name(preview->change->target.named));
	appendStringInfo(out, ": %lld %s", (long long) changed,
					 changed == 1 ? "row" : "rows");
	if (preview->diverted > 0)
		appendStringInfo(out, ", and %lld left to a trigger",
						 (long long) preview->diverted);
	appendStringInfoString(out, preview->rows.data);
	if (preview->count > SHOWN_ROWS)
		appendStringInfo(out, "\n  and %lld more",
						 (long long) preview->count - SHOWN_ROWS);
}

static void
append_tally(StringInfo out, const char *name, const McpTally *tally)
{
	const int64 counts[] = {tally->inserted, tally->updated, tally->deleted};
	const char *const verbs[] = {"inserted", "updated", "deleted"};
	const char *separator = ":";

	appendStringInfoString(out, "\n  - ");
	append_inline(out, name);
	for (size_t i = 0; i < lengthof(counts); i++)
		if (counts[i] > 0)
		{
			appendStringInfo(out, "%s %lld %s", separator,
							 (long long) counts[i], verbs[i]);
			separator = ",";
		}
}

static void
append_tallies(StringInfo out, List *tallies)
{
	McpTally unnamed = {};
	ListCell *cell;

	foreach(cell, tallies)
	{
		const McpTally *tally = lfirst(cell);

		if (mcp_table_visible(mcp_sandbox_rules(), tally->relation))
			append_tally(out, mcp_table_name(tally->relation), tally);
		else
		{
			unnamed.inserted += tally->inserted;
			unnamed.updated += tally->updated;
			unnamed.deleted += tally->deleted;
		}
	}
	if (mcp_tally_total(&unnamed) > 0)
		append_tally(out, "tables that the key cannot see", &unnamed);
}

static void
append_parameters(StringInfo out, ParamListInfo params)
{
	start_section(out, "Parameters:");
	for (int i = 0; i < params->numParams; i++)
	{
		const ParamExternData *param = &params->params[i];

		appendStringInfo(out, "\n  $%d = ", i + 1);
		append_inline(out,
					  json_of(param->ptype,
							  (NullableDatum) {param->value, param->isnull}));
		if ((param->pflags & MCP_PARAM_NOW) != 0)
			appendStringInfoString(out, " (recomputed)");
	}
}

char *
mcp_preview_finish(McpPreview *preview, const McpWrite *write, List *indirect)
{
	StringInfo out = &preview->text;

	if (write->routine)
		start_section(out, indirect != NIL ? "The routine changes:"
										   : "The routine changes no rows.");
	else if (indirect != NIL)
		start_section(out, "Cascades and triggers also change:");
	append_tallies(out, indirect);
	if (write->params != NULL && write->params->numParams > 0)
		append_parameters(out, write->params);
	return out->data;
}

char *
mcp_preview_sql(const char *sql)
{
	StringInfoData lines;
	StringInfoData shown;

	initStringInfo(&lines);
	for (const char *c = sql; *c != '\0'; c++)
		if (c[0] != '\r' || c[1] != '\n')
			appendStringInfoChar(&lines, *c);
	initStringInfo(&shown);
	append_escaped(&shown, lines.data, "\n\t");
	return shown.data;
}

/* The SQL comes last, so that padding it pushes nothing else out of sight. */
char *
mcp_preview_prompt(const McpCall *call, const char *preview, const char *sql)
{
	StringInfoData prompt;

	initStringInfo(&prompt);
	append_inline(
		&prompt,
		psprintf(
			"Approve this write by key \"%s\" as role %s?", call->key->name,
			quote_identifier(GetUserNameFromId(call->key->rules.role, false))));
	appendStringInfo(&prompt, "\n\n%s\n\nSQL:\n  | ", preview);
	for (const char *c = sql; *c != '\0'; c++)
	{
		appendStringInfoChar(&prompt, *c);
		if (*c == '\n')
			appendStringInfoString(&prompt, "  | ");
	}
	return prompt.data;
}
