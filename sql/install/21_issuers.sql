/* Issuers of OAuth access tokens. */

-- A subject is unique only within its issuer, so no two issuers share a key.
CREATE TABLE mcpsql_store.issuer (
	issuer text COLLATE "C" PRIMARY KEY,
	audience text NOT NULL,
	jwks jsonb NOT NULL,
	jwks_loaded_at timestamptz NOT NULL,
	key_id bigint NOT NULL UNIQUE REFERENCES mcpsql_store.api_key ON DELETE CASCADE,
	role_claim text,
	scopes text[]
);
SELECT mcpsql_store.register_table('mcpsql_store.issuer', policy => true);

CREATE TABLE mcpsql_store.issuer_role (
	issuer text COLLATE "C" REFERENCES mcpsql_store.issuer ON DELETE CASCADE,
	value text COLLATE "C",
	role mcpsql_store.role_ref NOT NULL,
	PRIMARY KEY (issuer, value)
);
SELECT mcpsql_store.register_table('mcpsql_store.issuer_role', policy => true);

CREATE VIEW mcpsql_store.usable_issuer AS
SELECT i.*, m.role_values, m.roles
FROM mcpsql_store.issuer i
JOIN mcpsql_store.usable_key k ON k.id = i.key_id,
LATERAL (
	SELECT array_agg(m.value ORDER BY m.value), array_agg(r.oid ORDER BY m.value)
	FROM mcpsql_store.issuer_role m JOIN pg_catalog.pg_authid r ON r.oid = m.role::oid
	WHERE m.issuer = i.issuer) AS m(role_values, roles);

-- Members of the protected-resource metadata of RFC 9728.
CREATE FUNCTION mcpsql_store.issuer_metadata() RETURNS text
LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT '"authorization_servers":' || json_agg(DISTINCT issuer)
		|| coalesce(',"scopes_supported":'
			|| json_agg(DISTINCT scope) FILTER (WHERE scope IS NOT NULL), '')
	FROM mcpsql_store.usable_issuer LEFT JOIN unnest(scopes) AS scope ON true
$$;

-- Throws unless the key set is sound and has a key that we can use.
CREATE FUNCTION mcpsql_store.count_signing_keys(jwks text) RETURNS int
	AS 'MODULE_PATHNAME', 'mcp_sql_count_signing_keys' LANGUAGE C IMMUTABLE STRICT;

-- Whoever sets an issuer's signing keys can act as every one of its roles.
CREATE FUNCTION mcpsql_store.find_issuer(name text) RETURNS mcpsql_store.issuer
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	i mcpsql_store.issuer;
BEGIN
	SELECT * INTO i FROM mcpsql_store.issuer WHERE issuer = btrim(name) FOR UPDATE;
	IF NOT FOUND THEN
		RAISE undefined_object USING MESSAGE = format('issuer "%s" does not exist', name);
	END IF;
	PERFORM mcpsql_store.require_role(rolname) FROM pg_roles WHERE oid IN (
		SELECT role::oid FROM mcpsql_store.issuer_role WHERE issuer = i.issuer
		UNION SELECT role::oid FROM mcpsql_store.api_key WHERE id = i.key_id);
	RETURN i;
END $$;

