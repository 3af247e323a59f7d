-- get_schemas, get_tables and get_columns show what a key can use, as it is now.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION pg_temp.ask(key text, tool text, VARIADIC arguments text[] DEFAULT '{}')
RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(replace(block ->> 'text', '},{', E'},\n{'), E'\n')
	FROM jsonb_array_elements(mcpsql.call(key, tool, jsonb_object(arguments)) -> 'content') block
$$;

CREATE ROLE regress_mcp_reader;
CREATE ROLE regress_mcp_clerk;
CREATE ROLE regress_mcp_group;
CREATE SCHEMA shop;
CREATE SCHEMA "Ops";
CREATE SCHEMA vault;
CREATE TYPE shop.mood AS ENUM ('glad', 'it''s fine');
ALTER TYPE shop.mood ADD VALUE 'sad' BEFORE 'glad';
CREATE TABLE vault.agents (id int PRIMARY KEY);
CREATE TABLE shop.customers (id int PRIMARY KEY, name varchar(40), moods shop.mood[],
	salary numeric(8, 2), agent_id int REFERENCES vault.agents, agent vault.agents);
CREATE TABLE shop.orders (year int, id int, customer_id int REFERENCES shop.customers,
	PRIMARY KEY (id, year));
CREATE TABLE shop.invoices (order_year int, order_id int, UNIQUE (order_id, order_year),
	CONSTRAINT billed FOREIGN KEY (order_year, order_id) REFERENCES shop.orders (year, id));
CREATE VIEW shop.names AS SELECT name FROM shop.customers;
CREATE MATERIALIZED VIEW shop.totals AS SELECT 1 AS n;
CREATE FOREIGN DATA WRAPPER regress_mcp_wrapper;
CREATE SERVER regress_mcp_server FOREIGN DATA WRAPPER regress_mcp_wrapper;
CREATE FOREIGN TABLE shop.remote (n int) SERVER regress_mcp_server;
CREATE SEQUENCE shop.counter;
CREATE TABLE "Ops"."Line.Item" ("Id" int PRIMARY KEY, "order" text);
CREATE TABLE "Ops"."a, (b)" ("say ""hi""" int);
COMMENT ON TABLE shop.customers IS 'People who buy';
COMMENT ON COLUMN shop.customers.name IS 'As on the "card".';
GRANT USAGE ON SCHEMA shop, "Ops" TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA shop, "Ops", vault TO regress_mcp_reader;
GRANT SELECT ON shop.counter TO regress_mcp_reader;
GRANT SELECT (name), UPDATE (moods) ON shop.customers TO regress_mcp_clerk;
GRANT SELECT (id, customer_id) ON shop.orders TO regress_mcp_clerk;
SELECT count(mcpsql.create_key(name, role, tables => tables)) FROM (VALUES
	('reader', 'regress_mcp_reader', NULL::text[]), ('clerk', 'regress_mcp_clerk', NULL),
	('listed', 'regress_mcp_reader', '{shop.orders}')) AS k(name, role, tables);

-- every kind of table, in order; a schema needs USAGE
SELECT pg_temp.ask('reader', 'get_schemas');
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'shop');
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'vault');
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'pg_catalog');
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'pg_catalog', 'tableName', 'pg_class');

-- SELECT alone shows keys; neither a foreign key nor a type names a hidden table
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'shop', 'tableName', 'customers');
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'shop', 'tableName', 'orders');

-- column grants and table lists narrow all of it, also for keys of one role
SELECT pg_temp.ask('clerk', 'get_tables', 'schemaName', 'shop');
SELECT pg_temp.ask('clerk', 'get_columns', 'schemaName', 'shop', 'tableName', 'customers');
SELECT pg_temp.ask('clerk', 'get_columns', 'schemaName', 'shop', 'tableName', 'orders');
SELECT pg_temp.ask('listed', 'get_schemas');
SELECT pg_temp.ask('listed', 'get_columns', 'schemaName', 'shop', 'tableName', 'orders');

