-- execute_entity, and routines as tools of their own.
CREATE EXTENSION mcpsql;
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/records.psql

CREATE TABLE stock (id int PRIMARY KEY, qty int);
INSERT INTO stock VALUES (1, 5), (2, 7), (3, 9);
GRANT ALL ON stock TO regress_mcp_agent;
CREATE FUNCTION greet(name text, greeting text DEFAULT 'Hello', mark text DEFAULT '!') RETURNS text
	LANGUAGE sql IMMUTABLE RETURN greeting || ' ' || name || mark;
COMMENT ON FUNCTION greet IS 'Says hello';
CREATE FUNCTION divide(a int, OUT quotient int, b int, OUT rest int) LANGUAGE sql IMMUTABLE AS 'SELECT a / b, a % b';
CREATE FUNCTION total(scale int DEFAULT 1, VARIADIC n numeric[] DEFAULT '{}') RETURNS numeric
	LANGUAGE sql IMMUTABLE AS 'SELECT scale * sum(x) FROM unnest(n) x';
CREATE FUNCTION above(least_qty int) RETURNS TABLE (id int) LANGUAGE sql STABLE
	AS 'SELECT id FROM shop.stock WHERE qty > least_qty ORDER BY 1';
CREATE FUNCTION pair(int DEFAULT 1, int DEFAULT 2) RETURNS int[] LANGUAGE sql IMMUTABLE RETURN ARRAY[$1, $2];
CREATE FUNCTION twice(x int) RETURNS int LANGUAGE sql IMMUTABLE RETURN x * 2;
CREATE FUNCTION twice(x text) RETURNS text LANGUAGE sql IMMUTABLE RETURN x || x;
CREATE FUNCTION clear() RETURNS void LANGUAGE sql AS 'UPDATE shop.stock SET qty = 0 WHERE id = 3';
CREATE PROCEDURE "TakeStock"(item int, OUT remaining int, INOUT amount int DEFAULT 1) LANGUAGE sql
	AS 'UPDATE shop.stock SET qty = qty - amount WHERE id = item RETURNING qty, amount';
CREATE PROCEDURE peek(OUT n bigint) LANGUAGE sql AS 'SELECT count(*) FROM shop.stock';
CREATE FUNCTION same(anyelement) RETURNS anyelement LANGUAGE sql AS 'SELECT $1';
SELECT mcpsql.create_key('k', 'regress_mcp_agent', tools => '{*}', approval => 'none') IS NOT NULL;
SELECT mcpsql.create_key('reader', 'regress_mcp_agent', max_rows => 2) IS NOT NULL;
SELECT mcpsql.create_key('careful', 'regress_mcp_agent', tools => '{execute_entity}') IS NOT NULL;
CREATE FUNCTION pg_temp.run(entity text, parameters jsonb DEFAULT NULL, key text DEFAULT 'k') RETURNS text LANGUAGE sql
RETURN pg_temp.ask('execute_entity', jsonb_build_object('entity', entity, 'parameters', parameters), key);

-- a routine must be registered, an overload by its signature
SELECT pg_temp.run('greet', '{"name": "Ann"}');
\set VERBOSITY terse
SELECT mcpsql.set_entity('twice');
SELECT mcpsql.set_entity('same');
SELECT count(mcpsql.set_entity(r)::text)
FROM unnest('{greet,divide,total,above,pair,twice(int),clear,"\"TakeStock\"",peek}'::text[]) r;
SELECT mcpsql.set_entity('twice(text)');
SELECT mcpsql.set_entity('twice(text)', name => 'echo');
SELECT jsonb_path_query(pg_temp.result('describe_entities',
	'{"entities": "greet, divide, above, TakeStock, clear"}', 'reader'), '$.entities[*]');

