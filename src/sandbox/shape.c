/*
 * shape.c
 *		A statement's tokens, apart from the values of its literals.
 *
 * The server's own lexer finds the tokens.  A literal becomes a parameter only
 * where analysis cannot depend on its value: as an operand in a WHERE clause.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/keywords.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_node.h"
#include "parser/scanner.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "sandbox/shape.h"

constexpr int LONGEST_TEXT = 4096;

/* parser/scanner.h promises these numbers. */
constexpr int TOKEN_DECIMAL = 260;
constexpr int TOKEN_STRING = 261;
constexpr int TOKEN_INTEGER = 266;

static bool
add_literal(McpShape *shape, int token, int location, const core_YYSTYPE *value)
{
	bool is_integer = token == TOKEN_INTEGER;

	if (shape->count == MCP_MAX_LITERALS)
		return false;
	shape->literals[shape->count++] =
		(McpLiteral) {.token = token,
					  .location = location,
					  .integer = is_integer ? value->ival : 0,
					  .text = is_integer ? "" : value->str};

	/* No other token is empty. */
	appendStringInfoCharMacro(&shape->tokens, '\0');
	appendStringInfoCharMacro(&shape->tokens, (char) token);
	return true;
}

bool
mcp_shape_of(const char *sql, McpShape *shape)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE value;
	YYLTYPE location;
	int token;

	if (strnlen(sql, LONGEST_TEXT) == LONGEST_TEXT)
		return false;
	shape->sql = sql;
	shape->count = 0;
	initStringInfo(&shape->tokens);

	scanner = scanner_init(sql, &extra, &ScanKeywords, ScanKeywordTokens);
	extra.escape_string_warning = false;
	while ((token = core_yylex(&value, &location, scanner)) != 0)
	{
		/* The lexer ends the token in hand with a zero byte. */
		const char *text = extra.scanbuf + location;

		if (token != TOKEN_DECIMAL && token != TOKEN_STRING &&
			token != TOKEN_INTEGER)
			appendBinaryStringInfoNT(&shape->tokens, text,
									 (int) strlen(text) + 1);
		else if (!add_literal(shape, token, location, &value))
			break;
	}
	scanner_finish(scanner);
	return token == 0;
}

/*
 * Read a literal as analysis does, errors included.  A string can be of any
 * type; a number has its own, and false is returned if that is another.
 */
static bool
read_literal(const McpShape *shape, const McpLiteral *literal, Oid type,
			 Datum *value)
{
	ParseState state = {.p_sourcetext = shape->sql};
	ParseCallbackState callback;
	Oid input;
	Oid io_param;

	if (literal->token == TOKEN_INTEGER)
	{
		*value = Int32GetDatum(literal->integer);
		return type == INT4OID;
	}
	if (literal->token == TOKEN_DECIMAL)
	{
		A_Const raw = {.type = T_A_Const,
					   .val.fval = {T_Float, (char *) literal->text},
					   .location = literal->location};
		const Const *number = make_const(&state, &raw);

		*value = number->constvalue;
		return number->consttype == type;
	}
	getTypeInputInfo(type, &input, &io_param);
	setup_parser_errposition_callback(&callback, &state, literal->location);
	*value = OidInputFunctionCall(input, (char *) literal->text, io_param, -1);
	cancel_parser_errposition_callback(&callback);
	return true;
}

static Node *
cut_constant(const McpShape *shape, McpHole *holes, Const *constant)
{
	int i = 0;
	Datum value;
	Param *param;

	while (i < shape->count &&
		   shape->literals[i].location != constant->location)
		i++;
	if (i == shape->count || constant->constisnull ||
		constant->consttypmod != -1 ||
		get_typtype(constant->consttype) == TYPTYPE_PSEUDO ||
		!read_literal(shape, &shape->literals[i], constant->consttype,
					  &value) ||
		!datumIsEqual(value, constant->constvalue, constant->constbyval,
					  constant->constlen) ||
		(OidIsValid(holes[i].type) && holes[i].type != constant->consttype))
		return (Node *) constant;

	holes[i].type = constant->consttype;
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = i + 1;
	param->paramtype = constant->consttype;
	param->paramtypmod = -1;
	param->paramcollid = constant->constcollid;
	param->location = -1;
	return (Node *) param;
}

/*
 * Operations on constants alone are left whole.  The planner then simplifies
 * the same parts, and meets the same errors, as it would with the literals.
 */
static List *
operands_of(Node *node)
{
	switch (nodeTag(node))
	{
		case T_BoolExpr:
			return ((BoolExpr *) node)->args;
		case T_OpExpr:
			return contain_var_clause(node) ? ((OpExpr *) node)->args : NIL;
		case T_ScalarArrayOpExpr:
			return contain_var_clause(node) ? ((ScalarArrayOpExpr *) node)->args
											: NIL;
		case T_ArrayExpr:
			return ((ArrayExpr *) node)->elements;
		case T_FuncExpr:
			return ((FuncExpr *) node)->funcformat == COERCE_IMPLICIT_CAST
					   ? ((FuncExpr *) node)->args
					   : NIL;
		default:
			return NIL;
	}
}

static Node *
cut(const McpShape *shape, McpHole *holes, Node *node)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(node, Const))
		return cut_constant(shape, holes, (Const *) node);
	if (IsA(node, RelabelType))
		((RelabelType *) node)->arg =
			(Expr *) cut(shape, holes, (Node *) ((RelabelType *) node)->arg);
	foreach(cell, operands_of(node))
		lfirst(cell) = cut(shape, holes, lfirst(cell));
	return node;
}

/* BETWEEN and IN copy an operand, and one copy may have stayed a constant. */
static bool
keep_constants(Node *node, void *arg)
{
	McpHole *holes = arg;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, keep_constants, arg, 0);
	for (int i = 0; IsA(node, Const) && holes[i].fixed.token != 0; i++)
		if (holes[i].fixed.location == ((Const *) node)->location)
			holes[i].fixed.location = -1;
	return expression_tree_walker(node, keep_constants, arg);
}

McpHole *
mcp_shape_cut_holes(const McpShape *shape, Query *query)
{
	McpHole *holes = palloc0((shape->count + 1) * sizeof(McpHole));
	Node **where = &query->jointree->quals;

	for (int i = 0; i < shape->count; i++)
	{
		holes[i].fixed = shape->literals[i];
		holes[i].fixed.text = pstrdup(shape->literals[i].text);
	}
	if (*where != NULL)
		*where = cut(shape, holes, *where);
	(void) keep_constants(*where, holes);
	for (int i = 0; i < shape->count; i++)
		holes[i].is_fixed =
			!OidIsValid(holes[i].type) || holes[i].fixed.location < 0;
	return holes;
}

ParamListInfo
mcp_shape_fill(const McpShape *shape, const McpHole *holes)
{
	ParamListInfo params = makeParamList(shape->count);

	for (int i = 0; i < shape->count; i++)
		if (holes[i].is_fixed &&
			(shape->literals[i].integer != holes[i].fixed.integer ||
			 strcmp(shape->literals[i].text, holes[i].fixed.text) != 0))
			return NULL;
	for (int i = 0; i < shape->count; i++)
	{
		ParamExternData *param = &params->params[i];

		*param = (ParamExternData) {.isnull = !OidIsValid(holes[i].type),
									.pflags = PARAM_FLAG_CONST,
									.ptype = holes[i].type};
		if (param->isnull)
			param->ptype = INT4OID;
		else if (!read_literal(shape, &shape->literals[i], param->ptype,
							   &param->value))
			return NULL;
	}
	return params;
}