-- a table that the key lacks answers like one that does not exist
SELECT pg_temp.ask(key, 'get_columns', 'schemaName', 'shop', 'tableName', name)
FROM unnest('{listed,clerk}'::text[]) key, unnest('{invoices,nothing}'::text[]) name;

-- names are taken as printed, and as models mangle them
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'Ops');
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'Ops', 'tableName', '"a, (b)"');
SELECT DISTINCT pg_temp.ask('reader', 'get_columns', 'schemaName', s, 'tableName', t) FROM (VALUES
	('Ops', 'Line.Item'), ('"Ops"', '"Line.Item"'), (' ops ', 'LINE.ITEM'),
	('Ops', '"Ops"."Line.Item"'), (NULL, '"Ops"."Line.Item"'), ('', 'line.item')) AS n(s, t);
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'shpo');
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'Ops', 'tableName', 'order');
SELECT pg_temp.ask('reader', 'get_tables');
SELECT pg_temp.ask('reader', 'get_columns', 'schema', 'Ops', 'tableName', 'orders');
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', '"', 'tableName', '"".');
SELECT left(pg_temp.ask('reader', 'get_columns', 'tableName', repeat('é', 100000)), 50);

-- of two names that differ only in case, a third spelling picks neither
CREATE TABLE "Ops".twin (lower int);
CREATE TABLE "Ops"."Twin" (upper int);
GRANT SELECT ON "Ops".twin, "Ops"."Twin" TO regress_mcp_reader;
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'Ops', 'tableName', t)
FROM unnest('{twin,Twin,TWIN}'::text[]) t;

-- SQL that misses a name is offered the nearest that the key can see
SELECT pg_temp.ask('reader', 'execute_query_sql', 'sql', sql) FROM unnest(ARRAY[
	'TABLE shop.custmers', 'TABLE orders', 'TABLE Ops."Line.Item"', 'TABLE agents',
	$$SELECT 'é', nmae FROM shop.customers$$, 'SELECT Id FROM "Ops"."Line.Item"',
	'SELECT c.year FROM shop.customers c, shop.orders o',
	'WITH w AS (SELECT customerid AS x FROM shop.orders) TABLE w',
	'SELECT FROM shop.orders, (SELECT year) AS inside',
	'SELECT zzz FROM shop.orders']) sql;
SELECT pg_temp.ask('clerk', 'execute_query_sql', 'sql', 'SELECT salry FROM shop.customers');
SELECT pg_temp.ask('listed', 'execute_query_sql', 'sql', 'TABLE shop.custmers');

-- partitions show as their parent, unless only they can be used
CREATE TABLE shop.events (day int PRIMARY KEY, customer_id int REFERENCES shop.customers)
	PARTITION BY LIST (day);
CREATE TABLE shop.events_1 PARTITION OF shop.events FOR VALUES IN (1);
CREATE TABLE shop.events_2 PARTITION OF shop.events FOR VALUES IN (2);
CREATE TABLE shop.alerts (day int REFERENCES shop.events);
GRANT SELECT ON ALL TABLES IN SCHEMA shop TO regress_mcp_reader;
GRANT SELECT ON shop.events_2 TO regress_mcp_clerk;
SELECT pg_temp.ask(key, 'get_tables', 'schemaName', 'shop') FROM unnest('{reader,clerk}'::text[]) key;
SELECT pg_temp.ask('reader', 'get_columns', 'schemaName', 'shop', 'tableName', t)
FROM unnest('{events,events_1,alerts}'::text[]) t;

