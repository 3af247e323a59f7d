/*
 * proposal.h
 *		Writes that wait for a person, and what became of them.
 */
#ifndef MCP_WRITES_PROPOSAL_H
#define MCP_WRITES_PROPOSAL_H

#include "writes/run.h"

/* The first two are open; the rest are final. */
typedef enum McpStatus
{
	MCP_STATUS_ASKED,  /* the client is showing the prompt */
	MCP_STATUS_QUEUED, /* in mcpsql.pending_writes */
	MCP_STATUS_COMMITTED,
	MCP_STATUS_FAILED,
	MCP_STATUS_DECLINED,
	MCP_STATUS_REJECTED,
	MCP_STATUS_STALE,
	MCP_STATUS_EXPIRED
} McpStatus;

typedef struct McpProposal
{
	int64 id;
	McpStatus status;
	bool overdue;		   /* past its time, whatever the status says */
	McpDigest request;	   /* stands for the caller, tool and arguments */
	McpDigest fingerprint; /* of the trial run */
	const char *sql;	   /* as it is shown */
	const char *preview;   /* while open */
	const char *outcome;   /* once final */
	const char *notice;
} McpProposal;

extern void mcp_proposal_init(void);

/* As it is stored, and as the audit has it. */
extern const char *mcp_status_name(McpStatus status);

/* Store a trial run, as asked.  Throws if the key has too many open. */
extern McpProposal *mcp_proposal_create(const McpCall *call,
										const McpWrite *write,
										const McpEffect *trial);

/* The caller's proposal of that id, or NULL. */
extern McpProposal *mcp_proposal_find(const McpCall *call, int64 id);

/* The proposal of that id, locked; NULL unless this very call made it. */
extern McpProposal *mcp_proposal_lock(const McpCall *call, int64 id);

/* The id under which this very call is in the queue, or 0. */
extern int64 mcp_proposal_queued(const McpCall *call);

/* Queue one that was asked.  Returns its id, or that of an earlier twin. */
extern int64 mcp_proposal_enqueue(const McpProposal *proposal);

/* Give an open proposal its final status, unless another session holds it. */
extern void mcp_proposal_close(int64 id, McpStatus status, const char *outcome,
							   const char *notice);

/* What a client must bring back with its answer: the id, signed. */
extern char *mcp_proposal_state(const McpCall *call,
								const McpProposal *proposal);

/* Lock the proposal of a state.  NULL unless we issued it for this call. */
extern McpProposal *mcp_proposal_of_state(const McpCall *call,
										  const char *state);

#endif
