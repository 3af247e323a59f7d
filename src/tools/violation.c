/*
 * violation.c
 *		Keeping hidden names and values out of a constraint's error.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "masks/masks.h"
#include "policy/access.h"
#include "tools/violation.h"

/* The table that a violated foreign key refers to; else the table itself. */
static Oid
other_table(Oid table, const ErrorData *error)
{
	HeapTuple tuple;
	Oid other;

	if (error->sqlerrcode != ERRCODE_FOREIGN_KEY_VIOLATION ||
		error->constraint_name == NULL)
		return table;
	tuple =
		SearchSysCache1(CONSTROID, ObjectIdGetDatum(get_relation_constraint_oid(
									   table, error->constraint_name, true)));
	if (tuple == NULL)
		return InvalidOid;
	other = ((Form_pg_constraint) GETSTRUCT(tuple))->confrelid;
	ReleaseSysCache(tuple);
	return other;
}

static bool
can_read_all(const McpRules *rules, Oid table)
{
	return pg_class_aclcheck(table, rules->role, ACL_SELECT) == ACLCHECK_OK &&
		   check_enable_rls(table, rules->role, true) != RLS_ENABLED &&
		   !mcp_table_masked(rules, table);
}

/* The columns of a constraint or unique index; 0 stands for an expression. */
static List *
constrained_columns(Oid table, const char *name)
{
	Oid constraint;
	Bitmapset *keys =
		get_relation_constraint_attnos(table, name, true, &constraint);
	HeapTuple index = SearchSysCache1(
		INDEXRELID,
		ObjectIdGetDatum(get_relname_relid(name, get_rel_namespace(table))));
	List *columns = NIL;

	for (int i = -1; (i = bms_next_member(keys, i)) >= 0;)
		columns = lappend_int(columns, i + FirstLowInvalidHeapAttributeNumber);
	if (index != NULL)
	{
		Form_pg_index form = (Form_pg_index) GETSTRUCT(index);

		for (int i = 0; form->indrelid == table && i < form->indnatts; i++)
			columns = lappend_int(columns, form->indkey.values[i]);
		ReleaseSysCache(index);
	}
	return columns;
}

/* A constraint's name is usually made of those of its columns. */
static bool
names_hidden_column(const McpRules *rules, Oid table, const ErrorData *error)
{
	const AclMode any = ACL_SELECT | ACL_INSERT | ACL_UPDATE;
	List *columns = NIL;
	ListCell *cell;

	if (pg_class_aclcheck(table, rules->role, any) == ACLCHECK_OK)
		return false;
	if (error->constraint_name != NULL)
		columns = constrained_columns(table, error->constraint_name);
	if (error->column_name != NULL)
		columns = lappend_int(columns, get_attnum(table, error->column_name));
	foreach(cell, columns)
		if (lfirst_int(cell) <= 0 ||
			pg_attribute_aclcheck(table, (AttrNumber) lfirst_int(cell),
								  rules->role, any) != ACLCHECK_OK)
			return true;
	return false;
}

static void
hide(ErrorData *error, const char *what)
{
	error->message = psprintf(
		"the statement violates a constraint that involves a %s this key cannot see",
		what);
	error->detail = error->hint = NULL;
	error->schema_name = error->table_name = NULL;
	error->column_name = error->constraint_name = NULL;
}

/*
 * The server shows a row's values by the rights of whoever runs the statement,
 * and in a cascade or a SECURITY DEFINER function that is an owner.
 */
void
mcp_censor_violation(const McpRules *rules, ErrorData *error)
{
	Oid schema = error->schema_name != NULL
					 ? get_namespace_oid(error->schema_name, true)
					 : InvalidOid;
	Oid table = get_relname_relid(error->table_name, schema);
	Oid other = OidIsValid(table) ? other_table(table, error) : InvalidOid;

	if (!mcp_table_visible(rules, table) || !mcp_table_visible(rules, other))
		hide(error, "table");
	else if (names_hidden_column(rules, table, error))
		hide(error, "column");
	else if (!can_read_all(rules, table) || !can_read_all(rules, other))
		error->detail = NULL;
}