-- foreign keys that were put on each partition show once, on the parent, at both ends
CREATE TABLE shop.fees (day int, alert int) PARTITION BY LIST (day);
CREATE TABLE shop.fees_1 (alert int REFERENCES "Ops"."Line.Item", day int);
CREATE TABLE shop.fees_2 (day int, alert int REFERENCES "Ops"."Line.Item");
ALTER TABLE shop.fees ATTACH PARTITION shop.fees_1 FOR VALUES IN (1);
ALTER TABLE shop.fees ATTACH PARTITION shop.fees_2 FOR VALUES IN (2);
GRANT SELECT ON shop.fees TO regress_mcp_reader;
SELECT pg_temp.ask('reader', 'get_columns', 'tableName', t) FROM unnest('{fees,Line.Item}'::text[]) t;
DROP TABLE shop.alerts, shop.events, shop.fees;

-- each change shows in the next call
CREATE VIEW pg_temp.seen AS SELECT pg_temp.ask('clerk', 'get_tables', 'schemaName', 'shop') AS tables,
	ARRAY(SELECT concat_ws(' ', c ->> 'Name', c ->> 'Type', nullif(c ->> 'Description', ''))
		FROM json_array_elements(pg_temp.ask('clerk', 'get_columns', 'tableName', 'customers')::json) c);
TABLE pg_temp.seen;
CREATE TABLE shop.fresh ();
GRANT DELETE ON shop.fresh TO regress_mcp_group;
GRANT regress_mcp_group TO regress_mcp_clerk;
TABLE pg_temp.seen;
REVOKE regress_mcp_group FROM regress_mcp_clerk;
TABLE pg_temp.seen;
ALTER TYPE shop.mood RENAME VALUE 'sad' TO 'blue';
TABLE pg_temp.seen;
ALTER TYPE shop.mood RENAME TO feeling;
TABLE pg_temp.seen;
REVOKE UPDATE (moods) ON shop.customers FROM regress_mcp_clerk;
TABLE pg_temp.seen;
COMMENT ON COLUMN shop.customers.name IS NULL;
TABLE pg_temp.seen;
GRANT SELECT (id) ON shop.customers TO regress_mcp_clerk;
TABLE pg_temp.seen;
ALTER TABLE shop.orders DROP CONSTRAINT orders_customer_id_fkey;
TABLE pg_temp.seen;
SELECT mcpsql.set_entity('shop.orders', exposed => false);
TABLE pg_temp.seen;
SELECT mcpsql.alter_key('clerk', role => 'regress_mcp_reader', tables => '{shop.customers,shop.names}');
TABLE pg_temp.seen;
REVOKE USAGE ON SCHEMA shop FROM PUBLIC;
SELECT pg_temp.ask('clerk', 'get_schemas');

-- a list that fits exactly has no notice; one byte less pages it
SELECT mcpsql.alter_key('reader', max_result_size => 31);
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'Ops');
SELECT mcpsql.alter_key('reader', max_result_size => 30);
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'Ops');
SELECT pg_temp.ask('reader', 'get_tables', 'schemaName', 'Ops', 'after', '"a, (b)"');
SELECT pg_temp.ask('reader', 'get_columns', 'tableName', 'Line.Item');

-- a description that fits no page does not block those after it
SELECT mcpsql.alter_key('reader', max_result_size => 120);
DO $$ BEGIN EXECUTE format('COMMENT ON COLUMN "Ops"."Line.Item"."Id" IS %L', repeat('x', 200)); END $$;
SELECT pg_temp.ask('reader', 'get_columns', 'tableName', 'Line.Item');
SELECT pg_temp.ask('reader', 'get_columns', 'tableName', 'Line.Item', 'after', 'Id');
SELECT pg_temp.ask('reader', 'get_columns', 'tableName', 'Line.Item', 'after', 'gone');

SET client_min_messages = warning;
DROP VIEW pg_temp.seen;
DROP EXTENSION mcpsql;
DROP SCHEMA shop, "Ops", vault CASCADE;
DROP FOREIGN DATA WRAPPER regress_mcp_wrapper CASCADE;
DROP ROLE regress_mcp_reader, regress_mcp_clerk, regress_mcp_group;
