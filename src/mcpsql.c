/*
 * mcpsql.c
 *		Wires the modules together when the server starts.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "admin/ddl.h"
#include "audit/audit.h"
#include "base/shmem.h"
#include "gateway/gateway.h"
#include "masks/masks.h"
#include "policy/key.h"
#include "policy/usage.h"
#include "pool/pool.h"
#include "sandbox/sandbox.h"
#include "tools/custom/custom.h"
#include "tools/discovery/catalog.h"
#include "tools/discovery/discovery.h"
#include "tools/query.h"
#include "tools/records/records.h"
#include "tools/write_tools.h"
#include "writes/write.h"

PG_MODULE_MAGIC;

extern PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/* Our functions say what is missing; pg_upgrade must be able to load us. */
	if (!process_shared_preload_libraries_in_progress)
		return;

	mcp_shmem_init();
	mcp_pool_init();
	mcp_key_init();
	mcp_usage_init();
	mcp_audit_init();
	mcp_ddl_init();
	mcp_sandbox_init();
	mcp_writes_init();
	mcp_gateway_init();
	mcp_column_masked_hook = mcp_column_masked;

	/* In the order of tools/list. */
	mcp_discovery_init();
	mcp_query_init();
	mcp_write_tools_init();
	mcp_records_init();
	mcp_custom_tools_init();

	MarkGUCPrefixReserved("mcpsql");
}
