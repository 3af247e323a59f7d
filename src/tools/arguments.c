/*
 * arguments.c
 *		Reading a tool's arguments as models really send them.
 */
#include "postgres.h"

#include <errno.h>

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "tools/arguments.h"

#define BLANKS " \t\r\n"

static bool
equals_in_any_case(const JsonbValue *string, const char *name)
{
	return (size_t) string->val.string.len == strlen(name) &&
		   pg_strncasecmp(string->val.string.val, name, strlen(name)) == 0;
}

static JsonbValue *
find_in_any_case(Jsonb *arguments, const char *name)
{
	JsonbIterator *iterator = JsonbIteratorInit(&arguments->root);
	JsonbValue *found = NULL;
	JsonbIteratorToken token;
	JsonbValue key;

	while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE)
	{
		if (token != WJB_KEY || !equals_in_any_case(&key, name))
			continue;
		if (found != NULL)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("argument \"%s\" is given more than once", name)));
		found = palloc(sizeof(JsonbValue));
		(void) JsonbIteratorNext(&iterator, found, true);
	}
	return found;
}

JsonbValue *
mcp_argument(const McpCall *call, const char *name, bool required)
{
	JsonbValue *value = getKeyJsonValueFromContainer(
		&call->arguments->root, name, (int) strlen(name), NULL);

	if (value == NULL)
		value = find_in_any_case(call->arguments, name);
	if (value != NULL && value->type != jbvNull)
		return value;
	if (required)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("argument \"%s\" is required", name)));
	return NULL;
}

static void
refuse_value(const char *name, const char *expected)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("argument \"%s\" must be %s", name, expected)));
}

/* A string without the blanks around it; else "". */
static char *
trimmed(const JsonbValue *value)
{
	char *text;
	size_t len;

	if (value->type != jbvString)
		return "";
	text = pnstrdup(value->val.string.val, value->val.string.len);
	text += strspn(text, BLANKS);
	for (len = strlen(text); len > 0 && strchr(BLANKS, text[len - 1]); len--)
		text[len - 1] = '\0';
	return text;
}

char *
mcp_argument_string(const McpCall *call, const char *name, bool required)
{
	JsonbValue *value = mcp_argument(call, name, required);

	if (value == NULL)
		return NULL;
	if (value->type != jbvString)
		refuse_value(name, "a string");
	return pnstrdup(value->val.string.val, value->val.string.len);
}

bool
mcp_argument_int64(const McpCall *call, const char *name, bool required,
				   int64 *value)
{
	JsonbValue *given = mcp_argument(call, name, required);
	char *text;
	char *end;

	if (given == NULL)
		return false;
	text = given->type == jbvNumeric ? numeric_normalize(given->val.numeric)
									 : trimmed(given);
	errno = 0;
	*value = strtoi64(text, &end, 10);
	if (errno != 0 || end == text || *end != '\0')
		refuse_value(name, "an integer");
	return true;
}

bool
mcp_argument_bool(const McpCall *call, const char *name)
{
	JsonbValue *value = mcp_argument(call, name, false);

	if (value == NULL)
		return false;
	if (value->type == jbvBool)
		return value->val.boolean;
	if (pg_strcasecmp(trimmed(value), "true") == 0)
		return true;
	if (pg_strcasecmp(trimmed(value), "false") != 0)
		refuse_value(name, "true or false");
	return false;
}

static void
refuse_argument(const JsonbValue *key, const char *const *names)
{
	StringInfoData list;

	initStringInfo(&list);
	for (; *names != NULL; names++)
		appendStringInfo(&list, "%s%s", list.len > 0 ? ", " : "", *names);
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("unknown argument \"%s\"",
						   pnstrdup(key->val.string.val, key->val.string.len)),
					list.len > 0 ? errhint("The arguments are: %s.", list.data)
								 : errhint("This tool takes no arguments.")));
}

void
mcp_expect_arguments(const McpCall *call, const char *const *names)
{
	JsonbIterator *iterator = JsonbIteratorInit(&call->arguments->root);
	JsonbIteratorToken token;
	JsonbValue key;

	while ((token = JsonbIteratorNext(&iterator, &key, true)) != WJB_DONE)
	{
		const char *const *name = names;

		if (token != WJB_KEY)
			continue;
		while (*name != NULL && !equals_in_any_case(&key, *name))
			name++;
		if (*name == NULL)
			refuse_argument(&key, names);
	}
}
