/*
 * redact.h
 *		Keeping keys and tokens out of what is stored.
 */
#ifndef MCP_AUDIT_REDACT_H
#define MCP_AUDIT_REDACT_H

#include "lib/stringinfo.h"

/* Append text, with "[redacted]" for whatever is shaped like a credential. */
extern void mcp_append_redacted(StringInfo buffer, const char *text);

#endif
