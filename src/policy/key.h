/*
 * key.h
 *		Keys: who a caller is, and what it may do.
 */
#ifndef MCP_POLICY_KEY_H
#define MCP_POLICY_KEY_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#include "base/digest.h"

typedef enum McpApproval
{
	MCP_APPROVAL_CONFIRM,
	MCP_APPROVAL_REVIEW,
	MCP_APPROVAL_NONE
} McpApproval;

/* The part of a key that the sandbox enforces, parallel workers included. */
typedef struct McpRules
{
	Oid role;
	bool all_tables; /* there is no table list */
	List *tables;	 /* OIDs */
	List *schemas;	 /* OIDs of schemas listed as s.* */
	List *functions; /* OIDs of the volatile functions granted */
	bool unmasked;
	Jsonb *claims; /* an object, or NULL */
} McpRules;

/* Limits have their defaults filled in.  Valid until mcp_cache_refresh(). */
typedef struct McpKey
{
	int64 id;
	char *name;
	char *subject;		 /* a token's subject, else NULL */
	McpDigest principal; /* secret; survives rotation; differs by subject */
	McpDigest scope; /* equal for keys that see and may plan the same things */
	McpRules rules;
	Jsonb *settings; /* an object, or NULL */

	bool reading_tools; /* no tool list: whatever only reads */
	bool all_tools;		/* {*} */
	List *tools;		/* names */

	McpApproval approval;
	int max_rows;
	int max_result_size;
	int timeout_ms;
	int max_write_rows;
	bool allow_full_table;
	int rate_limit;
	int max_concurrency; /* 0: all executors but one */
	double max_cost;	 /* 0: no limit */
	TimestampTz expires_at;
	List *networks; /* of inet *; NIL: any */
} McpKey;

extern void mcp_key_init(void);

/*
 * Find a key that is active now: not revoked, not expired, and made for this
 * database.  NULL if there is none.  A NULL secret finds the anonymous key.
 */
extern const McpKey *mcp_key_by_secret(const char *secret);
extern const McpKey *mcp_key_by_name(const char *name);
extern const McpKey *mcp_key_by_id(int64 id);

/*
 * A palloc'd shallow copy of a key that acts for a token's subject, with that
 * role and those claims.  The key's own claims win over the token's.
 */
extern McpKey *mcp_key_for_subject(const McpKey *key, const char *subject,
								   Oid role, Jsonb *claims);

#endif
