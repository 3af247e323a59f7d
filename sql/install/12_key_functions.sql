/* A key's life: created, used, altered, rotated, adopted and revoked. */

CREATE FUNCTION mcpsql_store.new_secret() RETURNS text
	AS 'MODULE_PATHNAME', 'mcp_sql_new_secret' LANGUAGE C;

CREATE FUNCTION mcpsql_store.hash_secret(secret text) RETURNS bytea
LANGUAGE sql STABLE STRICT RETURN sha256(convert_to(secret, 'UTF8'));

-- Names end up in messages, logs and pg_stat_activity.
CREATE FUNCTION mcpsql_store.check_key_name(name text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM mcpsql_store.check_option(name !~ 'mcp_[0-9a-f]{64}',
			'expected the name of a key, not the key itself'),
		mcpsql_store.check_option((octet_length(name) BETWEEN 1 AND 63) IS TRUE,
			'the name of a key must have 1 to 63 bytes'),
		mcpsql_store.check_option(name !~ '[[:cntrl:]]|^\s|\s$',
			'the name of a key cannot have control characters, or spaces around it');
END $$;

/*
 * The unrevoked key of that name, if the caller may act as its role.  To
 * change the key, ask for a lock on it.  Its options also govern the roles of
 * its issuer's tokens, so the caller then needs those too.
 */
CREATE FUNCTION mcpsql_store.find_key(key_name text, lock boolean DEFAULT false)
RETURNS mcpsql_store.api_key LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	k mcpsql_store.api_key;
BEGIN
	PERFORM mcpsql_store.check_key_name(key_name);
	IF lock THEN
		PERFORM FROM mcpsql_store.api_key WHERE name = key_name AND revoked_at IS NULL
			FOR NO KEY UPDATE;
	END IF;
	SELECT * INTO k FROM mcpsql_store.api_key WHERE name = key_name ORDER BY id DESC LIMIT 1;
	IF NOT FOUND OR k.revoked_at IS NOT NULL THEN
		RAISE undefined_object USING MESSAGE = format(
			CASE WHEN FOUND THEN 'key "%s" is revoked' ELSE 'key "%s" does not exist' END, key_name);
	END IF;
	PERFORM mcpsql_store.require_role(rolname) FROM pg_roles WHERE oid = k.role::oid;
	PERFORM mcpsql_store.require_role(rolname) FROM pg_roles WHERE lock AND oid IN (
		SELECT role::oid FROM mcpsql_store.issuer_role JOIN mcpsql_store.issuer USING (issuer)
		WHERE key_id = k.id);
	RETURN k;
END $$;

CREATE FUNCTION mcpsql.create_key(name text, role name,
	tools text[] DEFAULT NULL, tables text[] DEFAULT NULL, functions text[] DEFAULT NULL,
	approval text DEFAULT NULL, max_rows int DEFAULT NULL, max_result_size int DEFAULT NULL,
	timeout interval DEFAULT NULL, max_write_rows int DEFAULT NULL,
	allow_full_table boolean DEFAULT NULL, rate_limit int DEFAULT NULL,
	max_concurrency int DEFAULT NULL, max_cost float8 DEFAULT NULL,
	settings jsonb DEFAULT NULL, claims jsonb DEFAULT NULL,
	expires_at timestamptz DEFAULT NULL, networks cidr[] DEFAULT NULL,
	anonymous boolean DEFAULT NULL, unmasked boolean DEFAULT NULL)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	secret text := mcpsql_store.new_secret();
	k mcpsql_store.api_key;
	changes jsonb;
BEGIN
	PERFORM mcpsql_store.check_key_name(name),
		mcpsql_store.check_option(role IS NOT NULL, 'a key needs a role');
	INSERT INTO mcpsql_store.api_key (name, database, role, given_role, hash, principal)
	VALUES (name, current_database(), '', role, mcpsql_store.hash_secret(secret),
		mcpsql_store.hash_secret(mcpsql_store.new_secret()))
	ON CONFLICT DO NOTHING RETURNING api_key.* INTO k;
	IF NOT FOUND THEN
		RAISE duplicate_object USING
			MESSAGE = format('key "%s" already exists', name),
			HINT = 'Use mcpsql.rotate_key() for a new secret, or revoke it first.';
	END IF;
	changes := mcpsql_store.configure_key(k, (role, tools, tables, functions, approval,
		max_rows, max_result_size, timeout, max_write_rows, allow_full_table, rate_limit,
		max_concurrency, max_cost, settings, claims, expires_at, networks, anonymous, unmasked));
	PERFORM mcpsql_store.log_management('create_key', format('%s %s', name, changes));
	PERFORM mcpsql_store.forget_usage(name::pg_catalog.name);
	RETURN secret;
END $$;
COMMENT ON FUNCTION mcpsql.create_key IS 'make a key, which is shown only this once';

CREATE FUNCTION mcpsql.alter_key(name text, role name DEFAULT NULL,
	tools text[] DEFAULT NULL, tables text[] DEFAULT NULL, functions text[] DEFAULT NULL,
	approval text DEFAULT NULL, max_rows int DEFAULT NULL, max_result_size int DEFAULT NULL,
	timeout interval DEFAULT NULL, max_write_rows int DEFAULT NULL,
	allow_full_table boolean DEFAULT NULL, rate_limit int DEFAULT NULL,
	max_concurrency int DEFAULT NULL, max_cost float8 DEFAULT NULL,
	settings jsonb DEFAULT NULL, claims jsonb DEFAULT NULL,
	expires_at timestamptz DEFAULT NULL, networks cidr[] DEFAULT NULL,
	anonymous boolean DEFAULT NULL, unmasked boolean DEFAULT NULL,
	reset text[] DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	k mcpsql_store.api_key := mcpsql_store.find_key(name, lock => true);
	changes jsonb;
BEGIN
	changes := mcpsql_store.configure_key(k, (role, tools, tables, functions, approval,
		max_rows, max_result_size, timeout, max_write_rows, allow_full_table, rate_limit,
		max_concurrency, max_cost, settings, claims, expires_at, networks, anonymous, unmasked),
		reset);
	PERFORM mcpsql_store.check_option(changes IS NOT NULL, 'no change was given',
		'A null argument changes nothing. To restore a default, name the option in "reset".');
	PERFORM mcpsql_store.log_management('alter_key', format('%s %s', name, changes));
END $$;
COMMENT ON FUNCTION mcpsql.alter_key IS 'change the given options of a key, or reset them';

CREATE FUNCTION mcpsql.rotate_key(name text, grace interval DEFAULT '0')
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	k mcpsql_store.api_key := mcpsql_store.find_key(name, lock => true);
	secret text := mcpsql_store.new_secret();
BEGIN
	PERFORM mcpsql_store.check_option((grace >= '0') IS TRUE, 'grace must be zero or more');
	UPDATE mcpsql_store.api_key SET hash = mcpsql_store.hash_secret(secret),
		old_hash = CASE WHEN grace > '0' THEN hash END,
		old_hash_expires_at = CASE WHEN grace > '0' THEN clock_timestamp() + grace END
	WHERE id = k.id;
	PERFORM mcpsql_store.log_management('rotate_key', format('%s with a grace of %s', name, grace));
	RETURN secret;
END $$;
COMMENT ON FUNCTION mcpsql.rotate_key IS 'give a key a new secret; the old one lasts for the grace';

CREATE FUNCTION mcpsql.revoke_key(name text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	k mcpsql_store.api_key := mcpsql_store.find_key(name, lock => true);
BEGIN
	UPDATE mcpsql_store.api_key SET revoked_at = statement_timestamp() WHERE id = k.id;
	PERFORM mcpsql_store.log_management('revoke_key', name);
END $$;
COMMENT ON FUNCTION mcpsql.revoke_key IS 'stop accepting a key, for good';

CREATE FUNCTION mcpsql.adopt_keys()
RETURNS int LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	names text[] := ARRAY(SELECT name FROM mcpsql_store.api_key
		WHERE database <> current_database() AND revoked_at IS NULL ORDER BY name);
BEGIN
	PERFORM mcpsql_store.find_key(name, lock => true) FROM unnest(names) AS name;

	-- With a new principal, the original's sessions and budgets stay its own.
	UPDATE mcpsql_store.api_key SET database = current_database(),
		principal = mcpsql_store.hash_secret(mcpsql_store.new_secret())
	WHERE name = ANY (names) AND revoked_at IS NULL;

	-- Every copy needs one call, so that call cannot also mean "go on without the rules".
	IF mcpsql_store.rules_lost() AND names <> '{}' THEN
		RAISE WARNING 'keys stay inactive, because a restore lost masks or hidden tables'
			USING HINT = 'Set them anew, or call adopt_keys() again to go on without them.';
	ELSIF mcpsql_store.rules_lost() THEN
		DELETE FROM mcpsql_store.rules_in_use WHERE NOT mcpsql_store.has_rows(tab);
		RAISE WARNING 'keys now work without the masks or hidden tables that a restore lost';
	END IF;
	PERFORM mcpsql_store.log_management('adopt_keys', array_to_string(names, ', '));
	IF names <> '{}' THEN
		RAISE NOTICE 'adopted keys still carry the name of their first database'
			USING HINT = 'Add this database''s name to the URL, or rotate them.';
	END IF;
	RETURN cardinality(names);
END $$;
COMMENT ON FUNCTION mcpsql.adopt_keys IS 'activate the keys of a renamed, copied or partly restored database';

CREATE FUNCTION mcpsql_store.call_tool(key_name text, tool text, arguments text)
	RETURNS jsonb AS 'MODULE_PATHNAME', 'mcp_sql_call_tool' LANGUAGE C STRICT;

CREATE FUNCTION mcpsql.call(key_name text, tool text, arguments jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM mcpsql_store.check_key_name(key_name),
		mcpsql_store.check_option(tool IS NOT NULL, 'tool cannot be null'),
		mcpsql_store.check_option((jsonb_typeof(arguments) = 'object') IS TRUE,
			'arguments must be a JSON object');
	RETURN mcpsql_store.call_tool(key_name, tool, arguments::text);
END $$;
COMMENT ON FUNCTION mcpsql.call IS 'call a tool as a key would, and return the MCP result';
