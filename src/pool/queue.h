/*
 * queue.h
 *		The shared queue, as the gateway and SQL callers use it.
 */
#ifndef MCP_POOL_QUEUE_H
#define MCP_POOL_QUEUE_H

#include "base/job.h"

/* A job's place in shared memory, from submission until release. */
typedef struct McpSlot McpSlot;

/* mcpsql.max_connections: the gateway may hold two slots for each. */
extern int mcp_max_connections;

/*
 * Copy a job into the queue; NULL if no slot is free.  Throws when shared
 * memory runs out, holding no lock.  "tag" is the submitter's own.
 *
 * Nobody is woken until mcp_pool_dispatch(), so that one wake-up can serve
 * many jobs.  Each job gets exactly one reply, which sets the submitter's
 * latch.  Slots still held at process exit are released.
 */
extern McpSlot *mcp_queue_submit(Oid database, const McpJob *job, void *tag);

/* The gateway's next answered slot, each once; NULL if there is none. */
extern McpSlot *mcp_queue_next_answered(void);

extern void *mcp_slot_tag(const McpSlot *slot);

/* Fill *reply from an answered slot.  The body lives until release. */
extern void mcp_slot_reply(const McpSlot *slot, McpReply *reply);

/*
 * Give up a slot in any state.  A job that is still waiting never runs; one
 * that is running is cancelled.  Does not throw.
 */
extern void mcp_queue_release(McpSlot *slot);

/*
 * For SQL functions: run a job in this database and wait for the reply, whose
 * body is palloc'd.  Refuses if the current transaction has written.
 */
extern void mcp_queue_run(const McpJob *job, McpReply *reply);

#endif
