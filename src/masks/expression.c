/*
 * expression.c
 *		Reading, checking and applying a mask's expression; mask_column().
 *
 * A mask is stored as text in which VALUE stands for the column, as in a
 * domain's constraint, so renaming the column does not touch it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "base/store.h"
#include "compat.h"
#include "masks/expression.h"

/* The settings under which a mask's text is written and read. */
static int
pin_settings(void)
{
	static const char *const settings[][2] = {
		{"search_path", "pg_catalog, pg_temp"},
		{"standard_conforming_strings", "on"},
		{"array_nulls", "on"},
		{"transform_null_equals", "off"},
		{"datestyle", "ISO"},
		{"intervalstyle", "postgres"},
		{"extra_float_digits", "3"}};
	int level = NewGUCNestLevel();

	for (size_t i = 0; i < lengthof(settings); i++)
		(void) set_config_option(settings[i][0], settings[i][1], PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
								 false);
	return level;
}

/* A position would point into another text than the mask's. */
static void
mask_error_context(void *name)
{
	errposition(0);
	errcontext("mask of column %s", (const char *) name);
}

static Node *
resolve_column(ParseState *pstate, ColumnRef *reference)
{
	Form_pg_attribute column = pstate->p_ref_hook_state;
	Node *field = linitial(reference->fields);
	CoerceToDomainValue *value = makeNode(CoerceToDomainValue);

	if (list_length(reference->fields) > 1 || !IsA(field, String) ||
		(strcmp(strVal(field), "value") != 0 &&
		 strcmp(strVal(field), NameStr(column->attname)) != 0))
		ereport(ERROR, (errcode(ERRCODE_INVALID_COLUMN_REFERENCE),
						errmsg("a mask can use only its own column"),
						errhint("Write it as %s, or as VALUE.",
								quote_identifier(NameStr(column->attname)))));
	value->typeId = column->atttypid;
	value->typeMod = column->atttypmod;
	value->collation = column->attcollation;
	value->location = -1;
	return (Node *) value;
}

static Node *
parse_expression(const char *source)
{
	RawStmt *raw = linitial(raw_parser(source, RAW_PARSE_PLPGSQL_EXPR));
	SelectStmt *select = castNode(SelectStmt, raw->stmt);
	SelectStmt *bare = makeNode(SelectStmt);

	bare->targetList = select->targetList;
	if (!equal(select, bare) || list_length(select->targetList) != 1 ||
		linitial_node(ResTarget, select->targetList)->name != NULL)
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
						errmsg("a mask must be one expression")));
	return linitial_node(ResTarget, select->targetList)->val;
}

/* The result has the column's base type: a mask need not satisfy a domain. */
static Node *
analyze_mask(Relation table, AttrNumber number, const char *source)
{
	Form_pg_attribute column =
		TupleDescAttr(RelationGetDescr(table), number - 1);
	ErrorContextCallback callback = {
		.previous = error_context_stack,
		.callback = mask_error_context,
		.arg = mcp_mask_name(RelationGetRelid(table), number)};
	ParseState *pstate = make_parsestate(NULL);
	Node *given;
	Node *mask;

	error_context_stack = &callback;
	pstate->p_pre_columnref_hook = resolve_column;
	pstate->p_ref_hook_state = column;
	given = transformExpr(pstate, parse_expression(source), EXPR_KIND_OTHER);
	mask = coerce_to_target_type(pstate, given, exprType(given),
								 getBaseType(column->atttypid), -1,
								 COERCION_ASSIGNMENT, COERCE_IMPLICIT_CAST, -1);
	if (mask == NULL)
		ereport(ERROR,
				(errcode(ERRCODE_DATATYPE_MISMATCH),
				 errmsg("the mask is of type %s, but the column is of type %s",
						format_type_be(exprType(given)),
						format_type_be(column->atttypid))));
	if (pstate->p_hasAggs || pstate->p_hasWindowFuncs ||
		pstate->p_hasSubLinks || expression_returns_set(mask) ||
		contain_volatile_functions(mask))
		ereport(
			ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg(
				 "a mask cannot use subqueries, or aggregate, window, set-returning or volatile functions")));
	assign_expr_collations(pstate, mask);
	free_parsestate(pstate);
	error_context_stack = callback.previous;
	return mask;
}

