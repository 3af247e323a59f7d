/* The masks that come with the extension. */

CREATE FUNCTION mcpsql.mask_email(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
	WHEN value COLLATE "C" ~ '^[^@[:space:]]{2,}@[^@[:space:],;]+$'
		THEN left(value, 1) || '***@' || split_part(value COLLATE "C", '@', 2)
	WHEN value IS NOT NULL THEN '***'
END;
COMMENT ON FUNCTION mcpsql.mask_email(text) IS 'the first letter and the domain of an address';

CREATE FUNCTION mcpsql.mask_last4(value text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN '****' || right(value, CASE WHEN length(value) >= 8 THEN 4 ELSE 0 END);
COMMENT ON FUNCTION mcpsql.mask_last4(text) IS 'the last four of at least eight characters';

-- Filled with the first mask, so that a restore finds it empty.
CREATE TABLE mcpsql_store.mask_secret (
	single boolean PRIMARY KEY DEFAULT true CHECK (single),
	secret text NOT NULL DEFAULT pg_catalog.gen_random_uuid()::text || pg_catalog.gen_random_uuid()
);
SELECT mcpsql_store.register_table('mcpsql_store.mask_secret', policy => true);

CREATE FUNCTION mcpsql.mask_hash(value text) RETURNS text
	AS 'MODULE_PATHNAME', 'mcp_sql_mask_hash_text' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION mcpsql.mask_hash(value bigint) RETURNS bigint
	AS 'MODULE_PATHNAME', 'mcp_sql_mask_hash_integer' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 100;
CREATE FUNCTION mcpsql.mask_hash(value uuid) RETURNS uuid
	AS 'MODULE_PATHNAME', 'mcp_sql_mask_hash_uuid' LANGUAGE C STABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION mcpsql.mask_hash(text) IS 'a keyed hash, equal for equal values';
COMMENT ON FUNCTION mcpsql.mask_hash(bigint) IS 'a keyed shuffle of the integers';
COMMENT ON FUNCTION mcpsql.mask_hash(uuid) IS 'a keyed hash, equal for equal values';
