-- Descriptions, relationships and metrics: checked, shown by rights, and following DDL.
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
CREATE ROLE regress_mcp_admin;
CREATE SCHEMA shop;
CREATE TABLE shop.customers (id int PRIMARY KEY, region text, code text);
CREATE TABLE shop.orders (id int PRIMARY KEY, customer_id int REFERENCES shop.customers,
	region text, "Code, old" text, price numeric, cost numeric, status text);
COMMENT ON TABLE shop.orders IS 'From the comment';
GRANT USAGE ON SCHEMA shop TO PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA shop TO regress_mcp_reader;
GRANT SELECT (region, "Code, old", price, status) ON shop.orders TO regress_mcp_clerk;
GRANT SELECT (region) ON shop.customers TO regress_mcp_clerk;
SELECT mcpsql.create_key('reader', 'regress_mcp_reader') IS NOT NULL;
SELECT mcpsql.create_key('clerk', 'regress_mcp_clerk') IS NOT NULL;
CREATE FUNCTION pg_temp.tables(key text) RETURNS text LANGUAGE sql AS
	$$SELECT pg_temp.ask(key, 'get_tables', 'schemaName', 'shop')$$;
CREATE FUNCTION pg_temp.described(key text, tab text) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT concat(c ->> 'Name', ': ', c ->> 'Description')
	FROM json_array_elements(pg_temp.ask(key, 'get_columns', 'tableName', tab)::json) c
	WHERE c ->> 'Description' <> ''
$$;

-- null keeps a part and an empty value clears it, which brings the comment back
SELECT mcpsql.describe('shop.orders', 'Sales', synonyms => '{deals," bookings ",deals,"",NULL}');
SELECT pg_temp.tables('reader');
SELECT mcpsql.describe(' SHOP . Orders ', description => 'One row per sale.');
SELECT pg_temp.tables('reader');
SELECT mcpsql.describe('shop.orders', '', '', '{}');
SELECT pg_temp.tables('reader'), (SELECT count(*) FROM mcpsql.descriptions);

-- names resolve as for the caller
SET search_path = shop;
SELECT mcpsql.describe('orders', 'Sales');
SELECT mcpsql.describe('orders.cost', 'Unit cost', 'What we paid', '{outlay}');
SELECT * FROM mcpsql.descriptions ORDER BY 1;
RESET search_path;
SELECT mcpsql.describe('orders', 'x');
SELECT mcpsql.describe('shop.orders.nothing', 'x');
SELECT mcpsql.describe('shop.orders_pkey', 'x');
SELECT mcpsql.describe(NULL, 'x');

-- a relationship pairs its columns in order, and replaces a foreign key on the same ones
SELECT mcpsql.add_relationship('legacy', 'shop.orders.region, shop.orders."Code, old"',
	'shop.customers.region,shop.customers.code', 'Many To Many', 'BIDIRECTIONAL');
SELECT mcpsql.add_relationship('buyer', 'shop.orders.customer_id', 'shop.customers.id');
SELECT * FROM mcpsql.relationships ORDER BY 1;
SELECT pg_temp.described('reader', 'orders');
SELECT pg_temp.described('reader', 'customers');
SELECT mcpsql.add_relationship('buyer', 'shop.orders.id', 'shop.customers.id');
SELECT mcpsql.add_relationship(' ', 'shop.orders.id', 'shop.customers.id');
SELECT mcpsql.add_relationship('r', 'shop.orders.id', 'shop.customers.id', 'some');
SELECT mcpsql.add_relationship('r', 'shop.orders.id', 'shop.customers.nothing');
SELECT mcpsql.add_relationship('r', 'shop.orders.id', NULL);
SELECT mcpsql.add_relationship('r', 'shop.orders.id,', 'shop.customers.id');
SELECT mcpsql.add_relationship('r', 'shop.orders.id, shop.orders.region', 'shop.customers.id');
SELECT mcpsql.add_relationship('r', 'shop.orders.id, shop.customers.code', 'shop.customers.id, shop.customers.code');

-- a formula keeps its spelling, apart from the names of columns
SELECT mcpsql.add_metric('revenue', 'shop.orders', 'Orders.PRICE', 'SUM', 'day',
	$$status LIKE 'price%' AND price BETWEEN 0 AND 1e6$$, 'Revenue', 'Before tax', '{turnover}');
SELECT mcpsql.add_metric('margin', 'shop.orders', $$sum(price - "cost") / sum(shop . orders . price)
	% max(U&"!006Frders" UESCAPE '!' . U&"c!006Fst" uescape '!')$$);
SELECT mcpsql.add_metric('orders', 'shop.orders', '*', 'count');
SELECT mcpsql.add_metric('regions', 'shop.customers', 'region', 'count_distinct');
SELECT * FROM mcpsql.metrics ORDER BY 1;
SELECT pg_temp.tables('reader');

-- the record tools show the same
SELECT e ->> 'description' ~ '^Display Name: Sales.*Metric revenue',
	e ->> 'fields' ~ 'Relationship buyer.*Synonyms: outlay'
