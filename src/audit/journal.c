/*
 * journal.c
 *		The files that hold audit entries until they reach the table.
 *
 * A database's journal is a series of segments, mcpsql_audit/OID.NUMBER.  All
 * processes append to the segments with the current number, each entry with one
 * write() under a shared lock.  Moving on to the next number takes that lock
 * exclusively, and so seals the earlier segments of every database.
 *
 * A number is the time when it became current, but never below one in use.
 * The files are not synced: they outlast a crash of the server, not one of the
 * machine.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/qunique.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/fd.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "audit/journal.h"
#include "base/shmem.h"

#define DIRECTORY "mcpsql_audit"

/* A segment moves to the table in one transaction, so this bounds a batch. */
constexpr uint64 SEGMENT_SIZE = (uint64) 1024 * 1024;

typedef struct Journal
{
	int64 current;
	pg_atomic_uint64 written; /* bytes, since "current" changed */
} Journal;

static Size journal_size(void);
static void start_journal(void *memory);

static McpShmem shmem = {"mcpsql journal", journal_size, start_journal};

/* The segment of our own database that we last wrote to. */
static int open_file = -1;
static int64 open_number;

static void
format_path(char *path, Oid database, int64 number)
{
	snprintf(path, MAXPGPATH, DIRECTORY "/%u.%lld", database,
			 (long long) number);
}

static bool
parse_name(const char *name, McpSegment *segment)
{
	char path[MAXPGPATH];
	char *end;

	segment->database = (Oid) strtoul(name, &end, 10);
	if (*end != '.')
		return false;
	segment->number = strtoi64(end + 1, NULL, 10);

	/* Anything that we would spell otherwise is not ours. */
	format_path(path, segment->database, segment->number);
	return strcmp(path + sizeof(DIRECTORY), name) == 0;
}

static int
compare_segments(const ListCell *a, const ListCell *b)
{
	int64 first = ((const McpSegment *) lfirst(a))->number;
	int64 second = ((const McpSegment *) lfirst(b))->number;

	return (first > second) - (first < second);
}

static List *
list_segments(Oid database, int elevel)
{
	DIR *directory = AllocateDir(DIRECTORY);
	List *segments = NIL;
	struct dirent *file;

	if (directory == NULL && errno == ENOENT)
		return NIL;
	while ((file = ReadDirExtended(directory, DIRECTORY, elevel)) != NULL)
	{
		McpSegment segment = {};

		if (parse_name(file->d_name, &segment) &&
			(!OidIsValid(database) || segment.database == database))
			segments = lappend(segments, memcpy(palloc(sizeof(segment)),
												&segment, sizeof(segment)));
	}
	FreeDir(directory);
	list_sort(segments, compare_segments);
	return segments;
}

static int64
number_after(int64 number)
{
	TimestampTz now = GetCurrentTimestamp();

	return Max(now, number + 1);
}

static Size
journal_size(void)
{
	return sizeof(Journal);
}

/* Whatever a crash or a base backup left behind starts out sealed. */
static void
start_journal(void *memory)
{
	Journal *journal = memory;
	List *segments = list_segments(InvalidOid, LOG);

	journal->current = number_after(
		segments == NIL ? 0 : ((McpSegment *) llast(segments))->number);
	pg_atomic_init_u64(&journal->written, 0);
	list_free_deep(segments);
}

void
mcp_journal_init(void)
{
	mcp_shmem_register(&shmem);
}

void
mcp_journal_close(void)
{
	if (open_file >= 0)
	{
		close(open_file);
		ReleaseExternalFD();
	}
	open_file = -1;
}

/* On failure, leaves open_file negative and errno set. */
static void
open_segment(Oid database, int64 number)
{
	const int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | PG_BINARY;
	char path[MAXPGPATH];

	mcp_journal_close();
	format_path(path, database, number);
	open_file = BasicOpenFile(path, flags);
	if (open_file < 0 && errno == ENOENT &&
		(MakePGDirectory(DIRECTORY) == 0 || errno == EEXIST))
		open_file = BasicOpenFile(path, flags);
	if (open_file >= 0)
		ReserveExternalFD();
	open_number = number;
}

