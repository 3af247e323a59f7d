-- names as people type them into management functions
CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
CREATE ROLE Regress_Mcp_Clerk;
CREATE ROLE "regress_mcp_Boss";
CREATE SCHEMA shop;
CREATE TABLE shop.product (id int PRIMARY KEY, cost numeric, note text, " note" text);

-- a role is never guessed, but one that differs in case, spaces or quotes is offered
SELECT mcpsql.create_key('k', 'Regress_Mcp_Clerk');
SELECT mcpsql.grant_admin(' regress_mcp_clerk ');
SELECT mcpsql.permit('shop.product', '"regress_mcp_Boss"', '{read}');

-- a schema in place of its tables
SELECT mcpsql.create_key('k', 'regress_mcp_clerk', tables => '{Shop}');

-- spaces around a column are dropped, unless a column has them
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}',
	exclude => string_to_array('id, Cost , note', ','));
SELECT attname FROM pg_attribute
WHERE attrelid = 'shop.product'::regclass AND attacl IS NOT NULL;

-- the search path finds a rule whose table is gone
CREATE SCHEMA archive;
CREATE TABLE shop.pay (wage int);
SET search_path = archive, shop;
SELECT mcpsql.mask_column('pay.wage'), mcpsql.set_entity('pay', exposed => false);
DROP TABLE pay;

-- but not past a table or routine of that name, or outside the path
CREATE TABLE archive.pay (wage int);
SELECT mcpsql.unmask_column('pay.wage'), mcpsql.reset_entity('pay');
DROP TABLE archive.pay;
SET search_path = archive;
SELECT mcpsql.unmask_column('pay.wage');
SELECT mcpsql.reset_entity('pay');

SET search_path = archive, shop;
CREATE FUNCTION archive.pay() RETURNS int LANGUAGE sql RETURN 1;
SELECT mcpsql.reset_entity('pay');
DROP FUNCTION archive.pay;

SELECT mcpsql.unmask_column('Pay.Wage'), mcpsql.reset_entity('Pay');
SELECT column_name FROM mcpsql.masks UNION ALL SELECT source FROM mcpsql.entities;
RESET search_path;

SET client_min_messages = warning;
DROP SCHEMA shop, archive CASCADE;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_clerk, "regress_mcp_Boss";
