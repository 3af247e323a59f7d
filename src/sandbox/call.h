/*
 * call.h
 *		The state of one tool call, shared by the tool and the write path.
 */
#ifndef MCP_SANDBOX_CALL_H
#define MCP_SANDBOX_CALL_H

#include "utils/jsonb.h"

#include "audit/audit.h"
#include "base/job.h"
#include "encode/out.h"
#include "policy/key.h"

/* SQLSTATEs of our own. */
#define ERRCODE_MCP_TOOL_DISABLED MAKE_SQLSTATE('M', 'C', '0', '0', '1')

/*
 * The call and "context" outlive the transaction.  A tool starts in that
 * memory context, and what it leaves in these fields must be allocated there.
 * Strings are in the database's encoding, those of the job included.
 */
typedef struct McpCall
{
	MemoryContext context;
	const McpJob *job;
	const McpKey *key;
	const struct McpTool *tool;
	const char *tool_name;
	Jsonb *arguments; /* an object; job->arguments has its exact text */
	bool may_write;	  /* the key may write through this tool */

	/* What the tool leaves for the pipeline. */
	McpOut out;			/* the first text block */
	const char *notice; /* the second, if any */
	bool is_error;		/* a failure that was not thrown */
	const char *sql;	/* the caller's own text, for an error's position */
	McpAuditRecord audit;

	/*
	 * The transaction is rolled back and the audit record journalled, unless
	 * the write path sets "commit".  Then the record is inserted and both
	 * commit, still inside the sandbox.
	 */
	bool commit;

	/* To ask a person instead of answering: the prompt, and its state. */
	const char *prompt;
	const char *prompt_state;

	/* Told what the agent is told if the call fails; outside a transaction. */
	void (*on_failure)(struct McpCall *call, const char *text);
} McpCall;

#endif
