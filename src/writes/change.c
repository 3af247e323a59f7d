/*
 * change.c
 *		Which statements a write may hold.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "writes/change.h"

static void
refuse_form(const char *form, const char *hint)
{
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot use %s in a write", form), errhint("%s", hint)));
}

/* Analysis gives INSERT ... SELECT a subquery to read from, and VALUES none. */
static bool
inserts_from_query(const Query *query)
{
	RangeTblRef *source;

	if (query->commandType != CMD_INSERT || query->jointree->fromlist == NIL)
		return false;
	source = linitial_node(RangeTblRef, query->jointree->fromlist);
	return rt_fetch(source->rtindex, query->rtable)->rtekind != RTE_VALUES;
}

void
mcp_write_check_form(const Query *analysed)
{
	if (analysed->commandType == CMD_MERGE)
		refuse_form("MERGE", "Send INSERT, UPDATE and DELETE statements.");
	if (analysed->hasModifyingCTE)
		refuse_form(
			"a WITH query that changes data",
			"Send the statements separated by semicolons; they commit together.");
	if (analysed->onConflict != NULL)
		refuse_form("ON CONFLICT",
					"Look for the row, then send an INSERT or an UPDATE.");
	if (inserts_from_query(analysed))
		refuse_form("INSERT ... SELECT",
					"Read the rows, then list them in INSERT ... VALUES.");
}

static void
check_kind(Node *statement)
{
	if (IsA(statement, InsertStmt) || IsA(statement, UpdateStmt) ||
		IsA(statement, DeleteStmt) || IsA(statement, MergeStmt))
		return;
	refuse_form(
		GetCommandTagName(CreateCommandTag(statement)),
		IsA(statement, TransactionStmt)
			? "Leave it out: the statements of one call are one transaction."
			: "Only INSERT ... VALUES, UPDATE and DELETE are accepted.");
}

/* The kinds of the statements, each once: "INSERT, UPDATE". */
static char *
operation_of(List *statements)
{
	StringInfoData kinds;
	List *seen = NIL;
	ListCell *cell;

	initStringInfo(&kinds);
	foreach(cell, statements)
	{
		CommandTag tag = CreateCommandTag(lfirst(cell));

		if (list_member_int(seen, tag))
			continue;
		appendStringInfo(&kinds, "%s%s", seen == NIL ? "" : ", ",
						 GetCommandTagName(tag));
		seen = lappend_int(seen, tag);
	}
	return kinds.data;
}

static Node *
bind_parameters(Node *node, void *context)
{
	ParamListInfo params = context;
	const Param *param = (const Param *) node;
	const ParamExternData *given;
	int16 length;
	bool by_value;

	if (node == NULL)
		return NULL;
	if (!IsA(node, Param) || param->paramkind != PARAM_EXTERN)
		return expression_tree_mutator(node, bind_parameters, context);

	given = &params->params[param->paramid - 1];
	get_typlenbyval(param->paramtype, &length, &by_value);
	return (Node *) makeConst(param->paramtype, param->paramtypmod,
							  param->paramcollid, length, given->value,
							  given->isnull, by_value);
}

/* A condition that never looks at the row passes all rows or none. */
static bool
chooses_rows(const Query *query, ParamListInfo params)
{
	Node *condition = query->jointree->quals;
	ListCell *cell;

	if (condition == NULL)
		return false;
	if (params != NULL)
		condition = bind_parameters(condition, params);
	condition = eval_const_expressions(NULL, condition);
	if (IsA(condition, Const))
		return castNode(Const, condition)->constisnull ||
			   !DatumGetBool(castNode(Const, condition)->constvalue);

	foreach(cell, pull_vars_of_level(condition, 0))
		if (lfirst_node(Var, cell)->varno == query->resultRelation)
			return true;
	return false;
}

static void
check_condition(const Query *query, ParamListInfo params)
{
	if (query->commandType == CMD_INSERT || chooses_rows(query, params))
		return;
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("cannot %s without a WHERE clause that chooses rows",
				query->commandType == CMD_UPDATE ? "UPDATE" : "DELETE"),
		 query->jointree->quals != NULL
			 ? errdetail(
				   "The condition is the same for every row of the table.")
			 : 0,
		 errhint(
			 "Add a condition on the table's columns.  Only a key with allow_full_table may change all rows.")));
}

static Query *
analyze(RawStmt *raw, const McpWrite *write)
{
	McpParamTypes types;
	Query *query;

	if (write->params == NULL)
		return mcp_statement_analyze(raw, write->sql, NULL);

	types.count = write->params->numParams;
	types.types = palloc(types.count * sizeof(Oid));
	for (int i = 0; i < types.count; i++)
		types.types[i] = write->params->params[i].ptype;
	query = mcp_statement_analyze(raw, write->sql, &types);
	if (types.count > write->params->numParams)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_PARAMETER),
						errmsg("there is no parameter $%d", types.count)));
	return query;
}

static McpChange *
make_change(const McpKey *key, RawStmt *raw, const McpWrite *write)
{
	McpChange *change = palloc0(sizeof(McpChange));
	Query *analysed = analyze(raw, write);
	CmdType command = analysed->commandType;
	Oid named;
	ListCell *cell;

	mcp_write_check_form(analysed);
	if (!key->allow_full_table)
		check_condition(analysed, write->params);

	named = rt_fetch(analysed->resultRelation, analysed->rtable)->relid;
	change->queries = QueryRewrite(analysed);
	foreach(cell, change->queries)
	{
		Query *query = lfirst_node(Query, cell);

		if (query->canSetTag && query->commandType == command)
			change->query = query;
	}
	if (change->query == NULL)
		refuse_form("a table whose rule replaces the statement",
					"Write to the table that the rule changes.");

	/* The row that it updates would be neither shown nor compared. */
	if (change->query->onConflict != NULL &&
		change->query->onConflict->action == ONCONFLICT_UPDATE)
		refuse_form("a table whose rule adds ON CONFLICT DO UPDATE",
					"Write to the table that the rule changes.");
	mcp_target_init(&change->target, named, change->query);
	return change;
}

List *
mcp_changes_analyze(McpCall *call, const McpWrite *write)
{
	List *statements = mcp_statement_parse(write->sql);
	List *changes = NIL;
	ListCell *cell;

	if (list_length(statements) > MCP_MAX_STATEMENTS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("cannot run %d statements in one write",
							   list_length(statements)),
						errdetail("The limit is %d.", MCP_MAX_STATEMENTS),
						errhint("One INSERT can list many rows.")));
	call->audit.operation = operation_of(statements);

	foreach(cell, statements)
		check_kind(lfirst_node(RawStmt, cell)->stmt);
	foreach(cell, statements)
		changes = lappend(changes, make_change(call->key, lfirst(cell), write));
	return changes;
}

Query *
mcp_routine_analyze(McpCall *call, const McpWrite *write)
{
	List *statements = mcp_statement_parse(write->sql);
	RawStmt *raw = linitial_node(RawStmt, statements);
	Query *query;

	if (list_length(statements) != 1 ||
		!(IsA(raw->stmt, CallStmt) || IsA(raw->stmt, SelectStmt)))
		elog(ERROR, "a routine's write must be one CALL or one SELECT");
	call->audit.operation = "CALL";
	query = analyze(raw, write);
	mcp_write_check_form(query);
	return query;
}

const char *
mcp_change_verb(const McpChange *change)
{
	return GetCommandTagName(CreateCommandTag((Node *) change->query));
}
