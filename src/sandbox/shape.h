/*
 * shape.h
 *		A statement's tokens, apart from the values of its literals.
 */
#ifndef MCP_SANDBOX_SHAPE_H
#define MCP_SANDBOX_SHAPE_H

#include "lib/stringinfo.h"
#include "nodes/params.h"
#include "nodes/parsenodes.h"

constexpr int MCP_MAX_LITERALS = 32;

typedef struct McpLiteral
{
	int token;
	int location;
	int32 integer;	  /* of a literal that fits int4; else 0 */
	const char *text; /* of any other; else "" */
} McpLiteral;

typedef struct McpShape
{
	const char *sql;
	StringInfoData tokens; /* equal for texts that differ only in literals */
	int count;
	McpLiteral literals[MCP_MAX_LITERALS];
} McpShape;

/* What stands for each literal in an analysed query. */
typedef struct McpHole
{
	Oid type;	   /* of its parameter; InvalidOid if it is not one */
	bool is_fixed; /* it is a constant in the query, at least in one place */
	McpLiteral fixed;
} McpHole;

/* False if the text is too long to be worth it.  Throws as the parser would. */
[[nodiscard]] extern bool mcp_shape_of(const char *sql, McpShape *shape);

/*
 * Turn the literals that the query's own WHERE compares with into parameters,
 * numbered as in the shape.  Returns a palloc'd hole for every literal.
 */
extern McpHole *mcp_shape_cut_holes(const McpShape *shape, Query *query);

/* The parameters for another text of that shape; NULL if it does not fit. */
extern ParamListInfo mcp_shape_fill(const McpShape *shape,
									const McpHole *holes);

#endif
