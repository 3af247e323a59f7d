/*
 * shmem.c
 *		Shared memory for all modules: fixed structures and one dynamic area.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "storage/ipc.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "base/shmem.h"

/*
 * The part of the dynamic area that lies in the main segment.  Ordinary
 * traffic fits in it, and so never maps and unmaps segments.
 */
constexpr Size AREA_SIZE = (Size) 8 * 1024 * 1024;

static List *modules;
static shmem_request_hook_type previous_request;
static shmem_startup_hook_type previous_startup;

static Size
area_size(void)
{
	return AREA_SIZE;
}

static void
create_area(void *memory)
{
	dsa_area *area =
		dsa_create_in_place(memory, AREA_SIZE, mcp_shmem_tranche(), NULL);

	dsa_pin(area);
	dsa_detach(area);
}

static McpShmem area_shmem = {"mcpsql area", area_size, create_area};

static void
request_memory(void)
{
	ListCell *cell;

	if (previous_request)
		previous_request();
	foreach(cell, modules)
	{
		McpShmem *shmem = lfirst(cell);

		RequestAddinShmemSpace(add_size(shmem->size(), PG_CACHE_LINE_SIZE));
		RequestNamedLWLockTranche(shmem->name, 1);
	}
}

static void
create_memory(void)
{
	ListCell *cell;

	if (previous_startup)
		previous_startup();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	foreach(cell, modules)
	{
		McpShmem *shmem = lfirst(cell);
		bool found;

		shmem->lock = &GetNamedLWLockTranche(shmem->name)->lock;
		shmem->memory = ShmemInitStruct(shmem->name, shmem->size(), &found);
		if (found)
			continue;
		memset(shmem->memory, 0, shmem->size());
		if (shmem->init)
			shmem->init(shmem->memory);
	}
	LWLockRelease(AddinShmemInitLock);
}

void
mcp_shmem_register(McpShmem *shmem)
{
	MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

	modules = lappend(modules, shmem);
	MemoryContextSwitchTo(previous);
}

dsa_area *
mcp_shmem_area(void)
{
	static dsa_area *area;

	if (area == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(TopMemoryContext);

		area = dsa_attach_in_place(area_shmem.memory, NULL);
		dsa_pin_mapping(area);
		on_shmem_exit(dsa_on_shmem_exit_release_in_place,
					  PointerGetDatum(area_shmem.memory));
		MemoryContextSwitchTo(previous);
	}
	return area;
}

int
mcp_shmem_tranche(void)
{
	return area_shmem.lock->tranche;
}

void
mcp_shmem_init(void)
{
	mcp_shmem_register(&area_shmem);
	previous_request = shmem_request_hook;
	shmem_request_hook = request_memory;
	previous_startup = shmem_startup_hook;
	shmem_startup_hook = create_memory;
}

bool
mcp_preloaded(void)
{
	return area_shmem.memory != NULL;
}

void
mcp_require_preload(void)
{
	const char *others = shared_preload_libraries_string;

	if (!mcp_preloaded())
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("mcpsql must be loaded at server start"),
			 errhint(
				 "Set shared_preload_libraries = '%s%smcpsql' in postgresql.conf, then restart the server.",
				 others, others[0] ? ", " : "")));
}
