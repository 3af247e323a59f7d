/*
 * value.c
 *		Choosing a type's encoder; strings; and the way through to_json().
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/uuid.h"

#include "compat.h"
#include "encode/value.h"

/* Is a value whose text is no shorter than its data too large to fetch? */
static bool
stored_too_large(Datum value, McpOut *out, size_t limit)
{
	return mcp_value_too_large(out, toast_raw_datum_size(value) - VARHDRSZ,
							   limit);
}

static void
encode_bool(McpValueEncoder *encoder, Datum value, McpOut *out, size_t limit)
{
	if (DatumGetBool(value))
		mcp_out_literal(out, "true");
	else
		mcp_out_literal(out, "false");
}

static void
encode_text(McpValueEncoder *encoder, Datum value, McpOut *out, size_t limit)
{
	text *string = (text *) DatumGetPointer(value);

	if (unlikely(VARATT_IS_EXTERNAL(string) || VARATT_IS_COMPRESSED(string)))
	{
		if (stored_too_large(value, out, limit))
			return;
		string = DatumGetTextPP(value);
	}
	if (!mcp_value_too_large(out, VARSIZE_ANY_EXHDR(string), limit))
		mcp_out_counted_string(out, VARDATA_ANY(string),
							   VARSIZE_ANY_EXHDR(string));
}

static void
encode_json(McpValueEncoder *encoder, Datum value, McpOut *out, size_t limit)
{
	text *json;

	if (stored_too_large(value, out, limit))
		return;
	json = DatumGetTextPP(value);
	mcp_out_bytes(out, VARDATA_ANY(json), VARSIZE_ANY_EXHDR(json));
}

static void
encode_uuid(McpValueEncoder *encoder, Datum value, McpOut *out, size_t limit)
{
	static const uint8 groups[] = {4, 2, 2, 2, 6};
	const char *bytes = (const char *) DatumGetUUIDP(value)->data;
	char *cursor = mcp_cursor_open_string(out, 2 * UUID_LEN + 5);

	for (size_t i = 0; i < lengthof(groups); i++)
	{
		cursor += hex_encode(bytes, groups[i], cursor);
		*cursor++ = '-';
		bytes += groups[i];
	}
	mcp_cursor_close_string(out, cursor - 1);
}

/* The type's output, as a string. */
static void
encode_output(McpValueEncoder *encoder, Datum value, McpOut *out, size_t limit)
{
	char *string = OutputFunctionCall(encoder->state, value);
	size_t len = strlen(string);

	if (!mcp_value_too_large(out, len, limit))
		mcp_out_counted_string(out, string, len);
}

static void
encode_bytea(McpValueEncoder *encoder, Datum value, McpOut *out, size_t limit)
{
	if (!stored_too_large(value, out, limit))
		encode_output(encoder, value, out, limit);
}

static void
encode_with_to_json(McpValueEncoder *encoder, Datum value, McpOut *out,
					size_t limit)
{
	encode_json(encoder, FunctionCall1(encoder->state, value), out, limit);
}

/* NULL unless we encode this type without a function of the server. */
static McpEncode *
direct_encoder(Oid type, bool column)
{
	switch (type)
	{
		case BOOLOID:
			return encode_bool;
		case INT2OID:
			return mcp_encode_int2;
		case INT4OID:
			return mcp_encode_int4;
		case INT8OID:
			return column ? mcp_encode_int8_column : mcp_encode_int8;
		case FLOAT4OID:
			return extra_float_digits > 0 ? mcp_encode_float4 : NULL;
		case FLOAT8OID:
			return extra_float_digits > 0 ? mcp_encode_float8 : NULL;
		case NUMERICOID:
			return mcp_encode_numeric;
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
			return encode_text;
		case DATEOID:
			return mcp_encode_date;
		case TIMESTAMPOID:
			return mcp_encode_timestamp;
		case TIMESTAMPTZOID:
			return mcp_encode_timestamptz;
		case UUIDOID:
			return encode_uuid;
		case JSONOID:
			return encode_json;
		case JSONBOID:
			return mcp_encode_jsonb;
		default:
			return NULL;
	}
}

/* Is it certain that to_json() only puts quotes around the type's output? */
static bool
prints_as_string(Oid type)
{
	Oid cast;

	if (type == FLOAT4OID || type == FLOAT8OID || type_is_rowtype(type) ||
		get_typtype(type) == TYPTYPE_PSEUDO)
		return false;
	return type < FirstNormalObjectId ||
		   find_coercion_pathway(JSONOID, type, COERCION_EXPLICIT, &cast) !=
			   COERCION_PATH_FUNC;
}

/* Prepare a call of to_json(), which reads its type from the expression. */
static void
prepare_to_json(FmgrInfo *function, Oid type)
{
	List *args = list_make1(makeNullConst(type, -1, InvalidOid));

	fmgr_info(F_TO_JSON, function);
	fmgr_info_set_expr((Node *) makeFuncExpr(F_TO_JSON, JSONOID, args,
											 InvalidOid, InvalidOid,
											 COERCE_EXPLICIT_CALL),
					   function);
}

void
mcp_value_encoder(McpValueEncoder *encoder, Oid type, bool column)
{
	encoder->context = CurrentMemoryContext;
	encoder->state = NULL;

	/* The common types cost no catalog lookup. */
	encoder->encode = direct_encoder(type, column);
	if (encoder->encode != NULL)
		return;

	type = getBaseType(type);
	encoder->encode =
		type_is_array(type) ? mcp_encode_array : direct_encoder(type, column);
	if (encoder->encode != NULL)
		return;

	encoder->state = palloc(sizeof(FmgrInfo));
	if (prints_as_string(type))
	{
		Oid output;
		bool varlena;

		getTypeOutputInfo(type, &output, &varlena);
		fmgr_info(output, encoder->state);
		encoder->encode = type == BYTEAOID ? encode_bytea : encode_output;
	}
	else
	{
		prepare_to_json(encoder->state, type);
		encoder->encode = encode_with_to_json;
	}
}
