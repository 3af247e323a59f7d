/*
 * check.c
 *		Holding a statement to the key's tables and functions.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_namespace.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_type.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/command.h"
#include "compat.h"
#include "policy/access.h"
#include "sandbox/check.h"
#include "sandbox/sandbox.h"
#include "sandbox/statement.h"

McpFacts mcp_facts;

void
mcp_facts_add_table(const char *name)
{
	MemoryContext previous;
	ListCell *cell;

	if (mcp_facts.context == NULL)
		return; /* in a parallel worker */
	foreach(cell, mcp_facts.tables)
		if (strcmp(lfirst(cell), name) == 0)
			return;
	previous = MemoryContextSwitchTo(mcp_facts.context);
	mcp_facts.tables = lappend(mcp_facts.tables, pstrdup(name));
	MemoryContextSwitchTo(previous);
}

static void
check_table(Oid relation)
{
	char *name;

	if (mcp_table_allowed(mcp_sandbox_rules(), relation))
		return;
	name = mcp_table_name(relation);
	mcp_facts_add_table(name);
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg("API key does not have permission to access table: %s", name)));
}

void
mcp_check_nested_table(Oid relation)
{
	if (mcp_table_allowed(mcp_sandbox_rules(), relation))
		return;
	mcp_facts_add_table(mcp_table_name(relation));
	ereport(
		ERROR,
		(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		 errmsg(
			 "API key does not have permission to access table: one that a function uses")));
}

void
mcp_check_function(Oid function, bool writing)
{
	if (!mcp_function_allowed(mcp_sandbox_rules(), function, writing))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("API key does not have permission to call function: %s",
						get_func_name(function)),
				 errdetail("It can have effects outside the query.")));
}

/* Does it tell of any object's definition, or of other sessions? */
static bool
reads_catalogs(Oid function)
{
	static const char *const parts[] = {"pg_get_", "pg_stat_get_",
										"pg_describe_object",
										"pg_identify_object", "xmlschema"};
	const char *name;

	/* These make a row of whichever type they are told. */
	if (function == F_RECORD_IN || function == F_ARRAY_IN ||
		function == F_DOMAIN_IN)
		return true;
	if (function >= FirstNormalObjectId || function == F_PG_GET_SERIAL_SEQUENCE)
		return false;
	name = get_func_name(function);
	for (size_t i = 0; name != NULL && i < lengthof(parts); i++)
		if (strstr(name, parts[i]) != NULL)
			return true;
	return false;
}

void
mcp_check_catalog_function(Oid function)
{
	const McpRules *rules = mcp_sandbox_rules();

	if (!rules->all_tables && reads_catalogs(function) &&
		!list_member_oid(rules->schemas, PG_CATALOG_NAMESPACE) &&
		!list_member_oid(rules->functions, function))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("API key does not have permission to call function: %s",
					get_func_name(function)),
			 errdetail(
				 "It reads the catalogs, which are not among the key's tables.")));
}

void
mcp_check_ddl(Node *statement)
{
	if (mcp_is_lasting_ddl(statement))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot run %s in a write", CreateCommandName(statement)),
			 errdetail(
				 "A preview shows only changes to rows, so DDL is limited to temporary tables.")));
}

static bool walk_raw(Node *node, void *ctes);

static void
check_table_name(const RangeVar *name, List *ctes)
{
	Oid relation;

	if (name->schemaname == NULL &&
		list_member(ctes, makeString(name->relname)))
		return;
	relation = RangeVarGetRelid(name, NoLock, true);
	if (OidIsValid(relation))
		check_table(relation);
}

static void
check_type_name(const TypeName *name)
{
	Oid type = LookupTypeNameOid(NULL, name, true);
	Oid relation;

	if (!OidIsValid(type))
		return;
	while (OidIsValid(get_base_element_type(type)))
		type = get_base_element_type(type);
	relation = get_typ_typrelid(getBaseType(type));
	if (OidIsValid(relation) &&
		get_rel_relkind(relation) != RELKIND_COMPOSITE_TYPE)
		check_table(relation);
}

static void
note_literal(const A_Const *literal)
{
	static const char *const words[] = {"now", "today", "tomorrow",
										"yesterday"};

	if (literal->isnull || !IsA(&literal->val, String))
		return;
	for (size_t i = 0; i < lengthof(words); i++)
		if (strcasestr(strVal(&literal->val), words[i]) != NULL)
			mcp_facts.reads_clock = true;
}

