-- A role that may not read "cost" cannot learn it through any record tool.
CREATE EXTENSION mcpsql;
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/records.psql

CREATE TABLE product (id int PRIMARY KEY, name text UNIQUE, price numeric CHECK (price < 1000),
	cost numeric NOT NULL DEFAULT 73519, UNIQUE (price, cost));
INSERT INTO product VALUES (1, 'pen', 2, 73517), (2, 'ink', 3, 73511), (3, 'cap', 3, 73513);
CREATE TABLE part (name text, cost int PRIMARY KEY);
INSERT INTO part VALUES ('b', 73511), ('c', 73513), ('a', 73517);
CREATE FUNCTION best() RETURNS SETOF product LANGUAGE sql STABLE AS 'TABLE shop.product';
GRANT SELECT (id, name, price), INSERT (id, name, price), UPDATE (name, price), DELETE
	ON product TO regress_mcp_agent;
GRANT SELECT (name), DELETE ON part TO regress_mcp_agent;
SELECT mcpsql.set_entity('best'), mcpsql.set_entity('product', aliases => '{"cost": "outlay"}');
SELECT mcpsql.create_key('k', 'regress_mcp_agent', tools => '{*}', approval => 'none') IS NOT NULL;
SELECT mcpsql.create_key('careful', 'regress_mcp_agent', tools => '{*}') IS NOT NULL;

-- it is not listed, nor is a key that holds it
SELECT pg_temp.ask('describe_entities', '{}');
SELECT pg_temp.ask('read_records', '{"entity": "product", "select": "*"}');

-- wherever a field can be named, it gets the answer of one that does not exist
SELECT tool, arguments, array_agg(DISTINCT split_part(replace(
	pg_temp.ask(tool, '{"entity": "product"}' || replace(arguments, '?', field)::jsonb), field, '?'), E'\n', 1))
FROM (VALUES
	('read_records', '{"select": "?"}'),
	('read_records', '{"filter": "? gt 1"}'),
	('read_records', '{"filter": "price lt ?"}'),
	('read_records', '{"filter": "? eq null"}'),
	('read_records', '{"filter": "? in (1)"}'),
	('read_records', '{"filter": "contains(tolower(?), name)"}'),
	('read_records', '{"orderby": "? desc"}'),
	('aggregate_records', '{"function": "max", "field": "?"}'),
	('aggregate_records', '{"function": "count", "groupby": "?"}'),
	('aggregate_records', '{"function": "count", "filter": "? gt 1"}'),
	('create_record', '{"data": {"?": 1}}'),
	('update_record', '{"keys": {"id": 1}, "fields": {"?": 1}}'),
	('delete_record', '{"keys": {"price": 2, "?": 73517}}')) v(tool, arguments),
	unnest('{cost,COST,outlay,xyzzy}'::text[]) field
GROUP BY 1, 2 ORDER BY 1, arguments COLLATE "C";

-- no hint leads to it, and the whole row has no name
SELECT pg_temp.ask('read_records', jsonb_build_object('entity', 'product', 'select', s))
FROM unnest('{cots,outlya,t,product,t.*,ctid}'::text[]) s;

-- a hidden key gives neither the order nor the cursor
SELECT pg_temp.pages('read_records', '{"entity": "part", "first": 2}');
CREATE FUNCTION pg_temp.cursors() RETURNS text LANGUAGE sql
RETURN (pg_temp.result('read_records', '{"entity": "part", "first": 1}') ->> 'after')
	|| (pg_temp.result('read_records', '{"entity": "product", "first": 2, "orderby": "price"}') ->> 'after');
SELECT pg_temp.cursors() AS before \gset
UPDATE part SET cost = -cost;
UPDATE product SET cost = -cost;
SELECT pg_temp.cursors() = :'before';
UPDATE product SET cost = -cost;
SELECT pg_temp.ask('delete_record', '{"entity": "part", "keys": {"name": "a"}}');

-- a write's result leaves it out
SELECT pg_temp.ask('create_record', '{"entity": "product", "data": {"id": 4, "name": "nib", "price": 5}}');
SELECT pg_temp.ask('update_record', '{"entity": "product", "keys": {"id": 4}, "fields": {"price": 6}}');

-- and so do errors that quote a row or a key
SELECT pg_temp.ask('update_record', '{"entity": "product", "keys": {"id": 1}, "fields": {"price": 5000}}');
SELECT pg_temp.ask('create_record', '{"entity": "product", "data": {"id": 5, "price": 6}}');
SELECT pg_temp.ask('create_record', '{"entity": "product", "data": {"name": "no id"}}');
SELECT pg_temp.ask('delete_record', '{"entity": "product", "keys": {"id": 4}}');

-- and the preview for an approval
SELECT mcpsql.call('careful', 'delete_record', '{"entity": "product", "keys": {"id": 1}}')::text ~ 'cost|7351';
SELECT w::text ~ 'pen', w::text ~ 'cost|7351' FROM mcpsql.pending_writes w;

-- a routine has only the role's rights
SELECT pg_temp.ask('execute_entity', '{"entity": "best"}');

DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP OWNED BY regress_mcp_agent;
DROP ROLE regress_mcp_agent;
