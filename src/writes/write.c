/*
 * write.c
 *		The one path for writes: preview, approve, revalidate, commit.
 *
 * Nothing is held between a preview and its answer.  The answer arrives as the
 * same call over again, with a signed state or from mcpsql.approve(), and the
 * write then runs anew and commits only if it does what the trial run did.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"

#include "sandbox/sandbox.h"
#include "writes/preview.h"
#include "writes/proposal.h"

#define DECLINED_TEXT "DML execution cancelled by user."
#define STALE_TEXT                                                             \
	"DML execution cancelled: the matched row set changed after approval. "    \
	"Nothing was changed; send the write again for a new preview."
#define EXPIRED_TEXT "DML execution cancelled: approval expired."

/* The proposal that the call in hand is carrying out. */
static int64 approved_id;

void
mcp_writes_init(void)
{
	mcp_proposal_init();
}

static char *
pending_text(int64 id)
{
	return psprintf(
		"Pending approval | writeId=%lld | Nothing has changed yet. "
		"A person must review it in mcpsql.pending_writes and run SELECT mcpsql.approve(%lld); "
		"get_write_status tells the outcome.",
		(long long) id, (long long) id);
}

static McpWriteResult
committed(McpCall *call, int64 id, const McpEffect *effect)
{
	const char *returned = effect->returned;

	call->notice = effect->notice;
	call->audit.affected_rows = effect->affected_rows;
	if (returned != NULL)
		call->audit.returned_rows = effect->returned_rows;
	return (McpWriteResult) {
		.outcome = MCP_WRITE_COMMITTED,
		.write_id = id,
		.affected_rows = effect->affected_rows,
		.returned = returned,
		.text = psprintf("Success | affectedRows=%lld | Committed.%s%s",
						 (long long) effect->affected_rows,
						 returned != NULL ? " | returnedRows=" : "",
						 returned != NULL ? returned : "")};
}

static McpWriteResult
queued(McpCall *call, int64 id)
{
	call->is_error = true;
	call->audit.outcome = MCP_OUTCOME_PENDING;
	call->audit.approval_status = mcp_status_name(MCP_STATUS_QUEUED);
	return (McpWriteResult) {
		.outcome = MCP_WRITE_QUEUED, .write_id = id, .text = pending_text(id)};
}

static McpWriteResult
ask(McpCall *call, const McpProposal *proposal)
{
	call->prompt = mcp_preview_prompt(call, proposal->preview, proposal->sql);
	call->prompt_state = mcp_proposal_state(call, proposal);
	call->audit.outcome = MCP_OUTCOME_PENDING;
	call->audit.approval_status = mcp_status_name(MCP_STATUS_ASKED);
	return (McpWriteResult) {.outcome = MCP_WRITE_ASKING,
							 .write_id = proposal->id};
}

/* End a proposal without its write, or say again how it ended. */
static McpWriteResult
cancelled(McpCall *call, int64 id, McpStatus status, const char *text)
{
	static const McpWriteOutcome outcomes[] = {
		[MCP_STATUS_DECLINED] = MCP_WRITE_DECLINED,
		[MCP_STATUS_REJECTED] = MCP_WRITE_REJECTED,
		[MCP_STATUS_STALE] = MCP_WRITE_STALE,
		[MCP_STATUS_EXPIRED] = MCP_WRITE_EXPIRED};

	mcp_proposal_close(id, status, text, NULL);
	call->is_error = true;
	call->audit.outcome = MCP_OUTCOME_CANCELLED;
	call->audit.approval_status = mcp_status_name(status);
	call->audit.error_category = "approval";
	return (McpWriteResult) {
		.outcome = outcomes[status], .write_id = id, .text = text};
}

static void
record_failure(McpCall *call, const char *text)
{
	StartTransactionCommand();
	mcp_proposal_close(approved_id, MCP_STATUS_FAILED, text, NULL);
	CommitTransactionCommand();
}

static McpWriteResult
carry_out(McpCall *call, const McpWrite *write, const McpProposal *proposal)
{
	McpWriteResult result;
	McpEffect effect;

	if (proposal->overdue)
		return cancelled(call, proposal->id, MCP_STATUS_EXPIRED, EXPIRED_TEXT);

	approved_id = proposal->id;
	call->on_failure = record_failure;
	call->audit.approval_status = "approved";
	if (!mcp_run_approved(call, write, &proposal->fingerprint, &effect))
		return cancelled(call, proposal->id, MCP_STATUS_STALE, STALE_TEXT);

	result = committed(call, proposal->id, &effect);
	mcp_proposal_close(proposal->id, MCP_STATUS_COMMITTED, result.text,
					   effect.notice);
	return result;
}

static McpWriteResult
already_decided(McpCall *call, const McpProposal *proposal)
{
	if (proposal->status != MCP_STATUS_COMMITTED &&
		proposal->status != MCP_STATUS_FAILED)
		return cancelled(call, proposal->id, proposal->status,
						 proposal->outcome);

	call->audit.approval_status = "replayed";
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("write %lld has already %s", (long long) proposal->id,
					mcp_status_name(proposal->status)),
			 errdetail("An approval can be used only once.")));
}

