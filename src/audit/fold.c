/*
 * fold.c
 *		Counting refusals that arrive in a flood.
 *
 * In each second the first few refusals are written as they are.  The rest are
 * tallied in shared memory, one tally for those that differ only in time and
 * statement, and each tally is written as one row with a count.
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "utils/timestamp.h"

#include "audit/fold.h"
#include "audit/journal.h"
#include "base/shmem.h"

constexpr TimestampTz WINDOW = USECS_PER_SEC;
constexpr int UNFOLDED_PER_WINDOW = 20;

/* Once this many tallies are in use, new ones do not tell callers apart. */
constexpr int DETAILED_TALLIES = 32;
constexpr int MAX_TALLIES = 128;

typedef struct Tally
{
	Oid database;
	TimestampTz first;
	int32 count;
	int len;
	char bytes[512]; /* packed, not stamped */
} Tally;

typedef struct Folds
{
	TimestampTz window_start;
	int unfolded;
	int ntallies;
	Tally tallies[MAX_TALLIES];
} Folds;

static Size
folds_size(void)
{
	return sizeof(Folds);
}

/* Its lock is taken before the journal's. */
static McpShmem shmem = {"mcpsql folds", folds_size};

void
mcp_fold_init(void)
{
	mcp_shmem_register(&shmem);
}

/* Caller holds the lock. */
static void
write_tallies(Folds *folds)
{
	for (; folds->ntallies > 0; folds->ntallies--)
	{
		Tally tally = folds->tallies[folds->ntallies - 1];

		mcp_entry_stamp(tally.bytes, tally.first, tally.count);
		if (!mcp_journal_write(tally.database, tally.bytes, tally.len, LOG))
			break;
	}
}

/* Caller holds the lock. */
static void
end_window_if_due(Folds *folds)
{
	TimestampTz now = GetCurrentTimestamp();

	if (now >= folds->window_start && now < folds->window_start + WINDOW)
		return;
	write_tallies(folds);
	folds->window_start = now;
	folds->unfolded = 0;
}

void
mcp_fold_flush(bool all)
{
	LWLockAcquire(shmem.lock, LW_EXCLUSIVE);
	if (all)
		write_tallies(shmem.memory);
	else
		end_window_if_due(shmem.memory);
	LWLockRelease(shmem.lock);
}

static void
flush_at_exit(int code, Datum arg)
{
	mcp_fold_flush(true);
}

/* Count it in its tally, or in a new one if fewer than "room" are in use. */
static bool
add_to_tally(Folds *folds, Oid database, const McpAuditRecord *record, int room)
{
	StringInfoData bytes;
	Tally *tally = folds->tallies;
	Tally *end = tally + folds->ntallies;
	bool counted = true;

	initStringInfo(&bytes);
	mcp_entry_pack(&bytes, record);
	while (tally < end &&
		   (tally->database != database || tally->len != bytes.len ||
			memcmp(tally->bytes, bytes.data, bytes.len) != 0))
		tally++;

	if (tally < end)
		tally->count += tally->count < PG_INT32_MAX;
	else if (folds->ntallies < room && bytes.len <= (int) sizeof(tally->bytes))
	{
		*tally = (Tally) {database, record->at, 1, bytes.len};
		memcpy(tally->bytes, bytes.data, bytes.len);
		folds->ntallies++;
	}
	else
		counted = false;
	pfree(bytes.data);
	return counted;
}

bool
mcp_fold_count(Oid database, const McpAuditRecord *record)
{
	static bool exit_registered;
	Folds *folds = shmem.memory;
	McpAuditRecord coarse = mcp_audit_record(record->action, record->at);
	McpAuditRecord detailed;
	bool counted = false;

	if (!exit_registered)
		before_shmem_exit(flush_at_exit, 0);
	exit_registered = true;

	coarse.outcome = record->outcome;
	coarse.error_category = record->error_category;
	detailed = coarse;
	detailed.key_name = record->key_name;
	detailed.subject = record->subject;
	detailed.role = record->role;
	detailed.client_addr = record->client_addr;
	detailed.tool = record->tool;

	LWLockAcquire(shmem.lock, LW_EXCLUSIVE);
	end_window_if_due(folds);
	if (folds->unfolded < UNFOLDED_PER_WINDOW)
		folds->unfolded++;
	else
		counted = add_to_tally(folds, database, &detailed, DETAILED_TALLIES) ||
				  add_to_tally(folds, database, &coarse, MAX_TALLIES);
	LWLockRelease(shmem.lock);
	return counted;
}
