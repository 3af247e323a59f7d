/*
 * task.h
 *		A request that waits: for an executor, a person or the clock.
 */
#ifndef MCP_GATEWAY_TASK_H
#define MCP_GATEWAY_TASK_H

#include "gateway/http.h"
#include "pool/queue.h"
#include "protocol/message.h"
#include "protocol/session.h"

/* How often a stream shows proxies, and us, that it is alive. */
constexpr int MCP_HEARTBEAT_MS = 15000;

#define MCP_CLOSING "The server is shutting down, or mcpsql was disabled."

typedef struct McpTask McpTask;

/* Each runs in the request's memory context.  An error aborts the request. */
typedef struct McpTaskKind
{
	/* The reply lasts until the task's next job, or its end. */
	void (*answered)(McpTask *task, const McpReply *reply);

	/* Optional: the alarm has gone off. */
	void (*alarm)(McpTask *task);

	/* Optional: the client has left.  By default the task ends. */
	void (*abandoned)(McpTask *task);

	/* Optional: we are closing.  By default the client gets a 503. */
	void (*closing)(McpTask *task);
} McpTaskKind;

/* Who a request claims to come from. */
typedef struct McpCaller
{
	const char *path_database; /* the name in the path, or NULL */
	Oid database;			   /* InvalidOid if there is no such database */
	const char *credential;
	const char *role;
	bool has_session;
	McpSession session;
} McpCaller;

/* The first member of each kind's own structure. */
struct McpTask
{
	const McpTaskKind *kind;
	McpRequest *request;
	McpCaller caller;
	McpSlot *slot;
	bool collected; /* the slot holds a reply that we have seen */
	McpInstant alarm_at;
	bool lasting; /* it keeps its connection for minutes or more */
	bool ended;
	dlist_node node;
	MemoryContextCallback cleanup;
};

/* All that have not ended. */
extern dlist_head mcp_tasks;

/* A zeroed task of that size, which lives as long as the request. */
extern void *mcp_task_start(McpRequest *request, const McpTaskKind *kind,
							size_t size, const McpCaller *caller);

/*
 * Call before the last reply is sent.  A job in progress is cancelled; the
 * reply to a finished one lasts as long as the request.
 */
extern void mcp_task_end(McpTask *task);

/*
 * Fill in the caller and queue a job, cancelling the one before.  If it cannot
 * be queued, "answered" is called at once.
 */
extern void mcp_task_submit(McpTask *task, McpJob *job);

/* Cancel the job, or let go of its reply. */
extern void mcp_task_release(McpTask *task);

/* End the task with an error.  "reply" is its cause, or NULL. */
extern void mcp_task_fail(McpTask *task, McpSpan id, const McpError *error,
						  const McpReply *reply);

/* End the task, and its stream, with nothing more to say. */
extern void mcp_task_hang_up(McpTask *task);

extern void mcp_task_set_alarm(McpTask *task, McpInstant at);

/* Become a lasting task.  False if half of all connections already are. */
[[nodiscard]] extern bool mcp_task_make_lasting(McpTask *task);
extern int mcp_lasting_tasks(void);

/* Do two callers bring the same credential, or the same session id? */
extern bool mcp_same_credential(const McpCaller *a, const McpCaller *b);
extern bool mcp_same_session(const McpCaller *a, const McpCaller *b);

/* Work on a request in its memory context; an error then aborts it. */
extern void mcp_request_run(McpRequest *request,
							void (*work)(McpRequest *request));
extern void mcp_task_run(McpTask *task, void (*work)(McpTask *task));

/* For the main loop. */
extern void mcp_tasks_collect(void);
extern McpInstant mcp_tasks_ring(void); /* returns the next alarm */
extern void mcp_task_abandon(McpTask *task);
extern void mcp_tasks_close(void);

/* After an error, abort the request that caused it.  False if none did. */
extern bool mcp_tasks_recover(void);

#endif
