/*
 * revision.h
 *		The revisions of MCP that we speak.
 */
#ifndef MCP_PROTOCOL_REVISION_H
#define MCP_PROTOCOL_REVISION_H

/* Session ids hold these numbers, so add new ones at the end. */
typedef enum McpRevision
{
	MCP_REVISION_UNKNOWN,
	MCP_REVISION_2024_11_05,
	MCP_REVISION_2025_03_26,
	MCP_REVISION_2025_06_18,
	MCP_REVISION_2025_11_25,
	MCP_REVISION_2026_07_28
} McpRevision;

/* Up to here is the legacy era, with a handshake and sessions. */
constexpr McpRevision MCP_REVISION_LAST_LEGACY = MCP_REVISION_2025_11_25;
constexpr McpRevision MCP_REVISION_LAST = MCP_REVISION_2026_07_28;

/* MCP_REVISION_UNKNOWN for NULL and for names we do not know. */
extern McpRevision mcp_revision_by_name(const char *name);
extern const char *mcp_revision_name(McpRevision revision);

/* The names of all, newest first, as a palloc'd JSON array. */
extern char *mcp_revision_list(void);

static inline bool
mcp_revision_is_modern(McpRevision revision)
{
	return revision > MCP_REVISION_LAST_LEGACY;
}

#endif
