/*
 * records.h
 *		Registers the seven record tools.
 */
#ifndef MCP_TOOLS_RECORDS_RECORDS_H
#define MCP_TOOLS_RECORDS_RECORDS_H

extern void mcp_records_init(void);

#endif
