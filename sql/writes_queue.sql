-- The queue of writes: who decides them, and what the agent and the audit learn.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_mcp_writer;
CREATE SCHEMA w;
GRANT USAGE ON SCHEMA w TO regress_mcp_writer;
ALTER ROLE regress_mcp_writer SET search_path = w;
ALTER DEFAULT PRIVILEGES IN SCHEMA w GRANT ALL ON TABLES TO regress_mcp_writer;
ALTER DEFAULT PRIVILEGES IN SCHEMA w GRANT ALL ON SEQUENCES TO regress_mcp_writer;
SET search_path = w;
SELECT now() AS started \gset
CREATE ROLE regress_mcp_boss;
GRANT USAGE ON SCHEMA w TO regress_mcp_boss;
CREATE TABLE stock (id int PRIMARY KEY, qty int UNIQUE);
INSERT INTO stock SELECT n, n FROM generate_series(1, 9) n;
SELECT FROM mcpsql.create_key('k', 'regress_mcp_writer', tools => '{execute_dml_sql}', max_rows => 1);
SELECT FROM mcpsql.create_key('peer', 'regress_mcp_writer', tools => '{*}', approval => 'review');
SELECT FROM mcpsql.create_key('reader', 'regress_mcp_writer');
CREATE FUNCTION dml(sql text, key text DEFAULT 'k') RETURNS text LANGUAGE sql
RETURN left(mcpsql.call(key, 'execute_dml_sql', jsonb_build_object('sql', sql)) #>> '{content,0,text}', 80);
CREATE FUNCTION status(id bigint, key text DEFAULT 'k') RETURNS jsonb LANGUAGE sql
RETURN mcpsql.call(key, 'get_write_status', jsonb_build_object('writeId', id));

-- a DELETE from a caller that cannot ask is queued, and nothing commits
SELECT mcpsql.call('k', 'execute_dml_sql', '{"sql": "DELETE FROM stock WHERE id < 3 RETURNING id"}');
SELECT count(*) FROM stock;
SELECT id, key_name, tool, sql, preview, date_trunc('minute', expires_at - created_at)
FROM mcpsql.pending_writes;

-- repeating it gives the same id; another key gets its own
SELECT dml('DELETE FROM stock WHERE id < 3 RETURNING id');
SELECT dml('DELETE FROM stock WHERE id < 3 RETURNING id', 'peer');

-- a key learns only of its own writes, and only if it can write
SELECT status(1);
SELECT status(1, 'peer');
SELECT status(1, 'reader');

-- deciding takes grant_approver, which grant_admin does not include
SELECT FROM mcpsql.grant_admin('regress_mcp_boss');
SET ROLE regress_mcp_boss;
TABLE mcpsql.pending_writes;
SELECT mcpsql.approve(1);
SELECT mcpsql.reject(1, 'no');
SELECT mcpsql.grant_approver('regress_mcp_boss');
RESET ROLE;
SELECT FROM mcpsql.revoke_admin('regress_mcp_boss');
\set SHOW_CONTEXT never
SELECT mcpsql.grant_approver('public');

-- a key's own role never approves, even through another role
SELECT FROM mcpsql.grant_approver('regress_mcp_writer');
SELECT FROM mcpsql.grant_approver('regress_mcp_boss');
GRANT regress_mcp_boss TO regress_mcp_writer;
SET SESSION AUTHORIZATION regress_mcp_writer;
SELECT mcpsql.approve(1);
SET ROLE regress_mcp_boss;
SELECT mcpsql.approve(1);
RESET SESSION AUTHORIZATION;
SET ROLE regress_mcp_writer;
SELECT mcpsql.approve(1);
RESET ROLE;
SELECT dml($$UPDATE stock SET qty = length(mcpsql.approve(1)) WHERE id = 9$$);
REVOKE regress_mcp_boss FROM regress_mcp_writer;

-- an approval commits on its own, and once
SET ROLE regress_mcp_boss;
BEGIN;
SELECT mcpsql.approve(1);
ROLLBACK;
SELECT mcpsql.approve(1);
SELECT mcpsql.reject(1, 'too late');
SELECT mcpsql.approve(99);
SELECT mcpsql.approve(NULL);
SELECT mcpsql.approve(2);
RESET ROLE;
SELECT count(*) FROM stock;
SELECT status(1);

-- a rejection is final, and its reason reaches the agent
SELECT dml('DELETE FROM stock WHERE id = 3');
SET ROLE regress_mcp_boss;
SELECT mcpsql.reject(3, 'we still sell it');
SELECT mcpsql.approve(3);
RESET ROLE;
SELECT status(3);

-- so is a failure
SELECT dml('UPDATE stock SET qty = 50 WHERE id = 4');
UPDATE stock SET qty = 50 WHERE id = 5;
SELECT mcpsql.approve(4);
DELETE FROM stock WHERE id = 5;
SELECT mcpsql.approve(4);
SELECT status(4);

-- an overdue write leaves the queue, whether or not someone tries it
SELECT dml('DELETE FROM stock WHERE id = ' || n) FROM generate_series(6, 7) n;
UPDATE mcpsql_store.proposal SET expires_at = now() WHERE status = 'queued';
SELECT count(*) FROM mcpsql.pending_writes;
SELECT status(6);
SELECT mcpsql.approve(5);
SELECT dml('DELETE FROM stock WHERE id = 7');

SELECT key_name, outcome, approval_status,
	replace(approver, session_user, 'superuser'), error_category, affected_rows, statement
FROM mcpsql.audit_log WHERE action = 'mcp.dml.executed' AND at > :'started' ORDER BY at;

-- outcomes are kept for a week
UPDATE mcpsql_store.proposal SET expires_at = now() - interval '8 days' WHERE id = 1;
UPDATE mcpsql_store.proposal SET expires_at = now() - interval '6 days' WHERE id = 3;
SELECT dml('DELETE FROM stock WHERE id = 8');
SELECT status(1), status(3);

-- a key may have 1000 writes waiting
INSERT INTO mcpsql_store.proposal (key_id, role, owner, tool, request, fingerprint, action, operation, sql, preview)
SELECT key_id, role, owner, tool, request, fingerprint, action, operation, sql, preview
FROM mcpsql_store.proposal, generate_series(1, 997) WHERE id = 8;
SELECT dml('DELETE FROM stock WHERE id = 9');
SELECT dml('DELETE FROM stock WHERE id = 4');

-- the writes of a revoked key leave the queue
SELECT count(*) FROM mcpsql.pending_writes;
SELECT FROM mcpsql.revoke_key('k');
SELECT count(*) FROM mcpsql.pending_writes;

SELECT FROM mcpsql.revoke_approver('regress_mcp_boss');
SELECT has_function_privilege('regress_mcp_boss', 'mcpsql.approve(bigint)', 'EXECUTE'),
	has_table_privilege('regress_mcp_boss', 'mcpsql.pending_writes', 'SELECT');

DROP SCHEMA w CASCADE;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_writer, regress_mcp_boss;
