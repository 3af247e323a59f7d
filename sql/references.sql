CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_mcp_reader IN ROLE pg_read_all_data;
CREATE SCHEMA sales;
CREATE SCHEMA extra;
CREATE TYPE mood AS ENUM ('fine');
CREATE TABLE sales.orders AS SELECT 1 AS id;
CREATE TABLE sales.secret AS SELECT 2 AS id;
CREATE FUNCTION sales.roll(mood) RETURNS int LANGUAGE sql RETURN 4;
SELECT mcpsql.create_key('listing', 'regress_mcp_reader',
	tables => '{sales.orders, extra.*}', functions => '{sales.roll}') IS NOT NULL;
SELECT mcpsql.create_key('all', 'regress_mcp_reader') IS NOT NULL;
CREATE VIEW listed AS SELECT tables, functions FROM mcpsql.keys WHERE name = 'listing';
CREATE FUNCTION ask(sql text) RETURNS text
RETURN mcpsql.call('all', 'execute_query_sql', jsonb_build_object('sql', sql)) #>> '{content,0,text}';

-- a key's lists follow renames and moves, also those of argument types
ALTER TABLE sales.orders RENAME TO "Orders";
ALTER SCHEMA extra RENAME TO "More";
ALTER FUNCTION sales.roll RENAME TO throw;
TABLE listed;
ALTER SCHEMA sales RENAME TO shop;
ALTER TYPE mood SET SCHEMA "More";
TABLE listed;

-- whoever does the DDL, and in whatever mode; a rollback undoes it
ALTER SCHEMA "More" OWNER TO regress_mcp_reader;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_mcp_reader;
BEGIN;
SET LOCAL session_replication_role = replica;
SET LOCAL ROLE regress_mcp_reader;
ALTER SCHEMA "More" RENAME TO mine;
TABLE listed;
ROLLBACK;
TABLE listed;

-- what is dropped leaves the lists, and namesakes do not enter them
DROP SCHEMA "More" CASCADE;
DROP TABLE shop."Orders";
CREATE SCHEMA "More";
CREATE TABLE shop."Orders" (id int);
TABLE listed;

-- a hidden table stays hidden under a new name
SELECT mcpsql.set_entity('shop.secret', exposed => false);
ALTER TABLE shop.secret RENAME TO vault;
ALTER TABLE shop.vault SET SCHEMA public;
SELECT ask('TABLE vault');

-- and its name stays hidden after a drop, whatever takes it
DROP TABLE vault;
CREATE TABLE vault AS SELECT 3 AS id;
SELECT ask('TABLE vault');
DROP TABLE vault;
CREATE VIEW vault AS SELECT 3 AS id;
SELECT ask('TABLE vault');
DROP VIEW vault;
SELECT 3 AS id INTO rebuilt;
SELECT ask('TABLE rebuilt');
ALTER TABLE rebuilt RENAME TO vault;
SELECT ask('TABLE vault');

-- also a table made by EXPLAIN ANALYZE, for which no event trigger fires
DROP TABLE vault;
EXPLAIN ANALYZE CREATE TABLE vault AS SELECT 3 AS id \g /dev/null
SELECT ask('TABLE vault');
DROP TABLE vault;
PREPARE rebuild AS SELECT 3 AS id INTO vault;
EXPLAIN ANALYZE EXECUTE rebuild \g /dev/null
SELECT ask('TABLE vault');
DROP TABLE vault;
EXECUTE rebuild;
SELECT ask('TABLE vault');

-- the old name stays hidden too, for a table that is rebuilt and swapped in
CREATE TABLE rebuilt AS TABLE vault;
ALTER TABLE vault RENAME TO backup;
ALTER TABLE rebuilt RENAME TO vault;
SELECT ask('TABLE vault'), ask('TABLE backup');
DROP TABLE backup;

-- only a table or view takes up a rule
CREATE INDEX backup ON vault (id);
CREATE TABLE other (id int);
DROP INDEX backup;
ALTER TABLE other RENAME TO backup;
SELECT ask('TABLE backup');
DROP TABLE backup;

-- a name stays hidden when its schema is dropped and restored, or renamed
ALTER TABLE vault SET SCHEMA shop;
DROP SCHEMA shop CASCADE;
CREATE SCHEMA shop CREATE TABLE vault (id int);
SELECT ask('TABLE shop.vault');
DROP TABLE shop.vault;
ALTER SCHEMA shop RENAME TO store;
CREATE TABLE store.vault (id int);
SELECT ask('TABLE store.vault');
CREATE SCHEMA shop CREATE TABLE vault (id int);
SELECT ask('TABLE shop.vault');

-- a table that leaves a hidden parent takes the rule along
CREATE TABLE logs (n int) PARTITION BY LIST (n);
CREATE TABLE logs_1 PARTITION OF logs FOR VALUES IN (1) PARTITION BY LIST (n);
CREATE TABLE logs_1_1 PARTITION OF logs_1 DEFAULT;
CREATE TABLE logs_2 PARTITION OF logs FOR VALUES IN (2);
CREATE TABLE heir () INHERITS (store.vault);
SELECT mcpsql.set_entity('logs', exposed => false);
ALTER TABLE logs_1 DETACH PARTITION logs_1_1;
ALTER TABLE logs DETACH PARTITION logs_2 CONCURRENTLY;
ALTER TABLE heir NO INHERIT store.vault;
SELECT ask('TABLE ' || name) FROM unnest('{logs_1_1, logs_2, heir}'::text[]) AS name;

-- a mask follows its column, stays for a successor, and survives a rebuild
CREATE TABLE people AS SELECT 'a' AS email, 'b' AS name;
SELECT mcpsql.mask_column('people.email');
ALTER TABLE people RENAME email TO old_email;
ALTER TABLE people ADD email text DEFAULT 'c';
SELECT ask('TABLE people');
CREATE TABLE rebuilt AS TABLE people;
ALTER TABLE people RENAME TO old_people;
ALTER TABLE rebuilt RENAME TO people;
DROP TABLE old_people;
SELECT ask('TABLE people');
DROP TABLE people;

-- removing the last rule is no loss of rules
SELECT count(mcpsql.reset_entity(coalesce(relation::text, lost_name))) > 0
FROM mcpsql_store.hidden_table;
SELECT count(*) FROM mcpsql_store.hidden_table;
SELECT ask('TABLE heir');

DROP FUNCTION ask;
DROP VIEW listed;
DROP TABLE logs, logs_1_1, logs_2, heir;
DROP SCHEMA shop, store, "More" CASCADE;
DROP OWNED BY regress_mcp_reader;
DROP ROLE regress_mcp_reader;
DROP EXTENSION mcpsql;
