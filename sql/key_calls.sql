CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_mcp_reader;
CREATE TABLE orders AS SELECT generate_series(1, 1000) AS id;
ANALYZE orders;
GRANT SELECT ON orders TO regress_mcp_reader;
SELECT mcpsql.create_key('k', 'regress_mcp_reader', functions => '{pg_sleep}') IS NOT NULL;
CREATE FUNCTION ask(sql text, key text DEFAULT 'k') RETURNS text
RETURN mcpsql.call(key, 'execute_query_sql', jsonb_build_object('sql', sql)) #>> '{content,0,text}';

-- call returns the whole MCP result, for success and failure
SELECT mcpsql.call('k', 'execute_query_sql', '{"sql": "SELECT current_user, 1.50 AS n"}');
SELECT mcpsql.call('k', 'execute_query_sql', '{"sql": "SELECT 1/0"}') -> 'isError';

-- they are counted at once
SELECT key_name, tool, calls, failures, mean_ms > 0 AND mean_ms <= max_ms FROM mcpsql.call_stats;
SELECT calls, last_used_at BETWEEN created_at AND clock_timestamp() FROM mcpsql.keys;

-- what HTTP would refuse is an error
SELECT mcpsql.call('nobody', 'get_schemas');
SELECT mcpsql.call('k', 'no_such_tool');
SELECT mcpsql.call('k', NULL);
SELECT mcpsql.call('k', 'get_schemas', '[]');
SELECT mcpsql.call('k', 'get_schemas', NULL);

-- an administrator can call only as a role that it could become
CREATE ROLE regress_mcp_admin;
SELECT mcpsql.grant_admin('regress_mcp_admin');
SET SESSION AUTHORIZATION regress_mcp_admin;
SELECT ask('SELECT current_user');
RESET SESSION AUTHORIZATION;
GRANT regress_mcp_reader TO regress_mcp_admin;
SET SESSION AUTHORIZATION regress_mcp_admin;
SELECT ask('SELECT current_user');
RESET SESSION AUTHORIZATION;
DROP OWNED BY regress_mcp_admin;
DROP ROLE regress_mcp_admin;

-- an executor could not see what this transaction has written
BEGIN;
INSERT INTO orders VALUES (0);
SELECT ask('SELECT 1');
ROLLBACK;

-- max_cost, on both sides and for a plan that was used before
SELECT ask('SELECT count(*) FROM orders a, orders b');
SELECT mcpsql.alter_key('k', max_cost => 100);
SELECT ask('SELECT count(*) FROM orders');
SELECT ask('SELECT count(*) FROM orders a, orders b');
SELECT mcpsql.alter_key('k', reset => '{max_cost}');

-- a tool is switched for all keys
SELECT mcpsql.disable_tool(' Execute_Query_SQL');
SELECT ask('SELECT 1');
SELECT mcpsql.enable_tool('execute_query_sql');
SELECT ask('SELECT 1 AS n');

-- "records" is all seven, and closing them does not close SQL
SELECT mcpsql.create_key('writer', 'regress_mcp_reader', tools => '{*}') IS NOT NULL;
SELECT mcpsql.disable_tool('read_records');
SELECT mcpsql.disable_tool('records');
SELECT * FROM mcpsql.tool_settings ORDER BY tool COLLATE "C";
SELECT mcpsql.disable_tool('execute_dml_sql');
SELECT mcpsql.enable_tool('records'), mcpsql.enable_tool('execute_dml_sql');

-- the smaller of the tool's and the key's timeout applies
SELECT mcpsql.set_tool_timeout('execute_query_sql', '999 ms');
SELECT mcpsql.set_tool_timeout('execute_query_sql', '601 s');
SELECT mcpsql.set_tool_timeout('execute_query_sql', '1 s');
SELECT ask('SELECT pg_sleep(20)');
SELECT mcpsql.set_tool_timeout('execute_query_sql', '600 s'), mcpsql.alter_key('k', timeout => '50 ms');
SELECT ask('SELECT pg_sleep(20)');
SELECT mcpsql.set_tool_timeout('execute_query_sql', NULL), mcpsql.alter_key('k', reset => '{timeout}');
SELECT count(*) FROM mcpsql.tool_settings;

-- a key stops with its role, and does not start with a namesake
ALTER ROLE regress_mcp_reader SUPERUSER;
SELECT ask('SELECT 1');
ALTER ROLE regress_mcp_reader NOSUPERUSER;
ALTER ROLE regress_mcp_reader RENAME TO regress_mcp_renamed;
SELECT ask('SELECT current_user');
DROP OWNED BY regress_mcp_renamed;
DROP ROLE regress_mcp_renamed;
CREATE ROLE regress_mcp_renamed;
GRANT SELECT ON orders TO regress_mcp_renamed;
SELECT ask('SELECT current_user');

-- a new key of an old name starts from nothing
SELECT mcpsql.revoke_key('k');
SELECT mcpsql.create_key('k', 'regress_mcp_renamed', rate_limit => 1) IS NOT NULL;
SELECT calls, last_used_at FROM mcpsql.keys WHERE name = 'k' AND status = 'active';
SELECT ask('SELECT 1 AS n');
\set VERBOSITY sqlstate
SELECT ask('SELECT 2 AS n');

-- a new extension has a new audit, but only once it commits
SELECT mcpsql.create_key('last', 'regress_mcp_renamed') IS NOT NULL;
DROP FUNCTION ask;
SELECT mcpsql.call('last', 'get_schemas') IS NOT NULL;
BEGIN;
DROP EXTENSION mcpsql;
CREATE EXTENSION mcpsql;
ROLLBACK;
SELECT count(*) FROM mcpsql.audit_log WHERE tool = 'get_schemas';
SELECT mcpsql.call('last', 'get_schemas') IS NOT NULL;
DROP EXTENSION mcpsql \; CREATE EXTENSION mcpsql;
SELECT count(*) FROM mcpsql.audit_log;

DROP TABLE orders;
DROP ROLE regress_mcp_renamed;
DROP EXTENSION mcpsql;
