/*
 * authenticate.h
 *		Finding out whose job this is, and turning strangers away.
 */
#ifndef MCP_TOOLS_AUTHENTICATE_H
#define MCP_TOOLS_AUTHENTICATE_H

#include "audit/audit.h"
#include "base/job.h"
#include "policy/key.h"

/*
 * The key that a job acts as.  Returns NULL, with the reply filled in and the
 * refusal audited, if there is none.  MCP_JOB_LIST_ISSUERS has none, and is
 * answered here.  Needs a transaction.
 */
extern const McpKey *mcp_authenticate(const McpJob *job, McpReply *reply);

/* Spend a call of the key's rate.  False, likewise, if there is none left. */
[[nodiscard]] extern bool mcp_within_rate(const McpJob *job, const McpKey *key,
										  McpReply *reply);

/* An audit record that says who asked, and when.  "key" may be NULL. */
extern McpAuditRecord mcp_caller_record(const char *action, const McpJob *job,
										const McpKey *key);

#endif
