/* mcpsql.doctor(): each problem with its fix. */

-- An error stops calls from being served; a warning may be intended.
CREATE TYPE mcpsql_store.finding AS (severity text, subject text, problem text, fix text);

CREATE FUNCTION mcpsql_store.server_findings() RETURNS SETOF mcpsql_store.finding
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	fix text;
	gateway record;
	wanted int;
	spare int;
BEGIN
	BEGIN
		PERFORM mcpsql_store.require_preload();
	EXCEPTION WHEN object_not_in_prerequisite_state THEN
		GET STACKED DIAGNOSTICS fix = PG_EXCEPTION_HINT;
		RETURN QUERY VALUES ('error', 'server', SQLERRM, fix);
		RETURN;
	END;

	SELECT * INTO gateway FROM mcpsql_store.gateway_status();
	IF NOT current_setting('mcpsql.enabled')::boolean THEN
		RETURN QUERY VALUES ('error', 'server', 'mcpsql is disabled',
			'Set mcpsql.enabled = on, then reload.');
	ELSIF gateway.pid IS NULL THEN
		RETURN QUERY VALUES ('error', 'server', 'the gateway is not running',
			'See the server log. If it had no worker slot, raise max_worker_processes and restart.');
	ELSIF gateway.problem IS NOT NULL THEN
		RETURN QUERY VALUES ('error', 'server', gateway.problem,
			CASE WHEN gateway.problem LIKE 'could not listen%'
				THEN 'Free the address, or change mcpsql.port or mcpsql.listen_addresses and reload.'
				ELSE 'Correct the setting or file, then reload.' END);
	END IF;

	-- Parallel workers come and go; other background workers keep their slots.
	wanted := current_setting('mcpsql.max_workers');
	SELECT current_setting('max_worker_processes')::int - 1 - count(*) INTO spare
	FROM pg_stat_activity
	WHERE backend_type NOT IN ('mcpsql gateway', 'mcpsql executor', 'parallel worker',
		'archiver', 'autovacuum launcher', 'autovacuum worker', 'background writer',
		'checkpointer', 'client backend', 'io worker', 'slotsync worker', 'startup',
		'walreceiver', 'walsender', 'walsummarizer', 'walwriter');
	IF spare < wanted THEN
		RETURN QUERY VALUES (CASE WHEN spare < 1 THEN 'error' ELSE 'warning' END, 'server',
			format('there are worker slots for %s of %s executors', greatest(spare, 0), wanted),
			format('Raise max_worker_processes by %s, then restart.', wanted - spare));
	END IF;

	IF mcpsql.audit_journal_size() > 256 * 1024 * 1024 THEN
		RETURN QUERY VALUES ('warning', 'audit',
			format('the journal holds %s', pg_size_pretty(mcpsql.audit_journal_size())),
			CASE WHEN pg_is_in_recovery() THEN 'A standby cannot drain it: export it, then trim it.'
				ELSE 'See the server log for what keeps executors from draining it.' END);
	END IF;
END $$;

