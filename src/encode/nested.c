/*
 * nested.c
 *		Arrays and jsonb as JSON.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "miscadmin.h"
#include "utils/arrayaccess.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"

#include "compat.h"
#include "encode/value.h"

/*
 * No jsonb is more than this many times larger than its text.  The worst are
 * arrays of one digit, which take 20 bytes to say [1].
 */
constexpr int JSONB_MAX_OVERHEAD = 32;

typedef struct Elements
{
	Oid type;
	int16 len;
	bool byval;
	char align;
	McpValueEncoder encoder;
} Elements;

/* Arrays carry their element type, so we learn it from the first one. */
static Elements *
elements_of(McpValueEncoder *encoder, Oid type)
{
	Elements *elements = encoder->state;
	MemoryContext caller;

	if (likely(elements != NULL && elements->type == type))
		return elements;

	caller = MemoryContextSwitchTo(encoder->context);
	elements = palloc(sizeof(Elements));
	elements->type = type;
	get_typlenbyvalalign(type, &elements->len, &elements->byval,
						 &elements->align);
	mcp_value_encoder(&elements->encoder, type, false);
	encoder->state = elements;
	MemoryContextSwitchTo(caller);
	return elements;
}

static inline void
append_repeated(McpOut *out, char c, int count)
{
	while (count-- > 0)
		mcp_out_plain(out, &c, 1);
}

/* Step to the next element, and return how many dimensions that ends. */
static inline int
advance(int *position, const int *lengths, int ndims)
{
	int dim = ndims - 1;

	/* NOLINTNEXTLINE(*.ArrayBound): no array has more than MAXDIM */
	while (dim >= 0 && ++position[dim] == lengths[dim])
		position[dim--] = 0;
	return ndims - 1 - dim;
}

void
mcp_encode_array(McpValueEncoder *encoder, Datum value, McpOut *out,
				 size_t limit)
{
	AnyArrayType *array = DatumGetAnyArrayP(value);
	int ndims = AARR_NDIM(array);
	int count = ArrayGetNItems(ndims, AARR_DIMS(array));
	int position[MAXDIM] = {};
	int ended = ndims;
	Elements *elements;
	array_iter iterator;

	/* Domains let arrays nest without bound. */
	check_stack_depth();

	if (count == 0)
	{
		mcp_out_literal(out, "[]");
		return;
	}

	elements = elements_of(encoder, AARR_ELEMTYPE(array));
	array_iter_setup(&iterator, array);
	for (int i = 0; i < count && out->size <= limit; i++)
	{
		bool isnull;
		Datum element = array_iter_next(&iterator, &isnull, i, elements->len,
										elements->byval, elements->align);

		CHECK_FOR_INTERRUPTS();
		if (i > 0)
			mcp_out_literal(out, ",");
		append_repeated(out, '[', ended);
		if (isnull)
			mcp_out_literal(out, "null");
		else
			elements->encoder.encode(&elements->encoder, element, out, limit);
		ended = advance(position, AARR_DIMS(array), ndims);
		append_repeated(out, ']', ended);
	}
}

static void
append_jsonb_scalar(McpOut *out, const JsonbValue *value, size_t limit)
{
	if (value->type == jbvString)
	{
		if (!mcp_value_too_large(out, value->val.string.len, limit))
			mcp_out_counted_string(out, value->val.string.val,
								   value->val.string.len);
	}
	else if (value->type == jbvNumeric)
		mcp_encode_numeric(NULL, NumericGetDatum(value->val.numeric), out,
						   limit);
	else if (value->type == jbvNull)
		mcp_out_literal(out, "null");
	else if (value->val.boolean)
		mcp_out_literal(out, "true");
	else
		mcp_out_literal(out, "false");
}

void
mcp_encode_jsonb(McpValueEncoder *encoder, Datum value, McpOut *out,
				 size_t limit)
{
	Jsonb *jsonb;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue item;
	bool needs_comma = false;

	if (mcp_value_too_large(
			out, toast_raw_datum_size(value) / JSONB_MAX_OVERHEAD, limit))
		return;

	jsonb = DatumGetJsonbP(value);
	if (JB_ROOT_IS_SCALAR(jsonb))
	{
		JsonbExtractScalar(&jsonb->root, &item);
		append_jsonb_scalar(out, &item, limit);
		return;
	}

	iterator = JsonbIteratorInit(&jsonb->root);
	while (out->size <= limit &&
		   (token = JsonbIteratorNext(&iterator, &item, false)) != WJB_DONE)
	{
		CHECK_FOR_INTERRUPTS();
		if (token == WJB_END_ARRAY || token == WJB_END_OBJECT)
		{
			mcp_out_plain(out, token == WJB_END_ARRAY ? "]" : "}", 1);
			needs_comma = true;
			continue;
		}

		if (needs_comma)
			mcp_out_literal(out, ", ");
		needs_comma = token == WJB_ELEM || token == WJB_VALUE;

		if (token == WJB_BEGIN_ARRAY || token == WJB_BEGIN_OBJECT)
			mcp_out_plain(out, token == WJB_BEGIN_ARRAY ? "[" : "{", 1);
		else
			append_jsonb_scalar(out, &item, limit);
		if (token == WJB_KEY)
			mcp_out_literal(out, ": ");
	}
}
