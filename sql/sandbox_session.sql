-- A call runs as the key's role, with that role's settings, and leaves nothing.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION pg_temp.ask(key text, sql text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(block ->> 'text', E'\n')
	FROM jsonb_array_elements(
		mcpsql.call(key, 'execute_query_sql', jsonb_build_object('sql', sql)) -> 'content') block
$$;

CREATE ROLE regress_mcp_reader;
CREATE ROLE regress_mcp_other;
GRANT regress_mcp_other TO regress_mcp_reader;
CREATE SCHEMA shop;
GRANT USAGE ON SCHEMA shop TO PUBLIC;
CREATE FUNCTION shop.run(sql text) RETURNS text LANGUAGE plpgsql AS
	'BEGIN EXECUTE sql; RETURN ''ran''; END';
SELECT mcpsql.create_key('k', 'regress_mcp_reader') IS NOT NULL;
SELECT mcpsql.create_key('pinned', 'regress_mcp_reader',
	settings => '{"app.tenant": 7, "TimeZone": "Asia/Tokyo"}',
	claims => '{"team": "red", "level": 3}') IS NOT NULL;

-- the role is both the session's user and the current one, and stays so
SELECT pg_temp.ask('k', $$SELECT session_user, current_user, current_setting('is_superuser')$$);
SELECT pg_temp.ask('k', $$SELECT shop.run('SET ROLE regress_mcp_other')$$);
SELECT pg_temp.ask('k', $$SELECT shop.run('RESET SESSION AUTHORIZATION')$$);

-- the role is checked at each call
ALTER ROLE regress_mcp_reader SUPERUSER;
SELECT pg_temp.ask('k', 'SELECT 1');
ALTER ROLE regress_mcp_reader NOSUPERUSER;
REVOKE CONNECT ON DATABASE :"DBNAME" FROM PUBLIC;
SELECT pg_temp.ask('k', 'SELECT 1');
GRANT CONNECT ON DATABASE :"DBNAME" TO PUBLIC;

-- the role's settings hold from the next call on, and the key's win over them
\set zone 'SELECT current_setting(''TimeZone'') AS zone'
ALTER ROLE regress_mcp_reader SET TimeZone = 'Europe/Oslo';
SELECT pg_temp.ask('k', :'zone');
ALTER ROLE regress_mcp_reader IN DATABASE :"DBNAME" SET TimeZone = 'Africa/Lagos';
SELECT pg_temp.ask('k', :'zone');
SELECT pg_temp.ask('pinned', :'zone');

-- none wins over the sandbox
ALTER ROLE regress_mcp_reader SET session_replication_role = replica;
ALTER ROLE regress_mcp_reader SET role = regress_mcp_other;
SELECT pg_temp.ask('k', $$SELECT current_user, current_setting('session_replication_role') AS replication,
	current_setting('lock_timeout') AS lock_timeout, current_setting('temp_file_limit') AS temp_files$$);
SELECT mcpsql.create_key('bad', 'regress_mcp_reader', settings => '{"ROLE": "regress_mcp_other"}');
SELECT mcpsql.create_key('bad', 'regress_mcp_reader', settings => '{"temp_file_limit": -1}');

-- a function cannot change what the key pins; what it may change is undone
SELECT pg_temp.ask('pinned', $$SELECT shop.run('SET app.TENANT = 8')$$);
SELECT pg_temp.ask('pinned', $$SELECT shop.run('RESET ALL')$$);
SELECT pg_temp.ask('pinned', $$SELECT shop.run('SET app.note = kept')$$);
SELECT pg_temp.ask('k', $$SELECT current_setting('app.tenant') AS tenant, current_setting('app.note') AS note$$);

-- claims
SELECT pg_temp.ask(key, $$SELECT mcpsql.claim('team') AS team, mcpsql.claim('level') AS level$$)
FROM unnest('{pinned, k}'::text[]) key;
SELECT mcpsql.claim('team') IS NULL;

-- a plan that a function made for one key does not serve another
CREATE FUNCTION shop.team() RETURNS text LANGUAGE sql IMMUTABLE AS $$SELECT mcpsql.claim('team')$$;
CREATE FUNCTION shop.planned_team() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN shop.team(); END';
SELECT pg_temp.ask(key, 'SELECT shop.planned_team()') FROM unnest('{pinned, k, pinned}'::text[]) key;

-- the timeout holds, even against a function that catches the cancel
CREATE FUNCTION shop.stubborn() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	LOOP END LOOP;
EXCEPTION WHEN query_canceled THEN
	RETURN 'survived';
END $$;
SELECT mcpsql.create_key('brief', 'regress_mcp_other', timeout => '100 ms') IS NOT NULL;
SELECT pg_temp.ask('brief', 'SELECT count(*) FROM generate_series(1, 99999) a, generate_series(1, 99999) b');
SELECT pg_temp.ask('brief', 'SELECT shop.stubborn()');
SELECT DISTINCT outcome, error_category FROM mcpsql.audit_log WHERE key_name = 'brief';

-- so does the role's own, if it is shorter
ALTER ROLE regress_mcp_reader SET statement_timeout = 100;
SELECT pg_temp.ask('k', 'SELECT shop.stubborn()');

SET client_min_messages = warning;
DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP ROLE regress_mcp_reader, regress_mcp_other;
