-- Keys see a column's mask wherever a read uses the column.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION pg_temp.ask(sql text, key text DEFAULT 'agent') RETURNS text LANGUAGE sql AS $$
	SELECT mcpsql.call(key, 'execute_query_sql', jsonb_build_object('sql', sql)) #>> '{content,0,text}'
$$;

CREATE ROLE regress_mcp_agent;
CREATE SCHEMA shop;
ALTER ROLE regress_mcp_agent SET search_path = shop;
SET search_path = shop;
GRANT USAGE ON SCHEMA shop TO regress_mcp_agent;
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT SELECT ON TABLES TO regress_mcp_agent;

CREATE DOMAIN card_number AS varchar(16) NOT NULL CHECK (VALUE ~ '^\d+$');
CREATE TABLE customer (id int PRIMARY KEY, gone int, email text UNIQUE, card card_number, wage int,
	yearly int GENERATED ALWAYS AS (wage * 12) STORED);
ALTER TABLE customer DROP gone;
INSERT INTO customer VALUES (1, 'zed@example.com', '4000111122223333', 30),
	(2, 'amy@example.org', '1234', 20), (3, NULL, '4000999988887777', 10);
CREATE TABLE mail (id int, address text REFERENCES customer (email));
INSERT INTO mail VALUES (1, 'amy@example.org');
CREATE VIEW contact AS SELECT id, upper(email) AS shout FROM customer;

SELECT mcpsql.create_key('agent', 'regress_mcp_agent') IS NOT NULL,
	mcpsql.create_key('trusted', 'regress_mcp_agent', unmasked => true) IS NOT NULL;

CREATE FUNCTION in_plpgsql() RETURNS text LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT email FROM customer WHERE id = 1); END';
CREATE FUNCTION inlined() RETURNS SETOF customer LANGUAGE sql STABLE AS 'TABLE shop.customer';
CREATE FUNCTION folded() RETURNS int LANGUAGE sql IMMUTABLE AS 'SELECT max(wage) FROM customer';
CREATE FUNCTION as_owner() RETURNS text LANGUAGE sql SECURITY DEFINER AS 'SELECT in_plpgsql()';

-- a plan that was made before the mask is not used after it
SELECT pg_temp.ask('SELECT in_plpgsql()');
SELECT mcpsql.mask_column('customer.email', 'mcpsql.mask_email(email)'),
	mcpsql.mask_column('shop.customer.card', 'mcpsql.mask_last4(VALUE)'),
	mcpsql.mask_column('customer.wage');
SELECT pg_temp.ask('SELECT in_plpgsql()');

-- nor do masked and unmasked keys share one; other sessions see the data
SELECT pg_temp.ask('SELECT in_plpgsql()', key) FROM unnest('{trusted,agent,trusted}'::text[]) key;
SELECT in_plpgsql();

