/*
 * statement.c
 *		Parsing, checking, planning and running a caller's SQL.
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/executor.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "sandbox/check.h"
#include "sandbox/statement.h"

#define READ_HINT "Send one SELECT, TABLE or VALUES statement."

List *
mcp_statement_parse(const char *sql)
{
	List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);

	if (statements == NIL)
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("the SQL holds no statement")));
	return statements;
}

Query *
mcp_statement_analyze(RawStmt *raw, const char *sql, McpParamTypes *params)
{
	Query *query;

	mcp_check_raw(raw->stmt);
	if (params == NULL)
		query = parse_analyze_fixedparams(raw, sql, NULL, 0, NULL);
	else
		query = parse_analyze_varparams(raw, sql, &params->types,
										&params->count, NULL);
	mcp_check_query(query);
	return query;
}

static void
refuse_as_read(const char *what)
{
	ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("this tool only reads, so it cannot run %s", what),
					errhint(READ_HINT)));
}

/* The server allows a writing CTE only at the top, and INTO only leftmost. */
RawStmt *
mcp_statement_parse_read(const char *sql)
{
	List *statements = mcp_statement_parse(sql);
	RawStmt *raw = linitial(statements);
	const SelectStmt *select = (SelectStmt *) raw->stmt;
	ListCell *cell;

	if (list_length(statements) > 1)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot run more than one statement in a call"),
						errhint(READ_HINT)));
	if (!IsA(select, SelectStmt))
		refuse_as_read(CreateCommandName(raw->stmt));
	foreach(cell, select->withClause ? select->withClause->ctes : NIL)
	{
		Node *inner = lfirst_node(CommonTableExpr, cell)->ctequery;

		mcp_facts.contains_cte = true;
		if (!IsA(inner, SelectStmt))
			refuse_as_read(psprintf("%s in WITH", CreateCommandName(inner)));
	}
	while (select->op != SETOP_NONE)
		select = select->larg;
	if (select->intoClause != NULL)
		refuse_as_read("SELECT INTO");
	if (select->lockingClause != NIL)
		refuse_as_read("a SELECT that locks rows");
	return raw;
}

Query *
mcp_statement_analyze_read(const char *sql, McpParamTypes *params)
{
	return mcp_statement_analyze(mcp_statement_parse_read(sql), sql, params);
}

PlannedStmt *
mcp_statement_plan(Query *rewritten, const char *sql, ParamListInfo params)
{
	return pg_plan_query(rewritten, sql, CURSOR_OPT_PARALLEL_OK, params);
}

uint64
mcp_statement_execute(PlannedStmt *plan, const char *sql, ParamListInfo params,
					  DestReceiver *dest)
{
	QueryDesc *query;
	uint64 processed;

	pgstat_report_activity(STATE_RUNNING, sql);
	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());
	query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
							dest, params, NULL, 0);
	mcp_statement_trust(plan);
	ExecutorStart(query, 0);
	ExecutorRun(query, ForwardScanDirection, 0);
	processed = query->estate->es_processed;
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	return processed;
}
