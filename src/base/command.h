/*
 * command.h
 *		Telling DDL that lasts from other utility commands.
 */
#ifndef MCP_BASE_COMMAND_H
#define MCP_BASE_COMMAND_H

#include "nodes/nodes.h"

/*
 * Is it DDL on anything but temporary tables?  Ask before the command runs.
 * Looks up its names, and throws if the command would fail on them.
 */
extern bool mcp_is_lasting_ddl(Node *node);

#endif
