/*
 * suggest.c
 *		Did you mean: the nearest names that a key can see.
 *
 * An error's message may be translated, so the unknown name is taken from the
 * statement's parse tree, at the error's position.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"
#include "nodes/nodeFuncs.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "tools/discovery/names.h"
#include "tools/discovery/suggest.h"
#include "tools/discovery/tables.h"

/* A statement may name any number of tables; hints come from the first. */
constexpr int MAX_TABLES = 64;

typedef struct Culprit
{
	int location;
	const RangeVar *table; /* the one at that location, if any */
	const char *column;	   /* likewise */
	const char *qualifier; /* of that column, if any */
	bool assigned;		   /* the column is a target of INSERT or UPDATE */
	List *tables;		   /* the statement's RangeVars */
} Culprit;

static void
take_column(Culprit *culprit, const List *fields)
{
	int count = list_length(fields);

	if (!IsA(llast(fields), String))
		return;
	culprit->column = strVal(llast(fields));
	culprit->assigned = false;
	if (count > 1)
		culprit->qualifier = strVal(list_nth(fields, count - 2));
}

static bool
find_culprit(Node *node, void *context)
{
	Culprit *culprit = context;

	if (node == NULL)
		return false;
	if (IsA(node, RangeVar))
	{
		if (((RangeVar *) node)->location == culprit->location)
			culprit->table = (RangeVar *) node;
		if (list_length(culprit->tables) < MAX_TABLES)
			culprit->tables = lappend(culprit->tables, node);
	}
	else if (IsA(node, ResTarget) &&
			 ((ResTarget *) node)->location == culprit->location)
	{
		/* In a select list, the reference inside takes its place below. */
		culprit->column = ((ResTarget *) node)->name;
		culprit->assigned = true;
	}
	else if (IsA(node, ColumnRef) &&
			 ((ColumnRef *) node)->location == culprit->location)
		take_column(culprit, ((ColumnRef *) node)->fields);
	return raw_expression_tree_walker(node, find_culprit, context);
}

/* Positions count characters from 1, and locations bytes from 0. */
static int
location_of(const char *sql, int position)
{
	return pg_mbcharcliplen(sql, (int) strlen(sql), position - 1);
}

static Culprit
examine(const char *sql, int position)
{
	Culprit culprit = {location_of(sql, position)};
	ListCell *cell;

	foreach(cell, raw_parser(sql, RAW_PARSE_DEFAULT))
	{
		const RawStmt *raw = lfirst(cell);
		Node *statement = raw->stmt;

		if (raw->stmt_location > culprit.location)
			break;
		culprit.tables = NIL;
		if (IsA(statement, SelectStmt) || IsA(statement, InsertStmt) ||
			IsA(statement, UpdateStmt) || IsA(statement, DeleteStmt))
			find_culprit(statement, &culprit);
	}
	return culprit;
}

static const char *
alias_of(const RangeVar *table)
{
	return table->alias ? table->alias->aliasname : table->relname;
}

static List *
add_columns(List *candidates, const McpKey *key, const RangeVar *name,
			bool qualify)
{
	const McpTableDetail *table = mcp_catalog_table(
		key, name->schemaname
				 ? get_relname_relid(name->relname,
									 get_namespace_oid(name->schemaname, true))
				 : RelnameGetRelid(name->relname));

	for (int i = 0; table != NULL && i < table->ncolumns; i++)
	{
		const McpColumn *column = &table->columns[i];

		candidates =
			mcp_candidate(candidates, column->name,
						  quote_qualified_identifier(
							  qualify ? alias_of(name) : NULL, column->name),
						  column);
	}
	return candidates;
}

static char *
suggest_column(const McpKey *key, const Culprit *culprit)
{
	bool qualify =
		culprit->qualifier != NULL || list_length(culprit->tables) > 1;
	const char *written =
		quote_qualified_identifier(culprit->qualifier, culprit->column);
	List *own = NIL;
	List *others = NIL;
	ListCell *cell;

	/* A write's own table comes first in its parse tree. */
	if (culprit->assigned && culprit->tables != NIL)
		return mcp_name_hint(
			add_columns(NIL, key, linitial(culprit->tables), false),
			culprit->column);

	foreach(cell, culprit->tables)
		if (culprit->qualifier != NULL &&
			strcmp(alias_of(lfirst(cell)), culprit->qualifier) == 0)
			own = add_columns(own, key, lfirst(cell), qualify);
		else
			others = add_columns(others, key, lfirst(cell), qualify);
	own = list_concat(own, others);

	/* The column may exist, but out of scope. */
	foreach(cell, own)
		if (strcmp(((McpCandidate *) lfirst(cell))->label, written) == 0)
			own = foreach_delete_current(own, cell);
	return mcp_name_hint(own, culprit->column);
}

char *
mcp_suggest(const McpCall *call, const ErrorData *error)
{
	Culprit culprit;

	if (call->sql == NULL || error->cursorpos <= 0 ||
		(error->sqlerrcode != ERRCODE_UNDEFINED_TABLE &&
		 error->sqlerrcode != ERRCODE_UNDEFINED_COLUMN))
		return NULL;
	culprit = examine(call->sql, error->cursorpos);
	if (error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN)
		return culprit.column ? suggest_column(call->key, &culprit) : NULL;
	if (culprit.table == NULL)
		return NULL;
	return mcp_table_hint(call->key, culprit.table->schemaname,
						  culprit.table->relname);
}
