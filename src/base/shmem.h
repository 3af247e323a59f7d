/*
 * shmem.h
 *		Shared memory for all modules: fixed structures and one dynamic area.
 */
#ifndef MCP_BASE_SHMEM_H
#define MCP_BASE_SHMEM_H

#include "storage/lwlock.h"
#include "utils/dsa.h"

/* A module's fixed structure.  The module sets the first three fields. */
typedef struct McpShmem
{
	const char *name;
	Size (*size)(void);
	void (*init)(void *memory); /* gets zeroed memory; may be NULL */
	void *memory;
	LWLock *lock; /* the module's own */
} McpShmem;

/* Call from _PG_init with a static McpShmem.  Redone after each crash. */
extern void mcp_shmem_register(McpShmem *shmem);

/* The dynamic area, attached on first use for the life of the process. */
extern dsa_area *mcp_shmem_area(void);

/* The tranche for locks inside the dynamic area. */
extern int mcp_shmem_tranche(void);

extern void mcp_shmem_init(void);

extern bool mcp_preloaded(void);

/* Throws, saying what to add to postgresql.conf, unless we were preloaded. */
extern void mcp_require_preload(void);

#endif
