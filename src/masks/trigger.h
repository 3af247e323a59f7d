/*
 * trigger.h
 *		Keeping masked values from the triggers that a key's write fires.
 */
#ifndef MCP_MASKS_TRIGGER_H
#define MCP_MASKS_TRIGGER_H

#include "nodes/pg_list.h"

/*
 * Throw if a trigger of the table fires on these events (TRIGGER_TYPE_*) and
 * might use a masked column.  "updated" has the assigned columns, as String.
 */
extern void mcp_masks_check_triggers(Oid relation, int events, List *updated);

#endif
