/*
 * value.c
 *		Turning JSON arguments into SQL values, and SQL types into schemas.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_enum.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "parser/parse_type.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "tools/value.h"
#include "writes/write.h"

/* Longer lists of labels would crowd out the rest of tools/list. */
constexpr int MAX_ENUM_LABELS = 50;

/* An array's elements, gathered in storage order. */
typedef struct Elements
{
	Oid type;
	int ndims;
	int dims[MAXDIM];
	List *values; /* of McpJson */
} Elements;

static Datum convert(const McpJson *json, Oid type, int32 typmod, bool *isnull);

static bool
is_json_type(Oid type)
{
	return type == JSONOID || type == JSONBOID;
}

static bool
is_integer_type(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static Datum
input(const char *text, Oid type, int32 typmod)
{
	Oid function;
	Oid ioparam;

	getTypeInputInfo(type, &function, &ioparam);
	return OidInputFunctionCall(function, unconstify(char *, text), ioparam,
								typmod);
}

/* Skip one or two digits and a separator.  Returns their value, or 0. */
static int
short_date_part(const char **text)
{
	size_t digits = strspn(*text, "0123456789");
	char separator = (*text)[digits];
	long part;

	if (digits < 1 || digits > 2 || separator == '\0' ||
		strchr("/.-", separator) == NULL)
		return 0;
	part = strtol(*text, NULL, 10);
	*text += digits + 1;
	return (int) part;
}

/* DateStyle would settle 03/04/2024, but the sender does not know how. */
static void
refuse_ambiguous_date(const char *text)
{
	const char *rest = text + strspn(text, " ");
	int first = short_date_part(&rest);
	int second = short_date_part(&rest);

	if (first >= 1 && first <= 12 && second >= 1 && second <= 12 &&
		first != second)
		ereport(ERROR, (errcode(ERRCODE_INVALID_DATETIME_FORMAT),
						errmsg("day and month of \"%s\" are ambiguous", text),
						errhint("Write dates as YYYY-MM-DD.")));
}

/* 3.0 and 1e3 are whole numbers too.  A fraction stays, and is refused. */
static const char *
whole_number(const char *text)
{
	const McpJson *number = mcp_json_parse(text);

	if (number == NULL || number->kind != MCP_JSON_NUMBER)
		return text;
	return numeric_normalize(DatumGetNumeric(input(text, NUMERICOID, -1)));
}

static Datum
convert_scalar(const char *text, Oid type, int32 typmod)
{
	if (is_integer_type(type) && strpbrk(text, ".eE") != NULL)
		text = whole_number(text);
	else if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		refuse_ambiguous_date(text);
	return input(text, type, typmod);
}

static void
gather_elements(Elements *elements, const McpJson *json, int depth)
{
	ListCell *cell;

	if (depth == elements->ndims)
	{
		elements->values =
			lappend(elements->values, unconstify(McpJson *, json));
		return;
	}
	if (json->kind != MCP_JSON_ARRAY ||
		list_length(json->items) != elements->dims[depth])
		ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
						errmsg("nested arrays must all have the same length")));
	foreach(cell, json->items)
		gather_elements(elements, lfirst(cell), depth + 1);
}

/* Take the dimensions from the first element of each level. */
static void
measure_array(Elements *elements, const McpJson *json)
{
	Oid base = getBaseType(elements->type);

	/* Inner arrays are then the elements themselves, and may be ragged. */
	bool flat = is_json_type(base) || type_is_array(base);

	do
	{
		if (elements->ndims == MAXDIM)
			ereport(ERROR,
					(errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
					 errmsg("an array has at most %d dimensions", MAXDIM)));
		elements->dims[elements->ndims++] = list_length(json->items);
		json = json->items != NIL ? linitial(json->items) : NULL;
	} while (!flat && json != NULL && json->kind == MCP_JSON_ARRAY);
}

static Datum
convert_array(const McpJson *json, Oid element_type, int32 typmod)
{
	Elements elements = {.type = element_type};
	int bounds[MAXDIM];
	Datum *values;
	bool *nulls;
	int16 length;
	bool by_value;
	char align;
	ListCell *cell;

	measure_array(&elements, json);
	gather_elements(&elements, json, 0);
	values = palloc(list_length(elements.values) * sizeof(Datum));
	nulls = palloc(list_length(elements.values) * sizeof(bool));
	foreach(cell, elements.values)
	{
		int i = foreach_current_index(cell);

		values[i] = convert(lfirst(cell), element_type, typmod, &nulls[i]);
	}
	for (int i = 0; i < MAXDIM; i++)
		bounds[i] = 1;
	get_typlenbyvalalign(element_type, &length, &by_value, &align);
	return PointerGetDatum(
		construct_md_array(values, nulls, elements.ndims, elements.dims, bounds,
						   element_type, length, by_value, align));
}

