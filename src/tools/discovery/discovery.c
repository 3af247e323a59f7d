/*
 * discovery.c
 *		Registers the tools that describe the database.
 */
#include "postgres.h"

#include "tools/discovery/discovery.h"
#include "tools/discovery/tools.h"

void
mcp_discovery_init(void)
{
	mcp_register_tool(&mcp_get_schemas_tool);
	mcp_register_tool(&mcp_get_tables_tool);
	mcp_register_tool(&mcp_get_columns_tool);
	mcp_register_tool(&mcp_search_schema_tool);
	mcp_register_tool(&mcp_explain_sql_tool);
	mcp_resources_init();
}
