/*
 * failure.c
 *		Turning an error into what the agent and the audit are told.
 *
 * An error's context is never passed on: it quotes the bodies of functions.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "mb/pg_wchar.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "masks/masks.h"
#include "policy/access.h"
#include "tools/discovery/suggest.h"
#include "tools/failure.h"

/* A message can quote a value or the caller's text, at any length. */
#define LONGEST_PART 2000

static bool
is_unknown_name(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNDEFINED_COLUMN ||
		   error->sqlerrcode == ERRCODE_UNDEFINED_TABLE;
}

static bool
raised_by(const ErrorData *error, const char *function)
{
	return error->funcname != NULL && strcmp(error->funcname, function) == 0;
}

/* The parser looks for near names without regard to privileges. */
static bool
has_parser_hint(const ErrorData *error)
{
	return raised_by(error, "errorMissingColumn") ||
		   (is_unknown_name(error) && error->hint == NULL);
}

static bool
is_nested_refusal(const ErrorData *error)
{
	return error->context != NULL && raised_by(error, "aclcheck_error");
}

bool
mcp_failure_needs_censor(const ErrorData *error)
{
	return has_parser_hint(error) || is_nested_refusal(error) ||
		   error->table_name != NULL ||
		   error->sqlerrcode == ERRCODE_WITH_CHECK_OPTION_VIOLATION;
}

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

/*
 * The server shows a row's values by the rights of whoever runs the statement,
 * and in a cascade or a SECURITY DEFINER function that is an owner.
 */
static void
censor_constraint(const McpRules *rules, ErrorData *error)
{
	Oid schema = error->schema_name != NULL
					 ? get_namespace_oid(error->schema_name, true)
					 : InvalidOid;
	Oid table = get_relname_relid(error->table_name, schema);
	Oid other = OidIsValid(table) ? other_table(table, error) : InvalidOid;

	if (!mcp_table_visible(rules, table) || !mcp_table_visible(rules, other))
	{
		error->message =
			"the statement violates a constraint that involves a table this key cannot see";
		error->detail = error->hint = NULL;
		error->schema_name = error->table_name = NULL;
		error->column_name = error->constraint_name = NULL;
	}
	else if (!can_read_all(rules, table) || !can_read_all(rules, other))
		error->detail = NULL;
}

void
mcp_failure_censor(const McpCall *call, ErrorData *error)
{
	if (has_parser_hint(error))
	{
		error->detail = NULL;
		error->hint = mcp_suggest(call, error);
	}
	if (is_nested_refusal(error) && !call->key->rules.all_tables)
		error->message = "permission denied for something that a function uses";
	if (error->table_name != NULL)
		censor_constraint(&call->key->rules, error);
	if (error->sqlerrcode == ERRCODE_WITH_CHECK_OPTION_VIOLATION)
		error->detail = NULL; /* the row of the table under the view */
}

static void
append_part(StringInfo text, const char *label, const char *part)
{
	int len;
	int kept;

	if (part == NULL)
		return;
	len = (int) strlen(part);
	kept = pg_mbcliplen(part, len, LONGEST_PART);
	appendStringInfoString(text, label);
	appendBinaryStringInfo(text, part, kept);
	if (kept < len)
		appendStringInfo(text, "... (%d more bytes)", len - kept);
}

char *
mcp_failure_text(const McpCall *call, const ErrorData *error)
{
	StringInfoData text;

	initStringInfo(&text);
	append_part(&text, "", error->message);
	appendStringInfo(&text, " (SQLSTATE %s",
					 unpack_sql_state(error->sqlerrcode));
	if (call->sql != NULL && error->cursorpos > 0)
		appendStringInfo(&text, ", position %d", error->cursorpos);
	appendStringInfoChar(&text, ')');
	append_part(&text, "\nDetail: ", error->detail);
	append_part(&text, "\nHint: ", error->hint);
	return text.data;
}

typedef struct Category
{
	int code; /* a SQLSTATE, or a whole class */
	McpOutcome outcome;
	const char *name;
} Category;

/* The first that fits. */
static const Category categories[] = {
	{ERRCODE_INSUFFICIENT_PRIVILEGE, MCP_OUTCOME_DENIED, "permission"},
	{ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, MCP_OUTCOME_DENIED,
	 "permission"},
	{ERRCODE_MCP_TOOL_DISABLED, MCP_OUTCOME_DENIED, "permission"},
	{ERRCODE_FEATURE_NOT_SUPPORTED, MCP_OUTCOME_DENIED, "statement"},
	{ERRCODE_READ_ONLY_SQL_TRANSACTION, MCP_OUTCOME_DENIED, "read_only"},
	{ERRCODE_PROGRAM_LIMIT_EXCEEDED, MCP_OUTCOME_DENIED, "limit"},
	{ERRCODE_QUERY_CANCELED, MCP_OUTCOME_CANCELLED, "cancelled"},
	{ERRCODE_LOCK_NOT_AVAILABLE, MCP_OUTCOME_FAILED, "timeout"},
	{ERRCODE_INVALID_PARAMETER_VALUE, MCP_OUTCOME_FAILED, "arguments"},
	{ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION, MCP_OUTCOME_FAILED,
	 "syntax"},
	{ERRCODE_DATA_EXCEPTION, MCP_OUTCOME_FAILED, "data"},
	{ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION, MCP_OUTCOME_FAILED, "constraint"},
	{ERRCODE_TRANSACTION_ROLLBACK, MCP_OUTCOME_FAILED, "conflict"},
	{ERRCODE_INSUFFICIENT_RESOURCES, MCP_OUTCOME_FAILED, "resources"}};

void
mcp_failure_audit(McpAuditRecord *record, const ErrorData *error,
				  bool timed_out)
{
	record->outcome = MCP_OUTCOME_FAILED;
	record->error_category = timed_out ? "timeout" : "database";
	for (size_t i = 0; !timed_out && i < lengthof(categories); i++)
		if (categories[i].code == error->sqlerrcode ||
			categories[i].code == ERRCODE_TO_CATEGORY(error->sqlerrcode))
		{
			record->outcome = categories[i].outcome;
			record->error_category = categories[i].name;
			return;
		}
}