CREATE FUNCTION mcpsql_store.key_findings(k mcpsql_store.api_key)
RETURNS SETOF mcpsql_store.finding LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT f.severity, format('key "%s"', k.name), f.problem, f.fix
	FROM (SELECT count(*) FROM mcpsql_store.key_object
		WHERE key_id = k.id AND routine IS NULL) AS listed(tables)
	LEFT JOIN pg_roles r ON r.oid = k.role::oid,
	LATERAL (SELECT string_agg(tool, ', ' ORDER BY tool) FROM unnest(k.tools) AS tool
		WHERE tool <> '*' AND tool NOT IN (SELECT name FROM mcpsql_store.tools())) AS gone(tools),
	LATERAL (
		SELECT count(*), min(c.oid::regclass::text COLLATE "C") FROM pg_class c
		WHERE c.relrowsecurity AND NOT c.relforcerowsecurity
			AND pg_has_role(r.oid, c.relowner, 'USAGE')) AS owned(tables, first),
	LATERAL (VALUES
		(k.expires_at <= statement_timestamp(), 'warning', 'it has expired',
			'Revoke it, or give it a new expires_at with mcpsql.alter_key().'),
		(k.database <> current_database(), 'error',
			format('it was made for database "%s"', k.database),
			'Call mcpsql.adopt_keys() if it should work here.'),
		(r.oid IS NULL, 'error', format('its role "%s" is gone', k.given_role),
			'Revoke it, or give it a role with mcpsql.alter_key().'),
		(r.rolsuper, 'error', format('its role "%s" is a superuser', r.rolname),
			format('ALTER ROLE %I NOSUPERUSER;', coalesce(r.rolname, ''))),
		(NOT has_database_privilege(r.oid, current_database(), 'CONNECT'), 'error',
			format('its role "%s" cannot connect', r.rolname),
			format('GRANT CONNECT ON DATABASE %I TO %I;', current_database(), coalesce(r.rolname, ''))),
		(r.rolbypassrls, 'warning', format('its role "%s" bypasses row security', r.rolname),
			format('ALTER ROLE %I NOBYPASSRLS;', coalesce(r.rolname, ''))),
		(owned.tables > 0 AND NOT r.rolsuper, 'warning',
			format('its role "%s" bypasses row security as the owner of %s%s', r.rolname, owned.first,
				' and ' || nullif(owned.tables - 1, 0) || ' more'),
			format('ALTER TABLE %s FORCE ROW LEVEL SECURITY;', owned.first)),
		(listed.tables < k.tables_given, 'warning',
			format('%s of the %s entries in its tables are gone',
				k.tables_given - listed.tables, k.tables_given),
			'Give it its tables anew with mcpsql.alter_key().'),
		(gone.tools IS NOT NULL, 'warning', format('some of its tools are gone: %s', gone.tools),
			'Give it its tools anew with mcpsql.alter_key().'),
		(NOT mcpsql_store.key_sees_a_table(k.id), 'warning', 'it can see no table',
			'Grant its role USAGE on a schema and SELECT on its tables.')
	) AS f(applies, severity, problem, fix)
	WHERE f.applies
$$;

CREATE VIEW mcpsql_store.publication_findings (severity, subject, problem, fix) AS
SELECT 'warning', format('publication "%s"', pubname),
	'it includes the tables of mcpsql, and a subscriber that lacks them will stop',
	'Publish FOR TABLES IN SCHEMA instead of FOR ALL TABLES.'
FROM pg_catalog.pg_publication WHERE puballtables;

CREATE FUNCTION mcpsql.doctor()
RETURNS TABLE (severity text, subject text, problem text, fix text)
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
	SELECT * FROM (
		SELECT * FROM mcpsql_store.server_findings()
		UNION ALL
		SELECT f.* FROM mcpsql_store.api_key k, mcpsql_store.key_findings(k) f
		WHERE k.revoked_at IS NULL
		UNION ALL
		SELECT 'error', format('tool "%s"', name), problem,
			'Publish a corrected draft with mcpsql.alter_tool() and publish_tool(), or drop it.'
		FROM mcpsql_store.broken_tools()
		UNION ALL
		SELECT 'error', format('column %s', name), 'its mask no longer fits it',
			'Set the mask again with mcpsql.mask_column().'
		FROM mcpsql_store.broken_masks() AS name
		UNION ALL
		TABLE mcpsql_store.publication_findings
		UNION ALL
		SELECT 'error', 'rules', 'a restore lost the masks or the list of hidden tables, so no key works',
			'Restore a whole dump. Or set all rules anew in one transaction, ending with mcpsql.adopt_keys().'
		WHERE mcpsql_store.rules_lost()
		UNION ALL
		SELECT 'error', format('event trigger "%s"', evtname),
			'it is not always enabled, so rules may not follow DDL',
			format('ALTER EVENT TRIGGER %I ENABLE ALWAYS;', evtname)
		FROM pg_event_trigger
		WHERE evtfoid = 'mcpsql_store.follow_ddl'::regproc AND evtenabled <> 'A'
	) AS findings
	ORDER BY severity, subject COLLATE "C", problem COLLATE "C"
$$;
COMMENT ON FUNCTION mcpsql.doctor IS 'list each problem with its fix; no rows if all is well';
