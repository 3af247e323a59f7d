-- search_schema finds tables by what people call them, among those a key can see.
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
CREATE SCHEMA shop;
CREATE TABLE shop.people (id int PRIMARY KEY, "EmailAddress" text);
CREATE TABLE shop.orders (id int PRIMARY KEY, who int REFERENCES shop.people, placed date);
CREATE TABLE shop.products (sku text, size int, title text, PRIMARY KEY (sku, size));
CREATE TABLE shop.order_lines (o int REFERENCES shop.orders, p text, s int,
	FOREIGN KEY (p, s) REFERENCES shop.products);
CREATE TABLE shop."HTTPRequestLog" (n int);
CREATE TABLE shop.TaxCategory (n int);
CREATE TABLE shop."Поставщики" (n int);
CREATE TABLE shop."在庫管理" (n int);
CREATE TABLE shop.t9 (n int);
CREATE TABLE shop."where" (n int);
CREATE VIEW shop.daily_figures AS SELECT 1 AS n;
COMMENT ON TABLE shop.t9 IS 'Returned parcels, 返品された荷物';
SELECT mcpsql.describe('shop.people', 'Customers', synonyms => '{clients}');
SELECT mcpsql.add_metric('basket', 'shop.order_lines', 's', 'avg', synonyms => '{cart}');
GRANT USAGE ON SCHEMA shop TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA shop TO regress_mcp_reader;
CREATE TABLE shop.salaries (person int REFERENCES shop.people);
SELECT mcpsql.create_key('k', 'regress_mcp_reader') IS NOT NULL;
CREATE FUNCTION pg_temp.best(query text) RETURNS jsonb LANGUAGE sql AS
	$$SELECT pg_temp.ask('k', 'search_schema', 'query', query)::jsonb #> '{tables,0}'$$;

-- spellings, plurals, typos, other scripts, synonyms, comments and metrics
SELECT query, pg_temp.best(query) ->> 'table' FROM unnest(ARRAY[
	'order', 'OrderLines', 'orderlines', 'order-line', 'http requests', 'categories', 'prodcut', 'ordrs',
	'email', 'Who are our clients?', 'customer', 'parcel', 'cart', 'ПОСТАВЩИК', 'поставщиков',
	'在庫はいくつ？', '荷物', 'where', 'daily figure', 'zebra']) query;

-- a result has what the query needs, with the path between tables that do not touch
SELECT jsonb_pretty(pg_temp.ask('k', 'search_schema', 'query', 'product titles and email of customers', 'limit', '2')::jsonb);
SELECT pg_temp.best('daily');

-- the index follows grants, DDL and descriptions
SELECT pg_temp.ask('k', 'search_schema', 'query', 'salaries');
GRANT SELECT ON shop.salaries TO regress_mcp_reader;
SELECT pg_temp.ask('k', 'search_schema', 'query', 'salaries');
ALTER TABLE shop.salaries ADD bonus int;
SELECT pg_temp.best('bonus') ->> 'matches';
SELECT mcpsql.describe('shop.salaries.bonus', synonyms => '{premium}');
SELECT pg_temp.best('premium') ->> 'matches';
REVOKE SELECT ON shop.salaries FROM regress_mcp_reader;
GRANT SELECT (person) ON shop.salaries TO regress_mcp_reader;
SELECT pg_temp.ask('k', 'search_schema', 'query', 'bonus premium');

-- rows are the planner's estimate, never counted, and not told under row security
CREATE TABLE shop.visits (day int) PARTITION BY LIST (day);
CREATE TABLE shop.visits_1 PARTITION OF shop.visits FOR VALUES IN (1);
CREATE TABLE shop.visits_2 PARTITION OF shop.visits FOR VALUES IN (2);
GRANT SELECT ON shop.visits TO regress_mcp_reader;
SELECT pg_temp.best('visits') -> 'estimatedRows';
UPDATE pg_class SET reltuples = 1e7 WHERE relname IN ('visits_1', 'visits_2');
SELECT pg_temp.best('visits') -> 'estimatedRows';
ALTER TABLE shop.visits ENABLE ROW LEVEL SECURITY;
SELECT pg_temp.best('visits') -> 'estimatedRows';

-- of a wide table, the key and the matches are kept and the rest counted
SELECT format('CREATE TABLE shop.survey (%s, needle int, id int PRIMARY KEY)', string_agg('q' || n || ' int', ', '))
	AS create_survey FROM generate_series(1, 60) n \gset
:create_survey;
GRANT SELECT ON shop.survey TO regress_mcp_reader;
SELECT t -> 'columns' ?& '{needle integer,id integer}', jsonb_array_length(t -> 'columns'), t -> 'columnsNotShown'
FROM pg_temp.best('needle') t;

-- limits
SELECT pg_temp.best(rpad('orders', 2000, ' é')) ->> 'table';
SELECT pg_temp.ask('k', 'search_schema', 'query', query) FROM unnest(ARRAY[rpad('orders', 2001), ' ?! ']) query;
SELECT left(pg_temp.ask('k', 'search_schema', 'query', 'shop', 'limit', n), 60) FROM unnest('{0,25,26}'::text[]) n;
SELECT mcpsql.alter_key('k', max_result_size => 250);
SELECT pg_temp.ask('k', 'search_schema', 'query', 'orders');
SELECT mcpsql.alter_key('k', max_result_size => 50);
SELECT pg_temp.ask('k', 'search_schema', 'query', 'orders');
SELECT mcpsql.alter_key('k', max_result_size => 20);
SELECT pg_temp.ask('k', 'search_schema', 'query', 'orders');

SET client_min_messages = warning;
DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP ROLE regress_mcp_reader;
