/*
 * statement.h
 *		Parsing, checking, planning and running a caller's SQL.
 */
#ifndef MCP_SANDBOX_STATEMENT_H
#define MCP_SANDBOX_STATEMENT_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"
#include "tcop/dest.h"

/*
 * Everything here needs the sandbox to be entered, and throws on refusal.
 * SQL is in the database's encoding.
 */

/* What the call's statements were seen to use, for the audit. */
typedef struct McpFacts
{
	MemoryContext context;
	List *tables; /* qualified names, each once */
	bool contains_cte;
	bool contains_subquery;
	bool reads_clock; /* a literal may say 'today', which analysis resolves */
} McpFacts;

/* Reset by mcp_sandbox_enter(); lives in the memory context current then. */
extern McpFacts mcp_facts;

/* The types of $1, $2, ...  Analysis infers those missing or InvalidOid. */
typedef struct McpParamTypes
{
	Oid *types;
	int count;
} McpParamTypes;

/* The RawStmts of a text.  Refuses one that holds no statement. */
extern List *mcp_statement_parse(const char *sql);

/*
 * Analyse a statement and check its tables and functions.  The result is not
 * yet rewritten.  Which kinds of statement to accept is up to the caller.
 * With "params" NULL the statement may have none.
 */
extern Query *mcp_statement_analyze(RawStmt *raw, const char *sql,
									McpParamTypes *params);

/* Parse a text that must be exactly one read.  Needs no sandbox. */
extern RawStmt *mcp_statement_parse_read(const char *sql);

/* Parse and analyse a text that must be exactly one read. */
extern Query *mcp_statement_analyze_read(const char *sql,
										 McpParamTypes *params);

/*
 * Plan a checked query that has been through QueryRewrite().  Scribbles on
 * the query.  Needs an active snapshot; mcp_sandbox_enter() pushes one.
 */
extern PlannedStmt *mcp_statement_plan(Query *rewritten, const char *sql,
									   ParamListInfo params);

/*
 * Tell the sandbox that this plan is a checked statement's own, each time it
 * is about to start.  Any other plan is checked as a nested statement.  The
 * key's max_cost applies to both kinds.
 */
extern void mcp_statement_trust(const PlannedStmt *plan);

/*
 * Trust a plan and run it under a new snapshot, which sees earlier statements.
 * Stops when "dest" returns false.  Returns the rows processed.
 */
extern uint64 mcp_statement_execute(PlannedStmt *plan, const char *sql,
									ParamListInfo params, DestReceiver *dest);

#endif