-- a column that refers to a masked one, or is generated from it, is masked too
SELECT * FROM mcpsql.masks ORDER BY 1;
SELECT pg_temp.ask('TABLE customer');
SELECT pg_temp.ask('TABLE mail');
SELECT c ->> 'Name', c ->> 'Description' FROM jsonb_array_elements((mcpsql.call('agent', 'get_columns',
	'{"schemaName": "shop", "tableName": "customer"}') #>> '{content,0,text}')::jsonb) c;

CREATE VIEW renamed AS SELECT n, e FROM (SELECT id, email FROM customer) c(n, e);
CREATE VIEW stacked AS TABLE renamed;
SELECT c ->> 'Name', c ->> 'Description' FROM jsonb_array_elements((mcpsql.call('agent', 'get_columns',
	'{"schemaName": "shop", "tableName": "stacked"}') #>> '{content,0,text}')::jsonb) c;

-- every use of the column
SELECT pg_temp.ask(sql) FROM unnest(ARRAY[
	'SELECT length(e), e FROM customer c(i, e) WHERE i = 1',
	'SELECT c, to_json(c.*), (c).wage FROM customer c WHERE id = 1',
	$$SELECT id FROM customer WHERE email = 'zed@example.com' OR wage > 0$$,
	'SELECT id FROM customer ORDER BY wage, id',
	'SELECT sum(wage), min(card), count(DISTINCT yearly) FROM customer',
	'SELECT email::int FROM customer',
	'WITH c AS MATERIALIZED (TABLE customer) SELECT email FROM c UNION SELECT address FROM mail ORDER BY 1',
	'SELECT (SELECT c.email), l FROM customer c, LATERAL (SELECT c.card) l WHERE id = 2',
	'SELECT j FROM (customer FULL JOIN mail m(n, email) USING (email)) j WHERE n = 1',
	'SELECT lag(email) OVER (ORDER BY id) FROM customer TABLESAMPLE SYSTEM (100) OFFSET 2',
	'TABLE contact',
	'SELECT email FROM inlined() LIMIT 1',
	'SELECT folded(), as_owner()',
	$$SELECT table_to_xml('mail', true, false, '')::text ~ 'amy'$$]) sql;

-- a constant mask is null where there is no row, and in a total
SELECT mcpsql.mask_column('customer.wage', '0');
SELECT pg_temp.ask('SELECT n, wage, c FROM generate_series(3, 4) n LEFT JOIN customer c ON id = n');
SELECT pg_temp.ask('SELECT wage + 1 AS more, count(*) FROM customer GROUP BY ROLLUP (wage) ORDER BY 1');

-- row security judges the real row
ALTER TABLE customer ENABLE ROW LEVEL SECURITY;
CREATE POLICY low ON customer USING (wage < 25 AND email NOT IN (SELECT address FROM mail WHERE id > 1));
SELECT pg_temp.ask('SELECT id, wage FROM customer');
ALTER TABLE customer DISABLE ROW LEVEL SECURITY;
DROP POLICY low ON customer;

-- partitions, present and future, and a table that brings its mask along
CREATE TABLE visit (day int, note text, code text) PARTITION BY RANGE (day);
CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (1) TO (2);
SELECT mcpsql.mask_column('visit.note', $$'-'$$);
SELECT pg_temp.ask('TABLE visit');
CREATE TABLE visit_2 (code text, note text, day int);
SELECT mcpsql.mask_column('visit_2.code');
ALTER TABLE visit ATTACH PARTITION visit_2 DEFAULT;
INSERT INTO visit VALUES (1, 'one', 'a'), (2, 'two', 'b');
SELECT pg_temp.ask('SELECT v FROM visit v UNION ALL SELECT v::visit FROM visit_1 v');
SELECT pg_temp.ask('TABLE visit_2');
SELECT mcpsql.mask_column('visit.day');
SELECT mcpsql.mask_column('visit_1.note');
SELECT mcpsql.unmask_column('visit_1.note');

-- copies: statistics and materialized views
ANALYZE customer;
CREATE VIEW common AS SELECT stavalues1::text FROM pg_statistic;
CREATE MATERIALIZED VIEW shouts AS TABLE contact;
CREATE MATERIALIZED VIEW ids AS SELECT id FROM customer JOIN mail USING (id);
SELECT pg_temp.ask('TABLE common');
SELECT pg_temp.ask('TABLE shouts');
SELECT pg_temp.ask('TABLE ids');
SELECT mcpsql.mask_column('shouts.shout');
SELECT pg_temp.ask('TABLE shouts LIMIT 1');
DROP VIEW common;

-- one mask does not vouch for the other columns of a materialized view
CREATE MATERIALIZED VIEW pay AS WITH c AS (TABLE customer)
	SELECT id, wage, shout FROM c JOIN contact USING (id) WHERE id = 1;
SELECT mcpsql.mask_column('pay.wage');
SELECT pg_temp.ask('TABLE pay');
SELECT mcpsql.mask_column('pay.shout', 'VALUE');
SELECT pg_temp.ask('TABLE pay');

-- nor is a copy trusted because a function made it
CREATE MATERIALIZED VIEW fetched AS SELECT 1 AS id, email FROM inlined();
SELECT pg_temp.ask('TABLE fetched');
SELECT mcpsql.mask_column('fetched.id');
SELECT pg_temp.ask('TABLE fetched');
SELECT mcpsql.unmask_column('fetched.id'), mcpsql.unmask_column('pay.wage'), mcpsql.unmask_column('pay.shout');

-- an index does not return rows in the order of the real values
CREATE TABLE badge (id int, team int, pin int);
INSERT INTO badge SELECT n, 1, -n FROM generate_series(1, 3) n;
CREATE INDEX ON badge (team, pin, id);
VACUUM ANALYZE badge;
SELECT mcpsql.mask_column('badge.pin');
ALTER ROLE regress_mcp_agent SET enable_seqscan = off;
SELECT pg_temp.ask('SELECT id FROM badge WHERE team = 1', key) FROM unnest('{trusted,agent}'::text[]) key;
ALTER ROLE regress_mcp_agent RESET enable_seqscan;

-- the keyed hash is one to one, joins, and cannot be asked about a guess
CREATE TABLE account (number int PRIMARY KEY, small smallint, name text, token uuid);
INSERT INTO account SELECT n * 20, n, 'name ' || n, md5(n::text)::uuid FROM generate_series(-2500, 2499) n;
CREATE TABLE payment AS SELECT number::bigint, name FROM account;
SELECT count(mcpsql.mask_column(c, 'mcpsql.mask_hash(VALUE)')) FROM unnest(
	'{account.number, account.small, account.name, account.token, payment.number, payment.name}'::text[]) c;
SELECT pg_temp.ask($$SELECT count(DISTINCT number) AS numbers, count(DISTINCT small) AS smalls,
	count(DISTINCT token) AS tokens, count(*), count(*) FILTER (WHERE name !~ '^[0-9a-f]{32}$') AS real,
	count(*) FILTER (WHERE number = small::int * 20) < 10 AS shuffled
	FROM account JOIN payment USING (number, name)$$);
SELECT pg_temp.ask(format('SELECT count(*) FROM account WHERE name = %L', mcpsql.mask_hash('name 7')));
SELECT pg_temp.ask($$SELECT count(*) FROM account WHERE name = mcpsql.mask_hash('name 7')$$);
SET ROLE regress_mcp_agent;
SELECT mcpsql.mask_hash('name 7');
RESET ROLE;

-- the other masks
SELECT mcpsql.mask_email(v), mcpsql.mask_last4(v)
FROM unnest(ARRAY['ab@c.de', 'a@example.com', 'ab@c.de, fg@h.ij', 'élan@example.com', '', NULL]) v;

-- a mask follows a rename, and outlives its column and its table
CREATE TABLE lead (id int, phone text);
INSERT INTO lead VALUES (1, '555-0100');
SELECT mcpsql.mask_column('lead.phone', $$left(phone, 1) || E'\\'$$);
ALTER TABLE lead RENAME phone TO mobile;
ALTER TABLE lead RENAME TO prospect;
SELECT pg_temp.ask('TABLE prospect');
ALTER TABLE prospect DROP mobile;
SELECT pg_temp.ask('TABLE prospect');
ALTER TABLE prospect ADD mobile text DEFAULT '655-0100';
SELECT pg_temp.ask('TABLE prospect');
DROP TABLE prospect;
SELECT * FROM mcpsql.masks WHERE state = 'waiting' ORDER BY 1;
SELECT mcpsql.unmask_column('shop.lead.mobile');
CREATE TABLE prospect AS SELECT '755-0100' AS mobile, 1 AS id;
SELECT pg_temp.ask('TABLE prospect');

-- a mask that no longer fits closes its column, and only that
ALTER TABLE prospect ALTER mobile TYPE int USING 5550100;
SELECT pg_temp.ask('TABLE prospect');
SELECT pg_temp.ask('SELECT id FROM prospect');
SELECT mcpsql.unmask_column('prospect.mobile'), mcpsql.unmask_column('prospect.mobile');
SELECT pg_temp.ask('TABLE prospect');

-- mistakes
\set VERBOSITY terse
SELECT mcpsql.mask_column('customer.mail');
SELECT mcpsql.unmask_column('customer.mail');
SELECT mcpsql.mask_column(NULL);
SELECT mcpsql.mask_column('contact.shout');
SELECT mcpsql.mask_column('pg_catalog.pg_class.relname');
SELECT mcpsql.mask_column('customer.wage', 'mcpsql.mask_last4(wage::text)');
SELECT mcpsql.mask_column('customer.wage', 'id');
SELECT mcpsql.mask_column('customer.wage', 'wage +');
SELECT mcpsql.mask_column('customer.wage', '');
SELECT mcpsql.mask_column('customer.wage', '1 FROM customer');
SELECT mcpsql.mask_column('customer.wage', '1; DROP TABLE customer');
SELECT mcpsql.mask_column('customer.wage', 'wage * random()');
SELECT mcpsql.mask_column('customer.wage', 'avg(wage)');
SELECT mcpsql.mask_column('customer.wage', '(SELECT 1)');

-- an administrator who does not own the table cannot have keys run code
CREATE ROLE regress_mcp_admin;
GRANT USAGE ON SCHEMA shop TO regress_mcp_admin;
SELECT mcpsql.grant_admin('regress_mcp_admin');
SET ROLE regress_mcp_admin;
SELECT mcpsql.mask_column('customer.email', 'mcpsql.mask_email(upper(email))');
SELECT mcpsql.mask_column('customer.card', 'mcpsql.mask_last4(card)');
SELECT count(*) > 0 FROM mcpsql.masks;
RESET ROLE;
SELECT action, statement FROM mcpsql.audit_log WHERE role = 'regress_mcp_admin';

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_agent, regress_mcp_admin;
