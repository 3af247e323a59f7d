/*
 * estimates.h
 *		Keeping masked values from shaping a plan.
 */
#ifndef MCP_MASKS_ESTIMATES_H
#define MCP_MASKS_ESTIMATES_H

/* True while a query on a table with masks is being planned. */
extern bool mcp_estimates_hidden;

extern void mcp_estimates_install(void);

#endif