/* "ctes" are the names that stand for no table here. */
static bool
walk_statement(Node *node, WithClause **with, const RangeVar *target,
			   List *ctes)
{
	WithClause *clause = *with;
	List *own = clause != NULL ? clause->ctes : NIL;
	int outer = list_length(ctes);
	ListCell *cell;

	if (target != NULL)
		check_table_name(target, NIL);
	if (clause != NULL)
		ctes = list_copy(ctes);
	foreach(cell, own)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (!clause->recursive)
			(void) walk_raw(cte->ctequery, ctes);
		ctes = lappend(ctes, makeString(cte->ctename));
	}
	if (list_length(ctes) > outer && clause->recursive)
		(void) walk_raw((Node *) own, ctes);

	*with = NULL;
	(void) raw_expression_tree_walker(node, walk_raw, ctes);
	*with = clause;
	return false;
}

#define WALK_WRITE(type)                                                       \
	walk_statement(node, &((type *) node)->withClause,                         \
				   ((type *) node)->relation, ctes)

static bool
walk_raw(Node *node, void *ctes)
{
	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	switch (nodeTag(node))
	{
		case T_RangeVar:
			check_table_name((RangeVar *) node, ctes);
			return false;
		case T_TypeName:
			check_type_name((TypeName *) node);
			break;
		case T_SelectStmt:
			return walk_statement(node, &((SelectStmt *) node)->withClause,
								  NULL, ctes);
		case T_InsertStmt:
			return WALK_WRITE(InsertStmt);
		case T_UpdateStmt:
			return WALK_WRITE(UpdateStmt);
		case T_DeleteStmt:
			return WALK_WRITE(DeleteStmt);
		case T_MergeStmt:
			return WALK_WRITE(MergeStmt);
		case T_A_Const:
			note_literal((A_Const *) node);
			return false;
		case T_LockingClause:
			return false; /* it names aliases */
		default:
			break;
	}
	return raw_expression_tree_walker(node, walk_raw, ctes);
}

void
mcp_check_raw(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CallStmt:
			(void) walk_raw((Node *) ((CallStmt *) statement)->funccall, NIL);
			break;
		case T_SelectStmt:
		case T_InsertStmt:
		case T_UpdateStmt:
		case T_DeleteStmt:
		case T_MergeStmt:
			(void) walk_raw(statement, NIL);
			break;
		default:
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("cannot run this kind of statement")));
	}
}

static bool
visit_function(Oid function, void *writing)
{
	mcp_check_function(function, *(bool *) writing);
	return false;
}

static bool
walk_query(Node *node, void *writing)
{
	if (node == NULL)
		return false;
	CHECK_FOR_INTERRUPTS();
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = (RangeTblEntry *) node;

		if (entry->rtekind == RTE_RELATION)
		{
			check_table(entry->relid);
			mcp_facts_add_table(mcp_table_name(entry->relid));
		}
		mcp_facts.contains_subquery |=
			entry->rtekind == RTE_SUBQUERY && entry->inFromCl;
		return false;
	}
	if (IsA(node, Query))
	{
		Query *query = (Query *) node;

		mcp_facts.contains_cte |= query->cteList != NIL;
		mcp_facts.contains_subquery |= query->hasSubLinks;
		if (!*(bool *) writing && query->rowMarks != NIL)
			ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
							errmsg("a read cannot lock rows"),
							errhint("Leave out FOR UPDATE or FOR SHARE.")));
		return query_tree_walker(query, walk_query, writing,
								 QTW_EXAMINE_RTES_BEFORE);
	}
	if (IsA(node, FuncExpr))
		mcp_check_catalog_function(((FuncExpr *) node)->funcid);
	(void) check_functions_in_node(node, visit_function, writing);
	return expression_tree_walker(node, walk_query, writing);
}

void
mcp_check_query(Query *query)
{
	bool writing = query->commandType != CMD_SELECT || mcp_sandbox_writing();

	if (query->utilityStmt == NULL)
		(void) walk_query((Node *) query, &writing);
	else if (IsA(query->utilityStmt, CallStmt))
		(void) walk_query((Node *) ((CallStmt *) query->utilityStmt)->funcexpr,
						  &writing);
	else
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot run this kind of statement")));
}

void
mcp_facts_add(const McpFacts *facts)
{
	ListCell *cell;

	foreach(cell, facts->tables)
		mcp_facts_add_table(lfirst(cell));
	mcp_facts.contains_cte |= facts->contains_cte;
	mcp_facts.contains_subquery |= facts->contains_subquery;
}

McpFacts
mcp_facts_of(Query *query)
{
	McpFacts outer = mcp_facts;
	McpFacts own;

	mcp_facts = (McpFacts) {.context = CurrentMemoryContext};
	mcp_check_query(query);
	own = mcp_facts;
	mcp_facts = outer;
	return own;
}
