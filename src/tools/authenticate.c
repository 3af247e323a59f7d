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
authenticate_client(const McpJob *job, McpReply *reply)
{
	const McpKey *key = mcp_key_by_secret(job->credential);

	if (key == NULL)
		return refuse(job, NULL, reply, MCP_REPLY_UNAUTHORIZED,
					  job->credential != NULL
						  ? "The key is wrong, expired or revoked."
						  : "Send a key as \"Authorization: Bearer <key>\".");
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
	return mcp_key_for_subject(key, job->subject, job->subject_role,
							   job->claims);
}

const McpKey *
mcp_authenticate(const McpJob *job, McpReply *reply)
{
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
