-- A key's table list and function rules hold at any depth.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION pg_temp.ask(key text, sql text) RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(block ->> 'text', E'\n')
	FROM jsonb_array_elements(
		mcpsql.call(key, 'execute_query_sql', jsonb_build_object('sql', sql)) -> 'content') block
$$;

CREATE ROLE regress_mcp_reader;
CREATE SCHEMA shop;
CREATE TABLE shop.stock AS SELECT 1 AS id;
CREATE TABLE shop.payroll AS SELECT 1 AS id, 9000 AS salary;
CREATE VIEW shop.headcount AS SELECT count(*) FROM shop.payroll;
CREATE TABLE shop.event (id int) PARTITION BY RANGE (id);
CREATE TABLE shop.event_1 PARTITION OF shop.event DEFAULT;
CREATE TABLE shop.shift AS SELECT generate_series(1, 2) AS id;
ALTER TABLE shop.shift ENABLE ROW LEVEL SECURITY;
CREATE POLICY paid ON shop.shift USING (id IN (SELECT id FROM shop.payroll));
CREATE SEQUENCE shop.serial;

CREATE FUNCTION shop.as_sql() RETURNS int LANGUAGE sql STABLE AS 'SELECT salary FROM shop.payroll';
CREATE FUNCTION shop.inlined() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT salary FROM shop.payroll';
CREATE FUNCTION shop.folded() RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT salary FROM shop.payroll';
CREATE FUNCTION shop.as_plpgsql() RETURNS int LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT salary FROM shop.payroll); END';
CREATE FUNCTION shop.as_owner() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT shop.as_plpgsql()';
CREATE FUNCTION shop.run(sql text) RETURNS text LANGUAGE plpgsql AS
	'BEGIN EXECUTE sql; RETURN ''ran''; END';
CREATE FUNCTION shop.lock_inlined() RETURNS boolean LANGUAGE sql AS 'SELECT pg_try_advisory_lock(1)';
CREATE FUNCTION shop.lock_simple() RETURNS boolean LANGUAGE plpgsql AS
	'BEGIN RETURN pg_try_advisory_lock(1); END';
CREATE FUNCTION shop.lock_by_default(b boolean DEFAULT true) RETURNS boolean
	LANGUAGE sql STABLE AS 'SELECT pg_try_advisory_lock(1)';
CREATE FUNCTION shop.manage() RETURNS text LANGUAGE sql SECURITY DEFINER AS
	'SELECT mcpsql.revoke_key(''wide'')::text';

GRANT USAGE ON SCHEMA shop TO regress_mcp_reader;
GRANT ALL ON ALL TABLES IN SCHEMA shop TO regress_mcp_reader;
GRANT ALL ON shop.serial TO regress_mcp_reader;
GRANT pg_read_all_data TO regress_mcp_reader;
SELECT mcpsql.create_key('wide', 'regress_mcp_reader') IS NOT NULL;
SELECT mcpsql.create_key('narrow', 'regress_mcp_reader',
	tables => '{shop.stock, shop.headcount, shop.event, shop.shift}') IS NOT NULL;

-- a listed view, parent or policy brings what is under it
SELECT pg_temp.ask('narrow', 'TABLE shop.headcount');
SELECT pg_temp.ask('narrow', 'TABLE shop.event_1');
SELECT pg_temp.ask('narrow', 'TABLE shop.shift');

-- an unlisted table is refused wherever it stands, even where it is never read
SELECT pg_temp.ask('narrow', 'TABLE shop.payroll');
SELECT pg_temp.ask('narrow', 'SELECT 1 FROM shop.stock WHERE false AND EXISTS (TABLE shop.payroll)');
SELECT pg_temp.ask('narrow', 'WITH unused AS (TABLE shop.payroll) SELECT 1');
SELECT pg_temp.ask('narrow', 'SELECT relname FROM pg_class');

-- nor do errors or its row type tell which columns it has
SELECT pg_temp.ask('narrow', 'SELECT salry FROM shop.payroll');
SELECT pg_temp.ask('narrow', 'SELECT (NULL::shop.payroll).*');
SELECT pg_temp.ask('narrow', 'SELECT ((NULL::shop._payroll)[1]).*');
SELECT pg_temp.ask('narrow', 'WITH a AS (SELECT nothing FROM pg_class), pg_class AS (SELECT 1) SELECT 1');

-- nor do the functions that read the catalogs, unless the key lists them
CREATE DOMAIN shop.payslip AS shop.payroll;
SELECT pg_temp.ask('narrow', 'SELECT (NULL::shop.payslip).*');
SELECT split_part(pg_temp.ask('narrow', 'SELECT ' || call), E'\n', 1) FROM unnest(ARRAY[
	$$table_to_xmlschema('shop.payroll', true, true, '')$$, $$schema_to_xmlschema('shop', true, true, '')$$,
	$$pg_get_viewdef('shop.headcount')$$, $$pg_describe_object(1259, 'shop.payroll'::regclass, 2)$$,
	$$pg_identify_object(1259, 'shop.payroll'::regclass, 2)$$, $$col_description('shop.payroll'::regclass, 2)$$,
	$$to_json(record_in('(,)', 'shop.payroll'::regtype, -1))$$, 'count(*) FROM pg_stat_get_activity(NULL)',
	$$shop.run('SELECT pg_get_constraintdef(0)')$$, $$('{1}' || left(now()::text, 0))::int[] AS a$$]) call;
