-- Which statements execute_query_sql runs, and what it says of the others.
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
CREATE TABLE shop.stock (id int PRIMARY KEY, qty int);
INSERT INTO shop.stock VALUES (1, 5), (2, 5), (3, 7);
GRANT USAGE, CREATE ON SCHEMA shop TO regress_mcp_reader;
GRANT ALL ON shop.stock TO regress_mcp_reader;
SELECT mcpsql.create_key('k', 'regress_mcp_reader') IS NOT NULL;

-- every form of a read runs
SELECT pg_temp.ask('k', 'TABLE shop.stock');
SELECT pg_temp.ask('k', 'VALUES (1, ''a'')');
SELECT pg_temp.ask('k', '(SELECT 1 AS n) UNION ALL (SELECT 2) ORDER BY 1;');
SELECT pg_temp.ask('k', 'SELECT id FROM shop.stock ORDER BY qty FETCH FIRST 1 ROW WITH TIES');
SELECT pg_temp.ask('k', 'SELECT percentile_disc(0.75) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 4) n');
SELECT pg_temp.ask('k', $$SELECT timestamptz '2024-07-09 06:15+00' AT TIME ZONE 'Asia/Tokyo' AS t$$);
SELECT pg_temp.ask('k', E'-- why\r\n/* and how */ SELECT $q$it''s; -- drop$q$ AS t;;');
SELECT pg_temp.ask('k', 'WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r WHERE n < 3) TABLE r');
SELECT pg_temp.ask('k', 'SELECT count(*) FROM shop.stock TABLESAMPLE bernoulli (100)');
SELECT pg_temp.ask('k', 'SELECT random() < 2 AND clock_timestamp() >= now() AND gen_random_uuid() IS NOT NULL AND pg_relation_size(''shop.stock'') > 0 AS ok');
SELECT pg_temp.ask('k', 'SELECT ''x'' AS tag LIMIT 0');

-- an error gives its SQLSTATE, position and hint
SELECT mcpsql.call('k', 'execute_query_sql', '{"sql": "SELECT 7/0"}');
SELECT pg_temp.ask('k', 'SELECT id FORM shop.stock');
SELECT pg_temp.ask('k', 'SELECT lower(1)');
SELECT pg_temp.ask('k', 'SELECT $1');

-- a message that quotes a long value is shortened, and says so
SELECT right(pg_temp.ask('k', 'SELECT repeat(''x'', 100000)::int'), 50);

-- nothing else runs, not even in part
SELECT pg_temp.ask('k', '');
SELECT pg_temp.ask('k', ' ; -- nothing');
SELECT pg_temp.ask('k', 'SELECT 1; COMMIT; UPDATE shop.stock SET qty = 0');
SELECT pg_temp.ask('k', 'WITH z AS (UPDATE shop.stock SET qty = 0 RETURNING 1) SELECT count(*) FROM z');
SELECT pg_temp.ask('k', 'SELECT * FROM (WITH z AS (DELETE FROM shop.stock RETURNING 1) TABLE z) s');
SELECT pg_temp.ask('k', 'UPDATE shop.stock SET qty = 0');
SELECT pg_temp.ask('k', 'SELECT 1 INTO shop.copy UNION SELECT 2');
SELECT pg_temp.ask('k', 'SELECT * FROM shop.stock FOR UPDATE');
SELECT pg_temp.ask('k', 'SELECT * FROM (SELECT * FROM shop.stock s FOR SHARE OF s) x');
SELECT pg_temp.ask('k', 'EXPLAIN ANALYZE DELETE FROM shop.stock');
SELECT pg_temp.ask('k', 'COPY shop.stock TO STDOUT');
SELECT pg_temp.ask('k', 'SET ROLE NONE');
SELECT pg_temp.ask('k', 'DO $$ BEGIN END $$');
SELECT sum(qty), to_regclass('shop.copy') IS NULL FROM shop.stock;

-- refusals are audited, with what the statement was seen to use
SELECT pg_temp.ask('k', 'WITH s AS (TABLE shop.stock) SELECT (SELECT max(qty) FROM s)');
SELECT action, outcome, error_category, tables, contains_cte, contains_subquery, returned_rows
FROM mcpsql.audit_log WHERE statement LIKE 'WITH _ AS%' ORDER BY at;

-- arguments
SELECT mcpsql.call('k', 'execute_query_sql', '{"SQL": "SELECT 1 AS n"}');
SELECT mcpsql.call('k', 'execute_query_sql', '{"SQL": "SELECT 1", "Sql": "SELECT 2"}');
SELECT mcpsql.call('k', 'execute_query_sql', '{}');
SELECT mcpsql.call('k', 'execute_query_sql', '{"sql": 1}');
SELECT mcpsql.call('k', 'execute_query_sql', '{"query": "SELECT 1"}');

-- SQL nested past the server's stack is an error, and the next call works
SELECT left(pg_temp.ask('k', 'SELECT ' || repeat('(', 50000) || '1' || repeat(')', 50000)), 40);
SELECT left(pg_temp.ask('k', 'SELECT 1' || repeat('+1', 200000)), 44);
SELECT pg_temp.ask('k', 'SELECT 1 AS n');

SET client_min_messages = warning;
DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP ROLE regress_mcp_reader;
