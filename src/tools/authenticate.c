/*
 * authenticate.c
 *		Finding out whose job this is, and turning strangers away.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "base/store.h"
#include "compat.h"
#include "policy/token.h"
#include "policy/usage.h"
#include "tools/authenticate.h"
#include "tools/reply.h"

McpAuditRecord
mcp_caller_record(const char *action, const McpJob *job, const McpKey *key)
{
	McpAuditRecord record =
		mcp_audit_record(action, GetCurrentStatementStartTimestamp());

	record.client_addr = job->client_addr;
	if (key != NULL)
	{
		record.key_name = key->name;
		record.subject = key->subject;
		record.role = GetUserNameFromId(key->rules.role, true);
	}
	return record;
}

static void
audit_refusal(const char *action, const char *category, const McpJob *job,
			  const McpKey *key)
{
	McpAuditRecord record = mcp_caller_record(action, job, key);

	record.outcome = MCP_OUTCOME_DENIED;
	record.error_category = category;
	mcp_audit_append_folded(key != NULL || mcp_store_installed() ? MyDatabaseId
																 : InvalidOid,
							&record);
}

static const McpKey *
refuse(const McpJob *job, const McpKey *key, McpReply *reply,
	   McpReplyStatus status, const char *message)
{
	audit_refusal("mcp.auth.failed", key ? "permission" : "authentication", job,
				  key);
	mcp_reply_message(reply, status, message);
	return NULL;
}

/* A caller on the Unix socket counts as one on loopback. */
static bool
is_on_network(const McpKey *key, const char *client_addr)
{
	Datum address = DirectFunctionCall1(
		inet_in, CStringGetDatum(client_addr ? client_addr : "127.0.0.1"));
	ListCell *cell;

	foreach(cell, key->networks)
		if (DatumGetBool(DirectFunctionCall2(network_subeq, address,
											 PointerGetDatum(lfirst(cell)))))
			return true;
	return false;
}

static bool
owns_session(const McpKey *key, const McpJob *job)
{
	McpDigest seal;

	mcp_sign(&key->principal, job->session, strlen(job->session), &seal);
	return mcp_digest_equal(&seal, &job->session_seal);
}

static const McpKey *
identify_client(const McpJob *job, McpReply *reply)
{
	const McpKey *key;

	/* A token has dots, and a key has none. */
	if (job->credential != NULL && strchr(job->credential, '.') != NULL &&
		mcp_has_issuers())
	{
		McpTokenVerdict verdict = mcp_token_check(job->credential, job->role);

		if (verdict.refusal == NULL)
			return verdict.key;
		reply->has_issuers = true;
		return refuse(job, verdict.key, reply,
					  verdict.key != NULL ? MCP_REPLY_FORBIDDEN
										  : MCP_REPLY_UNAUTHORIZED,
					  verdict.refusal);
	}

	key = mcp_key_by_secret(job->credential);
	if (key != NULL)
		return key;
	reply->has_issuers = mcp_has_issuers();
	return refuse(
		job, NULL, reply, MCP_REPLY_UNAUTHORIZED,
		job->credential != NULL
			? "The key is wrong, expired or revoked."
			: "Send an access token or a key as \"Authorization: Bearer <credential>\".");
}

static const McpKey *
authenticate_client(const McpJob *job, McpReply *reply)
{
	const McpKey *key = identify_client(job, reply);

	if (key == NULL)
		return NULL;
	if (key->networks != NIL && !is_on_network(key, job->client_addr))
		return refuse(job, key, reply, MCP_REPLY_FORBIDDEN,
					  "This address is not among the key's networks.");
	if (job->session != NULL && !owns_session(key, job))
	{
		mcp_reply_message(reply, MCP_REPLY_UNKNOWN_SESSION,
						  "Unknown session; initialize again.");
		return NULL;
	}
	reply->principal = key->principal;
	return key;
}

static const McpKey *
authenticate_sql_caller(const McpJob *job, McpReply *reply)
{
	const McpKey *key = mcp_key_by_name(job->credential);

	if (key == NULL)
		return refuse(
			job, NULL, reply, MCP_REPLY_UNAUTHORIZED,
			psprintf("there is no active key \"%s\"", job->credential));
	if (!member_can_set_role(job->sql_caller, key->rules.role))
		return refuse(job, key, reply, MCP_REPLY_FORBIDDEN,
					  psprintf("must be able to SET ROLE \"%s\"",
							   GetUserNameFromId(key->rules.role, false)));
	return key;
}

/* The approver was checked when the write was recalled. */
static const McpKey *
find_proposer(const McpJob *job)
{
	const McpKey *key = mcp_key_by_name(job->credential);

	if (key == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("key \"%s\" is no longer active", job->credential)));
	if (job->subject == NULL)
		return key;
	if (!mcp_token_may_act_as(key, job->subject_role))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg(
				 "tokens under key \"%s\" can no longer act as the role that proposed this write",
				 key->name)));
	return mcp_key_for_subject(key, job->subject, job->subject_role,
							   job->claims);
}

static const McpKey *
list_issuers(McpReply *reply)
{
	const char *metadata = mcp_issuers_metadata();

	mcp_reply_message(reply,
					  metadata != NULL ? MCP_REPLY_OK : MCP_REPLY_UNAUTHORIZED,
					  metadata != NULL ? metadata : "");
	return NULL;
}

const McpKey *
mcp_authenticate(const McpJob *job, McpReply *reply)
{
	if (job->kind == MCP_JOB_LIST_ISSUERS)
		return list_issuers(reply);
	if (job->kind == MCP_JOB_APPROVE)
		return find_proposer(job);
	if (OidIsValid(job->sql_caller))
		return authenticate_sql_caller(job, reply);
	return authenticate_client(job, reply);
}

bool
mcp_within_rate(const McpJob *job, const McpKey *key, McpReply *reply)
{
	reply->retry_after =
		mcp_usage_spend(key, GetCurrentStatementStartTimestamp());
	if (reply->retry_after == 0)
		return true;
	audit_refusal("mcp.call.refused", "rate_limit", job, key);
	mcp_reply_message(
		reply, MCP_REPLY_RATE_LIMITED,
		psprintf("Rate limit of %d calls a minute reached; retry in %d s.",
				 key->rate_limit, reply->retry_after));
	return false;
}
