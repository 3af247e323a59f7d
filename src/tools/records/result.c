/*
 * result.c
 *		The envelope of the record tools' results and failures.
 */
#include "postgres.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/float.h"
#include "utils/guc.h"

#include "encode/cursor.h"
#include "tools/failure.h"
#include "tools/records/result.h"

constexpr int SHOWN_BYTES = 200;

static void
set_locally(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

/*
 * Results and cursors come back as input, so their text must be exact.  Other
 * date styles abbreviate the time zone, and "IST" is read as another zone's.
 */
static void
print_exactly(void)
{
	if (DateStyle != USE_ISO_DATES)
		set_locally("DateStyle", "ISO");
	if (extra_float_digits < 1)
		set_locally("extra_float_digits", "1");
}

size_t
mcp_result_room(const McpCall *call)
{
	return Max(call->key->max_result_size - (int) strlen(MCP_RESULT_END), 0);
}

void
mcp_result_open(McpCall *call, McpRows *rows, int64 max_rows)
{
	print_exactly();
	mcp_out_text(&call->out, MCP_RESULT_VALUE);
	mcp_rows_init(rows, &call->out, max_rows, mcp_result_room(call));
}

/* "write_id" is left out if zero. */
static void
write_failure(McpCall *call, const char *type, const char *message,
			  int64 write_id)
{
	McpOut *out = &call->out;

	mcp_out_text(out, "{\"toolName\":");
	mcp_out_string(out, call->tool_name);
	mcp_out_printf(out, ",\"status\":\"error\",\"error\":{\"type\":\"%s\"",
				   type);
	mcp_out_text(out, ",\"message\":");
	mcp_out_string(out, message);
	if (write_id != 0)
		mcp_out_printf(out, ",\"writeId\":%lld", (long long) write_id);
	mcp_out_text(out, "}}");
}

void
mcp_result_of_write(McpCall *call, const McpWrite *write, bool with_rows)
{
	McpWriteResult result;

	print_exactly();
	result = mcp_write(call, write);

	/* Only declared key_fields, or inheritance, can let this happen. */
	if (write->must_match && result.affected_rows > 1)
		ereport(ERROR, (errcode(ERRCODE_MCP_INVALID_ENTITY),
						errmsg("the key matches %lld records, not one",
							   (long long) result.affected_rows)));

	switch (result.outcome)
	{
		case MCP_WRITE_COMMITTED:
			mcp_out_text(&call->out, MCP_RESULT_VALUE);
			mcp_out_text(&call->out,
						 with_rows && result.returned ? result.returned : "[]");
			mcp_out_text(&call->out, MCP_RESULT_END);
			break;
		case MCP_WRITE_ASKING:
			break;
		case MCP_WRITE_PREVIEWED:
			mcp_out_text(&call->out, result.text);
			break;
		case MCP_WRITE_QUEUED:
			write_failure(call, "ApprovalPending", result.text,
						  result.write_id);
			break;
		case MCP_WRITE_DECLINED:
		case MCP_WRITE_REJECTED:
			write_failure(call, "ApprovalDeclined", result.text, 0);
			break;
		case MCP_WRITE_STALE:
		case MCP_WRITE_EXPIRED:
			write_failure(call, "ApprovalStale", result.text, 0);
			break;
	}
}

static const char *
error_type(int code)
{
	switch (code)
	{
		case ERRCODE_MCP_ENTITY_NOT_FOUND:
			return "EntityNotFound";
		case ERRCODE_MCP_INVALID_ENTITY:
			return "InvalidEntity";
		case ERRCODE_MCP_FIELD_NOT_FOUND:
			return "FieldNotFound";
		case ERRCODE_MCP_TOOL_DISABLED:
			return "ToolDisabled";
		case ERRCODE_INSUFFICIENT_PRIVILEGE:
		case ERRCODE_READ_ONLY_SQL_TRANSACTION:
			return "PermissionDenied";
		case ERRCODE_NO_DATA_FOUND:
			return "RecordNotFound";
		case ERRCODE_WITH_CHECK_OPTION_VIOLATION:
			return "ConstraintViolation";
		case ERRCODE_QUERY_CANCELED:
		case ERRCODE_LOCK_NOT_AVAILABLE:
			return "TimeoutError";
		case ERRCODE_DIVISION_BY_ZERO:
			return "DatabaseError";
		case ERRCODE_GENERATED_ALWAYS:
			return "InvalidArguments";
		default:
			break;
	}
	if (ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION)
		return "InvalidArguments";
	if (ERRCODE_TO_CATEGORY(code) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION)
		return "ConstraintViolation";
	return "DatabaseError";
}

void
mcp_result_of_error(McpCall *call, const ErrorData *error)
{
	write_failure(call, error_type(error->sqlerrcode),
				  mcp_failure_text(call, error), 0);
}

const char *
mcp_shown(const char *text)
{
	int len = (int) strnlen(text, SHOWN_BYTES + 1);

	if (len <= SHOWN_BYTES)
		return text;
	return psprintf("%.*s...", pg_mbcliplen(text, len, SHOWN_BYTES), text);
}

void
mcp_refuse_action(const char *action, const char *entity)
{
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("permission denied to %s entity \"%s\"", action, entity)));
}
