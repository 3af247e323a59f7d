/*
 * preview.h
 *		What a person is shown of a trial run.
 */
#ifndef MCP_WRITES_PREVIEW_H
#define MCP_WRITES_PREVIEW_H

#include "writes/capture.h"
#include "writes/origin.h"

typedef struct McpPreview McpPreview;

extern McpPreview *mcp_preview_create(void);

extern void mcp_preview_begin(McpPreview *preview, const McpChange *change,
							  const McpOrigin *origins);
extern void mcp_preview_row(McpPreview *preview, const McpChangedRow *row);
extern void mcp_preview_end(McpPreview *preview);

/* The text, without the SQL.  "indirect" is from mcp_tally_finish(). */
extern char *mcp_preview_finish(McpPreview *preview, const McpWrite *write,
								List *indirect);

/* SQL with any character that a reader could not see written as an escape. */
extern char *mcp_preview_sql(const char *sql);

/* The whole question, from the results of those two. */
extern char *mcp_preview_prompt(const McpCall *call, const char *preview,
								const char *sql);

#endif