FROM jsonb_path_query(pg_temp.ask('reader', 'describe_entities')::jsonb,
	'$.entities[*] ? (@.name like_regex "orders")') e;

-- it must be one expression that works on that table alone
SELECT mcpsql.add_metric('m', 'shop.orders', 'prise * 2', 'sum');
SELECT mcpsql.add_metric('m', 'shop.orders', 'status', 'sum');
SELECT mcpsql.add_metric('m', 'shop.orders', 'sum(price)', 'sum');
SELECT mcpsql.add_metric('m', 'shop.orders', 'sum(price) + cost');
SELECT mcpsql.add_metric('m', 'shop.orders', 'price', 'median');
SELECT mcpsql.add_metric('m', 'shop.orders', 'price', 'sum', filter => 'cost');
SELECT mcpsql.add_metric('m', 'shop.orders', '(SELECT count(*) FROM shop.customers)');
SELECT mcpsql.add_metric('m', 'shop.orders', 'id FROM shop.customers');
SELECT mcpsql.add_metric('m', 'shop.orders', 'price, cost');
SELECT mcpsql.add_metric('m', 'shop.orders', 'price; SELECT 1');
SELECT mcpsql.add_metric('m', 'shop.orders', '*', 'sum');
SELECT mcpsql.add_metric('m', 'shop.orders', '*');
SELECT mcpsql.add_metric('m', 'shop.orders', 'count(orders)');
SELECT mcpsql.add_metric('m', 'shop.orders', '-- nothing');
SELECT mcpsql.add_metric('m', 'shop.orders', NULL);
SELECT mcpsql.add_metric('m', NULL, 'price');
SELECT mcpsql.add_metric('orders', 'shop.orders', 'price');

-- checking a formula runs nothing with the definer's rights
CREATE FUNCTION shop.tell(int) RETURNS boolean LANGUAGE plpgsql AS
	$$BEGIN RAISE NOTICE 'checked as %', current_user; RETURN true; END$$;
CREATE DOMAIN shop.told AS int CHECK (shop.tell(VALUE));
SELECT mcpsql.grant_admin('regress_mcp_admin');
SET ROLE regress_mcp_admin;
SELECT mcpsql.add_metric('m', 'shop.orders', $$cardinality('{1}'::shop.told[])$$, 'max');
SELECT mcpsql.drop_metric('m'), mcpsql.drop_metric('m'), (SELECT count(*) FROM mcpsql.relationships),
	(SELECT count(*) FROM mcpsql.descriptions), (SELECT count(*) FROM mcpsql.metrics);
SET ROLE regress_mcp_reader;
SELECT mcpsql.describe('shop.orders', 'x');
RESET ROLE;

-- whatever needs a column that the key cannot see is left out
SELECT pg_temp.tables('clerk');
SELECT pg_temp.described('clerk', 'orders');
SELECT pg_temp.ask('clerk', 'search_schema', 'query', 'margin outlay');
SELECT pg_temp.ask('reader', 'search_schema', 'query', 'margin outlay')::json #>> '{tables,0,matches}';
GRANT SELECT (code) ON shop.customers TO regress_mcp_clerk;
SELECT pg_temp.described('clerk', 'orders');

-- all follow a rename
ALTER TABLE shop.orders RENAME price TO "List Price";
ALTER TABLE shop.orders RENAME cost TO price;
ALTER TABLE shop.customers RENAME code TO tag;
ALTER TABLE shop.orders RENAME TO sales;
SELECT pg_temp.tables('reader');
SELECT pg_temp.described('reader', 'sales');

-- and go, whole, with a column or table that they need
ALTER TABLE shop.sales DROP price;
SET session_replication_role = replica;
ALTER TABLE shop.customers DROP tag;
RESET session_replication_role;
ALTER TABLE shop.sales ADD price int;
SELECT object FROM mcpsql.descriptions UNION ALL SELECT name FROM mcpsql.relationships
UNION ALL SELECT name FROM mcpsql.metrics ORDER BY 1;
SELECT mcpsql.drop_relationship('buyer'), mcpsql.drop_relationship('buyer');
SELECT mcpsql.drop_description('shop.sales'), mcpsql.drop_description('shop.sales');
SELECT mcpsql.drop_metric('revenue');
SELECT pg_temp.tables('reader');
SELECT pg_temp.described('reader', 'sales');
SELECT mcpsql.add_relationship('last', 'shop.sales.id', 'shop.customers.id');
SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
SELECT count(*) FROM (SELECT FROM mcpsql_store.description
	UNION ALL SELECT FROM mcpsql_store.relationship UNION ALL SELECT FROM mcpsql_store.relationship_column
	UNION ALL SELECT FROM mcpsql_store.metric UNION ALL SELECT FROM mcpsql_store.metric_column) AS left_over;

DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_reader, regress_mcp_clerk, regress_mcp_admin;
