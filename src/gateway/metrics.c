/*
 * metrics.c
 *		What monitors and load balancers ask: /healthz and /metrics.
 *
 * Neither needs an executor, so both answer under any load.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "commands/dbcommands.h"
#include "mb/pg_wchar.h"
#include "utils/lsyscache.h"

#include "gateway/metrics.h"
#include "gateway/settings.h"
#include "gateway/task.h"
#include "policy/usage.h"
#include "pool/pool.h"

constexpr int STATUSES = 600;

/* The histogram's upper bounds, in microseconds. */
static const int64 bounds[] = {250,	   500,		1000,	 2500,	  5000,
							   10000,  25000,	50000,	 100000,  250000,
							   500000, 1000000, 2500000, 5000000, 30000000};

static uint64 replies[STATUSES];
static uint64 calls[lengthof(bounds) + 1];
static int64 call_time;

void
mcp_metrics_count_reply(int status)
{
	Assert(status < STATUSES);
	replies[status]++;
}

void
mcp_metrics_time_call(McpInstant received_at)
{
	int64 elapsed = mcp_now - received_at;
	size_t bucket = 0;

	while (bucket < lengthof(bounds) && elapsed > bounds[bucket])
		bucket++;
	calls[bucket]++;
	call_time += elapsed;
}

void
mcp_serve_health(McpRequest *request)
{
	const char *body = RecoveryInProgress()
						   ? "{\"status\":\"ok\",\"role\":\"standby\"}\n"
						   : "{\"status\":\"ok\",\"role\":\"primary\"}\n";

	mcp_reply_header(request, "Cache-Control", "no-store");
	mcp_http_respond(request, 200, MCP_JSON, &(McpBytes) {body, strlen(body)},
					 1);
}

static void
write_family(StringInfo out, const char *name, const char *type,
			 const char *help)
{
	appendStringInfo(out, "# HELP mcpsql_%s %s\n# TYPE mcpsql_%s %s\n", name,
					 help, name, type);
}

static void
write_gauge(StringInfo out, const char *name, const char *help, int value)
{
	write_family(out, name, "gauge", help);
	appendStringInfo(out, "mcpsql_%s %d\n", name, value);
}

static void
write_gauges(StringInfo out)
{
	McpPoolLoad load = mcp_pool_load();

	write_gauge(out, "connections", "Open HTTP connections.",
				mcp_connection_count());
	write_gauge(out, "max_connections", "The limit on HTTP connections.",
				mcp_connection_limit());
	write_gauge(out, "streams", "Open notification and approval streams.",
				mcp_lasting_tasks());
	write_gauge(out, "executors", "Executors alive.", load.executors);
	write_gauge(out, "busy_executors", "Executors at work.", load.busy);
	write_gauge(out, "max_executors", "The limit on executors.",
				mcp_max_workers);
	write_gauge(out, "queued_jobs", "Jobs that wait for an executor.",
				load.waiting);
	write_gauge(out, "standby", "Whether the server is in recovery.",
				RecoveryInProgress());
}

static void
write_replies(StringInfo out)
{
	write_family(out, "http_responses_total", "counter",
				 "HTTP responses by status.");
	for (int status = 0; status < STATUSES; status++)
		if (replies[status] > 0)
			appendStringInfo(
				out,
				"mcpsql_http_responses_total{code=\"%d\"} " UINT64_FORMAT "\n",
				status, replies[status]);
}

static void
write_calls(StringInfo out)
{
	uint64 total = 0;

	write_family(out, "call_duration_seconds", "histogram",
				 "Time from a tool call's arrival to its answer.");
	for (size_t i = 0; i < lengthof(calls); i++)
	{
		total += calls[i];
		appendStringInfo(
			out,
			"mcpsql_call_duration_seconds_bucket{le=\"%s\"} " UINT64_FORMAT
			"\n",
			i < lengthof(bounds) ? psprintf("%g", (double) bounds[i] / 1e6)
								 : "+Inf",
			total);
	}
	appendStringInfo(out,
					 "mcpsql_call_duration_seconds_sum %.6f\n"
					 "mcpsql_call_duration_seconds_count " UINT64_FORMAT "\n",
					 (double) call_time / 1e6, total);
}

