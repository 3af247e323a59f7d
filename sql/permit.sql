CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
CREATE ROLE regress_mcp_clerk;
CREATE ROLE regress_mcp_group;
CREATE ROLE regress_mcp_owner;
CREATE SCHEMA shop;
CREATE TABLE shop.product (id serial PRIMARY KEY, name text, price numeric, "Cost" numeric);
CREATE FUNCTION shop.restock(int) RETURNS int LANGUAGE sql RETURN $1;
REVOKE ALL ON FUNCTION shop.restock FROM PUBLIC;

CREATE VIEW held AS
SELECT a.privilege_type AS privilege, o.object,
	string_agg(o.part, ', ' ORDER BY o.part COLLATE "C") AS columns
FROM (
	SELECT oid::regclass::text, NULL::text, relacl FROM pg_class
	UNION ALL SELECT attrelid::regclass::text, attname, attacl FROM pg_attribute
	UNION ALL SELECT oid::regprocedure::text, NULL, proacl FROM pg_proc
	UNION ALL SELECT nspname, NULL, nspacl FROM pg_namespace) o(object, part, acl),
	aclexplode(o.acl) a
WHERE a.grantee::regrole::text = 'regress_mcp_clerk'
GROUP BY 1, 2 ORDER BY o.object COLLATE "C", 1;

-- "*" is all four actions, with the schema and the sequence that they need
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{*}');
TABLE held;

-- a second call replaces the first; exclude wins; case and spaces do not matter
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{" Read", UPDATE}',
	include => '{id, price, cost}', exclude => '{COST}');
TABLE held;
SET ROLE regress_mcp_clerk;
SELECT id, price FROM shop.product;
SELECT "Cost" FROM shop.product;
RESET ROLE;

-- routines
SELECT mcpsql.permit('shop.restock', 'regress_mcp_clerk', '{execute}');
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{}');
TABLE held;
SELECT mcpsql.permit('shop.restock(int)', 'regress_mcp_clerk', '{}');
TABLE held;

-- an excluded column that stays reachable is an error, and nothing changes
GRANT SELECT ("Cost") ON shop.product TO PUBLIC;
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}', exclude => '{cost}');
REVOKE ALL ON shop.product FROM PUBLIC;
GRANT SELECT ON shop.product TO regress_mcp_group;
GRANT regress_mcp_group TO regress_mcp_clerk;
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}', exclude => '{cost}');
TABLE held;

-- an action that stays, a view of the column and an unreadable key are warnings
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{delete}');
REVOKE regress_mcp_group FROM regress_mcp_clerk;
CREATE VIEW shop.margin AS SELECT price - "Cost" AS margin FROM shop.product;
GRANT SELECT ON shop.margin TO regress_mcp_clerk;
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read,update}', exclude => '{id,cost}');
DROP VIEW shop.margin;

GRANT pg_read_all_data TO regress_mcp_clerk;
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}', exclude => '{cost}');
REVOKE pg_read_all_data FROM regress_mcp_clerk;
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{}');

-- grants on partitions are replaced too, and one on a parent is a way in
CREATE TABLE shop.sale (id int, cost numeric) PARTITION BY RANGE (id);
CREATE TABLE shop.sale_1 PARTITION OF shop.sale DEFAULT;
GRANT SELECT ON shop.sale, shop.sale_1 TO regress_mcp_clerk;
SELECT mcpsql.permit('shop.sale_1', 'regress_mcp_clerk', '{read}', exclude => '{cost}');
SELECT mcpsql.permit('shop.sale', 'regress_mcp_clerk', '{read}', exclude => '{cost}');
TABLE held;

-- an action that stays on a parent or a partition is a warning, as is a view at any depth
SELECT mcpsql.permit('shop.sale_1', 'regress_mcp_clerk', '{}');
CREATE VIEW shop.part AS SELECT cost FROM shop.sale_1;
CREATE VIEW shop.total AS SELECT sum(cost) FROM shop.part;
GRANT SELECT ON shop.total TO regress_mcp_clerk;
GRANT DELETE ON shop.sale_1 TO PUBLIC;
SELECT mcpsql.permit('shop.sale', 'regress_mcp_clerk', '{read}', exclude => '{cost}');

-- mistakes
SELECT mcpsql.permit('shop.produce', 'regress_mcp_clerk', '{read}');
SELECT mcpsql.permit('shop.product', 'regress_mcp_nobody', '{read}');
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{select}');
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{execute}');
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', NULL);
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}', exclude => '{costs}');
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}', exclude => '{*}');
SELECT mcpsql.permit('shop.restock', 'regress_mcp_clerk', '{*}', exclude => '{id}');

-- it grants with its caller's rights, never with more
GRANT EXECUTE ON FUNCTION mcpsql.permit TO regress_mcp_owner;
GRANT USAGE ON SCHEMA shop TO regress_mcp_owner;
GRANT SELECT ON shop.product TO regress_mcp_owner;
SET ROLE regress_mcp_owner;
SELECT mcpsql.permit('shop.product', 'regress_mcp_clerk', '{read}');
RESET ROLE;
ALTER TABLE shop.product OWNER TO regress_mcp_owner;
SET ROLE regress_mcp_owner;
SET search_path = shop;
SELECT mcpsql.permit('product', 'regress_mcp_clerk', '{read}');
SELECT mcpsql.permit('product', 'regress_mcp_owner', '{read}');
RESET ALL;
RESET ROLE;

SELECT role, statement FROM mcpsql.audit_log WHERE action LIKE '%permit'
ORDER BY at DESC LIMIT 1;

DROP VIEW held;
SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_clerk, regress_mcp_group, regress_mcp_owner;
