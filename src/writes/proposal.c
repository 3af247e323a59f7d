/*
 * proposal.c
 *		Writes that wait for a person, and what became of them.
 *
 * A proposal is a row of mcpsql_store.proposal.  Its status becomes final in
 * the transaction that makes the write, under the row's lock, which is why an
 * approval works once whatever is repeated, raced or killed.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/guc.h"

#include "base/store.h"
#include "compat.h"
#include "writes/preview.h"
#include "writes/proposal.h"

/* Read by name, in SQL. */
static int review_timeout = 60 * 60 * 1000;

static const char *const status_names[] = {
	[MCP_STATUS_ASKED] = "asked",		  [MCP_STATUS_QUEUED] = "queued",
	[MCP_STATUS_COMMITTED] = "committed", [MCP_STATUS_FAILED] = "failed",
	[MCP_STATUS_DECLINED] = "declined",	  [MCP_STATUS_REJECTED] = "rejected",
	[MCP_STATUS_STALE] = "stale",		  [MCP_STATUS_EXPIRED] = "expired"};

/* What read_proposal() takes. */
#define COLUMNS                                                                \
	"id, status, expires_at <= clock_timestamp(), request, fingerprint, sql,"  \
	" preview, outcome, notice"

void
mcp_proposal_init(void)
{
	DefineCustomIntVariable("mcpsql.review_timeout",
							"Time for which a queued write can be approved.",
							NULL, &review_timeout, review_timeout, 1,
							PG_INT32_MAX, PGC_SIGHUP, GUC_UNIT_MS, NULL, NULL,
							NULL);
}

const char *
mcp_status_name(McpStatus status)
{
	return status_names[status];
}

static McpStatus
status_of(const char *name)
{
	for (size_t i = 0; i < lengthof(status_names); i++)
		if (strcmp(name, status_names[i]) == 0)
			return (McpStatus) i;
	elog(ERROR, "unrecognized status of a write: \"%s\"", name);
}

static McpProposal *
read_proposal(List *rows)
{
	const McpStoreRow *row;
	McpProposal *proposal;

	if (rows == NIL)
		return NULL;
	row = linitial(rows);
	proposal = palloc(sizeof(McpProposal));
	proposal->id = DatumGetInt64(row->values[0]);
	proposal->status = status_of(mcp_store_text(row, 1));
	proposal->overdue = DatumGetBool(row->values[2]);
	memcpy(&proposal->request, VARDATA(DatumGetPointer(row->values[3])),
		   sizeof(McpDigest));
	memcpy(&proposal->fingerprint, VARDATA(DatumGetPointer(row->values[4])),
		   sizeof(McpDigest));
	proposal->sql = mcp_store_text(row, 5);
	proposal->preview = mcp_store_text(row, 6);
	proposal->outcome = mcp_store_text(row, 7);
	proposal->notice = mcp_store_text(row, 8);
	return proposal;
}

/* Run a query whose null arguments are the zero ones. */
static List *
run(McpStoreQuery *query, const Datum *args, size_t count)
{
	bool nulls[MCP_STORE_MAX_ARGS];

	for (size_t i = 0; i < count; i++)
		nulls[i] = args[i] == 0;
	return mcp_store_run(query, args, nulls);
}

static Datum
text_or_null(const char *text)
{
	return text == NULL ? 0 : CStringGetTextDatum(text);
}

static Datum
signed_by_caller(const McpCall *call, const char *text)
{
	McpDigest signature;

	mcp_sign(&call->key->principal, text, strlen(text), &signature);
	return mcp_digest_datum(&signature);
}

static Datum
owner_of(const McpCall *call)
{
	return signed_by_caller(call, "write owner");
}

/* Through jsonb, since a client may spell its arguments anew when it retries.
 */
static Datum
request_of(const McpCall *call)
{
	return signed_by_caller(
		call, psprintf("write request %s %s", call->tool_name,
					   JsonbToCString(NULL, &call->arguments->root,
									  (int) VARSIZE(call->arguments))));
}

McpProposal *
mcp_proposal_create(const McpCall *call, const McpWrite *write,
					const McpEffect *trial)
{
	static McpStoreQuery make_room = {
		"SELECT mcpsql_store.make_room_for_proposal($1)", {INT8OID}, true};
	static McpStoreQuery insert = {
		"INSERT INTO mcpsql_store.proposal (key_id, role, owner, request,"
		" fingerprint, subject, claims, action, tool, arguments, operation, sql,"
		" preview) VALUES ($1, pg_get_userbyid($2)::text::mcpsql_store.role_ref, $3, $4,"
		" $5, $6, $7, $8, $9, $10, $11, $12, $13) RETURNING " COLUMNS,
		{INT8OID, OIDOID, BYTEAOID, BYTEAOID, BYTEAOID, TEXTOID, JSONBOID,
		 TEXTOID, TEXTOID, TEXTOID, TEXTOID, TEXTOID, TEXTOID},
		true};
	const McpKey *key = call->key;
	Datum args[] = {Int64GetDatum(key->id),
					ObjectIdGetDatum(key->rules.role),
					owner_of(call),
					request_of(call),
					mcp_digest_datum(&trial->fingerprint),
					text_or_null(key->subject),
					PointerGetDatum(key->subject ? key->rules.claims : NULL),
					text_or_null(call->audit.action),
					text_or_null(call->tool_name),
					text_or_null(call->job->arguments),
					text_or_null(call->audit.operation),
					text_or_null(mcp_preview_sql(write->sql)),
					text_or_null(trial->preview)};

	(void) run(&make_room, args, 1);
	return read_proposal(run(&insert, args, lengthof(args)));
}

