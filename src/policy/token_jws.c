/*
 * token_jws.c
 *		Signed JSON web tokens, and the keys that verify them.
 *
 * A key's type decides its one algorithm, and keys come only from the stored
 * set: nothing in a token's header can bring a key or weaken the check.
 */
#include "postgres.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/param_build.h>

#include "common/base64.h"

#include "policy/token_jws.h"

constexpr int MIN_RSA_BITS = 2048;
constexpr int P256_BYTES = 32;

typedef struct SigningKey
{
	const char *id; /* NULL if it has none */
	bool elliptic;
	EVP_PKEY *key;
	MemoryContextCallback cleanup;
} SigningKey;

static bool
decode_base64url(const char *text, size_t len, StringInfo bytes)
{
	size_t padded_len = TYPEALIGN(4, len);
	char *padded = memset(palloc(padded_len + 1), '=', padded_len);

	for (size_t i = 0; i < len; i++)
	{
		if (text[i] == '+' || text[i] == '/' || text[i] == '=')
			return false;
		padded[i] = (char) (text[i] == '-'	 ? '+'
							: text[i] == '_' ? '/'
											 : text[i]);
	}
	bytes->data = palloc0(padded_len + 1);
	bytes->len = pg_b64_decode(padded, (int) padded_len, (void *) bytes->data,
							   (int) padded_len);
	return bytes->len >= 0;
}

static bool
decode_object(const char *start, const char *end, McpSpan *object)
{
	StringInfoData json;

	return decode_base64url(start, end - start, &json) &&
		   mcp_span_parse(json.data, json.len, object) == NULL &&
		   mcp_span_is_object(*object);
}

bool
mcp_jws_read(const char *token, McpJws *jws)
{
	const char *first = strchr(token, '.');
	const char *last = strrchr(token, '.');

	if (first == last)
		return false;
	jws->signed_text = token;
	jws->signed_len = last - token;
	return decode_object(token, first, &jws->header) &&
		   decode_object(first + 1, last, &jws->claims) &&
		   decode_base64url(last + 1, strlen(last + 1), &jws->signature);
}

static bool
decode_member(McpSpan jwk, const char *name, StringInfo bytes)
{
	const char *text = mcp_span_string(mcp_span_member(jwk, name));

	/* Some providers pad, although they should not. */
	return text != NULL && decode_base64url(text, strcspn(text, "="), bytes);
}

/* NULL if OpenSSL does not take the parameters for a sound public key. */
static EVP_PKEY *
import_key(const char *type, OSSL_PARAM *params)
{
	EVP_PKEY_CTX *importer = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
	EVP_PKEY *key = NULL;

	if (importer != NULL && params != NULL &&
		EVP_PKEY_fromdata_init(importer) == 1)
		(void) EVP_PKEY_fromdata(importer, &key, EVP_PKEY_PUBLIC_KEY, params);
	EVP_PKEY_CTX_free(importer);
	return key;
}

static BIGNUM *
big_number(const char *bytes, int len)
{
	return BN_bin2bn((const unsigned char *) bytes, len, NULL);
}

static EVP_PKEY *
import_rsa_key(McpSpan jwk)
{
	StringInfoData n;
	StringInfoData e;
	OSSL_PARAM_BLD *builder;
	OSSL_PARAM *params = NULL;
	BIGNUM *modulus;
	BIGNUM *exponent;
	EVP_PKEY *key;

	if (!decode_member(jwk, "n", &n) || !decode_member(jwk, "e", &e))
		return NULL;
	builder = OSSL_PARAM_BLD_new();
	modulus = big_number(n.data, n.len);
	exponent = big_number(e.data, e.len);

	/* With an exponent of one, anybody could sign. */
	if (builder != NULL && modulus != NULL && exponent != NULL &&
		BN_num_bits(modulus) >= MIN_RSA_BITS && BN_is_odd(exponent) &&
		!BN_is_one(exponent) &&
		OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus) &&
		OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent))
		params = OSSL_PARAM_BLD_to_param(builder);
	key = import_key("RSA", params);

	OSSL_PARAM_free(params);
	OSSL_PARAM_BLD_free(builder);
	BN_free(modulus);
	BN_free(exponent);
	return key;
}

/* The import checks that the point is on the curve. */
static EVP_PKEY *
import_elliptic_key(McpSpan jwk)
{
	char point[1 + 2 * P256_BYTES] = {POINT_CONVERSION_UNCOMPRESSED};
	OSSL_PARAM params[] = {OSSL_PARAM_construct_utf8_string(
							   OSSL_PKEY_PARAM_GROUP_NAME, "P-256", 0),
						   OSSL_PARAM_construct_octet_string(
							   OSSL_PKEY_PARAM_PUB_KEY, point, sizeof(point)),
						   OSSL_PARAM_construct_end()};
	StringInfoData x;
	StringInfoData y;

	if (!decode_member(jwk, "x", &x) || !decode_member(jwk, "y", &y) ||
		x.len != P256_BYTES || y.len != P256_BYTES)
		return NULL;
	memcpy(point + 1, x.data, P256_BYTES);
	memcpy(point + 1 + P256_BYTES, y.data, P256_BYTES);
	return import_key("EC", params);
}

