/*
 * pool.h
 *		Starting, waking and stopping executors.  The gateway drives this.
 */
#ifndef MCP_POOL_POOL_H
#define MCP_POOL_POOL_H

#include "policy/changes.h"

extern bool mcp_enabled;
extern int mcp_max_workers;

extern void mcp_pool_init(void);

/*
 * Make this process the pool's supervisor.  Call once, after connecting to no
 * database with BackgroundWorkerInitializeConnection(NULL, NULL, 0).
 */
extern void mcp_pool_supervise(void);

/*
 * Wake or start executors for the waiting jobs, and answer those that waited
 * too long.  Call before each sleep.  Returns the longest sleep allowed in
 * milliseconds, or -1.  May set our own latch.
 */
extern long mcp_pool_dispatch(void);

/* The database of that name if it accepts connections, else InvalidOid. */
extern Oid mcp_pool_find_database(const char *name);

/*
 * Counts the transactions that announced such a change, in any database.  Each
 * sets the supervisor's latch.  Those that a standby replays do not count.
 */
extern uint64 mcp_pool_changes(McpChange kind);

typedef struct McpPoolLoad
{
	int executors;
	int busy;
	int waiting; /* jobs in the queue */
} McpPoolLoad;

extern McpPoolLoad mcp_pool_load(void);

#endif
