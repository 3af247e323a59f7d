/*
 * builder.h
 *		Putting together a statement and its parameters.
 *
 * The text holds only names from the catalogs, so calls that differ in their
 * values share a plan.
 */
#ifndef MCP_TOOLS_RECORDS_BUILDER_H
#define MCP_TOOLS_RECORDS_BUILDER_H

#include "lib/stringinfo.h"
#include "nodes/params.h"

#include "tools/records/entity.h"
#include "tools/records/odata.h"

typedef struct McpBuilder
{
	StringInfoData text;
	List *params; /* of ParamExternData */
} McpBuilder;

extern void mcp_build_init(McpBuilder *sql, const char *text);

static inline void
mcp_build_text(McpBuilder *sql, const char *text)
{
	appendStringInfoString(&sql->text, text);
}

/* Append $n for a value. */
extern void mcp_build_param(McpBuilder *sql, ParamExternData param);
extern void mcp_build_value(McpBuilder *sql, Oid type, Datum value);

/* The values so far; NULL if there are none. */
extern ParamListInfo mcp_build_params(const McpBuilder *sql);

/* Append the entity's qualified name. */
extern void mcp_build_table(McpBuilder *sql, const McpEntity *entity);

/* Append a list of McpField as output columns, each under its field's name. */
extern void mcp_build_outputs(McpBuilder *sql, const List *fields);

/* Append IS NULL or IS NOT NULL for a value of that type. */
extern void mcp_build_null_test(McpBuilder *sql, Oid type, bool null);

/* Can values of this type be sorted? */
extern bool mcp_type_sorts(Oid type);

/*
 * The operator, with a space on each side, that makes one of the comparisons
 * MCP_FILTER_EQ to MCP_FILTER_LE agree with ORDER BY on a type.  Throws if
 * there is none, and blames "name".
 */
extern const char *mcp_comparison(Oid type, McpFilterKind kind,
								  const char *name);

#endif
