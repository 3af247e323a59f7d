/*
 * keys.c
 *		What the management of keys cannot do in SQL.
 */
#include "postgres.h"

#include "commands/dbcommands.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"

#include "base/credential.h"
#include "base/store.h"
#include "policy/access.h"
#include "policy/cache.h"

PG_FUNCTION_INFO_V1(mcp_sql_new_secret);
PG_FUNCTION_INFO_V1(mcp_sql_role_ref_in);
PG_FUNCTION_INFO_V1(mcp_sql_role_ref_out);
PG_FUNCTION_INFO_V1(mcp_sql_key_sees_a_table);

Datum
mcp_sql_new_secret(PG_FUNCTION_ARGS)
{
	PG_RETURN_TEXT_P(cstring_to_text(
		mcp_credential_create(get_database_name(MyDatabaseId))));
}

Datum
mcp_sql_role_ref_in(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(get_role_oid(PG_GETARG_CSTRING(0), true));
}

/* No role can have the empty name. */
Datum
mcp_sql_role_ref_out(PG_FUNCTION_ARGS)
{
	char *name = GetUserNameFromId(PG_GETARG_OID(0), true);

	PG_RETURN_CSTRING(name != NULL ? name : pstrdup(""));
}

/* Of the users' own tables and views.  Null if the key is not active. */
Datum
mcp_sql_key_sees_a_table(PG_FUNCTION_ARGS)
{
	static McpStoreQuery tables = {
		"SELECT array_agg(oid) FROM pg_class"
		" WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'"
		" AND relnamespace::regnamespace::text"
		" NOT IN ('pg_catalog', 'information_schema')"};
	List *rows = mcp_store_run(&tables, NULL, NULL);
	const McpKey *key;
	ListCell *cell;

	mcp_cache_refresh();
	key = mcp_key_by_id(PG_GETARG_INT64(0));
	if (key == NULL)
		PG_RETURN_NULL();
	foreach(cell, mcp_store_oids(linitial(rows), 0))
		if (mcp_table_visible(&key->rules, lfirst_oid(cell)))
			PG_RETURN_BOOL(true);
	PG_RETURN_BOOL(false);
}
