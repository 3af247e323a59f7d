/*
 * names.c
 *		Matching a name as models send it against the names it may mean.
 */
#include "postgres.h"

#include <limits.h>

#include "catalog/pg_collation.h"
#include "common/string.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/scansup.h"
#include "utils/formatting.h"

#include "tools/discovery/names.h"

constexpr int MAX_HINTS = 3;

/* Longer text is near nothing. */
constexpr int MAX_NAME_BYTES = 255;

List *
mcp_candidate(List *candidates, const char *name, const char *label,
			  const void *item)
{
	McpCandidate *candidate = palloc(sizeof(McpCandidate));

	*candidate = (McpCandidate) {name, label ? label : name, item};
	return lappend(candidates, candidate);
}

char *
mcp_name_fold(const char *name)
{
	/* A Turkish locale must not turn ID into something other than id. */
	char *folded = asc_tolower(name, strlen(name));

	if (pg_is_ascii(folded))
		return folded;
	return str_tolower(folded, strlen(folded), DEFAULT_COLLATION_OID);
}

char *
mcp_name_unquote(const char *given)
{
	const char *end = given + strlen(given);
	char *name;
	char *next;

	while (scanner_isspace(*given))
		given++;
	while (end > given && scanner_isspace(end[-1]))
		end--;
	if (end - given < 2 || *given != '"' || end[-1] != '"')
		return pnstrdup(given, end - given);

	name = next = palloc(end - given);
	for (const char *c = given + 1; c < end - 1; c++)
	{
		*next++ = *c;
		if (c[0] == '"' && c[1] == '"')
			c++;
	}
	*next = '\0';
	return name;
}

List *
mcp_name_split(const char *given)
{
	List *parts = NIL;
	const char *start = given;
	bool quoted = false;

	for (const char *c = given;; c++)
	{
		if (*c == '"')
			quoted = !quoted;
		else if (*c == '\0' || (*c == '.' && !quoted))
		{
			char *part = mcp_name_unquote(pnstrdup(start, c - start));

			if (quoted || *part == '\0')
				return NIL;
			parts = lappend(parts, part);
			if (*c == '\0')
				return parts;
			start = c + 1;
		}
	}
}

/* Is any candidate so named?  If so, *item is NULL unless only one item is. */
static bool
find_named(const List *candidates, const char *name, bool fold,
		   const void **item)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, candidates)
	{
		const McpCandidate *candidate = lfirst(cell);

		if (strcmp(fold ? mcp_name_fold(candidate->name) : candidate->name,
				   name) != 0)
			continue;
		*item = found && *item != candidate->item ? NULL : candidate->item;
		found = true;
	}
	return found;
}

const void *
mcp_name_resolve(const List *candidates, const char *given)
{
	const void *item = NULL;
	const char *bare;

	if (find_named(candidates, given, false, &item))
		return item;
	bare = mcp_name_unquote(given);
	if (!find_named(candidates, bare, false, &item))
		find_named(candidates, mcp_name_fold(bare), true, &item);
	return item;
}

int
mcp_name_distance(const char *a, const char *b, int limit)
{
	pg_wchar x[MAX_NAME_BYTES + 1];
	pg_wchar y[MAX_NAME_BYTES + 1];
	int rows[3][MAX_NAME_BYTES + 1];
	int nx;
	int ny;

	if (strnlen(a, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES ||
		strnlen(b, MAX_NAME_BYTES + 1) > MAX_NAME_BYTES)
		return limit + 1;
	nx = pg_mb2wchar(a, x);
	ny = pg_mb2wchar(b, y);
	if (abs(nx - ny) > limit)
		return limit + 1;

	for (int j = 0; j <= ny; j++)
		rows[0][j] = j;
	for (int i = 1; i <= nx; i++)
	{
		int *row = rows[i % 3];
		const int *above = rows[(i + 2) % 3];
		const int *two_above = rows[(i + 1) % 3];
		int least = row[0] = i;

		for (int j = 1; j <= ny; j++)
		{
			int cost = above[j - 1] + (x[i - 1] != y[j - 1]);

			cost = Min(cost, Min(above[j], row[j - 1]) + 1);
			if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
				cost = Min(cost, two_above[j - 2] + 1);
			row[j] = cost;
			least = Min(least, cost);
		}
		if (least > limit)
			return limit + 1;
	}
	return Min(rows[nx % 3][ny], limit + 1);
}

/* Of two folded names: smaller is nearer, and INT_MAX is too far to offer. */
static int
remoteness(const char *name, const char *given)
{
	int name_length = pg_mbstrlen(name);
	int given_length = pg_mbstrlen(given);
	int limit = Min(Max(name_length, given_length) / 3, 3);
	int distance = mcp_name_distance(name, given, limit);

	if (distance <= limit)
		return distance;

	/* "name" for "first_name", and "customer_id" for "id". */
	if ((given_length >= 2 && strstr(name, given) != NULL) ||
		(name_length >= 2 && strstr(given, name) != NULL))
		return 4;
	return INT_MAX;
}

static bool
has_label(const List *labels, const char *label)
{
	ListCell *cell;

	foreach(cell, labels)
		if (strcmp(lfirst(cell), label) == 0)
			return true;
	return false;
}

char *
mcp_name_hint(const List *candidates, const char *given)
{
	const char *wanted = mcp_name_fold(mcp_name_unquote(given));
	int nearest = INT_MAX;
	List *labels = NIL;
	StringInfoData hint;
	ListCell *cell;

	if (strlen(wanted) > MAX_NAME_BYTES)
		return NULL;
	foreach(cell, candidates)
	{
		const McpCandidate *candidate = lfirst(cell);
		int distance = remoteness(mcp_name_fold(candidate->name), wanted);

		CHECK_FOR_INTERRUPTS();
		if (distance < nearest)
		{
			nearest = distance;
			labels = NIL;
		}
		if (distance == nearest && distance != INT_MAX &&
			list_length(labels) < MAX_HINTS &&
			!has_label(labels, candidate->label))
			labels = lappend(labels, unconstify(char *, candidate->label));
	}
	if (labels == NIL)
		return NULL;

	initStringInfo(&hint);
	appendStringInfo(&hint, "Did you mean %s", (char *) linitial(labels));
	for_each_from(cell, labels, 1)
		appendStringInfo(&hint, "%s%s", lnext(labels, cell) ? ", " : " or ",
						 (char *) lfirst(cell));
	appendStringInfoChar(&hint, '?');
	return hint.data;
}
