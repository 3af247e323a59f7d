/*
 * ddl.h
 *		Keeping stored references in step with DDL.
 */
#ifndef MCP_ADMIN_DDL_H
#define MCP_ADMIN_DDL_H

extern void mcp_ddl_init(void);

#endif
