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

/* In an executor, after it has read the configuration file again. */
extern void mcp_sandbox_reload(void);

/*
 * Take on the key's role, settings and rules in the current transaction, make
 * it read-only, and arm the timeout.  Whether or not this throws, the caller
 * must end the transaction and then call mcp_sandbox_leave().
 */
extern void mcp_sandbox_enter(const McpKey *key, int timeout_ms);

/* Let this transaction write.  Throws on a standby. */
extern void mcp_sandbox_allow_writes(void);
extern bool mcp_sandbox_writing(void);

/* Throws if the timeout passed, even if a function swallowed the cancel. */
extern void mcp_sandbox_check_deadline(void);

/* Has the deadline passed?  Tells a timeout from a caller's cancel. */
extern bool mcp_sandbox_timed_out(void);

/* Commit, or else undo.  Deferred triggers run as the key, and may throw. */
extern void mcp_sandbox_end_transaction(bool commit);

/* Outside a transaction: remove every trace of the call.  Does not throw. */
extern void mcp_sandbox_leave(void);

/* The rules in force, in an executor or its parallel workers; else NULL. */
extern const McpRules *mcp_sandbox_rules(void);

/* Equal for calls that may share a plan: by the key, and by its settings. */
extern const McpDigest *mcp_sandbox_scope(void);

/* The key in force in an executor; else NULL. */
extern const McpKey *mcp_sandbox_key(void);

#endif