/* int2vector and oidvector print as arrays, but are not built like them. */
static Datum
convert_vector(const McpJson *json, Oid type)
{
	char *text = pnstrdup(json->source + 1, json->source_len - 1);

	for (char *p = text; *p != '\0'; p++)
		if (strchr(",\"]", *p) != NULL)
			*p = ' ';
	return input(text, type, -1);
}

/* The attribute of that name, in any letter case if only one fits. */
static int
find_attribute(TupleDesc desc, const char *name, Oid type)
{
	int found = -1;
	int matches = 0;

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (attribute->attisdropped ||
			pg_strcasecmp(NameStr(attribute->attname), name) != 0)
			continue;
		if (strcmp(NameStr(attribute->attname), name) == 0)
			return i;
		found = i;
		matches++;
	}
	if (matches != 1)
		ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
						errmsg("type %s has no attribute \"%s\"",
							   format_type_be(type), name)));
	return found;
}

static Datum
convert_composite(const McpJson *json, Oid type)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);
	const McpJson **members = palloc0(desc->natts * sizeof(McpJson *));
	Datum *values = palloc0(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	ListCell *cell;

	foreach(cell, json->items)
	{
		const McpJson *member = lfirst(cell);
		int i = find_attribute(desc, member->name, type);

		if (members[i] != NULL)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
					 errmsg("attribute \"%s\" is given twice", member->name)));
		members[i] = member;
	}
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		nulls[i] = true;
		if (!attribute->attisdropped)
			values[i] = convert(members[i], attribute->atttypid,
								attribute->atttypmod, &nulls[i]);
	}
	return HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
}

static void
append_hstore_string(StringInfo buf, const char *string)
{
	appendStringInfoChar(buf, '"');
	for (const char *p = string; *p != '\0'; p++)
	{
		if (*p == '"' || *p == '\\')
			appendStringInfoChar(buf, '\\');
		appendStringInfoChar(buf, *p);
	}
	appendStringInfoChar(buf, '"');
}

static char *
hstore_text(const McpJson *json)
{
	StringInfoData buf;
	ListCell *cell;

	initStringInfo(&buf);
	foreach(cell, json->items)
	{
		const McpJson *member = lfirst(cell);

		if (buf.len > 0)
			appendStringInfoChar(&buf, ',');
		append_hstore_string(&buf, member->name);
		appendStringInfoString(&buf, "=>");
		if (member->kind == MCP_JSON_NULL)
			appendStringInfoString(&buf, "NULL");
		else if (member->scalar != NULL)
			append_hstore_string(&buf, member->scalar);
		else
			append_hstore_string(&buf,
								 pnstrdup(member->source, member->source_len));
	}
	return buf.data;
}

/* Does to_json() print this type through a cast of its own? */
static bool
has_json_cast(Oid type)
{
	Oid function;

	return type >= FirstNormalObjectId &&
		   find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &function) ==
			   COERCION_PATH_FUNC;
}

/*
 * No cast leads back from JSON.  hstore needs its own syntax; other such types,
 * like PostGIS's, read what they print.
 */
static Datum
convert_cast_type(const McpJson *json, Oid type, int32 typmod)
{
	Type tuple = typeidType(type);
	bool is_hstore = strcmp(typeTypeName(tuple), "hstore") == 0;

	ReleaseSysCache(tuple);
	if (is_hstore && json->kind == MCP_JSON_OBJECT)
		return input(hstore_text(json), type, typmod);
	return input(pnstrdup(json->source, json->source_len), type, typmod);
}

/* For a value that is not null, and a type that is not a domain. */
static Datum
convert_base(const McpJson *json, Oid type, int32 typmod)
{
	Oid element_type;

	if (is_json_type(type))
		return input(pnstrdup(json->source, json->source_len), type, -1);

	element_type = get_element_type(type);
	if (OidIsValid(element_type))
	{
		json = mcp_json_unwrap(json, MCP_JSON_ARRAY);
		if (json->kind == MCP_JSON_ARRAY)
			return type == INT2VECTOROID || type == OIDVECTOROID
					   ? convert_vector(json, type)
					   : convert_array(json, element_type, typmod);
	}
	else if (get_typtype(type) == TYPTYPE_COMPOSITE)
	{
		json = mcp_json_unwrap(json, MCP_JSON_OBJECT);
		if (json->kind == MCP_JSON_OBJECT)
			return convert_composite(json, type);
	}

	if (json->scalar != NULL)
		return convert_scalar(json->scalar, type, typmod);
	if (!has_json_cast(type))
		ereport(ERROR, (errcode(ERRCODE_INVALID_TEXT_REPRESENTATION),
						errmsg("type %s cannot take %s", format_type_be(type),
							   mcp_json_kind_name(json->kind))));
	return convert_cast_type(json, type, typmod);
}

static Datum
convert(const McpJson *json, Oid type, int32 typmod, bool *isnull)
{
	Oid base = getBaseTypeAndTypmod(type, &typmod);
	Datum value = (Datum) 0;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	*isnull = json == NULL || json->kind == MCP_JSON_NULL;
	if (!*isnull)
		value = convert_base(json, base, typmod);
	if (base != type)
		domain_check(value, *isnull, type, NULL, NULL);
	return value;
}