bool
mcp_journal_write(Oid database, const char *bytes, size_t len, int elevel)
{
	Journal *journal = shmem.memory;
	bool foreign = database != MyDatabaseId;
	ssize_t written = -1;
	int64 number;
	int failure;

	if (unlikely(!OidIsValid(database)))
	{
		mcp_entry_log(bytes);
		return true;
	}

	LWLockAcquire(shmem.lock, LW_SHARED);
	number = journal->current;
	if (unlikely(open_file < 0 || open_number != number || foreign))
		open_segment(database, number);
	if (open_file >= 0)
		written = write(open_file, bytes, len);
	failure = written < 0 ? errno : ENOSPC;
	LWLockRelease(shmem.lock);

	if (unlikely(foreign || written != (ssize_t) len))
		mcp_journal_close();
	if (unlikely(written != (ssize_t) len))
	{
		errno = failure;
		ereport(
			elevel,
			(errcode(ERRCODE_IO_ERROR),
			 errmsg("could not write to the audit journal: %m"),
			 errhint(
				 "Calls are refused until directory \"%s\" in the data directory can be written.",
				 DIRECTORY)));
		return false;
	}
	if (pg_atomic_add_fetch_u64(&journal->written, written) >= SEGMENT_SIZE)
		mcp_journal_seal(number);
	return true;
}

void
mcp_journal_seal(int64 number)
{
	Journal *journal = shmem.memory;

	LWLockAcquire(shmem.lock, LW_EXCLUSIVE);
	if (journal->current == number)
	{
		journal->current = number_after(number);
		pg_atomic_write_u64(&journal->written, 0);
	}
	LWLockRelease(shmem.lock);
}

List *
mcp_journal_segments(Oid database)
{
	List *segments = list_segments(database, ERROR);
	int64 current;
	ListCell *cell;

	LWLockAcquire(shmem.lock, LW_SHARED);
	current = ((Journal *) shmem.memory)->current;
	LWLockRelease(shmem.lock);

	foreach(cell, segments)
	{
		McpSegment *segment = lfirst(cell);

		segment->sealed = segment->number != current;
	}
	return segments;
}

char *
mcp_segment_path(const McpSegment *segment)
{
	char path[MAXPGPATH];

	format_path(path, segment->database, segment->number);
	return pstrdup(path);
}

/* False if there is no such file. */
static bool
read_file(const char *path, StringInfo bytes)
{
	int file = OpenTransientFile(path, O_RDONLY | PG_BINARY);
	ssize_t got;

	if (file < 0 && errno == ENOENT)
		return false;
	if (file < 0)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not open file \"%s\": %m", path)));

	initStringInfo(bytes);
	do
	{
		enlargeStringInfo(bytes, BLCKSZ);
		got = read(file, bytes->data + bytes->len,
				   bytes->maxlen - bytes->len - 1);
		if (got < 0)
			ereport(ERROR, (errcode_for_file_access(),
							errmsg("could not read file \"%s\": %m", path)));
		bytes->len += (int) got;
	} while (got > 0);
	CloseTransientFile(file);
	return true;
}

static int
compare_entries(const void *a, const void *b)
{
	return mcp_entry_compare(&((const McpEntry *) a)->header.key,
							 &((const McpEntry *) b)->header.key);
}

McpEntry *
mcp_segment_read(const McpSegment *segment, int *count, size_t *damaged)
{
	StringInfoData bytes;
	McpEntry *entries;

	*count = 0;
	*damaged = 0;
	if (!read_file(mcp_segment_path(segment), &bytes))
		return NULL;

	entries = palloc_extended((bytes.len / sizeof(McpEntryHeader) + 1) *
								  sizeof(McpEntry),
							  MCXT_ALLOC_HUGE);
	while (mcp_entry_next(&bytes, &entries[*count], damaged))
		++*count;
	qsort(entries, *count, sizeof(McpEntry), compare_entries);
	*count = (int) qunique(entries, *count, sizeof(McpEntry), compare_entries);
	return entries;
}

int64
mcp_segment_size(const McpSegment *segment)
{
	char *path = mcp_segment_path(segment);
	struct stat file;

	if (stat(path, &file) == 0)
		return file.st_size;
	if (errno != ENOENT)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not stat file \"%s\": %m", path)));
	return 0;
}

void
mcp_segment_remove(const McpSegment *segment)
{
	char *path = mcp_segment_path(segment);

	if (unlink(path) != 0 && errno != ENOENT)
		ereport(ERROR, (errcode_for_file_access(),
						errmsg("could not remove file \"%s\": %m", path)));
}
