/*
 * status.c
 *		What SQL can learn about the gateway.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/dbcommands.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/credential.h"
#include "base/shmem.h"
#include "gateway/settings.h"
#include "gateway/status.h"

typedef struct Status
{
	pid_t pid; /* 0 while there is no gateway */
	char addresses[MCP_STATUS_TEXT];
	char problem[MCP_STATUS_TEXT];
} Status;

PG_FUNCTION_INFO_V1(mcp_gateway_status);
PG_FUNCTION_INFO_V1(mcp_endpoint_for_key);

static Size
status_size(void)
{
	return sizeof(Status);
}

static McpShmem shmem = {"mcpsql gateway", status_size};

void
mcp_status_init(void)
{
	mcp_shmem_register(&shmem);
}

static void
store(const Status *status)
{
	LWLockAcquire(shmem.lock, LW_EXCLUSIVE);
	memcpy(shmem.memory, status, sizeof(Status));
	LWLockRelease(shmem.lock);
}

bool
mcp_status_publish(const char *addresses, const char *problem)
{
	Status status = {.pid = MyProcPid};
	bool changed;

	strlcpy(status.addresses, addresses, sizeof(status.addresses));
	strlcpy(status.problem, problem, sizeof(status.problem));
	changed = strcmp(status.problem, ((Status *) shmem.memory)->problem) != 0;
	store(&status);
	return changed;
}

void
mcp_status_withdraw(void)
{
	store(&(Status) {});
}

/* The names of files are in no known encoding. */
static Datum
text_of(char *bytes)
{
	int len = (int) strlen(bytes);

	if (!pg_verifymbstr(bytes, len, true))
		for (int i = 0; i < len; i++)
			if (IS_HIGHBIT_SET(bytes[i]))
				bytes[i] = '?';
	return CStringGetTextDatum(bytes);
}

Datum
mcp_gateway_status(PG_FUNCTION_ARGS)
{
	Status status = {};
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) != TYPEFUNC_COMPOSITE)
		elog(ERROR, "return type must be a row type");
	if (mcp_preloaded())
	{
		LWLockAcquire(shmem.lock, LW_SHARED);
		memcpy(&status, shmem.memory, sizeof(Status));
		LWLockRelease(shmem.lock);
	}
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(
		descriptor,
		(Datum[]) {Int32GetDatum(status.pid), text_of(status.addresses),
				   text_of(status.problem)},
		(bool[]) {status.pid == 0, status.addresses[0] == '\0',
				  status.problem[0] == '\0'})));
}

/* The URL for a key, or with null for anonymous and token callers. */
Datum
mcp_endpoint_for_key(PG_FUNCTION_ARGS)
{
	const char *database = get_database_name(MyDatabaseId);
	NameData hint = {};
	McpUrl url;

	mcp_require_preload();
	if (!PG_ARGISNULL(0) &&
		!mcp_credential_database(text_to_cstring(PG_GETARG_TEXT_PP(0)), &hint))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("the given text is not a key"),
			 errhint(
				 "Pass what create_key() or rotate_key() returned, not the key's name.")));

	url = mcp_endpoint_url(NULL);
	if (strcmp(NameStr(hint), database) != 0)
		url.path = psprintf("%s/%s", url.path, mcp_percent_encode(database));
	PG_RETURN_TEXT_P(cstring_to_text(psprintf("%s%s", url.origin, url.path)));
}
