/*
 * sandbox.c
 *		Acting as a key for the length of one transaction.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "commands/prepare.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/portal.h"
#include "utils/snapmgr.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "compat.h"
#include "masks/masks.h"
#include "policy/cache.h"
#include "sandbox/hooks.h"
#include "sandbox/parallel.h"
#include "sandbox/prepared.h"
#include "sandbox/sandbox.h"
#include "sandbox/settings.h"
#include "sandbox/statement.h"

/* A function can catch a cancel, so it is sent again until it gets through. */
constexpr int CANCEL_AGAIN_MS = 100;

static const McpKey *current_key;
static bool writing;
static TimestampTz deadline;

/* Of this call; between calls, of the last one. */
static McpDigest scope;

const McpKey *
mcp_sandbox_key(void)
{
	return current_key;
}

const McpRules *
mcp_sandbox_rules(void)
{
	return current_key != NULL ? &current_key->rules : mcp_parallel_rules();
}

const McpDigest *
mcp_sandbox_scope(void)
{
	return &scope;
}

bool
mcp_sandbox_writing(void)
{
	return writing;
}

static void
check_role(Oid role)
{
	if (!OidIsValid(role))
		ereport(ERROR, (errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
						errmsg("the role of this key no longer exists")));
	if (superuser_arg(role))
		ereport(ERROR, (errcode(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION),
						errmsg("a key cannot act as a superuser")));
	if (object_aclcheck(DatabaseRelationId, MyDatabaseId, role, ACL_CONNECT) !=
		ACLCHECK_OK)
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("the role of this key may not connect to the database")));
}

static void *
forget_plans(void)
{
	ResetPlanCache();
	mcp_traces.nested = false;
	return NULL;
}

/* A function's plan can hold a folded setting or claim, or lack a mask. */
static void
take_scope(const McpKey *key, uint64 role_settings)
{
	static McpCache policy = {forget_plans};
	McpDigest next = key->scope;

	for (size_t i = 0; i < sizeof(role_settings); i++)
		next.bytes[i] ^= (uint8) (role_settings >> (8 * i));
	(void) mcp_cache_get(&policy);
	if (mcp_traces.nested && memcmp(&next, &scope, sizeof(McpDigest)) != 0)
		(void) forget_plans();
	scope = next;
}

void
mcp_sandbox_enter(const McpKey *key, int timeout_ms)
{
	mcp_facts = (McpFacts) {.context = CurrentMemoryContext};
	check_role(key->rules.role);
	mcp_masks_enter();
	mcp_hooks_reset();

	current_key = key;
	SetSessionAuthorization(key->rules.role, false);
	SetUserIdAndSecContext(key->rules.role, SECURITY_LOCAL_USERID_CHANGE);
	take_scope(key, mcp_settings_apply(key));

	/* With a snapshot taken, SET TRANSACTION cannot undo this. */
	XactReadOnly = true;
	PushActiveSnapshot(GetTransactionSnapshot());

	if (StatementTimeout > 0)
		timeout_ms = Min(timeout_ms, StatementTimeout);
	deadline = TimestampTzPlusMilliseconds(GetCurrentStatementStartTimestamp(),
										   timeout_ms);
	enable_timeout_every(STATEMENT_TIMEOUT, deadline, CANCEL_AGAIN_MS);
}

void
mcp_sandbox_allow_writes(void)
{
	if (RecoveryInProgress())
		ereport(ERROR, (errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
						errmsg("cannot write on a standby"),
						errhint("Send writes to the primary server.")));
	if (DefaultXactReadOnly)
		ereport(ERROR, (errcode(ERRCODE_READ_ONLY_SQL_TRANSACTION),
						errmsg("cannot write while \"%s\" is on",
							   "default_transaction_read_only")));
	XactReadOnly = false;
	writing = true;
}

void
mcp_sandbox_check_deadline(void)
{
	CHECK_FOR_INTERRUPTS();
	if (mcp_traces.stateful && GetCurrentTimestamp() >= deadline)
		ereport(ERROR,
				(errcode(ERRCODE_QUERY_CANCELED),
				 errmsg("canceling statement due to statement timeout")));
}

bool
mcp_sandbox_timed_out(void)
{
	return deadline != 0 && GetCurrentTimestamp() >= deadline;
}

void
mcp_sandbox_end_transaction(bool commit)
{
	/* A read that left nothing to undo need not count as a rollback. */
	if (!commit && (mcp_traces.stateful || writing ||
					TransactionIdIsValid(GetTopTransactionIdIfAny())))
	{
		AbortOutOfAnyTransaction();
		return;
	}
	while (ActiveSnapshotSet())
		PopActiveSnapshot();
	CommitTransactionCommand();
}

/* What only a commit keeps.  A process that cannot shed it must go. */
static void
discard_committed_state(void)
{
	MemoryContext caller = CurrentMemoryContext;

	PG_TRY();
	{
		StartTransactionCommand();
		PortalHashTableDeleteAll();
		ResetAllOptions();
		PushActiveSnapshot(GetTransactionSnapshot());
		ResetTempTableNamespace();
		PopActiveSnapshot();
		CommitTransactionCommand();
	}
	PG_CATCH();
	{
		EmitErrorReport();
		AbortOutOfAnyTransaction();
		FlushErrorState();
		ProcDiePending = true;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

void
mcp_sandbox_leave(void)
{
	if (current_key == NULL)
		return;
	disable_timeout(STATEMENT_TIMEOUT, false);
	QueryCancelPending = false;
	current_key = NULL;
	deadline = 0;
	SetUserIdAndSecContext(BOOTSTRAP_SUPERUSERID, 0);
	SetSessionAuthorization(BOOTSTRAP_SUPERUSERID, true);

	if (mcp_traces.stateful || writing)
		ResetSequenceCaches();
	if (mcp_traces.stateful)
	{
		DropAllPreparedStatements();
		LockReleaseAll(USER_LOCKMETHOD, true);
		if (writing)
			discard_committed_state();
	}
	mcp_traces.stateful = false;
	writing = false;
}

void
mcp_sandbox_start_process(void (*connect)(void))
{
	mcp_settings_start_process(connect);
	mcp_hooks_install();
	mcp_prepared_start_process();
}

void
mcp_sandbox_reload(void)
{
	mcp_settings_impose();
}

void
mcp_sandbox_init(void)
{
	mcp_settings_init();
	mcp_parallel_init();
}

PG_FUNCTION_INFO_V1(mcp_sql_claim);

Datum
mcp_sql_claim(PG_FUNCTION_ARGS)
{
	const McpRules *rules = mcp_sandbox_rules();
	LOCAL_FCINFO(lookup, 2);
	Datum claim;

	if (rules == NULL || rules->claims == NULL)
		PG_RETURN_NULL();
	InitFunctionCallInfoData(*lookup, NULL, 2, InvalidOid, NULL, NULL);
	lookup->args[0] = (NullableDatum) {JsonbPGetDatum(rules->claims)};
	lookup->args[1] = fcinfo->args[0];
	claim = jsonb_object_field_text(lookup);
	fcinfo->isnull = lookup->isnull;
	return claim;
}
