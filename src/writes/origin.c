/*
 * origin.c
 *		Telling the values that must repeat after a trial run from those that
 *		cannot.
 *
 * Only what flows into a value counts.  A subquery that merely filters by the
 * time gives a fixed value, which is compared.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "sandbox/lineage.h"
#include "writes/origin.h"

typedef struct Trace
{
	McpLineage lineage;
	const McpWrite *write;
	List *varying;

	bool unstable; /* met a clock, random or sequence function */
	bool computed; /* met something that does not just hand a value on */
	List *sources; /* the members of "varying" that were read */
} Trace;

/*
 * A function in SQL or PL/pgSQL is volatile unless its author says otherwise,
 * so that proves nothing, and its result is compared.
 */
static bool
is_unstable(Oid function, void *context)
{
	HeapTuple tuple;
	Form_pg_proc proc;
	bool unstable;

	switch (function)
	{
		case F_NOW:
		case F_TRANSACTION_TIMESTAMP:
		case F_STATEMENT_TIMESTAMP:
		case F_TXID_CURRENT:
		case F_PG_CURRENT_XACT_ID:
		case F_PG_BACKEND_PID:
			return true;
		default:
			break;
	}
	tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (tuple == NULL)
		elog(ERROR, "cache lookup failed for function %u", function);
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	unstable =
		proc->provolatile == PROVOLATILE_VOLATILE &&
		(proc->prolang == INTERNALlanguageId || proc->prolang == ClanguageId);
	ReleaseSysCache(tuple);
	return unstable;
}

static bool
holds_times(Oid type)
{
	type = getBaseType(type);
	if (type_is_array(type))
		return holds_times(get_element_type(type));
	if (type_is_multirange(type))
		return holds_times(get_multirange_range(type));
	if (type_is_range(type))
		return holds_times(get_range_subtype(type));
	return type == TIMESTAMPTZOID || type == TIMESTAMPOID || type == TIMEOID ||
		   type == TIMETZOID;
}

bool
mcp_text_means_now(Oid type, const char *text, size_t length)
{
	for (size_t i = 0; i + 3 <= length; i++)
		if (pg_ascii_tolower(text[i]) == 'n' &&
			pg_strncasecmp(text + i, "now", 3) == 0)
			return holds_times(type);
	return false;
}

/* The parser reads the clock for 'now', and leaves only a constant. */
static bool
is_now(const Const *constant, const char *sql)
{
	const char *start;
	const char *quote;

	if (constant->location < 0 || constant->constisnull ||
		!holds_times(constant->consttype))
		return false;
	start = sql + constant->location;
	quote = strchr(start + (*start == '$'), *start == '$' ? '$' : '\'');
	return quote != NULL && mcp_text_means_now(constant->consttype, quote + 1,
											   strcspn(quote + 1, "'$"));
}

static bool
reads_clock(Node *node, const McpWrite *write)
{
	const Param *param = (const Param *) node;

	if (IsA(node, SQLValueFunction))
		return castNode(SQLValueFunction, node)->type != NAMEOID;
	if (IsA(node, Param))
		return param->paramkind == PARAM_EXTERN &&
			   (write->params->params[param->paramid - 1].pflags &
				MCP_PARAM_NOW) != 0;
	return IsA(node, Const) && is_now((const Const *) node, write->sql);
}

static bool
hands_value_on(Node *node)
{
	const char *name;

	switch (nodeTag(node))
	{
		case T_CoalesceExpr:
		case T_CoerceToDomain:
		case T_CoerceViaIO:
		case T_Const:
		case T_List:
		case T_Param:
		case T_RelabelType:
		case T_TargetEntry:
			return true;
		case T_Var:
			return castNode(Var, node)->varattno != InvalidAttrNumber;
		case T_SubLink:
			return castNode(SubLink, node)->subLinkType == EXPR_SUBLINK;
		case T_FuncExpr:
			return castNode(FuncExpr, node)->funcformat !=
					   COERCE_EXPLICIT_CALL &&
				   castNode(FuncExpr, node)->funcformat != COERCE_SQL_SYNTAX;
		case T_Aggref:
			name = get_func_name(castNode(Aggref, node)->aggfnoid);
			return strcmp(name, "max") == 0 || strcmp(name, "min") == 0;
		default:
			return false;
	}
}

static void
meet_node(McpLineage *lineage, Node *node)
{
	Trace *trace = (Trace *) lineage;

	trace->unstable |= IsA(node, NextValueExpr) ||
					   reads_clock(node, trace->write) ||
					   check_functions_in_node(node, is_unstable, NULL);
	trace->computed |= !hands_value_on(node);
}

static void
meet_column(McpLineage *lineage, Oid relation, AttrNumber column)
{
	Trace *trace = (Trace *) lineage;
	ListCell *cell;

	foreach(cell, trace->varying)
	{
		McpColumnRef *ref = lfirst(cell);

		if (ref->relation == relation && (column == 0 || ref->column == column))
			trace->sources = list_append_unique_ptr(trace->sources, ref);
	}
}

/* Was the column left out, or given as DEFAULT in any row? */
static bool
is_default(const McpChange *change, const TargetEntry *entry)
{
	const Query *query = change->query;
	const RTEPermissionInfo *access = mcp_result_permissions(query);
	const Var *var = (const Var *) entry->expr;
	Relation table;
	Node *fallback;
	ListCell *cell;

	if (!bms_is_member(entry->resno - FirstLowInvalidHeapAttributeNumber,
					   query->commandType == CMD_INSERT ? access->insertedCols
														: access->updatedCols))
		return true;

	/* A default that was spelt out matters only if it cannot be compared. */
	table = table_open(change->target.relation, NoLock);
	fallback = build_column_default(table, entry->resno);
	table_close(table, NoLock);
	if (!contain_volatile_functions(fallback))
		return false;
	if (IsA(var, Var) && var->varattno > 0)
		foreach(cell, rt_fetch(var->varno, query->rtable)->values_lists)
			if (equal(list_nth(lfirst(cell), var->varattno - 1), fallback))
				return true;
	return equal(entry->expr, fallback);
}

static McpOrigin
origin_of(const McpChange *change, TargetEntry *entry, Trace trace)
{
	Node *value = (Node *) entry->expr;

	mcp_lineage_trace(&trace.lineage, change->query, value);
	if (trace.unstable)
		return (McpOrigin) {MCP_ORIGIN_VARYING};
	if (is_default(change, entry))
		return (McpOrigin) {IsA(value, Var) || contain_volatile_functions(value)
								? MCP_ORIGIN_VARYING
								: MCP_ORIGIN_DEFAULT};
	if (trace.sources == NIL)
		return (McpOrigin) {MCP_ORIGIN_FIXED};
	if (trace.computed || list_length(trace.sources) > 1)
		return (McpOrigin) {MCP_ORIGIN_VARYING};
	return (McpOrigin) {MCP_ORIGIN_COPIED,
						*(McpColumnRef *) linitial(trace.sources)};
}

McpOrigin *
mcp_origins(const McpChange *change, const McpWrite *write, List *varying)
{
	McpOrigin *origins =
		palloc0(change->target.desc->natts * sizeof(McpOrigin));
	Trace start = {.lineage = {meet_node, meet_column},
				   .write = write,
				   .varying = varying};
	ListCell *cell;

	foreach(cell, change->query->targetList)
	{
		TargetEntry *entry = lfirst_node(TargetEntry, cell);

		if (!entry->resjunk)
			origins[entry->resno - 1] = origin_of(change, entry, start);
	}
	return origins;
}
