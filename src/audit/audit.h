/*
 * audit.h
 *		Recording what was asked, and what came of it.
 */
#ifndef MCP_AUDIT_AUDIT_H
#define MCP_AUDIT_AUDIT_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

typedef enum McpOutcome
{
	MCP_OUTCOME_SUCCESS,
	MCP_OUTCOME_FAILED,
	MCP_OUTCOME_DENIED,
	MCP_OUTCOME_CANCELLED,
	MCP_OUTCOME_PENDING
} McpOutcome;

/* Strings are in the database's encoding; NULL and -1 stand for null. */
typedef struct McpAuditRecord
{
	TimestampTz at;
	const char *key_name;
	const char *subject;
	const char *role;
	const char *client_addr;
	const char *action;
	const char *tool;
	McpOutcome outcome;
	const char *operation;
	const char *statement;
	List *tables; /* of strings */
	bool contains_cte;
	bool contains_subquery;
	double duration_ms;
	int64 returned_rows;
	int64 affected_rows;
	const char *approval_status;
	const char *approver;
	const char *error_category;
} McpAuditRecord;

extern void mcp_audit_init(void);

/* A successful record of that action and time, with all else null. */
extern McpAuditRecord mcp_audit_record(const char *action, TimestampTz at);

/*
 * Append to a database's journal.  Works in any process and needs no
 * transaction.  Throws if the journal cannot be written.  With InvalidOid the
 * record goes to the server log.
 */
extern void mcp_audit_append(Oid database, const McpAuditRecord *record);

/*
 * Likewise for refusals that can flood: repeats are counted and folded.  The
 * call is refused anyway, so a journal that cannot be written is only logged.
 */
extern void mcp_audit_append_folded(Oid database, const McpAuditRecord *record);

/* Insert into the audit table in the current transaction, as any user. */
extern void mcp_audit_insert(const McpAuditRecord *record);

/*
 * An executor's upkeep: write folded counts, move a batch from the journal to
 * the table, apply retention, remove the journals of dropped databases.  Called
 * outside a transaction, between jobs, about four times a second.  "final"
 * means the executor is about to exit.  May throw; the caller then aborts the
 * transaction.
 */
extern void mcp_audit_maintain(bool final);

/*
 * OIDs of the databases that have a journal.  Call outside a transaction.
 * Needs no database.  May throw.
 */
extern List *mcp_audit_backlog(void);

#endif
