/*
 * names.c
 *		Who called a management function, and what the names he typed mean.
 *
 * Management functions run as their definer with a fixed search path, but a
 * name must resolve as it would have for the caller.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc_tables.h"

#include "admin/names.h"
#include "base/shmem.h"
#include "compat.h"

PG_FUNCTION_INFO_V1(mcp_sql_require_preload);
PG_FUNCTION_INFO_V1(mcp_sql_caller);
PG_FUNCTION_INFO_V1(mcp_sql_caller_can_set_role);
PG_FUNCTION_INFO_V1(mcp_sql_caller_regclass);
PG_FUNCTION_INFO_V1(mcp_sql_caller_schemas);
PG_FUNCTION_INFO_V1(mcp_sql_caller_regprocedure);

Datum
mcp_sql_require_preload(PG_FUNCTION_ARGS)
{
	mcp_require_preload();
	PG_RETURN_VOID();
}

/*
 * ANALYZE, REFRESH and the like run an object's code as its owner, on behalf of
 * an outer user who may be a superuser.  That owner must not pass for him.
 */
Oid
mcp_caller(void)
{
	if (InSecurityRestrictedOperation())
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "cannot manage mcpsql within security-restricted operation")));
	return GetOuterUserId();
}

Datum
mcp_sql_caller(PG_FUNCTION_ARGS)
{
	PG_RETURN_OID(mcp_caller());
}

Datum
mcp_sql_caller_can_set_role(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(member_can_set_role(mcp_caller(), PG_GETARG_OID(0)));
}

/* The search path as it was before any function's SET clause. */
static const char *
caller_search_path(void)
{
	const char *path = namespace_search_path;

	for (GucStack *saved =
			 find_option("search_path", false, false, ERROR)->stack;
		 saved != NULL; saved = saved->prev)
		if (saved->state == GUC_SAVE)
			path = saved->prior.val.stringval;
	return path;
}

Datum
mcp_call_as_caller(PGFunction lookup, FunctionCallInfo fcinfo)
{
	const char *path = pstrdup(caller_search_path());
	int guc_level = NewGUCNestLevel();
	Oid user;
	int security;
	Datum result;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(mcp_caller(),
						   security | SECURITY_LOCAL_USERID_CHANGE);
	(void) set_config_option("search_path", path, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
	result = lookup(fcinfo);
	AtEOXact_GUC(true, guc_level);
	SetUserIdAndSecContext(user, security);
	return result;
}

/* While we wait for the lock, the name may pass to another table. */
static Datum
lock_regclass(PG_FUNCTION_ARGS)
{
	Oid locked = InvalidOid;

	for (;;)
	{
		Datum relation = to_regclass(fcinfo);

		if (fcinfo->isnull || DatumGetObjectId(relation) == locked)
			return relation;
		locked = DatumGetObjectId(relation);
		LockRelationOid(locked, AccessShareLock);
	}
}

Datum
mcp_sql_caller_regclass(PG_FUNCTION_ARGS)
{
	return mcp_call_as_caller(lock_regclass, fcinfo);
}

Datum
mcp_sql_caller_regprocedure(PG_FUNCTION_ARGS)
{
	return mcp_call_as_caller(to_regprocedure, fcinfo);
}

Datum
mcp_sql_caller_schemas(PG_FUNCTION_ARGS)
{
	return mcp_call_as_caller(current_schemas, fcinfo);
}
