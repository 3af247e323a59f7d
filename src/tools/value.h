/*
 * value.h
 *		Turning JSON arguments into SQL values, and SQL types into schemas.
 */
#ifndef MCP_TOOLS_VALUE_H
#define MCP_TOOLS_VALUE_H

#include "nodes/params.h"

#include "tools/document.h"

/*
 * A value of "type", ready to be a statement's parameter.  Accepts whatever
 * to_json() prints for the type, and in a string whatever a SQL literal may
 * hold.  JSON null, or a NULL "json", is the SQL null.  The typmod, which may
 * be -1, and a domain's constraints apply as in an assignment.
 *
 * Input functions run, so this needs the sandbox.  A bad value throws a data
 * exception (class 22) whose message starts: invalid value for "<name>".
 */
extern ParamExternData mcp_value_from_json(const McpJson *json, Oid type,
										   int32 typmod, const char *name);

/* Likewise for a literal's text. */
extern ParamExternData mcp_value_from_text(const char *text, Oid type,
										   int32 typmod, const char *name);

/*
 * The type's JSON Schema as a palloc'd JSON object, with no unions, references
 * or formats.  Its description names the type where "type" alone says too
 * little.
 */
extern char *mcp_value_schema(Oid type);

#endif
