/*
 * call.h
 *		Running a tool from SQL.
 */
#ifndef MCP_ADMIN_CALL_H
#define MCP_ADMIN_CALL_H

#include "utils/jsonb.h"

#include "base/job.h"

/*
 * Run a job in an executor on behalf of the session's role, which this fills
 * in, and return the MCP result.  Throws where HTTP would refuse the request.
 */
extern Jsonb *mcp_call_from_sql(McpJob job);

#endif
