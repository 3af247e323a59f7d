/*
 * drain.c
 *		An executor's upkeep: moving the journal to the table, and retention.
 *
 * Each sealed segment is moved in one transaction and removed after its commit.
 * Entries that the table has already are passed over, so a crash in between,
 * or a copy of the segment in a base backup, repeats nothing.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "audit/drain.h"
#include "audit/fold.h"
#include "audit/journal.h"
#include "audit/table.h"
#include "base/shmem.h"
#include "base/store.h"

constexpr TimestampTz MILLISECOND = 1000;

/* Each drain is a commit, so let entries gather for this long. */
constexpr TimestampTz GATHER_TIME = 500 * MILLISECOND;

/*
 * No new batch starts after this time.  Moving an entry costs a small fraction
 * of the call that made it, so at four turns a second the drain keeps up.
 */
constexpr TimestampTz TURN_TIME = 100 * MILLISECOND;
constexpr TimestampTz FINAL_TURN_TIME = 1000 * MILLISECOND;

/* Keeps a lasting fault from filling the server log. */
constexpr TimestampTz PAUSE_AFTER_ERROR = 5000 * MILLISECOND;

constexpr TimestampTz RETENTION_INTERVAL = 1000 * MILLISECOND;
constexpr int RETENTION_BATCH = 1000;

constexpr TimestampTz SWEEP_INTERVAL = 2000 * MILLISECOND;

constexpr int DRAINS_KEPT = 4096;

typedef struct Drains
{
	uint64 count;
	McpDrain ring[DRAINS_KEPT];
} Drains;

static Size
drains_size(void)
{
	return sizeof(Drains);
}

static McpShmem shmem = {"mcpsql drains", drains_size};

static int retention_seconds;

/* A number without a unit, meant as days, would empty the audit. */
static bool
check_retention(int *seconds, void **extra, GucSource source)
{
	if (*seconds == 0 || *seconds >= SECS_PER_DAY)
		return true;
	GUC_check_errdetail("The retention must be 0 or at least one day.");
	GUC_check_errhint(
		"A number alone means seconds. Give a unit, as in '90d'.");
	return false;
}

void
mcp_drain_init(void)
{
	DefineCustomIntVariable(
		"mcpsql.audit_retention", "How long audit rows are kept.",
		"0 keeps them all.", &retention_seconds, 0, 0, INT_MAX, PGC_SIGHUP,
		GUC_UNIT_S, check_retention, NULL, NULL);
	mcp_shmem_register(&shmem);
}

static void
remember_drain(const McpSegment *segment, const McpEntry *entries, int count)
{
	Drains *drains = shmem.memory;
	McpDrain drain = {MyDatabaseId, GetCurrentTransactionId(), segment->number,
					  entries[0].header.key.at,
					  entries[count - 1].header.key.at};

	LWLockAcquire(shmem.lock, LW_EXCLUSIVE);
	drains->ring[drains->count++ % DRAINS_KEPT] = drain;
	LWLockRelease(shmem.lock);
}

List *
mcp_recent_drains(void)
{
	Drains *drains = palloc(sizeof(Drains));
	List *recent = NIL;

	LWLockAcquire(shmem.lock, LW_SHARED);
	*drains = *(Drains *) shmem.memory;
	LWLockRelease(shmem.lock);

	for (uint64 i = 0; i < Min(drains->count, DRAINS_KEPT); i++)
	{
		if (drains->ring[i].database == MyDatabaseId)
			recent = lappend(recent, &drains->ring[i]);
	}
	return recent;
}

/*
 * Open the table for this transaction's upkeep.  NULL if another executor is at
 * it, or if the table is locked: calls must not wait for a VACUUM FULL.
 */
static Relation
claim_table(void)
{
	Relation table = mcp_audit_table_open(RowExclusiveLock, false);
	LOCKTAG tag;

	if (table == NULL)
		return NULL;
	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId,
					   RelationGetRelid(table), 0);
	if (LockAcquire(&tag, ExclusiveLock, false, true) != LOCKACQUIRE_NOT_AVAIL)
		return table;
	table_close(table, RowExclusiveLock);
	return NULL;
}

static void
copy_segment(Relation table, const McpSegment *segment)
{
	int count;
	size_t damaged;
	McpEntry *entries = mcp_segment_read(segment, &count, &damaged);

	if (damaged > 0)
		ereport(LOG,
				(errcode(ERRCODE_DATA_CORRUPTED),
				 errmsg("skipped %zu damaged bytes in audit journal \"%s\"",
						damaged, mcp_segment_path(segment))));

	count = mcp_audit_table_missing(table, SnapshotSelf, entries, count);
	if (count > 0)
	{
		remember_drain(segment, entries, count);
		mcp_audit_table_insert(table, entries, count);
	}
}

