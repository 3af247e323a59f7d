/*
 * failure.c
 *		Turning an error into what the agent and the audit are told.
 *
 * An error's context is never passed on: it quotes the bodies of functions.
 */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/varlena.h"

#include "tools/discovery/suggest.h"
#include "tools/failure.h"
#include "tools/tool.h"
#include "tools/violation.h"

/* A message can quote a value or the caller's text, at any length. */
constexpr int LONGEST_PART = 2000;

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

McpRefusal
mcp_failure_refusal(const ErrorData *error)
{
	if (raised_by(error, "aclcheck_error") ||
		raised_by(error, "aclcheck_error_col"))
		return MCP_REFUSAL_BY_ROLE;
	if (raised_by(error, "check_table") ||
		raised_by(error, "mcp_check_nested_table"))
		return MCP_REFUSAL_BY_KEY;
	return MCP_REFUSAL_NONE;
}

bool
mcp_failure_needs_censor(const ErrorData *error)
{
	return has_parser_hint(error) ||
		   mcp_failure_refusal(error) != MCP_REFUSAL_NONE ||
		   error->sqlerrcode == ERRCODE_UNDEFINED_TABLE ||
		   error->table_name != NULL ||
		   raised_by(error, "ExecWithCheckOptions");
}

/* Does the message end with a table that the statement names? */
static bool
is_about_own_table(const McpCall *call, const ErrorData *error)
{
	ListCell *cell;

	foreach(cell, call->audit.tables)
	{
		List *name;

		if (SplitIdentifierString(pstrdup(lfirst(cell)), '.', &name) &&
			(pg_str_endswith(error->message,
							 psprintf(" %s", (char *) llast(name))) ||
			 pg_str_endswith(error->message,
							 psprintf(" \"%s\"", (char *) llast(name)))))
			return true;
	}
	return false;
}

/* The failed check may be of a table under a view, or one that a trigger
 * writes. */
static void
censor_check_option(const McpCall *call, ErrorData *error)
{
	error->detail = NULL; /* the row of the table under the view */
	if (!is_about_own_table(call, error))
		error->message =
			error->sqlerrcode == ERRCODE_WITH_CHECK_OPTION_VIOLATION
				? "new row violates the check option of a view"
				: "new row violates a row-level security policy";
}

static void
censor_refusal(const McpCall *call, ErrorData *error)
{
	if (error->context != NULL)
		error->message = "permission denied for something that a function uses";
	else if ((strstr(error->message_id, "table %s") != NULL ||
			  strstr(error->message_id, "view %s") != NULL) &&
			 !is_about_own_table(call, error))
		error->message =
			"permission denied for a table that a view, policy or rule uses";
}

void
mcp_failure_censor(const McpCall *call, ErrorData *error)
{
	if (has_parser_hint(error))
	{
		error->detail = NULL;
		error->hint = mcp_suggest(call, error);
	}
	if (call->tool != NULL && call->tool->censor != NULL)
		call->tool->censor(call, error);
	else if (mcp_failure_refusal(error) == MCP_REFUSAL_BY_ROLE &&
			 call->job->kind != MCP_JOB_TEST_TOOL)
		censor_refusal(call, error);
	if (error->table_name != NULL)
		mcp_censor_violation(&call->key->rules, error);
	if (raised_by(error, "ExecWithCheckOptions"))
		censor_check_option(call, error);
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
	{ERRCODE_TO_CATEGORY(ERRCODE_MCP_TOOL_DISABLED), MCP_OUTCOME_FAILED,
	 "arguments"},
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