SELECT FROM mcpsql.create_key('curious', 'regress_mcp_reader', tables => '{shop.stock}', functions => '{pg_describe_object}');
SELECT pg_temp.ask(key, $$SELECT pg_describe_object(1259, 'shop.payroll'::regclass, 2)$$)
FROM unnest('{wide,curious}'::text[]) key;

-- a CTE may have the name of an unlisted table
SELECT pg_temp.ask('narrow', 'WITH pg_class AS (SELECT 1 AS n), b AS (TABLE pg_class) TABLE b');

-- functions work for one key and not for the other, also with their plans cached
SELECT pg_temp.ask(key, 'SELECT * FROM ' || call || ' f')
FROM unnest('{shop.as_sql(), shop.inlined(), shop.folded(), shop.as_plpgsql()}'::text[]) call,
	LATERAL unnest(ARRAY['wide', 'narrow', left(call, 0) || 'wide']) key;
SELECT pg_temp.ask('narrow', $$SELECT table_to_xml('shop.payroll', true, true, '')$$);
SELECT pg_temp.ask('narrow', $$SELECT query_to_xml('TABLE shop.payroll', true, true, '')$$);
SELECT pg_temp.ask('narrow', $$SELECT shop.run('SELECT FROM shop.headcount')$$);

-- SECURITY DEFINER is the DBA's own door, and closes again
SELECT pg_temp.ask('narrow', 'SELECT shop.as_owner()');
SELECT pg_temp.ask('narrow', 'SELECT shop.as_owner(), shop.as_plpgsql()');

-- the audit names the table that the agent was not told of
SELECT DISTINCT tables FROM mcpsql.audit_log
WHERE outcome = 'denied' AND statement LIKE '%inlined()%';

-- some tables are closed to every key, whatever its role may read
SELECT pg_temp.ask('wide', 'SELECT FROM ' || name)
FROM unnest('{pg_stats, pg_statistic, pg_stats_ext, pg_authid, pg_shadow, mcpsql.keys,
	mcpsql_store.api_key}'::text[]) name;
SELECT pg_temp.ask('wide', $$SELECT shop.run('TABLE mcpsql_store.api_key')$$);
SELECT pg_temp.ask('wide', $$SELECT mcpsql.revoke_key('narrow')$$);
SELECT pg_temp.ask('wide', 'SELECT shop.manage()');

-- functions with effects are refused, at any depth
SELECT pg_temp.ask('wide', 'SELECT ' || call)
FROM unnest(ARRAY['setval(''shop.serial'', 9)', 'nextval(''shop.serial'')', 'lo_create(0)',
	'pg_advisory_lock(1)', 'set_config(''app.x'', ''1'', false)', 'pg_sleep(0)',
	'pg_cancel_backend(0)', 'shop.lock_inlined()', 'shop.lock_simple()', 'shop.lock_by_default()',
	'shop.run(''SELECT lo_create(0)'')']) call;
SELECT (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'),
	(SELECT count(*) FROM pg_largeobject_metadata), (SELECT is_called FROM shop.serial);

-- and so are writes
SELECT pg_temp.ask('wide', $$SELECT shop.run('DELETE FROM shop.stock')$$);
SELECT pg_temp.ask('wide', $$SELECT shop.run('RESET transaction_read_only; DELETE FROM shop.stock')$$);

-- a granted function runs, and what it took is gone after the call
SELECT mcpsql.create_key('locker', 'regress_mcp_reader', functions => '{pg_try_advisory_lock}') IS NOT NULL;
SELECT pg_temp.ask('locker', 'SELECT shop.lock_simple()');
SELECT count(*) FROM pg_locks WHERE locktype = 'advisory';
SELECT pg_temp.ask('wide', $$SELECT shop.run('PREPARE p AS SELECT 1')$$) FROM generate_series(1, 2);

-- Parallel workers obey the same rules.  With the leader idle, they do all the work.
CREATE TABLE shop.big WITH (parallel_workers = 2) AS SELECT generate_series(1, 1000) AS id;
CREATE FUNCTION shop.peek(int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE AS
	'BEGIN RETURN (SELECT salary FROM shop.payroll); END';
CREATE FUNCTION shop.process(int) RETURNS int LANGUAGE plpgsql PARALLEL SAFE AS
	'BEGIN RETURN (SELECT count(*) FROM pg_stat_get_activity(pg_backend_pid()) WHERE leader_pid IS NOT NULL); END';
ALTER FUNCTION shop.process SECURITY DEFINER;
ALTER ROLE regress_mcp_reader SET parallel_setup_cost = 0;
ALTER ROLE regress_mcp_reader SET parallel_tuple_cost = 0;
ALTER ROLE regress_mcp_reader SET parallel_leader_participation = off;
SELECT mcpsql.create_key('parallel', 'regress_mcp_reader', tables => '{shop.big}',
	claims => '{"team": "a \"b\" <>"}') IS NOT NULL;
SELECT pg_temp.ask('parallel', $$SELECT min(shop.process(id)) AS in_worker,
	min(mcpsql.claim('team') || left(id::text, 0)) AS team FROM shop.big$$);
SELECT pg_temp.ask('parallel', 'SELECT max(shop.peek(id)) FROM shop.big');
SELECT pg_temp.ask('wide', 'SELECT max(shop.peek(id)) FROM shop.big');

-- the setting that carries the rules to them is nobody's to set
SET mcpsql.sandbox_rules = 'x';

SET client_min_messages = warning;
DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP ROLE regress_mcp_reader;
