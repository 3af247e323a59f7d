/*
 * prepared.h
 *		Checked statements whose plans are kept between calls.
 */
#ifndef MCP_SANDBOX_PREPARED_H
#define MCP_SANDBOX_PREPARED_H

#include "sandbox/statement.h"

/*
 * Statements are kept by text, parameter types and the key's scope.  One that
 * the server must analyse again is checked again.
 */
typedef struct McpPrepared McpPrepared;

/*
 * Find or make one.  The text must be a read, and "types" gives every
 * parameter's type.  Valid for the rest of the call.
 */
extern McpPrepared *mcp_prepare(const char *sql, const McpParamTypes *types);

/* Run it as mcp_statement_execute() would.  Returns the rows processed. */
extern uint64 mcp_prepared_execute(McpPrepared *prepared, ParamListInfo params,
								   DestReceiver *dest);

/* Prepare and run a read, taking the types from "params", which may be NULL. */
extern void mcp_read_prepared(const char *sql, ParamListInfo params,
							  DestReceiver *dest);

/* Once in each executor. */
extern void mcp_prepared_start_process(void);

#endif