CREATE FUNCTION mcpsql_store.map_issuer_roles(name text, roles jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM mcpsql_store.check_option(
		jsonb_typeof(roles) = 'object' AND NOT roles @? 'strict $.* ? (@.type() != "string")',
		'roles must be a JSON object from claim values to role names');
	PERFORM mcpsql_store.require_role(value::name) FROM jsonb_each_text(roles);
	PERFORM mcpsql_store.check_option(NOT rolsuper,
		format('cannot map tokens to the superuser role "%s"', rolname))
	FROM jsonb_each_text(roles) JOIN pg_roles ON rolname = value::name;

	DELETE FROM mcpsql_store.issuer_role WHERE issuer = name;
	INSERT INTO mcpsql_store.issuer_role
	SELECT name, key, value::mcpsql_store.role_ref FROM jsonb_each_text(roles);
END $$;

-- Store an issuer with the changes that are not null, and log them.
CREATE FUNCTION mcpsql_store.save_issuer(action text, i mcpsql_store.issuer, audience text,
	jwks jsonb, key_name text, role_claim text, roles jsonb, scopes text[])
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	signing_keys int := mcpsql_store.count_signing_keys(jwks::text);
BEGIN
	PERFORM mcpsql_store.check_option(btrim(audience) <> '', 'audience cannot be empty');
	PERFORM mcpsql_store.check_option((scope ~ '^[!#-\[\]-~]+$') IS TRUE,
		format('"%s" is not a scope', scope)) FROM unnest(scopes) AS scope;

	i.audience := coalesce(btrim(audience), i.audience);
	i.role_claim := nullif(coalesce(btrim(role_claim), i.role_claim), '');
	i.scopes := nullif(coalesce(scopes, i.scopes), '{}');
	IF jwks IS NOT NULL THEN
		i.jwks := jwks;
		i.jwks_loaded_at := statement_timestamp();
	END IF;
	IF key_name IS NOT NULL THEN
		i.key_id := (mcpsql_store.find_key(key_name)).id;
		PERFORM mcpsql_store.check_option(false,
			format('key "%s" already serves issuer "%s"', key_name, rival.issuer),
			'Create a key for each issuer.')
		FROM mcpsql_store.issuer rival WHERE rival.key_id = i.key_id AND rival.issuer <> i.issuer;
	END IF;

	UPDATE mcpsql_store.issuer SET audience = i.audience, jwks = i.jwks,
		jwks_loaded_at = i.jwks_loaded_at, key_id = i.key_id, role_claim = i.role_claim,
		scopes = i.scopes
	WHERE issuer = i.issuer;
	IF NOT FOUND THEN
		INSERT INTO mcpsql_store.issuer VALUES (i.*);
	END IF;
	IF roles IS NOT NULL THEN
		PERFORM mcpsql_store.map_issuer_roles(i.issuer, roles);
	END IF;
	PERFORM mcpsql_store.check_option((i.role_claim IS NOT NULL)
			= EXISTS (SELECT FROM mcpsql_store.issuer_role WHERE issuer = i.issuer),
		'role_claim and roles go together',
		'Give both, or neither to let every token act as the key''s role.');

	PERFORM mcpsql_store.log_management(action, i.issuer || ' ' || jsonb_strip_nulls(
		jsonb_build_object('audience', audience, 'signing_keys', signing_keys, 'key_name', key_name,
			'role_claim', role_claim, 'roles', roles, 'scopes', scopes)));
END $$;

CREATE FUNCTION mcpsql.add_issuer(issuer text, audience text, jwks jsonb, key_name text,
	role_claim text DEFAULT NULL, roles jsonb DEFAULT NULL, scopes text[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	i mcpsql_store.issuer;
BEGIN
	i.issuer := btrim(issuer);
	PERFORM mcpsql_store.check_option(num_nulls(issuer, audience, jwks, key_name) = 0,
		'issuer, audience, jwks and key_name cannot be null');
	PERFORM mcpsql_store.check_option(i.issuer ~ '^https?://[!-~]+$',
		format('issuer "%s" is not a URL', issuer), 'Give it exactly as the claim "iss" has it.');

	-- Two at once must not end as one that alters the other.
	LOCK mcpsql_store.issuer IN SHARE ROW EXCLUSIVE MODE;
	IF EXISTS (SELECT FROM mcpsql_store.issuer known WHERE known.issuer = i.issuer) THEN
		RAISE duplicate_object USING MESSAGE = format('issuer "%s" already exists', i.issuer),
			HINT = 'Change it with alter_issuer().';
	END IF;
	PERFORM mcpsql_store.save_issuer('add_issuer', i, audience, jwks, key_name, role_claim,
		roles, scopes);
END $$;
COMMENT ON FUNCTION mcpsql.add_issuer IS
	'accept an identity provider''s access tokens, under a key''s tools and limits';

CREATE FUNCTION mcpsql.alter_issuer(issuer text, audience text DEFAULT NULL,
	jwks jsonb DEFAULT NULL, key_name text DEFAULT NULL, role_claim text DEFAULT NULL,
	roles jsonb DEFAULT NULL, scopes text[] DEFAULT NULL)
RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT mcpsql_store.save_issuer('alter_issuer', mcpsql_store.find_issuer(issuer), audience,
		jwks, key_name, role_claim, roles, scopes)
$$;
COMMENT ON FUNCTION mcpsql.alter_issuer IS 'change an issuer, or replace its signing keys';

CREATE FUNCTION mcpsql.drop_issuer(issuer text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	i mcpsql_store.issuer := mcpsql_store.find_issuer(issuer);
BEGIN
	DELETE FROM mcpsql_store.issuer known WHERE known.issuer = i.issuer;
	PERFORM mcpsql_store.log_management('drop_issuer', i.issuer);
END $$;
COMMENT ON FUNCTION mcpsql.drop_issuer IS 'stop accepting an issuer''s tokens';

CREATE VIEW mcpsql.issuers AS
SELECT i.issuer, i.audience, k.name AS key_name, i.role_claim,
	(SELECT jsonb_object_agg(m.value, r.rolname)
		FROM mcpsql_store.issuer_role m LEFT JOIN pg_catalog.pg_roles r ON r.oid = m.role::oid
		WHERE m.issuer = i.issuer) AS roles,
	i.scopes, jsonb_path_query_array(i.jwks, '$.keys[*].kid') AS key_ids, i.jwks_loaded_at
FROM mcpsql_store.issuer i JOIN mcpsql_store.api_key k ON k.id = i.key_id;
COMMENT ON VIEW mcpsql.issuers IS 'the issuers whose access tokens are accepted';
