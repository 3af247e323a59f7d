/* Keys as they are stored, and as executors and administrators read them. */

/*
 * A reference to a role.  Like regrole it follows a rename, and does not pass
 * to a new role of the same name.  Unlike regrole it is never dumped as a
 * number, and restores as no role at all where the name is unknown.
 */
CREATE TYPE mcpsql_store.role_ref;
CREATE FUNCTION mcpsql_store.role_ref_in(cstring) RETURNS mcpsql_store.role_ref
	AS 'MODULE_PATHNAME', 'mcp_sql_role_ref_in' LANGUAGE C STABLE STRICT;
CREATE FUNCTION mcpsql_store.role_ref_out(mcpsql_store.role_ref) RETURNS cstring
	AS 'MODULE_PATHNAME', 'mcp_sql_role_ref_out' LANGUAGE C STABLE STRICT;
CREATE TYPE mcpsql_store.role_ref (
	INPUT = mcpsql_store.role_ref_in, OUTPUT = mcpsql_store.role_ref_out, LIKE = oid);
CREATE CAST (mcpsql_store.role_ref AS oid) WITHOUT FUNCTION;

-- A null option stands for its default.
CREATE TABLE mcpsql_store.api_key (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	name text COLLATE "C" NOT NULL,
	database name NOT NULL,
	role mcpsql_store.role_ref NOT NULL,
	given_role name NOT NULL,	-- to tell which it was, once it is gone
	hash bytea NOT NULL UNIQUE,
	old_hash bytea UNIQUE,
	old_hash_expires_at timestamptz,
	principal bytea NOT NULL CHECK (length(principal) = 32),
	tools text[],
	tables_given int,			-- entries in key_object at first; null: no list
	approval text,
	max_rows int,
	max_result_size int,
	timeout interval,
	max_write_rows int,
	allow_full_table boolean,
	rate_limit int,
	max_concurrency int,
	max_cost float8,
	settings jsonb,
	claims jsonb,
	expires_at timestamptz,
	networks cidr[],
	anonymous boolean,
	unmasked boolean,
	created_at timestamptz NOT NULL DEFAULT statement_timestamp(),
	revoked_at timestamptz,
	CHECK (num_nulls(old_hash, old_hash_expires_at) <> 1)
);
CREATE UNIQUE INDEX api_key_name ON mcpsql_store.api_key (name) WHERE revoked_at IS NULL;
CREATE INDEX api_key_history ON mcpsql_store.api_key (name, id);
CREATE UNIQUE INDEX api_key_anonymous ON mcpsql_store.api_key (anonymous)
	WHERE anonymous AND revoked_at IS NULL;
SELECT mcpsql_store.register_table('mcpsql_store.api_key', policy => true);

-- What a key's "tables" and "functions" list.
CREATE TABLE mcpsql_store.key_object (
	key_id bigint NOT NULL REFERENCES mcpsql_store.api_key ON DELETE CASCADE,
	relation regclass,
	schema_name name,
	routine text,
	CHECK (num_nonnulls(relation, schema_name, routine) = 1)
);
CREATE INDEX ON mcpsql_store.key_object (key_id);
SELECT mcpsql_store.register_table('mcpsql_store.key_object', policy => true);

-- Apart from api_key, so that counting calls invalidates no cache.
CREATE TABLE mcpsql_store.key_usage (
	key_id bigint PRIMARY KEY,
	calls bigint NOT NULL,
	last_used_at timestamptz NOT NULL
);
SELECT mcpsql_store.register_table('mcpsql_store.key_usage', policy => false);

CREATE TABLE mcpsql_store.tool_setting (
	tool text PRIMARY KEY,
	disabled boolean NOT NULL DEFAULT false,
	timeout_ms int
);
SELECT mcpsql_store.register_table('mcpsql_store.tool_setting', policy => true);

/*
 * The tables of hiding rules that have rows.  If a dump leaves out a table
 * that a rule names, restoring fails for that whole table of rules, and goes
 * on.  This tells, so that keys stop instead of seeing all.  It has no unique
 * key, as a restore adds each row twice.
 */
CREATE TABLE mcpsql_store.rules_in_use (tab regclass NOT NULL);
SELECT mcpsql_store.register_table('mcpsql_store.rules_in_use', policy => true);

CREATE FUNCTION mcpsql_store.has_rows(tab regclass) RETURNS boolean
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	answer boolean;
BEGIN
	EXECUTE format('SELECT EXISTS (TABLE %s)', tab) INTO answer;
	RETURN answer;
END $$;

CREATE FUNCTION mcpsql_store.rules_lost() RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
	SELECT EXISTS (SELECT FROM mcpsql_store.rules_in_use WHERE NOT mcpsql_store.has_rows(tab))
$$;

-- Expiry is left to the executor, which caches these rows.
CREATE VIEW mcpsql_store.usable_key AS
SELECT k.id, k.name, r.oid AS role_id, r.rolname AS role, k.hash, k.old_hash,
	k.old_hash_expires_at, k.principal,
	sha256(convert_to(jsonb_build_array(r.oid, k.tables_given IS NULL, o.tables, o.schemas,
		o.functions, k.settings, k.claims, k.unmasked IS TRUE)::text,
		getdatabaseencoding())) AS scope,
	k.tables_given IS NULL AS all_tables, o.tables, o.schemas, o.functions,
	k.unmasked IS TRUE AS unmasked, k.claims, k.settings, k.tools,
	coalesce(k.approval, 'confirm') AS approval, k.max_rows, k.max_result_size,
	ceil(extract(epoch FROM k.timeout) * 1000)::int AS timeout_ms, k.max_write_rows,
	k.allow_full_table IS TRUE AS allow_full_table, k.rate_limit, k.max_concurrency,
	k.max_cost, k.networks, k.expires_at, k.anonymous IS TRUE AS anonymous
