/*
 * command.c
 *		Telling DDL that lasts from other utility commands.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/prepare.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "base/command.h"

constexpr int MAX_NESTING = 100;

static bool
creates_temporary(const RangeVar *name)
{
	return name->relpersistence == RELPERSISTENCE_TEMP ||
		   isTempNamespace(RangeVarGetCreationNamespace(name));
}

static bool
is_temporary_or_missing(const RangeVar *name)
{
	Oid relation = RangeVarGetRelid(name, NoLock, true);

	return !OidIsValid(relation) ||
		   isTempNamespace(get_rel_namespace(relation));
}

static bool
drops_temporary(const DropStmt *drop)
{
	ListCell *cell;

	if (drop->removeType != OBJECT_TABLE && drop->removeType != OBJECT_VIEW &&
		drop->removeType != OBJECT_INDEX && drop->removeType != OBJECT_SEQUENCE)
		return false;
	foreach(cell, drop->objects)
		if (!is_temporary_or_missing(makeRangeVarFromNameList(lfirst(cell))))
			return false;
	return true;
}

/* The command that this one stands for, or NULL. */
static const Node *
inner_command(const Node *node)
{
	const PreparedStatement *prepared;

	switch (nodeTag(node))
	{
		case T_ExecuteStmt:
			prepared = FetchPreparedStatement(
				((const ExecuteStmt *) node)->name, false);
			return prepared != NULL
					   ? (Node *) prepared->plansource->raw_parse_tree
					   : NULL;
		case T_ExplainStmt:
			return ((const ExplainStmt *) node)->query;
		case T_Query:
			return ((const Query *) node)->utilityStmt;
		case T_RawStmt:
			return ((const RawStmt *) node)->stmt;
		default:
			return NULL;
	}
}

/*
 * A client can prepare an EXECUTE of itself.  GetCommandLogLevel() would follow
 * that for ever, and heeds no interrupt.
 */
static void
check_nesting(const Node *node)
{
	for (int depth = 0; node != NULL; node = inner_command(node))
		if (IsA(node, ExecuteStmt) && ++depth > MAX_NESTING)
			ereport(ERROR,
					(errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
					 errmsg("cannot nest EXECUTE more than %d levels deep",
							MAX_NESTING)));
}

bool
mcp_is_lasting_ddl(Node *node)
{
	switch (nodeTag(node))
	{
		case T_CreateStmt:
			return !creates_temporary(((CreateStmt *) node)->relation);
		case T_CreateTableAsStmt:
			return !creates_temporary(((CreateTableAsStmt *) node)->into->rel);
		case T_CreateSeqStmt:
			return !creates_temporary(((CreateSeqStmt *) node)->sequence);
		case T_ViewStmt:
			return !creates_temporary(((ViewStmt *) node)->view);
		case T_IndexStmt:
			return !is_temporary_or_missing(((IndexStmt *) node)->relation);
		case T_AlterTableStmt:
			return !is_temporary_or_missing(
				((AlterTableStmt *) node)->relation);
		case T_DropStmt:
			return !drops_temporary((DropStmt *) node);
		case T_RefreshMatViewStmt:
			return ((RefreshMatViewStmt *) node)->skipData;
		default:
			check_nesting(node);
			return GetCommandLogLevel(node) == LOGSTMT_DDL;
	}
}
