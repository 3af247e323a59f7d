CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
\pset format unaligned
CREATE ROLE regress_mcp_reader;
CREATE ROLE regress_mcp_other;
CREATE SCHEMA "Ops";
CREATE TABLE "Ops"."Line.Item" (id int);
CREATE TABLE orders AS SELECT generate_series(1, 3) AS id;
GRANT SELECT ON orders TO regress_mcp_reader;

-- a key holds 256 bits and its database's name, and only its hash is kept
SELECT mcpsql.create_key('plain', 'regress_mcp_reader') AS secret \gset
SELECT :'secret' ~ ('^mcp_[0-9a-f]{64}_' || encode(current_database()::text::bytea, 'hex') || '$') AS shaped,
	hash = sha256(:'secret') AS hashed, strpos(k::text, substr(:'secret', 5, 64)) AS stored_at
FROM mcpsql_store.api_key k;

-- every option is kept, however it is spelt
SELECT mcpsql.create_key('full', 'regress_mcp_reader',
	tools => '{" Execute_Query_SQL ",execute_query_sql}',
	tables => ARRAY['ORDERS', 'public.orders', '"Ops"."Line.Item"', ' "Ops" . * '],
	functions => '{pg_sleep, "pg_advisory_xact_lock(bigint)", pg_try_advisory_xact_lock}',
	approval => ' Review', max_rows => 1, max_result_size => 268435456, timeout => '1 ms',
	max_write_rows => 5, allow_full_table => true, rate_limit => 6, max_concurrency => 2,
	max_cost => 0.5, settings => '{"app.tenant": 7}', claims => '{"sub": "x", "none": null}',
	expires_at => 'infinity', networks => '{10.0.0.0/8, ::1}', anonymous => true,
	unmasked => true) IS NOT NULL AS made;
CREATE VIEW options AS
SELECT name, jsonb_pretty(jsonb_strip_nulls(to_jsonb(k) - '{name,created_at,revoked_at}'::text[]))
FROM mcpsql.keys k;
SELECT * FROM options ORDER BY name;

-- the audit names settings and claims, but not their values
SELECT statement FROM mcpsql.audit_log WHERE statement LIKE 'full %';

-- alter_key changes what it is given, and resets what it is told to
SELECT mcpsql.alter_key('full', max_rows => 2, tools => '{*}',
	reset => '{tables, functions, Networks, anonymous, settings, approval}');
SELECT * FROM options WHERE name = 'full';
SELECT mcpsql.alter_key('full');
SELECT mcpsql.alter_key('full', reset => '{role}');
SELECT mcpsql.alter_key('full', reset => '{max_row}');
SELECT mcpsql.alter_key('full', reset => '{NULL}');
SELECT mcpsql.alter_key('full', max_rows => 3, reset => '{max_rows}');
SELECT mcpsql.alter_key('nobody', max_rows => 3);

-- names
SELECT mcpsql.create_key('plain', 'regress_mcp_reader');
SELECT mcpsql.create_key(NULL, 'regress_mcp_reader');
SELECT mcpsql.create_key('', 'regress_mcp_reader');
SELECT mcpsql.create_key(repeat('x', 64), 'regress_mcp_reader');
SELECT mcpsql.create_key(repeat('x', 63), 'regress_mcp_reader') IS NOT NULL AS made;
SELECT mcpsql.create_key(E'two\nlines', 'regress_mcp_reader');
SELECT mcpsql.create_key('padded ', 'regress_mcp_reader');
SELECT mcpsql.revoke_key(:'secret');

-- roles
CREATE ROLE regress_mcp_super SUPERUSER;
SELECT mcpsql.create_key('bad', 'regress_mcp_super');
SELECT mcpsql.alter_key('plain', role => 'regress_mcp_super');
SELECT mcpsql.create_key('bad', 'regress_mcp_raeder');
SELECT mcpsql.create_key('bad', 'public');
SELECT mcpsql.create_key('bad', NULL);

-- a key that will be of no use gets a warning
SELECT mcpsql.create_key('blind', 'regress_mcp_other') IS NOT NULL AS made;
SELECT mcpsql.alter_key('blind', role => 'regress_mcp_reader');
SELECT mcpsql.alter_key('blind', tables => '{}');
SELECT mcpsql.alter_key('blind', expires_at => '2001-01-01');

