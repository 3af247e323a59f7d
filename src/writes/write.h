/*
 * write.h
 *		The one path for writes: preview, approve, revalidate, commit.
 */
#ifndef MCP_WRITES_WRITE_H
#define MCP_WRITES_WRITE_H

#include "encode/rows.h"
#include "sandbox/call.h"
#include "sandbox/statement.h"

constexpr int MCP_MAX_STATEMENTS = 16;

/* Among a parameter's pflags: it was given as "now", so no two runs agree. */
constexpr int MCP_PARAM_NOW = 0x8000;

/*
 * A tool describes its write and hands it to mcp_write().  When the approval
 * comes, the tool is run again with the same arguments and must describe the
 * same write.
 */
typedef struct McpWrite
{
	/*
	 * One to 16 of INSERT, UPDATE and DELETE; or, with "routine" set, one CALL
	 * or one SELECT of a function.
	 */
	const char *sql;
	ParamListInfo params; /* NULL if none */
	bool routine;
	bool must_match; /* changing no row is an ERRCODE_NO_DATA_FOUND */

	/* An approval is void if this differs: a custom tool's revision. */
	const char *version;
} McpWrite;

typedef enum McpWriteOutcome
{
	MCP_WRITE_COMMITTED, /* commits when the tool returns */
	MCP_WRITE_ASKING,	 /* call->prompt is set; write no result */
	MCP_WRITE_PREVIEWED, /* for MCP_JOB_TEST_TOOL: nothing was stored */
	MCP_WRITE_QUEUED,
	MCP_WRITE_DECLINED,
	MCP_WRITE_REJECTED,
	MCP_WRITE_STALE,
	MCP_WRITE_EXPIRED
} McpWriteOutcome;

typedef struct McpWriteResult
{
	McpWriteOutcome outcome;
	int64 write_id;
	int64 affected_rows;
	const char *returned; /* JSON array of the rows returned, or NULL */
	const char *text;	  /* the outcome in the words of execute_dml_sql */
} McpWriteResult;

/*
 * Take a write as far as it can go now.  Sets call->commit, is_error, notice,
 * prompt and the audit record, and leaves call->out to the tool.  Throws if
 * the write is refused or fails.
 */
extern McpWriteResult mcp_write(McpCall *call, const McpWrite *write);

/* Refuse the forms of an analysed statement that no key may use. */
extern void mcp_write_check_form(const Query *analysed);

/* Does this input for the type stand for the present moment? */
extern bool mcp_text_means_now(Oid type, const char *text, size_t length);

/* What became of one of this key's writes; NULL if it has none of that id. */
extern const char *mcp_write_status(McpCall *call, int64 write_id);

/* Turn an MCP_JOB_APPROVE into the call that was queued. */
extern void mcp_write_recall(McpJob *job);

extern void mcp_writes_init(void);

#endif
