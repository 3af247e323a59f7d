/*
 * databases.c
 *		The supervisor's copy of pg_database.
 *
 * It lets a request for a database that does not exist be refused without
 * forking anything.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_database.h"
#include "commands/dbcommands.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "pool/pool.h"
#include "pool/shared.h"

typedef struct Database
{
	NameData name;
	Oid oid;
} Database;

static HTAB *databases;
static uint64 changes = 1;
static uint64 loaded;

static void
database_changed(Datum arg, int cache, uint32 hash)
{
	changes++;
}

/* Without a database of our own we can use no index. */
static void
scan_databases(void)
{
	Relation catalog = table_open(DatabaseRelationId, AccessShareLock);
	TableScanDesc scan = table_beginscan_catalog(catalog, 0, NULL);
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		Form_pg_database form = (Form_pg_database) GETSTRUCT(tuple);
		Database *entry;

		if (!form->datallowconn || database_is_invalid_form(form))
			continue;
		entry =
			hash_search(databases, NameStr(form->datname), HASH_ENTER, NULL);
		entry->oid = form->oid;
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
refresh(void)
{
	MemoryContext caller = CurrentMemoryContext;
	HASHCTL control = {.keysize = NAMEDATALEN, .entrysize = sizeof(Database)};
	static bool watching;
	uint64 loading;

	if (!watching)
	{
		CacheRegisterSyscacheCallback(DATABASEOID, database_changed, 0);
		watching = true;
	}
	AcceptInvalidationMessages();
	if (loaded == changes)
		return;

	loading = changes;
	hash_destroy(databases);
	databases = NULL;
	databases =
		hash_create("mcpsql databases", 16, &control, HASH_ELEM | HASH_STRINGS);
	StartTransactionCommand();
	scan_databases();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	loaded = loading;
}

Oid
mcp_pool_find_database(const char *name)
{
	const Database *entry;

	if (strlen(name) >= NAMEDATALEN)
		return InvalidOid;
	refresh();
	entry = hash_search(databases, name, HASH_FIND, NULL);
	return entry ? entry->oid : InvalidOid;
}

bool
mcp_database_exists(Oid database)
{
	HASH_SEQ_STATUS scan;
	const Database *entry;
	bool found = false;

	refresh();
	hash_seq_init(&scan, databases);
	while ((entry = hash_seq_search(&scan)) != NULL)
		found |= entry->oid == database;
	return found;
}
