/*
 * modify.h
 *		Which changes an entity allows.
 */
#ifndef MCP_TOOLS_RECORDS_MODIFY_H
#define MCP_TOOLS_RECORDS_MODIFY_H

#include "nodes/nodes.h"

#include "tools/records/entity.h"

/*
 * Could the key's role run CMD_INSERT, CMD_UPDATE or CMD_DELETE on a table or
 * view through the record tools?
 */
extern bool mcp_entity_allows(const McpKey *key, const McpEntity *entity,
							  CmdType command);

#endif