/* The table is gone, and these entries would have gone with it. */
static void
discard_segment(const McpSegment *segment, const char *owner)
{
	ereport(LOG, (errmsg("removing audit journal \"%s\" of a dropped %s",
						 mcp_segment_path(segment), owner)));
	mcp_segment_remove(segment);
}

/* False if it must wait for another turn. */
static bool
drain_segment(const McpSegment *segment)
{
	Relation table = NULL;
	bool installed;

	mcp_store_begin_upkeep();
	installed = mcp_store_installed();
	table = installed ? claim_table() : NULL;
	if (!installed)
		discard_segment(segment, "extension");
	else if (table != NULL)
	{
		copy_segment(table, segment);
		table_close(table, NoLock);
	}
	mcp_store_commit_upkeep();
	return !installed || table != NULL;
}

/* Is it less than "interval" since then?  Not if the clock was set back. */
static bool
is_recent(TimestampTz then, TimestampTz interval)
{
	TimestampTz elapsed = GetCurrentTimestamp() - then;

	return elapsed >= 0 && elapsed < interval;
}

static void
drain_journal(TimestampTz deadline, bool final)
{
	MemoryContext context = CurrentMemoryContext;
	List *segments = mcp_journal_segments(MyDatabaseId);
	ListCell *cell;

	foreach(cell, segments)
	{
		McpSegment *segment = lfirst(cell);
		bool drained;

		if (GetCurrentTimestamp() > deadline ||
			(!segment->sealed && !final &&
			 is_recent(segment->number, GATHER_TIME)))
			break;
		if (!segment->sealed)
			mcp_journal_seal(segment->number);
		drained = drain_segment(segment);
		MemoryContextSwitchTo(context);
		if (!drained)
			break;
		mcp_segment_remove(segment);
	}
}

/* True if there may be more to delete. */
static bool
expire_batch(void)
{
	static McpStoreQuery query = {"SELECT mcpsql_store.expire_audit($1, $2)",
								  {TIMESTAMPTZOID, INT4OID},
								  true};
	Datum args[] = {TimestampTzGetDatum(GetCurrentTimestamp() -
										retention_seconds * USECS_PER_SEC),
					Int32GetDatum(RETENTION_BATCH)};
	Relation table;
	int64 deleted = 0;

	mcp_store_begin_upkeep();
	table = mcp_store_installed() ? claim_table() : NULL;
	if (table != NULL)
	{
		McpStoreRow *row = linitial(mcp_store_run(&query, args, NULL));

		deleted = DatumGetInt64(row->values[0]);
		table_close(table, NoLock);
	}
	mcp_store_commit_upkeep();
	return deleted == RETENTION_BATCH;
}

static void
apply_retention(TimestampTz deadline)
{
	static TimestampTz caught_up;

	if (retention_seconds == 0 || is_recent(caught_up, RETENTION_INTERVAL))
		return;
	while (expire_batch())
	{
		if (GetCurrentTimestamp() > deadline)
			return;
	}
	caught_up = GetCurrentTimestamp();
}

/* Switch to an empty context that outlives transactions. */
static MemoryContext
enter_scratch_context(void)
{
	static MemoryContext scratch;

	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "mcpsql audit upkeep",
										ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(scratch);
	return MemoryContextSwitchTo(scratch);
}

static bool
database_exists(Oid database)
{
	MemoryContext caller = CurrentMemoryContext;
	bool exists;

	StartTransactionCommand();
	exists = SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database));
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
	return exists;
}

/* Remove the journals of dropped databases, and list the other databases. */
static List *
sweep_journals(void)
{
	List *databases = NIL;
	ListCell *cell;

	foreach(cell, mcp_journal_segments(InvalidOid))
	{
		McpSegment *segment = lfirst(cell);

		if (list_member_oid(databases, segment->database))
			continue;
		if (segment->database == MyDatabaseId ||
			database_exists(segment->database))
			databases = lappend_oid(databases, segment->database);
		else
			discard_segment(segment, "database");
	}
	return databases;
}

void
mcp_audit_maintain(bool final)
{
	static TimestampTz unfinished; /* when a turn began that threw */
	static TimestampTz swept;
	TimestampTz start = GetCurrentTimestamp();
	MemoryContext caller;

	mcp_fold_flush(final);
	mcp_journal_close();
	if (!final && is_recent(unfinished, PAUSE_AFTER_ERROR))
		return;

	unfinished = start;
	caller = enter_scratch_context();
	if (!RecoveryInProgress())
	{
		drain_journal(start + (final ? FINAL_TURN_TIME : TURN_TIME), final);
		apply_retention(start + TURN_TIME);
	}
	if (!is_recent(swept, SWEEP_INTERVAL))
	{
		swept = start;
		(void) sweep_journals();
	}
	MemoryContextSwitchTo(caller);
	unfinished = 0;
}

List *
mcp_audit_backlog(void)
{
	MemoryContext caller = enter_scratch_context();
	List *databases = sweep_journals();

	MemoryContextSwitchTo(caller);
	return list_copy(databases);
}
