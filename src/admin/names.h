/*
 * names.h
 *		Looking things up as the caller of a management function would.
 */
#ifndef MCP_ADMIN_NAMES_H
#define MCP_ADMIN_NAMES_H

#include "fmgr.h"

/* The role that management functions act for.  Throws if there is none. */
extern Oid mcp_caller(void);

/* Call a function with the caller's role and search path. */
extern Datum mcp_call_as_caller(PGFunction lookup, FunctionCallInfo fcinfo);

#endif