static void
free_key(void *arg)
{
	EVP_PKEY_free(((SigningKey *) arg)->key);
}

static bool
absent_or(McpSpan jwk, const char *name, const char *text)
{
	McpSpan value = mcp_span_member(jwk, name);

	return !mcp_span_is_set(value) || mcp_span_is(value, text);
}

/* Providers also publish keys for encryption and for other algorithms. */
static bool
is_for(McpSpan jwk, const char *type, const char *algorithm)
{
	return mcp_span_is(mcp_span_member(jwk, "kty"), type) &&
		   absent_or(jwk, "use", "sig") && absent_or(jwk, "alg", algorithm);
}

static SigningKey *
read_key(McpSpan jwk, int number)
{
	bool elliptic = is_for(jwk, "EC", "ES256") &&
					mcp_span_is(mcp_span_member(jwk, "crv"), "P-256");
	SigningKey *key;

	if (mcp_span_is_set(mcp_span_member(jwk, "d")) ||
		mcp_span_is_set(mcp_span_member(jwk, "k")))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("key %d of the key set is a secret", number),
						errhint("Give only the public keys.")));
	if (!elliptic && !is_for(jwk, "RSA", "RS256"))
		return NULL;

	key = palloc0(sizeof(SigningKey));
	key->cleanup.func = free_key;
	key->cleanup.arg = key;
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &key->cleanup);
	key->id = mcp_span_string(mcp_span_member(jwk, "kid"));
	key->elliptic = elliptic;
	key->key = elliptic ? import_elliptic_key(jwk) : import_rsa_key(jwk);
	ERR_clear_error();
	if (key->key == NULL)
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("key %d of the key set is not valid", number),
			 elliptic
				 ? errdetail("\"x\" and \"y\" must be a point of P-256.")
				 : errdetail(
					   "\"n\" and \"e\" must be an RSA key of at least %d bits.",
					   MIN_RSA_BITS)));
	return key;
}

List *
mcp_jwks_read(const char *text)
{
	McpSpan set;
	McpSpan array = {};
	McpSpan jwk = {};
	List *keys = NIL;

	if (mcp_span_parse(text, strlen(text), &set) == NULL)
		array = mcp_span_member(set, "keys");
	if (!mcp_span_is_array(array))
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("a key set must be an object with an array \"keys\""),
				 errhint("Pass the document at the issuer's \"jwks_uri\".")));

	for (int number = 1; mcp_span_next(array, &jwk); number++)
	{
		SigningKey *key = read_key(jwk, number);

		if (key != NULL)
			keys = lappend(keys, key);
	}
	if (keys == NIL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the key set has no key for RS256 or ES256")));
	return keys;
}

static bool
verify_bytes(const McpJws *jws, EVP_PKEY *key, const void *signature, int len)
{
	EVP_MD_CTX *verifier = EVP_MD_CTX_new();
	bool valid =
		verifier != NULL &&
		EVP_DigestVerifyInit(verifier, NULL, EVP_sha256(), NULL, key) == 1 &&
		EVP_DigestVerify(verifier, signature, len,
						 (const unsigned char *) jws->signed_text,
						 jws->signed_len) == 1;

	EVP_MD_CTX_free(verifier);
	return valid;
}

/* A token has the two numbers side by side; OpenSSL wants them in DER. */
static bool
verify_elliptic(const McpJws *jws, EVP_PKEY *key)
{
	ECDSA_SIG *pair;
	BIGNUM *r;
	BIGNUM *s;
	unsigned char *der = NULL;
	int len = 0;
	bool valid;

	if (jws->signature.len != 2 * P256_BYTES)
		return false;
	pair = ECDSA_SIG_new();
	r = big_number(jws->signature.data, P256_BYTES);
	s = big_number(jws->signature.data + P256_BYTES, P256_BYTES);
	if (pair != NULL && ECDSA_SIG_set0(pair, r, s))
		len = i2d_ECDSA_SIG(pair, &der);
	else
	{
		BN_free(r);
		BN_free(s);
	}
	valid = len > 0 && verify_bytes(jws, key, der, len);
	OPENSSL_free(der);
	ECDSA_SIG_free(pair);
	return valid;
}

const char *
mcp_jws_verify(const McpJws *jws, const List *keys)
{
	McpSpan algorithm = mcp_span_member(jws->header, "alg");
	McpSpan id = mcp_span_member(jws->header, "kid");
	bool elliptic = mcp_span_is(algorithm, "ES256");
	const char *fault =
		"The token's signing key is not in the issuer's stored key set.";
	ListCell *cell;

	if (!elliptic && !mcp_span_is(algorithm, "RS256"))
		return "The token must be signed with RS256 or ES256.";
	if (mcp_span_member(jws->header, "crit").start != NULL)
		return "The token has critical header parameters.";

	foreach(cell, keys)
	{
		const SigningKey *key = lfirst(cell);

		if (key->elliptic != elliptic ||
			(mcp_span_is_set(id) && key->id != NULL &&
			 !mcp_span_is(id, key->id)))
			continue;
		if (elliptic ? verify_elliptic(jws, key->key)
					 : verify_bytes(jws, key->key, jws->signature.data,
									jws->signature.len))
			return NULL;
		ERR_clear_error();
		fault = "The token's signature is wrong.";
	}
	return fault;
}