FROM mcpsql_store.api_key k
JOIN pg_catalog.pg_authid r ON r.oid = k.role::oid,
LATERAL (
	SELECT array_agg(l.relation::oid ORDER BY l.relation) FILTER (WHERE l.relation IS NOT NULL),
		array_agg(n.oid ORDER BY n.oid) FILTER (WHERE n.oid IS NOT NULL),
		array_agg(mcpsql_store.routine_oid(l.routine) ORDER BY l.routine)
			FILTER (WHERE l.routine IS NOT NULL)
	FROM mcpsql_store.key_object l
	LEFT JOIN pg_catalog.pg_namespace n ON n.nspname = l.schema_name
	WHERE l.key_id = k.id) AS o(tables, schemas, functions)
WHERE k.revoked_at IS NULL AND k.database = current_database()
	AND NOT mcpsql_store.rules_lost();

-- This database's counters in shared memory.
CREATE FUNCTION mcpsql_store.usage() RETURNS TABLE (key_name name, tool name,
	calls bigint, unsaved_calls bigint, failures bigint, total_ms float8,
	max_ms float8, last_call timestamptz)
	AS 'MODULE_PATHNAME', 'mcp_sql_usage' LANGUAGE C;
CREATE FUNCTION mcpsql_store.forget_usage(key_name name) RETURNS void
	AS 'MODULE_PATHNAME', 'mcp_sql_forget_usage' LANGUAGE C;

-- Those of all keys, which an earlier installation may have left.
SELECT mcpsql_store.forget_usage(NULL);

-- Counters go by name, which belongs to the key that took it last.
CREATE FUNCTION mcpsql_store.add_usage(names name[], calls int8[], times timestamptz[])
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	INSERT INTO mcpsql_store.key_usage AS saved
	SELECT k.id, sum(u.calls), max(u.at)
	FROM unnest(names, calls, times) AS u(name, calls, at)
	JOIN (SELECT name, max(id) AS id FROM mcpsql_store.api_key GROUP BY name) k USING (name)
	GROUP BY k.id ORDER BY k.id
	ON CONFLICT (key_id) DO UPDATE SET calls = saved.calls + excluded.calls,
		last_used_at = greatest(saved.last_used_at, excluded.last_used_at)
$$;

CREATE VIEW mcpsql.keys AS
SELECT k.name, coalesce(r.rolname, k.given_role) AS role,
	CASE WHEN k.revoked_at IS NOT NULL THEN 'revoked'
		WHEN k.expires_at <= statement_timestamp() THEN 'expired'
		WHEN k.database <> current_database() THEN 'not adopted'
		WHEN (SELECT mcpsql_store.rules_lost()) THEN 'rules missing'
		WHEN r.oid IS NULL THEN 'role missing'
		WHEN r.rolsuper THEN 'role is superuser'
		ELSE 'active' END AS status,
	k.tools,
	CASE WHEN k.tables_given IS NOT NULL THEN ARRAY(
		SELECT coalesce(quote_ident(l.schema_name) || '.*',
			(pg_identify_object('pg_catalog.pg_class'::regclass, l.relation, 0)).identity) COLLATE "C"
		FROM mcpsql_store.key_object l
		WHERE l.key_id = k.id AND l.routine IS NULL ORDER BY 1) END AS tables,
	(SELECT array_agg(l.routine ORDER BY l.routine COLLATE "C") FROM mcpsql_store.key_object l
		WHERE l.key_id = k.id AND l.routine IS NOT NULL) AS functions,
	coalesce(k.approval, 'confirm') AS approval, k.max_rows, k.max_result_size, k.timeout,
	k.max_write_rows, k.allow_full_table IS TRUE AS allow_full_table, k.rate_limit,
	k.max_concurrency, k.max_cost, k.settings, k.claims, k.expires_at, k.networks,
	k.anonymous IS TRUE AS anonymous, k.unmasked IS TRUE AS unmasked,
	k.created_at, k.revoked_at,
	CASE WHEN k.revoked_at IS NULL AND k.old_hash_expires_at > statement_timestamp()
		THEN k.old_hash_expires_at END AS grace_ends_at,
	coalesce(saved.calls, 0) + coalesce(fresh.calls, 0) AS calls,
	greatest(saved.last_used_at, fresh.last_call) AS last_used_at
FROM (SELECT *, id = max(id) OVER (PARTITION BY name) AS newest FROM mcpsql_store.api_key) k
LEFT JOIN pg_catalog.pg_authid r ON r.oid = k.role::oid
LEFT JOIN mcpsql_store.key_usage saved ON saved.key_id = k.id
LEFT JOIN (
	SELECT key_name, sum(unsaved_calls)::bigint AS calls, max(last_call) AS last_call
	FROM mcpsql_store.usage() GROUP BY key_name) fresh
	ON fresh.key_name = k.name AND k.newest;
COMMENT ON VIEW mcpsql.keys IS 'every key with its options and use, and no secret';
