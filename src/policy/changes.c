/*
 * changes.c
 *		Telling the gateway that a key's list of tools may have changed.
 *
 * A transaction callback would be too early: the server sends its invalidations
 * after those, so an executor could still answer from its caches.  The
 * transaction's memory is freed last.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "policy/changes.h"

void (*mcp_change_hook)(McpChange kind);

/* Each is registered while its "func" is set. */
static MemoryContextCallback pending[MCP_CHANGE_KINDS];

static void
transaction_ended(void *arg)
{
	MemoryContextCallback *callback = arg;

	callback->func = NULL;
	mcp_change_hook((McpChange) (callback - pending));
}

void
mcp_announce_change(McpChange kind)
{
	MemoryContextCallback *callback = &pending[kind];

	if (callback->func != NULL || mcp_change_hook == NULL)
		return;
	callback->func = transaction_ended;
	callback->arg = callback;
	MemoryContextRegisterResetCallback(TopTransactionContext, callback);
}