McpProposal *
mcp_proposal_find(const McpCall *call, int64 id)
{
	static McpStoreQuery query = {
		"SELECT " COLUMNS
		" FROM mcpsql_store.proposal WHERE id = $1 AND owner = $2",
		{INT8OID, BYTEAOID}};
	Datum args[] = {Int64GetDatum(id), owner_of(call)};

	return read_proposal(mcp_store_run(&query, args, NULL));
}

McpProposal *
mcp_proposal_lock(const McpCall *call, int64 id)
{
	/* The clock is read after any wait for the lock. */
	static McpStoreQuery query = {
		"WITH locked AS (SELECT * FROM mcpsql_store.proposal"
		" WHERE id = $1 AND request = $2 FOR UPDATE)"
		" SELECT " COLUMNS " FROM locked",
		{INT8OID, BYTEAOID},
		true};
	Datum args[] = {Int64GetDatum(id), request_of(call)};

	return read_proposal(mcp_store_run(&query, args, NULL));
}

static int64
first_id(List *rows)
{
	return rows == NIL
			   ? 0
			   : DatumGetInt64(((McpStoreRow *) linitial(rows))->values[0]);
}

int64
mcp_proposal_queued(const McpCall *call)
{
	static McpStoreQuery query = {
		"SELECT id FROM mcpsql_store.proposal WHERE request = $1"
		" AND status = 'queued' AND expires_at > clock_timestamp()",
		{BYTEAOID}};
	Datum request = request_of(call);

	return first_id(mcp_store_run(&query, &request, NULL));
}

int64
mcp_proposal_enqueue(const McpProposal *proposal)
{
	static McpStoreQuery query = {
		"SELECT mcpsql_store.enqueue($1, $2)", {INT8OID, BYTEAOID}, true};
	Datum args[] = {Int64GetDatum(proposal->id),
					mcp_digest_datum(&proposal->request)};

	return first_id(mcp_store_run(&query, args, NULL));
}

void
mcp_proposal_close(int64 id, McpStatus status, const char *outcome,
				   const char *notice)
{
	static McpStoreQuery query = {
		"UPDATE mcpsql_store.proposal"
		" SET status = $2, outcome = $3, notice = $4, preview = NULL"
		" WHERE id = (SELECT id FROM mcpsql_store.proposal WHERE id = $1"
		" AND status IN ('asked', 'queued') FOR UPDATE SKIP LOCKED)",
		{INT8OID, TEXTOID, TEXTOID, TEXTOID},
		true};
	Datum args[] = {Int64GetDatum(id), text_or_null(status_names[status]),
					text_or_null(outcome), text_or_null(notice)};

	(void) run(&query, args, lengthof(args));
}

char *
mcp_proposal_state(const McpCall *call, const McpProposal *proposal)
{
	struct
	{
		int64 id;
		McpDigest request;
		McpDigest fingerprint;
	} facts = {proposal->id, proposal->request, proposal->fingerprint};
	McpDigest signature;
	char hex[2 * sizeof(signature) + 1] = {};

	mcp_sign(&call->key->principal, &facts, sizeof(facts), &signature);
	(void) hex_encode((const char *) signature.bytes, sizeof(signature), hex);
	return psprintf("%lld.%s", (long long) proposal->id, hex);
}

McpProposal *
mcp_proposal_of_state(const McpCall *call, const char *state)
{
	McpProposal *proposal = mcp_proposal_lock(call, strtoi64(state, NULL, 10));
	const char *issued;

	if (proposal == NULL)
		return NULL;
	issued = mcp_proposal_state(call, proposal);
	return strlen(state) == strlen(issued) &&
				   timingsafe_bcmp(state, issued, strlen(issued)) == 0
			   ? proposal
			   : NULL;
}

void
mcp_write_recall(McpJob *job)
{
	static McpStoreQuery query = {
		"SELECT k.name, p.tool, p.arguments, p.subject, p.role::oid, p.claims"
		" FROM mcpsql_store.proposal p"
		" LEFT JOIN mcpsql_store.usable_key k ON k.id = p.key_id"
		" AND (k.expires_at <= clock_timestamp()) IS NOT TRUE WHERE p.id = $1",
		{INT8OID}};
	Datum id = Int64GetDatum(job->write_id);
	List *rows = mcp_store_run(&query, &id, NULL);
	const McpStoreRow *row = rows == NIL ? NULL : linitial(rows);

	if (row == NULL || row->nulls[0])
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("the key that proposed write %lld is no longer active",
						(long long) job->write_id)));
	job->credential = mcp_store_text(row, 0);
	job->name = mcp_store_text(row, 1);
	job->arguments = mcp_store_text(row, 2);
	job->subject = mcp_store_text(row, 3);
	job->subject_role = DatumGetObjectId(row->values[4]);
	job->claims = row->nulls[5] ? NULL : DatumGetJsonbP(row->values[5]);
}
