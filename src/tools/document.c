/*
 * document.c
 *		JSON as a tree that remembers how each value was written.
 */
#include "postgres.h"

#include "common/jsonapi.h"
#include "mb/pg_wchar.h"

#include "tools/document.h"

#if PG_VERSION_NUM < 170000
#define makeJsonLexContextCstringLen(lex, json, len, encoding, escapes)        \
	makeJsonLexContextCstringLen(unconstify(char *, json), len, encoding,      \
								 escapes)
#endif

#if PG_VERSION_NUM < 160000
#define ActionResult void
#define ACTION_DONE
#else
#define ActionResult JsonParseErrorType
#define ACTION_DONE return JSON_SUCCESS
#endif

typedef struct Builder
{
	JsonLexContext *lex;
	McpJson *current;
} Builder;

static McpJson *
make_value(const char *source)
{
	McpJson *json = palloc0(sizeof(McpJson));

	json->source = source;
	switch (*source)
	{
		case '{':
			json->kind = MCP_JSON_OBJECT;
			break;
		case '[':
			json->kind = MCP_JSON_ARRAY;
			break;
		case '"':
			json->kind = MCP_JSON_STRING;
			break;
		case 't':
		case 'f':
			json->kind = MCP_JSON_BOOLEAN;
			break;
		case 'n':
			json->kind = MCP_JSON_NULL;
			break;
		default:
			json->kind = MCP_JSON_NUMBER;
	}
	return json;
}

static ActionResult
start_member(void *state, char *name, bool isnull)
{
	Builder *builder = state;

	/* At the end of a broken text there is no token. */
	const char *token = builder->lex->token_start;
	McpJson *json = make_value(token ? token : "");

	json->name = name;
	json->parent = builder->current;
	json->parent->items = lappend(json->parent->items, json);
	builder->current = json;
	ACTION_DONE;
}

static ActionResult
end_member(void *state, char *name, bool isnull)
{
	Builder *builder = state;
	McpJson *json = builder->current;

	json->source_len =
		(int) (builder->lex->prev_token_terminator - json->source);
	builder->current = json->parent;
	ACTION_DONE;
}

static ActionResult
start_element(void *state, bool isnull)
{
	start_member(state, NULL, isnull);
	ACTION_DONE;
}

static ActionResult
end_element(void *state, bool isnull)
{
	end_member(state, NULL, isnull);
	ACTION_DONE;
}

static ActionResult
take_scalar(void *state, char *token, JsonTokenType type)
{
	((Builder *) state)->current->scalar = token;
	ACTION_DONE;
}

McpJson *
mcp_json_parse(const char *text)
{
	const char *start = text + strspn(text, " \t\r\n");
	McpJson *root = make_value(start);
	Builder builder = {.current = root};
	JsonSemAction actions = {.semstate = &builder,
							 .object_field_start = start_member,
							 .object_field_end = end_member,
							 .array_element_start = start_element,
							 .array_element_end = end_element,
							 .scalar = take_scalar};

	root->source_len = (int) strlen(start);
	builder.lex = makeJsonLexContextCstringLen(NULL, start, root->source_len,
											   GetDatabaseEncoding(), true);
	return pg_parse_json(builder.lex, &actions) == JSON_SUCCESS ? root : NULL;
}

McpJson *
mcp_json_member(const McpJson *object, const char *name)
{
	McpJson *exact = NULL;
	McpJson *similar = NULL;
	ListCell *cell;

	if (object->kind != MCP_JSON_OBJECT)
		return NULL;
	foreach(cell, object->items)
	{
		McpJson *member = lfirst(cell);

		if (strcmp(member->name, name) == 0)
			exact = member;
		else if (pg_strcasecmp(member->name, name) == 0)
			similar = member;
	}
	return exact ? exact : similar;
}

const McpJson *
mcp_json_unwrap(const McpJson *json, McpJsonKind kind)
{
	const McpJson *inner;

	if (json->kind != MCP_JSON_STRING)
		return json;
	inner = mcp_json_parse(json->scalar);
	return inner != NULL && inner->kind == kind ? inner : json;
}

const char *
mcp_json_kind_name(McpJsonKind kind)
{
	static const char *const names[] = {
		[MCP_JSON_NULL] = "null",		[MCP_JSON_BOOLEAN] = "a boolean",
		[MCP_JSON_NUMBER] = "a number", [MCP_JSON_STRING] = "a string",
		[MCP_JSON_ARRAY] = "an array",	[MCP_JSON_OBJECT] = "an object"};

	return names[kind];
}
