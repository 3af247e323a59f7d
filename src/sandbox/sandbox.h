/*
 * sandbox.h
 *		Acting as a key for the length of one transaction.
 */
#ifndef MCP_SANDBOX_SANDBOX_H
#define MCP_SANDBOX_SANDBOX_H

#include "policy/key.h"

extern void mcp_sandbox_init(void);

/* Once in each executor, after connecting: drop what the superuser has set. */
extern void mcp_sandbox_start_process(void (*connect)(void));

/*
 * Take on the key's role, settings and rules in the current transaction, make
 * it read-only, and arm the timeout.  Whether or not this throws, the caller
 * must end the transaction and then call mcp_sandbox_leave().
 */
extern void mcp_sandbox_enter(const McpKey *key, int timeout_ms);

/* Let this transaction write.  Throws on a standby. */
extern void mcp_sandbox_allow_writes(void);

/* Throws if the timeout passed, even if a function swallowed the cancel. */
extern void mcp_sandbox_check_deadline(void);

/* Outside a transaction: remove every trace of the call. */
extern void mcp_sandbox_leave(void);

/* The rules in force, in an executor or its parallel workers; else NULL. */
extern const McpRules *mcp_sandbox_rules(void);

/* The key in force in an executor; else NULL. */
extern const McpKey *mcp_sandbox_key(void);

#endif
