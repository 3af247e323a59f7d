-- A statement that is repeated with other literals gives what a new one would.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
SET client_min_messages = error;

-- Asks often enough for the statement to be kept, and returns each distinct answer.
CREATE FUNCTION pg_temp.ask(sql text, key text DEFAULT 'k') RETURNS SETOF text LANGUAGE sql AS $$
	SELECT DISTINCT mcpsql.call(key, 'execute_query_sql', jsonb_build_object('sql', sql))
		#>> '{content,0,text}'
	FROM generate_series(1, 5)
$$;

CREATE ROLE regress_mcp_reader;
CREATE SCHEMA shop;
CREATE SCHEMA annex;
CREATE TABLE shop.item AS SELECT n::bigint AS id, 'item ' || n AS name, n / 4.0 AS price,
	date '2024-01-01' + n AS day FROM generate_series(1, 5000) n;
ALTER TABLE shop.item ADD PRIMARY KEY (id), ADD UNIQUE (name);
CREATE TABLE annex.item AS SELECT '1' AS id, 'in the annex' AS name;
ANALYZE shop.item;
GRANT USAGE ON SCHEMA shop, annex TO regress_mcp_reader;
GRANT SELECT ON shop.item, annex.item TO regress_mcp_reader;
ALTER ROLE regress_mcp_reader SET search_path = shop;
SELECT mcpsql.create_key('k', 'regress_mcp_reader', rate_limit => 1000000) IS NOT NULL;

-- random literals in many places agree with the server's own answer
CREATE FUNCTION pg_temp.direct(sql text) RETURNS jsonb LANGUAGE plpgsql SET search_path = shop AS $$
DECLARE
	answer jsonb;
BEGIN
	EXECUTE format('SELECT coalesce(jsonb_agg(q), ''[]'') FROM (%s) q', sql) INTO answer;
	RETURN answer;
END $$;
SELECT setseed(0.25);
CREATE TEMP TABLE sample AS
SELECT format(pattern, (random() * 9)::int, (random() * 9)::int, (random() * 2)::int + 1) AS sql
FROM unnest(ARRAY[
	'SELECT * FROM item WHERE id = %s',
	'SELECT * FROM item WHERE id = -%s + 9',
	'SELECT id FROM item WHERE id = %s AND (id / 0 = coalesce(1, 1 / 0) OR 1 = 1)',
	'SELECT id FROM item WHERE name = ''item %s''',
	'SELECT id FROM item WHERE price = %s.25 OR id = %s00000000000',
	'SELECT id FROM item WHERE id = %1$s0000000000000000000%3$s - %1$s00000000000000000000',
	'SELECT id FROM item WHERE id BETWEEN SYMMETRIC %s AND %s ORDER BY 1 LIMIT %s',
	'SELECT id FROM item WHERE id BETWEEN %s AND %s ORDER BY 1',
	'SELECT id FROM item WHERE id > ''%s'' AND id >= %3$s AND id < 1%2$s AND price > 0.%3$s ORDER BY 1 DESC',
	'SELECT count(*) FROM item WHERE id >= -922337203685477580%3$s AND id <= 922337203685477580%3$s',
	'SELECT b.id FROM item a JOIN item b ON b.name = a.name WHERE a.id BETWEEN %s AND %s ORDER BY 1',
	'SELECT id FROM item WHERE id < 9 AND %s BETWEEN id AND coalesce(%s, 0) ORDER BY 1',
	'SELECT id FROM item WHERE id < 9 AND ''%s'' IN (id, price, name::varchar(%3$s)) ORDER BY 1',
	'SELECT id, -id AS minus, id %% 2 + id / 100.0 AS odd FROM item WHERE id IN (%s, %s) ORDER BY %s',
	'SELECT id + %1$s AS n FROM item WHERE id = %2$s GROUP BY id + %1$s',
	'SELECT id FROM item WHERE day = date ''2024-01-1%s'' + interval ''%s'' day',
	'SELECT id FROM item WHERE id < 30 AND name LIKE ''item %s%%'' ORDER BY 1',
	'SELECT id FROM item WHERE id = (SELECT max(id) FROM item WHERE id < %s) + %s',
	'SELECT b.id FROM item a JOIN item b ON b.id = a.id + %3$s WHERE a.id = %1$s',
	'SELECT %s AS n UNION ALL SELECT id FROM item WHERE id = %s']) pattern,
	generate_series(1, 30);
