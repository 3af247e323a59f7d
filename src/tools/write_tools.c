/*
 * write_tools.c
 *		execute_dml_sql and get_write_status.
 */
#include "postgres.h"

#include "tools/arguments.h"
#include "tools/tool.h"
#include "tools/write_tools.h"
#include "writes/write.h"

static void
run_dml(McpCall *call)
{
	static const char *const arguments[] = {"sql", NULL};
	McpWriteResult result;

	mcp_expect_arguments(call, arguments);
	call->sql = mcp_argument_string(call, "sql", true);
	result = mcp_write(call, &(McpWrite) {.sql = call->sql});
	if (result.outcome != MCP_WRITE_ASKING)
		mcp_out_text(&call->out, result.text);
}

static void
run_status(McpCall *call)
{
	static const char *const arguments[] = {"writeId", NULL};
	const char *status;
	int64 id;

	mcp_expect_arguments(call, arguments);
	(void) mcp_argument_int64(call, "writeId", true, &id);
	status = mcp_write_status(call, id);
	if (status == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_UNDEFINED_OBJECT),
				 errmsg("this key has no write with id %lld", (long long) id)));
	mcp_out_text(&call->out, status);
}

static bool
key_can_write(const McpTool *tool, const McpKey *key)
{
	return mcp_key_can_write(key);
}

static const McpTool dml_tool = {
	.name = "execute_dml_sql",
	.description =
		"Change data with PostgreSQL INSERT ... VALUES, UPDATE or DELETE; RETURNING is allowed. "
		"Up to 16 statements run as one transaction. UPDATE and DELETE need a WHERE. "
		"No ON CONFLICT, MERGE or INSERT ... SELECT. "
		"A person may have to approve it: only \"Success\" means that it committed.",
	.input_schema = "{\"type\":\"object\",\"properties\":"
					"{\"sql\":{\"type\":\"string\"}},\"required\":[\"sql\"]}",
	.access = MCP_TOOL_WRITES,
	.audit_action = "mcp.dml.executed",
	.error_prefix = "Error executing DML: ",
	.run = run_dml};

static const McpTool status_tool = {
	.name = "get_write_status",
	.description = "Get the outcome of a write that was pending approval.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":"
		"{\"writeId\":{\"type\":\"integer\"}},\"required\":[\"writeId\"]}",
	.access = MCP_TOOL_READS,
	.error_prefix = "Error getting write status: ",
	.run = run_status,
	.granted = key_can_write};

void
mcp_write_tools_init(void)
{
	mcp_register_tool(&dml_tool);
	mcp_register_tool(&status_tool);
	mcp_register_recall(mcp_write_recall);
}