-- defaults, names, outputs, variadic and set-returning forms
SELECT pg_temp.run(e, p::jsonb) FROM (VALUES
	('greet', '{"name": "it''s"}'), ('GREET', '{"Mark": "?", "name": "Ann"}'),
	('greet', '{"name": "Ann", "mark": null}'), ('divide', '{"a": "7", "b": 2}'),
	('total', '{"scale": 2, "n": [1, 0.000000000000000000000000000001]}'),
	('total', NULL), ('above', '{"least_qty": 5}'), ('pair', '{"arg1": 5}'),
	('twice', '{"x": "4"}'), ('echo', '{"x": 4}')) v(e, p);

-- mistakes
SELECT pg_temp.run(e, p::jsonb) FROM (VALUES
	('greet', '{}'), ('greet', '{"nmae": "x"}'), ('greet', '{"name": "x", "NAME": "y"}'), ('greet', '["x"]'),
	('divide', '{"a": "x", "b": 1}'), ('divide', '{"a": 1, "b": 0}'), ('pair', '{"arg2": 5}'),
	('total', '{"n": [1, 2]}'), ('stock', NULL)) v(e, p);
SELECT pg_temp.ask('read_records', '{"entity": "greet"}');
SELECT pg_temp.run('above', '{"least_qty": 0}', 'reader');

-- procedures and volatile functions are writes
SELECT pg_temp.run('TakeStock', '{"item": 1}', 'reader');
SELECT pg_temp.run('TakeStock', '{"item": 1}');
SELECT pg_temp.run('clear');
SELECT pg_temp.result('execute_entity', '{"entity": "TakeStock", "parameters": {"item": 2, "amount": 3}}', 'careful')
	#>> '{error,writeId}' AS id \gset
SELECT array_agg(qty ORDER BY id) FROM stock;
SELECT mcpsql.approve(:id);
SELECT array_agg(qty ORDER BY id) FROM stock;

-- unless marked read_only, which does not let them write
SELECT mcpsql.set_entity('peek', read_only => true), mcpsql.set_entity('clear', read_only => true);
SELECT pg_temp.run('peek', key => 'reader');
SELECT pg_temp.run('clear');

-- a routine cannot reach past the key's tables
CREATE TABLE other (id int);
GRANT SELECT ON other TO regress_mcp_agent;
SELECT mcpsql.create_key('narrow', 'regress_mcp_agent', tables => '{other}') IS NOT NULL;
SELECT pg_temp.run('peek', key => 'narrow');
SELECT pg_temp.run('above', '{"least_qty": 0}', 'narrow');

-- a tool of its own is subject to the key's list and the switches
SELECT mcpsql.set_entity('greet', custom_tool => true),
	mcpsql.set_entity('"TakeStock"', custom_tool => true, exposed => false);
SELECT pg_temp.ask('greet', '{"name": "Ann"}', 'reader');
SELECT pg_temp.ask('greet', '{"name": "Ann"}', 'careful');
SELECT pg_temp.ask('take_stock', '{"item": 1}', 'reader');
SELECT pg_temp.ask('take_stock', '{"item": 1}');
SELECT pg_temp.run('TakeStock', '{"item": 1}');
SELECT mcpsql.disable_tool('greet');
SELECT pg_temp.ask('greet', '{"name": "Ann"}');
SELECT mcpsql.enable_tool('greet');
SELECT mcpsql.set_entity('divide', name => 'ReadRecords', custom_tool => true);

-- grants and new definitions hold from the next call on
REVOKE EXECUTE ON FUNCTION greet FROM PUBLIC;
SELECT pg_temp.run('greet', '{"name": "Ann"}');
SELECT pg_temp.ask('greet', '{"name": "Ann"}');
GRANT EXECUTE ON FUNCTION greet TO regress_mcp_agent;
ALTER FUNCTION greet RENAME TO salute;
SELECT pg_temp.ask('greet', '{"name": "Ann"}', 'reader');
ALTER FUNCTION salute VOLATILE;
SELECT pg_temp.ask('greet', '{"name": "Ann"}', 'reader');
DROP FUNCTION salute;
SELECT pg_temp.ask('greet', '{"name": "Ann"}');

DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP OWNED BY regress_mcp_agent;
DROP ROLE regress_mcp_agent;
