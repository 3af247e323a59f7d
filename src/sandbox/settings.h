/*
 * settings.h
 *		The settings that a call runs under.
 */
#ifndef MCP_SANDBOX_SETTINGS_H
#define MCP_SANDBOX_SETTINGS_H

#include "policy/key.h"

extern void mcp_settings_init(void);

/* Run "connect", then drop what the superuser's role has set. */
extern void mcp_settings_start_process(void (*connect)(void));

/* Impose the sandbox's defaults and its memory limit on this process. */
extern void mcp_settings_impose(void);
extern void mcp_settings_limit_memory(void);

/*
 * For this transaction, as the key's role: the role's, then the key's.
 * Returns a hash of the role's.
 */
extern uint64 mcp_settings_apply(const McpKey *key);

/* May nothing that runs for the key change it?  NULL stands for all. */
extern bool mcp_setting_is_fixed(const McpKey *key, const char *name);

#endif