static bool
is_own_call(const Node *node)
{
	return IsA(node, FuncExpr) && mcp_is_own_schema(get_func_namespace(
									  ((const FuncExpr *) node)->funcid));
}

static bool
mark_hashes(Node *node, void *found)
{
	if (node == NULL)
		return false;
	if (is_own_call(node) &&
		strcmp(get_func_name(((FuncExpr *) node)->funcid), "mask_hash") == 0)
	{
		((FuncExpr *) node)->funcformat = MCP_MASK_CALL;
		*(bool *) found = true;
	}
	return expression_tree_walker(node, mark_hashes, found);
}

/* The error would otherwise seem to be about the key's own statement. */
static Node *
analyze_stored_mask(Relation table, const McpMask *mask, const char *label)
{
	Node *volatile expression = NULL;

	PG_TRY();
	{
		expression = analyze_mask(table, mask->column,
								  mask->source != NULL ? mask->source : "NULL");
	}
	PG_CATCH();
	{
		if (ERRCODE_TO_CATEGORY(geterrcode()) !=
			ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
			PG_RE_THROW();
		MemoryContextSwitchTo(TopTransactionContext);
		FlushErrorState();
		ereport(
			ERROR,
			(errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			 errmsg("the mask of column %s is no longer valid", label),
			 errhint(
				 "Leave the column out, or have an administrator set its mask again.")));
	}
	PG_END_TRY();
	return expression;
}

/* As the table's owner, so that it means the same for every key. */
static void
compile(McpMask *mask)
{
	Relation table;
	const char *label;
	Node *expression;
	MemoryContext previous;
	Oid user;
	int security;
	int guc_level;

	if (mask->expression != NULL)
		return;
	table = table_open(mask->relation, AccessShareLock);
	label = mcp_column_label(mask->relation, mask->name);
	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(table->rd_rel->relowner,
						   security | SECURITY_RESTRICTED_OPERATION);
	guc_level = pin_settings();
	expression = analyze_stored_mask(table, mask, label);
	AtEOXact_GUC(true, guc_level);
	SetUserIdAndSecContext(user, security);
	table_close(table, NoLock);

	(void) mark_hashes(expression, &mask->hashes);
	previous = MemoryContextSwitchTo(GetMemoryChunkContext(mask));
	mask->expression = copyObject(expression);
	MemoryContextSwitchTo(previous);
}

static Node *
substitute(Node *node, void *column)
{
	if (node != NULL && IsA(node, CoerceToDomainValue))
		return copyObjectImpl(column);
	return expression_tree_mutator(node, substitute, column);
}

Expr *
mcp_mask_expression(McpMask *mask, const Var *column)
{
	compile(mask);
	return (Expr *) makeRelabelType(
		(Expr *) substitute(copyObject(mask->expression),
							unconstify(Var *, column)),
		column->vartype, column->vartypmod, column->varcollid,
		COERCE_IMPLICIT_CAST);
}

bool
mcp_mask_is_hash(McpMask *mask)
{
	compile(mask);
	return mask->hashes;
}

/* Is it a constant, or one of our masks applied to the column? */
static bool
is_stock_mask(Node *mask)
{
	mask = strip_implicit_coercions(mask);
	if (is_own_call(mask))
		mask = strip_implicit_coercions(linitial(((FuncExpr *) mask)->args));
	return IsA(mask, Const) || IsA(mask, CoerceToDomainValue);
}

/* Casts that never make two values alike. */
static Node *
strip_exact_casts(Node *node)
{
	if (IsA(node, RelabelType))
		return strip_exact_casts((Node *) ((RelabelType *) node)->arg);
	if (!IsA(node, FuncExpr))
		return node;
	switch (((FuncExpr *) node)->funcid)
	{
		case F_INT8_INT2:
		case F_INT8_INT4:
		case F_INT2_INT8:
		case F_INT4_INT8:
		case F_TEXT_BPCHAR:
			return strip_exact_casts(linitial(((FuncExpr *) node)->args));
		default:
			return node;
	}
}

bool
mcp_mask_is_one_to_one(McpMask *mask)
{
	Node *call;

	if (!mcp_mask_is_hash(mask))
		return false;
	call = strip_exact_casts(mask->expression);
	return is_own_call(call) &&
		   IsA(strip_exact_casts(linitial(((FuncExpr *) call)->args)),
			   CoerceToDomainValue);
}

/* Read a mask as the caller would, and give the text to store. */
static char *
check_mask(Oid relation, AttrNumber column, const char *source)
{
	Relation table = table_open(relation, AccessShareLock);
	Node *mask = analyze_mask(table, column, source);
	int guc_level;
	char *stored;

	/* Like a policy, a mask runs with the rights of whoever reads the table. */
	if (!is_stock_mask(mask) &&
		!has_privs_of_role(GetUserId(), table->rd_rel->relowner))
		ereport(
			ERROR,
			(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			 errmsg("must be owner of table %s to write a mask for it",
					RelationGetRelationName(table)),
			 errhint("Use a constant, mask_email, mask_last4 or mask_hash.")));
	table_close(table, NoLock);

	/*
	 * The text would spell out the argument's cast.  On a column of another
	 * type, that could round the value, or fail and quote it.
	 */
	if (is_stock_mask(mask) && is_own_call(strip_implicit_coercions(mask)))
	{
		List *args = ((FuncExpr *) strip_implicit_coercions(mask))->args;

		linitial(args) = strip_implicit_coercions(linitial(args));
	}

	guc_level = pin_settings();
	stored = deparse_expression(mask, NIL, false, false);
	AtEOXact_GUC(true, guc_level);
	return stored;
}

PG_FUNCTION_INFO_V1(mcp_sql_mask_column);

/* Not SECURITY DEFINER: reading an expression can run its author's code. */
Datum
mcp_sql_mask_column(PG_FUNCTION_ARGS)
{
	static McpStoreQuery find = {
		"SELECT * FROM mcpsql_store.maskable_column($1)", {TEXTOID}};
	static McpStoreQuery save = {"SELECT mcpsql_store.save_mask($1, $2, $3)",
								 {OIDOID, INT2OID, TEXTOID},
								 true};
	McpStoreRow *column = linitial(
		mcp_store_run(&find, &fcinfo->args[0].value, &fcinfo->args[0].isnull));
	Datum args[] = {column->values[0], column->values[1], 0};
	bool nulls[] = {false, false, PG_ARGISNULL(1)};

	if (!PG_ARGISNULL(1))
		args[2] = CStringGetTextDatum(
			check_mask(DatumGetObjectId(args[0]), DatumGetInt16(args[1]),
					   text_to_cstring(PG_GETARG_TEXT_PP(1))));
	(void) mcp_store_run(&save, args, nulls);
	PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(mcp_sql_compile_mask);

/* Throw if a stored mask no longer fits its column. */
Datum
mcp_sql_compile_mask(PG_FUNCTION_ARGS)
{
	McpMask *mask = palloc0(sizeof(McpMask));

	mask->relation = PG_GETARG_OID(0);
	mask->column = PG_GETARG_INT16(1);
	mask->name = get_attname(mask->relation, mask->column, false);
	mask->source = text_to_cstring(PG_GETARG_TEXT_PP(2));
	compile(mask);
	PG_RETURN_VOID();
}