SELECT count(*), string_agg(sql, E'\n') FILTER (WHERE pg_temp.direct(sql) IS DISTINCT FROM (
	mcpsql.call('k', 'execute_query_sql', jsonb_build_object('sql', sql)) #>> '{content,0,text}')::jsonb)
FROM sample;

-- The rows are stored backwards, so the first one shows which scan found it:
-- the plan for a short range serves no wider one.
CREATE TABLE shop.backwards AS SELECT n AS id, 'a' AS filler FROM generate_series(5000, 1, -1) n;
ALTER TABLE shop.backwards ADD PRIMARY KEY (id);
ANALYZE shop.backwards;
GRANT SELECT ON shop.backwards TO regress_mcp_reader;
SELECT mcpsql.create_key('first_row', 'regress_mcp_reader', max_rows => 1) IS NOT NULL;
SELECT pg_temp.ask('SELECT * FROM backwards WHERE id BETWEEN 11 AND 20', 'first_row');
SELECT pg_temp.ask('SELECT * FROM backwards WHERE id BETWEEN 31 AND 35', 'first_row');
SELECT pg_temp.ask('SELECT * FROM backwards WHERE id BETWEEN 11 AND 4990', 'first_row');

-- nor one whose width overflows
SELECT pg_temp.ask('SELECT * FROM backwards WHERE id BETWEEN ''11''::int8 AND ''20''::int8', 'first_row');
SELECT pg_temp.ask('SELECT * FROM backwards WHERE id BETWEEN ''-9223372036854775807''::int8 AND ''4990''::int8', 'first_row');

-- max_cost judges each range by its own estimate, though an empty one was as wide
SELECT mcpsql.create_key('frugal', 'regress_mcp_reader', max_cost => 15) IS NOT NULL;
SELECT pg_temp.ask('SELECT max(filler) FROM backwards WHERE id BETWEEN 9000 AND 9900', 'frugal');
SELECT pg_temp.ask('SELECT max(filler) FROM backwards WHERE id BETWEEN 1000 AND 1900', 'frugal');

-- a bad literal is the same error, at its own position
SELECT pg_temp.ask('SELECT name FROM item WHERE id = ''1''');
SELECT pg_temp.ask('SELECT name   FROM item WHERE id = ''one''');

-- the clock is read anew, and so is a function that only claims to be immutable
SELECT count(*) FROM pg_temp.ask('SELECT timestamptz ''NOW'' FROM item WHERE id = 1');
CREATE FUNCTION shop.first_name() RETURNS text LANGUAGE sql IMMUTABLE
	AS 'SELECT name FROM shop.item WHERE id = 1';
SELECT pg_temp.ask('SELECT first_name() FROM item WHERE id = 2');
UPDATE shop.item SET name = 'renamed' WHERE id = 1;
SELECT pg_temp.ask('SELECT first_name() FROM item WHERE id = 2');

-- each change holds from the next call on: a column, a grant, a policy
\set one 'SELECT * FROM item WHERE id = ''1'''
SELECT pg_temp.ask(:'one');
ALTER TABLE shop.item DROP day, DROP price;
SELECT pg_temp.ask(:'one');
REVOKE SELECT ON shop.item FROM regress_mcp_reader;
SELECT pg_temp.ask(:'one');
GRANT SELECT ON shop.item TO regress_mcp_reader;
SELECT pg_temp.ask(:'one');
ALTER TABLE shop.item ENABLE ROW LEVEL SECURITY;
SELECT pg_temp.ask(:'one');

-- the role, its schemas and its settings
ALTER ROLE regress_mcp_reader BYPASSRLS;
SELECT pg_temp.ask(:'one');
REVOKE USAGE ON SCHEMA shop FROM regress_mcp_reader;
SELECT pg_temp.ask(:'one');
GRANT USAGE ON SCHEMA shop TO regress_mcp_reader;
SELECT pg_temp.ask(:'one');
ALTER ROLE regress_mcp_reader SET search_path = annex;
SELECT pg_temp.ask(:'one');

-- another key, and the key's own table list
SELECT mcpsql.create_key('narrow', 'regress_mcp_reader', tables => '{shop.item}') IS NOT NULL;
SELECT pg_temp.ask(:'one'), pg_temp.ask(:'one', 'narrow');
SELECT mcpsql.alter_key('k', tables => '{shop.item}');
SELECT pg_temp.ask(:'one');

-- a custom tool that names the time is analysed anew for each call
SELECT mcpsql.create_tool('time_is', 'The time', $$SELECT timestamptz 'now'$$);
SELECT mcpsql.publish_tool('time_is');
SELECT count(DISTINCT mcpsql.call('k', 'time_is')) FROM generate_series(1, 5);

-- every call is audited with its own text and its tables
SELECT count(*), count(DISTINCT statement) > 5, min(tables), count(tables)
FROM mcpsql.audit_log WHERE statement ~ '^SELECT \* FROM item WHERE id = \d$';

DROP EXTENSION mcpsql;
DROP SCHEMA shop, annex CASCADE;
DROP ROLE regress_mcp_reader;
