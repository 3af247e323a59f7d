/*
 * records.c
 *		Registers the record tools.
 */
#include "postgres.h"

#include "tools/records/execute.h"
#include "tools/records/records.h"

void
mcp_records_init(void)
{
	mcp_register_tool(&mcp_describe_entities_tool);
	mcp_register_tool(&mcp_read_records_tool);
	mcp_register_tool(&mcp_aggregate_records_tool);
	mcp_register_tool(&mcp_create_record_tool);
	mcp_register_tool(&mcp_update_record_tool);
	mcp_register_tool(&mcp_delete_record_tool);
	mcp_register_tool(&mcp_execute_entity_tool);
	mcp_register_tool_source(mcp_routine_tools);
}
