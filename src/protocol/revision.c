/*
 * revision.c
 *		The revisions of MCP that we speak.
 */
#include "postgres.h"

#include "lib/stringinfo.h"

#include "protocol/revision.h"

static const char *const names[] = {
	[MCP_REVISION_2024_11_05] = "2024-11-05",
	[MCP_REVISION_2025_03_26] = "2025-03-26",
	[MCP_REVISION_2025_06_18] = "2025-06-18",
	[MCP_REVISION_2025_11_25] = "2025-11-25",
	[MCP_REVISION_2026_07_28] = "2026-07-28",
};

McpRevision
mcp_revision_by_name(const char *name)
{
	if (name != NULL)
		for (int i = MCP_REVISION_LAST; i > MCP_REVISION_UNKNOWN; i--)
			if (strcmp(name, names[i]) == 0)
				return (McpRevision) i;
	return MCP_REVISION_UNKNOWN;
}

const char *
mcp_revision_name(McpRevision revision)
{
	return names[revision];
}

char *
mcp_revision_list(void)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = MCP_REVISION_LAST; i > MCP_REVISION_UNKNOWN; i--)
		appendStringInfo(&list, "%c\"%s\"", list.len == 0 ? '[' : ',',
						 names[i]);
	appendStringInfoChar(&list, ']');
	return list.data;
}
