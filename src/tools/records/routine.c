/*
 * routine.c
 *		Functions and procedures that set_entity() has registered.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/comment.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "compat.h"
#include "policy/access.h"
#include "tools/records/routine.h"

#define PROPERTY_CHARACTERS                                                    \
	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static void
name_parameter(McpParameter *parameter, const char *name, int number)
{
	parameter->sql_name = *name != '\0' ? name : NULL;
	parameter->property = name;
	if (*name == '\0' || name[strspn(name, PROPERTY_CHARACTERS)] != '\0')
		parameter->property = psprintf("arg%d", number);
	parameter->name = *name != '\0' ? name : parameter->property;
}

static void
read_parameters(McpRoutine *routine, HeapTuple tuple)
{
	int defaults = ((Form_pg_proc) GETSTRUCT(tuple))->pronargdefaults;
	Oid *types;
	char **names;
	char *modes;

	routine->nparameters = get_func_arg_info(tuple, &types, &names, &modes);
	routine->parameters = palloc(routine->nparameters * sizeof(McpParameter));

	/* The defaults belong to the last inputs. */
	for (int i = routine->nparameters - 1; i >= 0; i--)
	{
		McpParameter *parameter = &routine->parameters[i];
		int mode = modes ? modes[i] : PROARGMODE_IN;

		name_parameter(parameter, names ? names[i] : "", i + 1);
		parameter->type = types[i];
		parameter->input = mode != PROARGMODE_OUT && mode != PROARGMODE_TABLE;
		parameter->output = !parameter->input || mode == PROARGMODE_INOUT;
		parameter->variadic = mode == PROARGMODE_VARIADIC;
		parameter->has_default = parameter->input && defaults-- > 0;
	}
}

static bool
routine_writes(const McpEntitySettings *settings, Form_pg_proc proc)
{
	return !settings->read_only && (proc->prokind == PROKIND_PROCEDURE ||
									proc->provolatile == PROVOLATILE_VOLATILE);
}

McpRoutine *
mcp_routine(const McpEntitySettings *settings)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(settings->oid));
	McpRoutine *routine;
	Form_pg_proc proc;

	if (tuple == NULL)
		return NULL;
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	routine = palloc(sizeof(McpRoutine));
	routine->settings = settings;
	routine->sql = quote_qualified_identifier(
		get_namespace_name(proc->pronamespace), NameStr(proc->proname));
	routine->procedure = proc->prokind == PROKIND_PROCEDURE;
	routine->writes = routine_writes(settings, proc);
	routine->result = proc->prorettype;
	read_parameters(routine, tuple);
	ReleaseSysCache(tuple);
	return routine;
}

const char *
mcp_routine_description(const McpEntitySettings *settings)
{
	const char *description = settings->description;

	if (description == NULL)
		description = GetComment(settings->oid, ProcedureRelationId, 0);
	return description ? description : "";
}

bool
mcp_routine_permitted(const McpKey *key, const McpEntitySettings *settings)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(settings->oid));
	Oid role = key->rules.role;
	Form_pg_proc proc;
	bool permitted;

	if (tuple == NULL)
		return false;
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	permitted = object_aclcheck(NamespaceRelationId, proc->pronamespace, role,
								ACL_USAGE) == ACLCHECK_OK &&
				object_aclcheck(ProcedureRelationId, settings->oid, role,
								ACL_EXECUTE) == ACLCHECK_OK &&
				mcp_function_allowed(&key->rules, settings->oid,
									 routine_writes(settings, proc));
	ReleaseSysCache(tuple);
	return permitted;
}
