/*
 * cache.h
 *		Per-process caches that follow changes to policy and to the catalogs.
 */
#ifndef MCP_POLICY_CACHE_H
#define MCP_POLICY_CACHE_H

/* Declare one static, with the first two fields set. */
typedef struct McpCache
{
	void *(*load)(void);  /* builds the data in the current memory context */
	bool follows_catalog; /* also stale after DDL, grants and comments */
	MemoryContext context;
	uint64 generation;
	void *data;
} McpCache;

/*
 * The cache's data, loaded anew if it was stale at the last
 * mcp_cache_refresh().  It may grow later within cache->context, and stays
 * valid until the next refresh.
 */
extern void *mcp_cache_get(McpCache *cache);

/*
 * Take note of the changes seen so far.  An executor does so before each job;
 * a SQL function must do so itself before it reads a cache.
 */
extern void mcp_cache_refresh(void);

/* Has anything changed since then that a cache of the catalogs follows? */
extern bool mcp_cache_behind(void);

/* Make every cache stale: of this process, or of all at commit. */
extern void mcp_cache_expire(void);
extern void mcp_cache_invalidate(void);

#endif
