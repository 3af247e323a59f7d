/*
 * builder.c
 *		Putting together a statement and its parameters.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/transam.h"
#include "catalog/pg_operator.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "tools/records/builder.h"

void
mcp_build_init(McpBuilder *sql, const char *text)
{
	initStringInfo(&sql->text);
	sql->params = NIL;
	mcp_build_text(sql, text);
}

void
mcp_build_param(McpBuilder *sql, ParamExternData param)
{
	ParamExternData *copy = palloc(sizeof(ParamExternData));

	*copy = param;
	sql->params = lappend(sql->params, copy);
	appendStringInfo(&sql->text, "$%d", list_length(sql->params));
}

void
mcp_build_value(McpBuilder *sql, Oid type, Datum value)
{
	mcp_build_param(sql, (ParamExternData) {.value = value,
											.ptype = type,
											.pflags = PARAM_FLAG_CONST});
}

ParamListInfo
mcp_build_params(const McpBuilder *sql)
{
	ParamListInfo params;
	ListCell *cell;

	if (sql->params == NIL)
		return NULL;
	params = makeParamList(list_length(sql->params));
	foreach(cell, sql->params)
		params->params[foreach_current_index(cell)] =
			*(ParamExternData *) lfirst(cell);
	return params;
}

void
mcp_build_table(McpBuilder *sql, const McpEntity *entity)
{
	mcp_build_text(sql, quote_identifier(entity->detail->table.schema));
	mcp_build_text(sql, ".");
	mcp_build_text(sql, quote_identifier(entity->detail->table.name));
}

void
mcp_build_outputs(McpBuilder *sql, const List *fields)
{
	ListCell *cell;

	foreach(cell, fields)
	{
		const McpField *field = lfirst(cell);

		if (foreach_current_index(cell) > 0)
			mcp_build_text(sql, ", ");
		mcp_build_text(sql, field->sql);
		if (field->name != field->column->name)
			appendStringInfo(&sql->text, " AS %s",
							 quote_identifier(field->name));
	}
}

void
mcp_build_null_test(McpBuilder *sql, Oid type, bool null)
{
	/* IS NULL would look inside a composite value. */
	if (type_is_rowtype(type))
		mcp_build_text(sql, null ? " IS NOT DISTINCT FROM NULL"
								 : " IS DISTINCT FROM NULL");
	else
		mcp_build_text(sql, null ? " IS NULL" : " IS NOT NULL");
}

bool
mcp_type_sorts(Oid type)
{
	return OidIsValid(lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr);
}

static Oid
find_operator(Oid type, McpFilterKind kind)
{
	const TypeCacheEntry *entry = lookup_type_cache(
		type, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);

	switch (kind)
	{
		case MCP_FILTER_EQ:
			return entry->eq_opr;
		case MCP_FILTER_NE:
			return get_negator(entry->eq_opr);
		case MCP_FILTER_GT:
			return entry->gt_opr;
		case MCP_FILTER_LT:
			return entry->lt_opr;
		default:
			if (!OidIsValid(entry->lt_opr))
				return InvalidOid;
			return get_opfamily_member(
				entry->btree_opf, entry->btree_opintype, entry->btree_opintype,
				kind == MCP_FILTER_GE ? BTGreaterEqualStrategyNumber
									  : BTLessEqualStrategyNumber);
	}
}

const char *
mcp_comparison(Oid type, McpFilterKind kind, const char *name)
{
	static const char *const signs[] = {
		[MCP_FILTER_EQ] = " = ", [MCP_FILTER_NE] = " <> ",
		[MCP_FILTER_GT] = " > ", [MCP_FILTER_GE] = " >= ",
		[MCP_FILTER_LT] = " < ", [MCP_FILTER_LE] = " <= "};
	Oid oid = find_operator(type, kind);
	HeapTuple tuple;
	Form_pg_operator form;
	char *qualified;

	if (OidIsValid(oid) && oid < FirstNormalObjectId)
		return signs[kind];

	/*
	 * Were an extension's schema not on the search path, the bare sign might
	 * find another type's operator: citext would compare as text.
	 */
	tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(oid));
	if (tuple == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot compare \"%s\", which is of type %s",
							   name, format_type_be(type))));
	form = (Form_pg_operator) GETSTRUCT(tuple);
	qualified =
		psprintf(" OPERATOR(%s.%s) ",
				 quote_identifier(get_namespace_name(form->oprnamespace)),
				 NameStr(form->oprname));
	ReleaseSysCache(tuple);
	return qualified;
}