-- bad options change nothing
\set VERBOSITY terse
SELECT mcpsql.alter_key('plain', tools => '{execute_qery_sql}');
\set VERBOSITY default
SELECT mcpsql.alter_key('plain', tools => '{NULL}');
SELECT mcpsql.alter_key('plain', tables => '{ordres}');
SELECT mcpsql.alter_key('plain', tables => '{ops.*}');
SELECT mcpsql.alter_key('plain', tables => '{*}');
SELECT mcpsql.alter_key('plain', functions => '{pg_slep}');
SELECT mcpsql.alter_key('plain', approval => 'always');
SELECT mcpsql.alter_key('plain', max_rows => 0);
SELECT mcpsql.alter_key('plain', rate_limit => -1);
SELECT mcpsql.alter_key('plain', max_result_size => 268435457);
SELECT mcpsql.alter_key('plain', timeout => '0');
SELECT mcpsql.alter_key('plain', timeout => '1 year');
SELECT mcpsql.alter_key('plain', max_cost => 'NaN');
SELECT mcpsql.alter_key('plain', networks => '{}');
SELECT mcpsql.alter_key('plain', claims => '[]');
SELECT mcpsql.alter_key('plain', settings => '{"app.tenant": null}');
SELECT * FROM options WHERE name = 'plain';

-- one anonymous key at a time
SELECT mcpsql.alter_key('plain', anonymous => true);
SELECT mcpsql.alter_key('full', anonymous => true);

-- a revoked key stays on record, and frees its name
SELECT mcpsql.revoke_key('plain');
SELECT mcpsql.revoke_key('plain');
SELECT mcpsql.rotate_key('plain');
SELECT mcpsql.create_key('plain', 'regress_mcp_reader', anonymous => true) <> :'secret' AS new;
SELECT status FROM mcpsql.keys WHERE name = 'plain' ORDER BY status;
SELECT mcpsql.rotate_key('plain', '-1 s');

-- a key follows its role's rename, and never passes to a namesake
GRANT SELECT ON orders TO regress_mcp_other;
SELECT mcpsql.alter_key('plain', role => 'regress_mcp_other');
CREATE VIEW plain AS SELECT role, status FROM mcpsql.keys WHERE name = 'plain' AND revoked_at IS NULL;
ALTER ROLE regress_mcp_other RENAME TO regress_mcp_renamed;
CREATE ROLE regress_mcp_other;
TABLE plain;
DROP OWNED BY regress_mcp_renamed;
DROP ROLE regress_mcp_renamed;
CREATE ROLE regress_mcp_renamed;
TABLE plain;
SELECT mcpsql.alter_key('plain', max_rows => 1);
SELECT mcpsql.alter_key('plain', role => 'regress_mcp_reader');
TABLE plain;

-- code that runs as its owner during a superuser's command does not borrow the superuser's roles
CREATE ROLE regress_mcp_admin;
SELECT mcpsql.grant_admin('regress_mcp_admin');
GRANT CREATE ON SCHEMA public TO regress_mcp_admin;
SET SESSION AUTHORIZATION regress_mcp_admin;
CREATE MATERIALIZED VIEW made AS
SELECT mcpsql.create_key('borrowed', 'regress_mcp_reader') WITH NO DATA;
CREATE MATERIALIZED VIEW looked_up AS
SELECT mcpsql.add_metric('n', '"Ops"."Line.Item"', 'count(id)')::text WITH NO DATA;
CREATE MATERIALIZED VIEW switched AS SELECT mcpsql.disable_tool('get_schemas')::text WITH NO DATA;
RESET SESSION AUTHORIZATION;
REFRESH MATERIALIZED VIEW made;
REFRESH MATERIALIZED VIEW switched;
REFRESH MATERIALIZED VIEW looked_up;

-- an administrator cannot erase a standby's audit
SELECT has_function_privilege('regress_mcp_admin', 'mcpsql.trim_audit_journal(bigint)', 'EXECUTE');
DROP OWNED BY regress_mcp_admin;
DROP ROLE regress_mcp_admin;

-- adopting a copy's keys does not also excuse the rules that its restore lost
SELECT mcpsql.mask_column('orders.id');
TRUNCATE mcpsql_store.mask;
UPDATE mcpsql_store.api_key SET database = 'original' WHERE name = 'plain';
SELECT mcpsql.adopt_keys();
TABLE plain;
SELECT mcpsql.adopt_keys();
TABLE plain;

DROP VIEW options, plain;
DROP TABLE orders, "Ops"."Line.Item";
DROP SCHEMA "Ops";
DROP ROLE regress_mcp_reader, regress_mcp_other, regress_mcp_renamed, regress_mcp_super;
DROP EXTENSION mcpsql;
