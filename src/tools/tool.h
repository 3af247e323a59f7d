/*
 * tool.h
 *		What a tool is, and what it gets when it is called.
 */
#ifndef MCP_TOOLS_TOOL_H
#define MCP_TOOLS_TOOL_H

#include "utils/jsonb.h"

#include "sandbox/call.h"

typedef enum McpToolAccess
{
	MCP_TOOL_READS,
	MCP_TOOL_WRITES,
	MCP_TOOL_EITHER /* by its arguments; see McpCall.may_write */
} McpToolAccess;

/* Strings are in the database's encoding. */
typedef struct McpTool
{
	const char *name;
	const char *description;
	const char *input_schema; /* JSON */
	McpToolAccess access;
	bool additive;			  /* its writes never change or remove rows */
	bool record_tool;		  /* one of the seven that "records" names */
	const char *audit_action; /* NULL: mcp.<name>.executed */
	const char *error_prefix;

	/*
	 * Do the work, inside the sandbox, and write the result to call->out.
	 * Fail with ereport(ERROR).
	 */
	void (*run)(McpCall *call);

	/*
	 * Optional: write a failure to call->out in the tool's own format.  The
	 * error names nothing hidden.  Runs outside a transaction.
	 */
	void (*fail)(McpCall *call, const ErrorData *error);

	/*
	 * Optional: reword a refusal or an unknown table's error, if the caller did
	 * not write the SQL.  What this leaves is also a queued write's outcome.
	 */
	void (*censor)(const McpCall *call, ErrorData *error);

	/*
	 * Optional: decide whether a key has this tool, in place of its tool list.
	 * May run outside the sandbox.
	 */
	bool (*granted)(const struct McpTool *tool, const McpKey *key);

	const void *definition; /* the owner's own */
} McpTool;

/*
 * Register from _PG_init.  tools/list gives the built-in tools in this order,
 * then those of each source.
 */
extern void mcp_register_tool(const McpTool *tool);

/* A source returns this database's McpTools, valid for the current job. */
extern void mcp_register_tool_source(List *(*source)(void) );

/*
 * Serve a kind of job other than MCP_JOB_CALL_TOOL through the same pipeline.
 * "resolve" returns the unlisted tool for the job, or throws.  For the three
 * resource jobs call->out is not quoted and takes the members of the result;
 * ERRCODE_UNDEFINED_OBJECT then stands for an unknown resource, and
 * ERRCODE_INVALID_PARAMETER_VALUE for invalid params.
 */
extern void mcp_register_job(McpJobKind kind,
							 const McpTool *(*resolve)(const McpJob *job));

/*
 * Register what turns an MCP_JOB_APPROVE into the call that was stored: it
 * fills in the key's name as the credential, the tool, its arguments and any
 * subject.  It runs in a transaction, outside the sandbox, and may throw.
 */
extern void mcp_register_recall(void (*recall)(McpJob *job));

/* The tool of that name, or NULL. */
extern const McpTool *mcp_find_tool(const char *name);

/* Is the tool enabled, and does the key have it? */
extern bool mcp_tool_usable(const McpTool *tool, const McpKey *key);

/* May the key write through this tool? */
extern bool mcp_tool_may_write(const McpTool *tool, const McpKey *key);

/* Does the key have any tool that writes? */
extern bool mcp_key_can_write(const McpKey *key);

#endif
