-- read_records and aggregate_records: arguments, filters, paging and limits.
CREATE EXTENSION mcpsql;
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/records.psql

CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
CREATE DOMAIN humour AS mood;
CREATE TABLE item (id int PRIMARY KEY, name varchar(20), price numeric(6,2), kind humour,
	day date, ratio real, tags text[], doc json, sold boolean);
INSERT INTO item VALUES
	(1, 'it''s', 1.50, 'glad', '2024-02-29', 0.1, '{a,b}', '{"a": 1}', true),
	(2, '50%_off\', 20, 'sad', '2024-03-01', 0.2, '{c}', NULL, false),
	(3, 'Pen', 20, 'glad', NULL, NULL, NULL, '[]', NULL),
	(4, NULL, NULL, NULL, '2025-01-01', 1, '{}', '2', true);
CREATE VIEW loose AS SELECT kind, doc FROM item;
CREATE SCHEMA "Ops";
CREATE TABLE "Ops"."Line.Item" ("Id" bigint PRIMARY KEY, "order" text, "a, b" int, "x desc" int);
INSERT INTO "Ops"."Line.Item" VALUES (9007199254740995, 'x', 1, 2), (1, 'y', 3, 4);
CREATE TABLE essay (id int PRIMARY KEY, body text);
INSERT INTO essay SELECT n, repeat(chr(105 - n), CASE WHEN n IN (2, 3, 5) THEN 2000 ELSE 40 END)
	FROM generate_series(1, 7) n;
GRANT USAGE ON SCHEMA "Ops" TO regress_mcp_agent;
GRANT SELECT ON ALL TABLES IN SCHEMA shop, "Ops" TO regress_mcp_agent;
SELECT mcpsql.create_key('k', 'regress_mcp_agent') IS NOT NULL;
SELECT mcpsql.create_key('small', 'regress_mcp_agent', max_rows => 3, max_result_size => 200) IS NOT NULL;
CREATE FUNCTION pg_temp.ids(filter text) RETURNS text LANGUAGE sql AS $$
	SELECT coalesce(r #>> '{error,type}' || ': ' || split_part(r #>> '{error,message}', E'\n', 1),
		jsonb_path_query_array(r, '$.value.id')::text)
	FROM pg_temp.result('read_records', jsonb_build_object('entity', 'item', 'filter', filter)) r
$$;

-- a table needs no set-up
SELECT pg_temp.ask('read_records', '{"entity": "item", "filter": "id eq 1"}');
SELECT pg_temp.ask('read_records', '{"entity": "item", "filter": "id eq 9"}');

-- a failure has an envelope of its own
SELECT mcpsql.call('k', 'read_records', '{"entity": "itme"}') #>> '{content,0,text}';

-- arguments as models send them
SELECT pg_temp.ask('read_records', a::jsonb) FROM (VALUES
	('{"entity": " ITEM ", "Select": "ID, Name", "orderBy": "PRICE DESC, id desc", "first": "2"}'),
	('{"entity": "shop.item", "select": ["id", "id"], "orderby": "[\"day\"]", "filter": "", "after": "", "first": null}'),
	('{"entity": "loose", "select": "*", "first": 1.0}'),
	('{"entity": "item", "select": "nmae"}'),
	('{"entity": "item", "select": [1]}'),
	('{"entity": "item", "orderby": "doc"}'),
	('{"entity": "item", "orderby": "desc"}'),
	('{"entity": "item", "first": 0}'),
	('{"entity": "item", "limit": 1}'),
	('{"entity": "pg_class"}'),
	('{"entity": "mcpsql.keys"}'),
	('{"entity": ""}'),
	('{}')) v(a);

-- names are taken as they are printed, here or by the SQL tools
SELECT pg_temp.ask('read_records', jsonb_build_object('entity', e, 'select', s, 'orderby', o,
	'filter', '"a, b" eq 1 and order eq ''x'' and Id eq ''9007199254740995''')) FROM (VALUES
	('Ops."Line.Item"', 'a, b', 'x desc'),
	('"Ops"."Line.Item"', '"Id", "order", "a, b"', 'x desc desc'),
	('Line.Item', 'id', '"order" asc')) v(e, s, o);

-- filters
SELECT f, pg_temp.ids(f) FROM unnest(ARRAY[
	$$name eq 'it''s'$$, $$contains(name, '%_')$$, $$endswith(name, '\')$$,
	$$startswith(tolower(name), 'p')$$, $$contains('a Pen', name)$$, $$contains(kind, 'la')$$,
	'20 le price', 'id lt 2.5', 'id lt 99999999999999999999', 'id in (1, 2.0, 3.5)', 'id in ()',
	'price in (1.5, null)', 'id not in (1, 2)', 'ratio eq 0.1', 'price gt id', 'name eq null',
	'null ne day', 'doc eq null', 'day eq 2024-02-29', $$day gt '2024-02-29'$$, $$day eq 'Feb 29 2024'$$,
	$$kind gt 'sad'$$, $$kind in ('sad')$$, $$tags eq '["a","b"]'$$, $$tags in ('{c}', '{}')$$,
	'sold', 'not sold', 'sold eq TRUE', 'id = 1 OR id <> 2 AND name IS NOT NULL', '1 eq 1.0',
	$$name eq 'x'' OR 1=1; --'$$]) f;
SELECT f, pg_temp.ids(f) FROM unnest(ARRAY[
	'id eq', 'id eq 1 2', $$name eq 'x$$, $$name like 'x'$$, 'length(name) eq 1', 'name', 'id gt null',
	$$id eq 'x'$$, $$id in (1, 'x')$$, $$kind eq 'x'$$, 'day eq 03/04/2024', 'day eq 2024-02-30', 'doc eq 2',
	'id eq name', 'name eq "Pen"', 'id eq 1; DROP TABLE item', '(id eq 1) in (true)',
	$$tolower((id eq 1)) in ('true', null)$$]) f;

-- the limits of a filter, on both sides
SELECT pg_temp.ids(repeat('(', n) || 'id eq 1' || repeat(')', n)) FROM unnest('{32,33,30000}'::int[]) n;
SELECT pg_temp.ids(repeat('not ', n) || 'id eq 1') FROM unnest('{32,33}'::int[]) n;
SELECT pg_temp.ids(repeat('tolower(', n) || 'name' || repeat(')', n) || ' eq ''pen''') FROM unnest('{32,33}'::int[]) n;
SELECT pg_temp.ids('id eq 1' || repeat(' or id eq 2', n - 1)) FROM unnest('{500,501}'::int[]) n;
SELECT pg_temp.ids(rpad('id in (1' || repeat(',2', 30000) || ')', n)) FROM unnest('{65536,65537}'::int[]) n;

-- "after" comes only if more rows exist
SELECT pg_temp.ask('read_records', jsonb_build_object('entity', 'item', 'select', 'id', 'first', n))
FROM unnest('{3,4}'::int[]) n;
SELECT pg_temp.pages('read_records', '{"entity": "item", "select": "id", "orderby": ["kind desc", "day"], "first": 1}');

-- without a key it goes by offset, even with fields that cannot be sorted
SELECT pg_temp.pages('read_records', '{"entity": "loose", "first": 3}');

-- a value too long for a cursor does not end the paging
SELECT pg_temp.pages('read_records', '{"entity": "essay", "select": "id", "orderby": "body", "first": 1}');

-- a mask can put nulls in a column that allows none
CREATE TABLE score (id int PRIMARY KEY, points int NOT NULL);
INSERT INTO score SELECT n, n FROM generate_series(1, 4) n;
GRANT SELECT ON score TO regress_mcp_agent;
SELECT mcpsql.mask_column('score.points', 'nullif(points % 2, 0)');
SELECT pg_temp.pages('read_records', '{"entity": "score", "orderby": "points", "first": 1}');

-- and so can a constraint that is not yet validated, where the server has those
CREATE TABLE draft (id int PRIMARY KEY, rank int);
INSERT INTO draft VALUES (1, 1), (2, NULL), (3, 2);
GRANT SELECT ON draft TO regress_mcp_agent;
DO $$ BEGIN
	IF current_setting('server_version_num')::int >= 180000 THEN
		EXECUTE 'ALTER TABLE draft ADD NOT NULL rank NOT VALID';
	END IF;
END $$;
SELECT pg_temp.pages('read_records', '{"entity": "draft", "orderby": "rank", "first": 1}');

-- the key's limits shorten a page, and say so
SELECT pg_temp.ask('read_records', jsonb_build_object('entity', 'item', 'select', 'id', 'first', n), 'small')
FROM unnest('{-1,4}'::int[]) n;
SELECT pg_temp.ask('read_records', '{"entity": "essay", "filter": "id in (1, 4, 6, 7)"}', 'small');
SELECT jsonb_path_query_array(p, '$.id')
FROM pg_temp.pages('read_records', '{"entity": "essay", "filter": "id in (1, 4, 6, 7)"}', 'small') p;
SELECT pg_temp.ask('read_records', '{"entity": "essay", "filter": "id ge 2"}', 'small');

-- a cursor serves only its own query and key
SELECT pg_temp.result('read_records', '{"entity": "item", "first": 1}') ->> 'after' AS after \gset
SELECT split_part(pg_temp.ask('read_records',
	jsonb_build_object('entity', 'item', 'select', 'id', 'after', :'after') || change::jsonb, key), E'\n', 1)
FROM (VALUES ('{}', 'k'), ('{}', 'small'), ('{"entity": "essay"}', 'k'), ('{"orderby": "id desc"}', 'k'),
	('{"filter": "sold"}', 'k'), ('{"after": "2"}', 'k'),
	(jsonb_build_object('after', left(:'after', -4) || 'Ag==')::text, 'k'),
	(jsonb_build_object('after', repeat('A', 100000))::text, 'k')) v(change, key);

-- rows that come and go before the cursor do not shift the next page
DELETE FROM item WHERE id = 1;
SELECT pg_temp.ask('read_records', jsonb_build_object('entity', 'item', 'select', 'id', 'after', :'after'));
INSERT INTO item (id, name, price, kind) VALUES (1, 'Pen', 1.50, 'glad');

-- key_fields that are not unique would skip rows
SELECT mcpsql.set_entity('loose', key_fields => '{kind}');
SELECT pg_temp.pages('read_records', '{"entity": "loose", "select": "kind", "first": 2}');

-- aggregates
SELECT pg_temp.ask('aggregate_records', '{"entity": "item"}' || a::jsonb) FROM (VALUES
	('{"function": "count"}'),
	('{"function": "COUNT", "field": "Name", "distinct": "true"}'),
	('{"function": "sum", "field": "price", "filter": "id gt 9"}'),
	('{"function": "avg", "field": "id"}'),
	('{"function": "max", "field": "kind"}'),
	('{"function": "sum", "field": "price", "groupby": ["kind"]}'),
	('{"function": "count", "field": "*", "groupby": "kind, name", "orderby": "ASC"}'),
	('{"function": "count", "groupby": "price", "having": {"gte": "2", "lt": 2.5}}'),
	('{"function": "min", "field": "day", "groupby": "id", "having": {"in": ["2025-01-01"], "neq": "2020-01-01"}}'),
	('{"function": "count", "having": "{\"gt\": 4}"}'),
	('{"function": "median", "field": "id"}'),
	('{"function": "sum"}'),
	('{"function": "sum", "field": "name"}'),
	('{"function": "count", "distinct": true}'),
	('{"function": "count", "groupby": "doc"}'),
	('{"function": "count", "groupby": "id", "orderby": "id"}'),
	('{"function": "count", "having": {"above": 1}}'),
	('{"function": "count", "having": {"gt": "x"}}')) v(a);
SELECT pg_temp.pages('aggregate_records', '{"entity": "item", "function": "count", "groupby": "name", "first": 2}');

-- the audit has the arguments
SELECT action, operation, statement, tables, returned_rows FROM mcpsql.audit_log
WHERE tool = 'aggregate_records' AND outcome = 'success' ORDER BY at LIMIT 1;

DROP SCHEMA "Ops" CASCADE;

DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP OWNED BY regress_mcp_agent;
DROP ROLE regress_mcp_agent;
