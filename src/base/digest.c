/*
 * digest.c
 *		SHA-256, usable outside a transaction.
 *
 * The server's pg_cryptohash needs a resource owner, so we call OpenSSL.  Its
 * one-call functions look the algorithm up and allocate each time, which costs
 * more than hashing a key, so each process keeps its contexts.
 */
#include "postgres.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include "utils/builtins.h"

#include "base/digest.h"

static void
require(bool ok)
{
	if (!ok)
		ereport(ERROR, (errcode(ERRCODE_INTERNAL_ERROR),
						errmsg("could not compute a SHA-256 digest")));
}

void
mcp_digest(const void *data, size_t len, McpDigest *digest)
{
	static EVP_MD *algorithm;
	static EVP_MD_CTX *context;

	if (algorithm == NULL)
		algorithm = EVP_MD_fetch(NULL, "SHA256", NULL);
	if (context == NULL)
		context = EVP_MD_CTX_new();
	require(algorithm != NULL && context != NULL &&
			EVP_DigestInit_ex(context, algorithm, NULL) &&
			EVP_DigestUpdate(context, data, len) &&
			EVP_DigestFinal_ex(context, digest->bytes, NULL));
}

static EVP_MAC_CTX *
new_hmac_context(void)
{
	OSSL_PARAM params[] = {
		OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
		OSSL_PARAM_construct_end()};
	EVP_MAC *algorithm = EVP_MAC_fetch(NULL, "HMAC", NULL);
	EVP_MAC_CTX *context;

	require(algorithm != NULL);
	context = EVP_MAC_CTX_new(algorithm);
	require(context != NULL && EVP_MAC_CTX_set_params(context, params));
	return context;
}

void
mcp_sign(const McpDigest *secret, const void *data, size_t len,
		 McpDigest *signature)
{
	static EVP_MAC_CTX *context;
	size_t written;

	if (context == NULL)
		context = new_hmac_context();
	require(EVP_MAC_init(context, secret->bytes, sizeof(secret->bytes), NULL) &&
			EVP_MAC_update(context, data, len) &&
			EVP_MAC_final(context, signature->bytes, &written,
						  sizeof(signature->bytes)));
}

bool
mcp_digest_equal(const McpDigest *a, const McpDigest *b)
{
	return CRYPTO_memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

Datum
mcp_digest_datum(const McpDigest *digest)
{
	return PointerGetDatum(cstring_to_text_with_len(
		(const char *) digest->bytes, sizeof(digest->bytes)));
}