static void
require_proposal(McpCall *call, const McpProposal *proposal)
{
	if (proposal != NULL)
		return;
	call->audit.approval_status = "invalid";
	ereport(ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("the approval was not issued for this key and this call"),
			 errhint("Send the write again for a new preview.")));
}

static McpWriteResult
take_review(McpCall *call, const McpWrite *write)
{
	const McpProposal *proposal = mcp_proposal_lock(call, call->job->write_id);

	require_proposal(call, proposal);
	call->audit.approver = GetUserNameFromId(call->job->sql_caller, false);
	return proposal->status <= MCP_STATUS_QUEUED
			   ? carry_out(call, write, proposal)
			   : already_decided(call, proposal);
}

static bool
may_ask(const McpCall *call)
{
	return call->job->can_ask && call->key->approval != MCP_APPROVAL_REVIEW;
}

static McpWriteResult
take_answer(McpCall *call, const McpWrite *write)
{
	const McpProposal *proposal = mcp_proposal_of_state(call, call->job->state);
	McpAnswer answer = call->job->answer;

	require_proposal(call, proposal);
	if (proposal->status > MCP_STATUS_QUEUED)
		return already_decided(call, proposal);

	/* Once it is in the queue, the client no longer has a say. */
	if (proposal->status == MCP_STATUS_QUEUED && !proposal->overdue)
		return queued(call, proposal->id);
	if (proposal->status == MCP_STATUS_ASKED && answer == MCP_ANSWER_CANCEL)
		return queued(call, mcp_proposal_enqueue(proposal));
	if (proposal->overdue)
		return cancelled(call, proposal->id, MCP_STATUS_EXPIRED, EXPIRED_TEXT);
	if (answer == MCP_ANSWER_NONE && may_ask(call))
		return ask(call, proposal);

	/* The key may have been put under review since the prompt. */
	if (answer == MCP_ANSWER_NONE ||
		(answer == MCP_ANSWER_APPROVE &&
		 call->key->approval == MCP_APPROVAL_REVIEW))
		return queued(call, mcp_proposal_enqueue(proposal));

	call->audit.approver = "(client)";
	return answer == MCP_ANSWER_APPROVE
			   ? carry_out(call, write, proposal)
			   : cancelled(call, proposal->id, MCP_STATUS_DECLINED,
						   DECLINED_TEXT);
}

static McpWriteResult
propose(McpCall *call, const McpWrite *write)
{
	int64 earlier = mcp_proposal_queued(call);
	const McpProposal *proposal;
	McpEffect trial;

	if (earlier != 0)
		return queued(call, earlier);
	trial = mcp_run_trial(call, write);
	proposal = mcp_proposal_create(call, write, &trial);
	return may_ask(call) ? ask(call, proposal)
						 : queued(call, mcp_proposal_enqueue(proposal));
}

static McpWriteResult
preview_only(McpCall *call, const McpWrite *write)
{
	McpEffect trial = mcp_run_trial(call, write);

	return (McpWriteResult) {.outcome = MCP_WRITE_PREVIEWED,
							 .affected_rows = trial.affected_rows,
							 .text = trial.preview};
}

McpWriteResult
mcp_write(McpCall *call, const McpWrite *write)
{
	const McpJob *job = call->job;
	McpEffect effect;

	if (call->audit.statement == NULL)
		call->audit.statement = write->sql;
	if (job->kind != MCP_JOB_TEST_TOOL && !call->may_write)
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("API key does not have permission to use tool: %s",
						call->tool_name)));
	mcp_sandbox_allow_writes();
	if (job->kind == MCP_JOB_TEST_TOOL)
		return preview_only(call, write);

	call->commit = true;
	if (job->kind == MCP_JOB_APPROVE)
		return take_review(call, write);
	if (job->state != NULL)
		return take_answer(call, write);
	if (call->key->approval != MCP_APPROVAL_NONE)
		return propose(call, write);

	call->audit.approval_status = "not_required";
	effect = mcp_run_directly(call, write);
	return committed(call, 0, &effect);
}

const char *
mcp_write_status(McpCall *call, int64 write_id)
{
	const McpProposal *proposal = mcp_proposal_find(call, write_id);

	if (proposal == NULL)
		return NULL;
	call->is_error = proposal->status != MCP_STATUS_COMMITTED;
	call->notice = proposal->notice;
	if (proposal->status > MCP_STATUS_QUEUED)
		return proposal->outcome;
	if (proposal->overdue)
		return EXPIRED_TEXT;
	if (proposal->status == MCP_STATUS_QUEUED)
		return pending_text(write_id);
	return psprintf(
		"Pending approval | writeId=%lld | The client's prompt has not been answered.",
		(long long) write_id);
}
