/*
 * read.h
 *		Running a read that comes as plain text.
 */
#ifndef MCP_SANDBOX_READ_H
#define MCP_SANDBOX_READ_H

#include "tcop/dest.h"

/* Parse, check, plan and run exactly one read.  Needs the sandbox. */
extern void mcp_read(const char *sql, DestReceiver *dest);

#endif
