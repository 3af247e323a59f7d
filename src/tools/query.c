/*
 * query.c
 *		execute_query_sql: one read, as the caller wrote it.
 */
#include "postgres.h"

#include "encode/rows.h"
#include "sandbox/read.h"
#include "tools/arguments.h"
#include "tools/query.h"
#include "tools/tool.h"

static void
run_query(McpCall *call)
{
	static const char *const arguments[] = {"sql", NULL};
	McpRows rows;

	mcp_expect_arguments(call, arguments);
	call->sql = call->audit.statement = mcp_argument_string(call, "sql", true);
	call->audit.operation = "SELECT";

	mcp_rows_init(&rows, &call->out, call->key->max_rows,
				  call->key->max_result_size);
	mcp_read(call->sql, &rows.dest);
	mcp_rows_finish(&rows);
	call->notice = mcp_rows_notice(&rows);
	call->audit.returned_rows = rows.count;
}

static const McpTool query_tool = {
	.name = "execute_query_sql",
	.description =
		"Run one read-only PostgreSQL SELECT. Returns a JSON array of rows.",
	.input_schema = "{\"type\":\"object\",\"properties\":"
					"{\"sql\":{\"type\":\"string\"}},\"required\":[\"sql\"]}",
	.access = MCP_TOOL_READS,
	.audit_action = "mcp.query.executed",
	.error_prefix = "Execution failed: ",
	.run = run_query};

void
mcp_query_init(void)
{
	mcp_register_tool(&query_tool);
}
