/*
 * parallel.c
 *		Carrying a key's rules into parallel workers.
 *
 * Settings are the only state of an extension that a worker inherits, so the
 * rules travel in a hidden one that nobody else can set.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "nodes/value.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "sandbox/hooks.h"
#include "sandbox/parallel.h"
#include "sandbox/sandbox.h"
#include "sandbox/settings.h"

#define SETTING "mcpsql.sandbox_rules"

typedef enum Field
{
	FIELD_ROLE,
	FIELD_ALL_TABLES,
	FIELD_TABLES,
	FIELD_SCHEMAS,
	FIELD_FUNCTIONS,
	FIELD_UNMASKED,
	FIELD_CLAIMS
} Field;

static char *shared_text;

/* The text that this process is setting itself. */
static const char *own_text;

static char *
write_rules(const McpRules *rules)
{
	List *fields =
		list_make5(list_make1_oid(rules->role), makeBoolean(rules->all_tables),
				   rules->tables, rules->schemas, rules->functions);

	fields = lappend(fields, makeBoolean(rules->unmasked));
	if (rules->claims != NULL)
		fields = lappend(
			fields, makeString(JsonbToCString(NULL, &rules->claims->root, 0)));
	return nodeToString(fields);
}

static McpRules *
read_rules(const char *text)
{
	List *fields = stringToNode(text);
	McpRules *rules = palloc0(sizeof(McpRules));

	rules->role = linitial_oid(list_nth(fields, FIELD_ROLE));
	rules->all_tables = boolVal(list_nth(fields, FIELD_ALL_TABLES));
	rules->tables = list_nth(fields, FIELD_TABLES);
	rules->schemas = list_nth(fields, FIELD_SCHEMAS);
	rules->functions = list_nth(fields, FIELD_FUNCTIONS);
	rules->unmasked = boolVal(list_nth(fields, FIELD_UNMASKED));
	if (list_length(fields) > FIELD_CLAIMS)
		rules->claims = DatumGetJsonbP(DirectFunctionCall1(
			jsonb_in, CStringGetDatum(strVal(list_nth(fields, FIELD_CLAIMS)))));
	return rules;
}

void
mcp_parallel_share_rules(void)
{
	char *text;

	if (IsInParallelMode())
		return;
	own_text = text = write_rules(mcp_sandbox_rules());
	(void) set_config_option(SETTING, text, PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, ERROR, false);
	own_text = NULL;
	pfree(text);
}

const McpRules *
mcp_parallel_rules(void)
{
	static const McpRules *rules;

	if (rules == NULL && IsParallelWorker() && !InitializingParallelWorker &&
		shared_text != NULL && shared_text[0] != '\0')
	{
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		rules = read_rules(shared_text);
		MemoryContextSwitchTo(previous);
		mcp_settings_limit_memory();
	}
	return rules;
}

static bool
check_text(char **text, void **extra, GucSource source)
{
	return source == PGC_S_DEFAULT || InitializingParallelWorker ||
		   (own_text != NULL && mcp_sandbox_key() != NULL);
}

static void
assign_text(const char *text, void *extra)
{
	if (InitializingParallelWorker && text[0] != '\0')
		mcp_hooks_install();
}

void
mcp_parallel_init(void)
{
	DefineCustomStringVariable(
		SETTING, "Carries a key's rules to parallel workers.", NULL,
		&shared_text, "", PGC_SUSET,
		GUC_NO_SHOW_ALL | GUC_SUPERUSER_ONLY | GUC_NOT_IN_SAMPLE |
			GUC_DISALLOW_IN_FILE | GUC_DISALLOW_IN_AUTO_FILE,
		check_text, assign_text, NULL);
}