ParamExternData
mcp_value_from_json(const McpJson *json, Oid type, int32 typmod,
					const char *name)
{
	MemoryContext context = CurrentMemoryContext;
	ParamExternData param = {.ptype = type, .pflags = PARAM_FLAG_CONST};

	PG_TRY();
	{
		param.value = convert(json, type, typmod, &param.isnull);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();

		/* Text search types report bad input as syntax errors. */
		if (error->sqlerrcode == ERRCODE_SYNTAX_ERROR)
			error->sqlerrcode = ERRCODE_INVALID_TEXT_REPRESENTATION;
		if (ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_DATA_EXCEPTION)
			error->message =
				psprintf("invalid value for \"%s\": %s", name, error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
	if (!param.isnull &&
		mcp_text_means_now(type, json->source, json->source_len))
		param.pflags |= MCP_PARAM_NOW;
	return param;
}

ParamExternData
mcp_value_from_text(const char *text, Oid type, int32 typmod, const char *name)
{
	/* With the text as its source, a json type parses it as SQL would. */
	McpJson json = {.kind = MCP_JSON_STRING,
					.scalar = unconstify(char *, text),
					.source = text,
					.source_len = (int) strlen(text)};

	return mcp_value_from_json(&json, type, typmod, name);
}

static int
compare_labels(const ListCell *a, const ListCell *b)
{
	float4 first = ((Form_pg_enum) lfirst(a))->enumsortorder;
	float4 second = ((Form_pg_enum) lfirst(b))->enumsortorder;

	return (first > second) - (first < second);
}

static void
append_enum_labels(StringInfo buf, Oid type)
{
	CatCList *tuples =
		SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
	List *labels = NIL;
	ListCell *cell;

	if (tuples->n_members <= MAX_ENUM_LABELS)
		for (int i = 0; i < tuples->n_members; i++)
			labels = lappend(labels, GETSTRUCT(&tuples->members[i]->tuple));
	list_sort(labels, compare_labels);
	foreach(cell, labels)
	{
		appendStringInfoString(
			buf, foreach_current_index(cell) == 0 ? ",\"enum\":[" : ",");
		escape_json(buf, NameStr(((Form_pg_enum) lfirst(cell))->enumlabel));
	}
	if (labels != NIL)
		appendStringInfoChar(buf, ']');
	ReleaseSysCacheList(tuples);
}

static void append_schema(StringInfo buf, Oid type);

static void
append_properties(StringInfo buf, Oid type)
{
	TupleDesc desc = lookup_rowtype_tupdesc_copy(type, -1);
	const char *separator = "";

	appendStringInfoString(buf, "\"type\":\"object\",\"properties\":{");
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(desc, i);

		if (attribute->attisdropped)
			continue;
		appendStringInfoString(buf, separator);
		escape_json(buf, NameStr(attribute->attname));
		appendStringInfoChar(buf, ':');
		append_schema(buf, attribute->atttypid);
		separator = ",";
	}
	appendStringInfoChar(buf, '}');
}

static void
append_schema(StringInfo buf, Oid type)
{
	Oid base = getBaseType(type);
	char kind = get_typtype(base);

	check_stack_depth();
	appendStringInfoChar(buf, '{');
	if (base == BOOLOID)
		appendStringInfoString(buf, "\"type\":\"boolean\"");
	else if (is_integer_type(base))
		appendStringInfoString(buf, "\"type\":\"integer\"");
	else if (base == NUMERICOID || base == FLOAT4OID || base == FLOAT8OID)
		appendStringInfoString(buf, "\"type\":\"number\"");
	else if (is_json_type(base))
		appendStringInfoString(buf, "\"description\":\"Any JSON value\"");
	else if (type_is_array(base))
	{
		appendStringInfoString(buf, "\"type\":\"array\",\"items\":");
		append_schema(buf, get_element_type(base));
	}
	else if (kind == TYPTYPE_COMPOSITE &&
			 get_rel_relkind(get_typ_typrelid(base)) == RELKIND_COMPOSITE_TYPE)
		append_properties(buf, base);
	else if (kind == TYPTYPE_COMPOSITE)
	{
		/* A table's columns are not for every key to see. */
		appendStringInfoString(buf, "\"type\":\"object\"");
	}
	else
	{
		appendStringInfoString(buf, "\"type\":\"string\"");
		if (kind == TYPTYPE_ENUM)
			append_enum_labels(buf, base);
		else if (base != TEXTOID && base != VARCHAROID && base != BPCHAROID)
		{
			appendStringInfoString(buf, ",\"description\":");
			escape_json(buf, format_type_be(base));
		}
	}
	appendStringInfoChar(buf, '}');
}

char *
mcp_value_schema(Oid type)
{
	StringInfoData buf;

	initStringInfo(&buf);
	append_schema(&buf, type);
	return buf.data;
}
