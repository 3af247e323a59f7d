/*
 * failure.h
 *		Turning an error into what the agent and the audit are told.
 */
#ifndef MCP_TOOLS_FAILURE_H
#define MCP_TOOLS_FAILURE_H

#include "sandbox/call.h"

typedef enum McpRefusal
{
	MCP_REFUSAL_NONE,
	MCP_REFUSAL_BY_KEY, /* a table is unlisted or hidden */
	MCP_REFUSAL_BY_ROLE /* a privilege is missing */
} McpRefusal;

/* Is this error a refusal of access to some object, which it may name? */
extern McpRefusal mcp_failure_refusal(const ErrorData *error);

/* Can this error name what the key may not see, or use a hint of ours? */
extern bool mcp_failure_needs_censor(const ErrorData *error);

/*
 * Remove from such an error whatever the key may not see, and add our own
 * hint.  Needs a transaction, with the sandbox entered.
 */
extern void mcp_failure_censor(const McpCall *call, ErrorData *error);

/* Message, SQLSTATE, position, detail and hint as one palloc'd text. */
extern char *mcp_failure_text(const McpCall *call, const ErrorData *error);

/* Set the audit record's outcome and error category. */
extern void mcp_failure_audit(McpAuditRecord *record, const ErrorData *error,
							  bool timed_out);

#endif