/* Names are in their database's encoding, which we do not know. */
static void
write_label(StringInfo out, const char *label, const char *name)
{
	int len = (int) strlen(name);
	bool utf8 = pg_encoding_verifymbstr(PG_UTF8, name, len) == len;

	appendStringInfo(out, "%c%s=\"", out->len == 0 ? '{' : ',', label);
	for (; *name != '\0'; name++)
		if (*name == '\n')
			appendStringInfoString(out, "\\n");
		else if (*name == '"' || *name == '\\')
			appendStringInfo(out, "\\%c", *name);
		else if (IS_HIGHBIT_SET(*name) && !utf8)
			appendStringInfo(out, "%%%02X", (unsigned char) *name);
		else
			appendStringInfoChar(out, *name);
	appendStringInfoChar(out, '"');
}

static void
write_usage(StringInfo out)
{
	MemoryContext context = CurrentMemoryContext;
	List *usages = mcp_usage_list();
	StringInfoData failures;
	StringInfoData seconds;
	StringInfoData labels;
	ListCell *cell;

	initStringInfo(&failures);
	initStringInfo(&seconds);
	initStringInfo(&labels);
	write_family(out, "tool_calls_total", "counter", "Calls by key and tool.");
	write_family(&failures, "tool_failures_total", "counter",
				 "Calls that failed or were refused.");
	write_family(&seconds, "tool_seconds_total", "counter",
				 "Time that executors spent on calls.");

	StartTransactionCommand();
	foreach(cell, usages)
	{
		const McpUsage *usage = lfirst(cell);
		const char *database = get_database_name(usage->database);

		if (database == NULL)
			continue;
		resetStringInfo(&labels);
		write_label(&labels, "database", database);
		write_label(&labels, "key", NameStr(usage->key_name));
		write_label(&labels, "tool", NameStr(usage->tool));
		appendStringInfo(out, "mcpsql_tool_calls_total%s} " INT64_FORMAT "\n",
						 labels.data, usage->calls);
		appendStringInfo(&failures,
						 "mcpsql_tool_failures_total%s} " INT64_FORMAT "\n",
						 labels.data, usage->failures);
		appendStringInfo(&seconds, "mcpsql_tool_seconds_total%s} %.6f\n",
						 labels.data, usage->total_ms / 1000);
	}
	CommitTransactionCommand();
	MemoryContextSwitchTo(context);
	appendStringInfo(out, "%s%s", failures.data, seconds.data);
}

static bool
is_metrics_token(const char *credential)
{
	McpDigest given;
	McpDigest expected;

	if (credential == NULL)
		return false;
	mcp_digest(credential, strlen(credential), &given);
	mcp_digest(mcp_metrics_token, strlen(mcp_metrics_token), &expected);
	return mcp_digest_equal(&given, &expected);
}

void
mcp_serve_metrics(McpRequest *request)
{
	StringInfoData out;

	if (mcp_metrics_token[0] == '\0')
	{
		mcp_http_refuse(request, 404,
						"Set mcpsql.metrics_token to serve metrics.");
		return;
	}
	if (!is_metrics_token(mcp_request_credential(request)))
	{
		mcp_reply_header(request, "WWW-Authenticate",
						 "Bearer realm=\"metrics\"");
		mcp_http_refuse(request, 401,
						"Send mcpsql.metrics_token as a bearer token.");
		return;
	}
	initStringInfo(&out);
	write_gauges(&out);
	write_replies(&out);
	write_calls(&out);
	write_usage(&out);
	mcp_http_respond(request, 200, "text/plain; version=0.0.4; charset=utf-8",
					 &(McpBytes) {out.data, out.len}, 1);
}
