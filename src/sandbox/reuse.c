/*
 * reuse.c
 *		Plans that serve other values than those they were made for.
 *
 * Values can change the best plan, unless unique indexes bound the rows that
 * each scan finds.  So a plan qualifies if every scan finds at most one row,
 * apart from one that may read a short range of integers.  It then serves
 * ranges that are no wider.
 */
#include "postgres.h"

#include <stdckdint.h>

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "catalog/pg_index.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "sandbox/reuse.h"
#include "sandbox/sandbox.h"
#include "sandbox/statement.h"

/* Beside more rows than this, planning costs too little to matter. */
constexpr int64 WIDEST_RANGE = 1000;

/* Note the parameter if the condition makes it a bound of an integer. */
static void
note_bound(const OpExpr *qual, McpRange *range)
{
	const Param *bound = lsecond(qual->args);

	if (!IsA(bound, Param) || bound->paramkind != PARAM_EXTERN)
		return;
	switch (get_op_opfamily_strategy(qual->opno, INTEGER_BTREE_FAM_OID))
	{
		case BTGreaterStrategyNumber:
		case BTGreaterEqualStrategyNumber:
			range->low = bound->paramid;
			break;
		case BTLessStrategyNumber:
		case BTLessEqualStrategyNumber:
			range->high = bound->paramid;
			break;
		default:
			break;
	}
}

/* The number of its key columns, or 0 if the index is not unique. */
static int
unique_columns(Oid index)
{
	HeapTuple tuple = SearchSysCache1(INDEXRELID, ObjectIdGetDatum(index));
	const FormData_pg_index *form;
	int count;

	if (tuple == NULL)
		return 0;
	form = (Form_pg_index) GETSTRUCT(tuple);
	count = form->indisunique ? form->indnkeyatts : 0;
	ReleaseSysCache(tuple);
	return count;
}

/*
 * Does the scan compare every column of a unique index for equality?  If the
 * plan has no range yet, the last column may take one instead.
 */
static bool
scan_is_bounded(Oid index, List *quals, McpRange *range)
{
	int columns = unique_columns(index);
	Bitmapset *bounded = NULL;
	McpRange last = {};
	ListCell *cell;

	foreach(cell, quals)
	{
		const OpExpr *qual = lfirst(cell);
		AttrNumber column;

		if (!IsA(qual, OpExpr) || !IsA(linitial(qual->args), Var))
			continue;
		column = linitial_node(Var, qual->args)->varattno;
		if (get_mergejoin_opfamilies(qual->opno) != NIL)
			bounded = bms_add_member(bounded, column);
		else if (column == columns)
			note_bound(qual, &last);
	}
	if (last.low != 0 && last.high != 0 && range->low == 0)
	{
		*range = last;
		bounded = bms_add_member(bounded, columns);
	}
	return columns > 0 && bms_num_members(bounded) == columns;
}

static bool
is_bounded(const Plan *plan, McpRange *range)
{
	if (plan == NULL)
		return true;
	switch (nodeTag(plan))
	{
		case T_BitmapIndexScan:
			return scan_is_bounded(((const BitmapIndexScan *) plan)->indexid,
								   ((const BitmapIndexScan *) plan)->indexqual,
								   range);
		case T_IndexScan:
			return scan_is_bounded(((const IndexScan *) plan)->indexid,
								   ((const IndexScan *) plan)->indexqual,
								   range);
		case T_IndexOnlyScan:
			return scan_is_bounded(((const IndexOnlyScan *) plan)->indexid,
								   ((const IndexOnlyScan *) plan)->indexqual,
								   range);
		case T_Agg:
		case T_BitmapHeapScan:
		case T_Limit:
		case T_Memoize:
		case T_NestLoop:
		case T_Result:
		case T_Sort:
			return is_bounded(plan->lefttree, range) &&
				   is_bounded(plan->righttree, range);
		default:
			return false;
	}
}

static int64
integer_of(ParamListInfo params, int id)
{
	const ParamExternData *param = &params->params[id - 1];

	if (param->ptype == INT8OID)
		return DatumGetInt64(param->value);
	return param->ptype == INT4OID ? DatumGetInt32(param->value)
								   : DatumGetInt16(param->value);
}

static int64
width_of(const McpRange *range, ParamListInfo params)
{
	int64 width;

	if (ckd_sub(&width, integer_of(params, range->high),
				integer_of(params, range->low)))
		return PG_INT64_MAX;
	return width;
}

/*
 * The planner runs a function that claims to be immutable, and its result must
 * not be kept; invalItems lists those that users made.
 */
PlannedStmt *
mcp_plan_for_reuse(Query *query, const char *sql, ParamListInfo params,
				   McpRange *range)
{
	PlannedStmt *plan;

	for (int i = 0; i < params->numParams; i++)
		params->params[i].pflags = 0;
	plan = mcp_statement_plan(copyObject(query), sql, params);

	*range = (McpRange) {};
	if (plan->transientPlan || plan->subplans != NIL ||
		plan->invalItems != NIL || !is_bounded(plan->planTree, range))
		return NULL;
	if (range->low != 0)
		range->width = width_of(range, params);
	return range->width <= WIDEST_RANGE ? plan : NULL;
}

/* The estimate for a range depends on where it lies, and max_cost judges that.
 */
bool
mcp_range_admits(const McpRange *range, ParamListInfo params)
{
	return range->low == 0 || (mcp_sandbox_key()->max_cost == 0 &&
							   width_of(range, params) <= range->width);
}
