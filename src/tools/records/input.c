/*
 * input.c
 *		The record tools' lists and objects, as models really send them.
 */
#include "postgres.h"

#include "access/htup_details.h"

#include "tools/arguments.h"
#include "tools/records/input.h"
#include "tools/records/result.h"

#define SPACES " \t\r\n\f\v"

static bool
is_blank(const char *text)
{
	return text[strspn(text, SPACES)] == '\0';
}

/* Where the text from "start" to "end" ends without its trailing space. */
static const char *
trim_end(const char *start, const char *end)
{
	while (end > start && strchr(SPACES, end[-1]) != NULL)
		end--;
	return end;
}

McpEntity *
mcp_input_entity(McpCall *call, bool routine)
{
	McpEntity *entity;

	call->audit.statement = call->job->arguments;
	entity =
		mcp_entity_find(call->key, mcp_argument_string(call, "entity", true));
	if (routine != (entity->detail == NULL))
		ereport(ERROR, (errcode(ERRCODE_MCP_INVALID_ENTITY),
						errmsg("entity \"%s\" is not a %s",
							   mcp_entity_name(call->key, entity),
							   routine ? "routine" : "table or view"),
						errhint("Use %s.",
								routine ? "read_records" : "execute_entity")));
	return entity;
}

char *
mcp_input_text(const McpCall *call, const char *name)
{
	char *text = mcp_argument_string(call, name, false);

	return text == NULL || is_blank(text) ? NULL : text;
}

/* The argument as it was written, or NULL. */
static const McpJson *
find_argument(const McpCall *call, const char *name, bool required)
{
	const McpJson *json;

	if (mcp_argument(call, name, required) == NULL)
		return NULL;
	json = mcp_json_member(mcp_json_parse(call->job->arguments), name);
	if (!required && json->kind == MCP_JSON_STRING && is_blank(json->scalar))
		return NULL;
	return json;
}

const McpJson *
mcp_input_object(const McpCall *call, const char *name, bool required)
{
	const McpJson *json = find_argument(call, name, required);

	if (json == NULL)
		return NULL;
	json = mcp_json_unwrap(json, MCP_JSON_OBJECT);
	if (json->kind != MCP_JSON_OBJECT)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"%s\" must be an object, not %s",
							   name, mcp_json_kind_name(json->kind))));
	return json;
}

/* Append what stands between the commas that are not within double quotes. */
static List *
append_pieces(List *pieces, const char *text)
{
	while (*(text += strspn(text, SPACES ",")) != '\0')
	{
		const char *end = text;

		for (bool quoted = false; *end != '\0' && (quoted || *end != ',');
			 end++)
			quoted ^= *end == '"';
		pieces = lappend(pieces, pnstrdup(text, trim_end(text, end) - text));
		text = end;
	}
	return pieces;
}

List *
mcp_input_list(const McpCall *call, const char *name, const McpEntity *entity)
{
	const McpJson *json = find_argument(call, name, false);
	List *items;
	List *strings = NIL;
	ListCell *cell;

	if (json == NULL)
		return NIL;
	json = mcp_json_unwrap(json, MCP_JSON_ARRAY);
	items = json->kind == MCP_JSON_ARRAY
				? json->items
				: list_make1(unconstify(McpJson *, json));
	foreach(cell, items)
	{
		const McpJson *item = lfirst(cell);

		if (item->kind != MCP_JSON_STRING)
			ereport(
				ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("argument \"%s\" must be a list of names, but holds %s",
						name, mcp_json_kind_name(item->kind))));
		if (entity ? mcp_field_named(entity, item->scalar) != NULL
				   : mcp_settings_by_name(item->scalar) != NULL)
			strings = lappend(strings, item->scalar);
		else
			strings = append_pieces(strings, item->scalar);
		if (list_length(strings) > MaxHeapAttributeNumber)
			ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
							errmsg("argument \"%s\" has more than %d names",
								   name, MaxHeapAttributeNumber)));
	}
	return strings;
}

List *
mcp_input_fields(const McpCall *call, const char *name, const McpEntity *entity)
{
	List *fields = NIL;
	bool all = false;
	ListCell *cell;

	foreach(cell, mcp_input_list(call, name, entity))
	{
		if (strcmp(lfirst(cell), "*") == 0 && !mcp_field_named(entity, "*"))
			all = true;
		else
			fields = list_append_unique_ptr(
				fields, mcp_field_find_readable(entity, lfirst(cell)));
	}
	return all ? list_concat_unique_ptr(fields, mcp_readable_fields(entity))
			   : fields;
}

const char *
mcp_input_direction(const char *text, bool *descending)
{
	const char *end = trim_end(text, text + strlen(text));
	const char *start = end;
	const char *word;

	while (start > text && strchr(SPACES, start[-1]) == NULL)
		start--;
	word = pnstrdup(start, end - start);
	if (pg_strcasecmp(word, "asc") != 0 && pg_strcasecmp(word, "desc") != 0)
		return text;
	*descending = pg_strcasecmp(word, "desc") == 0;
	return pnstrdup(text, trim_end(text, start) - text);
}
