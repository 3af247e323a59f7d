/*
 * odata_filter.c
 *		Any text is refused, or gives a tree of the promised shape and size.
 *
 * Sources: src/tools/records/odata.c
 */
#include "postgres.h"

#include "fuzz.h"
#include "mb/pg_wchar.h"
#include "tools/records/odata.h"

/* Each level of nesting holds at most or, and, not in, and a function. */
constexpr int NODES_A_LEVEL = 5;

List *
list_make1_impl(NodeTag t, ListCell datum1)
{
	return lappend(NIL, datum1.ptr_value);
}

List *
list_make2_impl(NodeTag t, ListCell datum1, ListCell datum2)
{
	return lappend(list_make1_impl(t, datum1), datum2.ptr_value);
}

static int
clip(const char *text, int len, int limit, int *characters)
{
	int used = 0;

	for (; used < len && used + pg_mblen(text + used) <= limit; ++*characters)
		used += pg_mblen(text + used);
	return used;
}

int
pg_mbcliplen(const char *mbstr, int len, int limit)
{
	return clip(mbstr, len, limit, &(int) {});
}

int
pg_mbstrlen_with_len(const char *mbstr, int len)
{
	int characters = 0;

	(void) clip(mbstr, len, len, &characters);
	return characters;
}

static bool
has_right_arguments(const McpFilter *node)
{
	int count = list_length(node->args);

	if (node->kind <= MCP_FILTER_OR)
		return count >= 2;
	if (node->kind < MCP_FILTER_IN)
		return count == 2;
	if (node->kind == MCP_FILTER_IN)
		return count >= 1;
	if (node->kind < MCP_FILTER_FIELD)
		return count == 1;
	return count == 0 && node->text != NULL;
}

static void
check_tree(const McpFilter *node, bool policy, int depth)
{
	ListCell *cell;

	fuzz_check(depth <= NODES_A_LEVEL * (MCP_FILTER_MAX_DEPTH + 1));
	fuzz_check(has_right_arguments(node));
	fuzz_check(policy || node->kind != MCP_FILTER_CLAIM);
	foreach(cell, node->args)
	{
		if (node->kind == MCP_FILTER_IN && foreach_current_index(cell) > 0)
			fuzz_check(mcp_filter_is_literal(lfirst(cell)));
		check_tree(lfirst(cell), policy, depth + 1);
	}
}

void
fuzz_one(char *data, size_t size)
{
	bool policy = strchr(data, '@') != NULL;

	/* The server never holds text that is not valid in its encoding. */
	if (pg_encoding_verifymbstr(PG_UTF8, data, (int) size) == (int) size)
		check_tree(mcp_filter_parse(data, policy), policy, 0);
}
