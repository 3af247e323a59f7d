-- What everybody, an administrator and a former one may do.
BEGIN;
SELECT no_plan();

\set public {mcpsql.claim,mcpsql.mask_email,mcpsql.mask_hash,mcpsql.mask_last4}
CREATE ROLE regress_mcp_nobody;
CREATE ROLE regress_mcp_admin;
CREATE ROLE regress_mcp_own ROLE regress_mcp_admin;
CREATE ROLE regress_mcp_foreign;
CREATE TABLE orders (id int);
GRANT SELECT ON orders TO PUBLIC;

-- All that a role can call, read or change by name.
CREATE FUNCTION pg_temp.reach(role name) RETURNS SETOF text LANGUAGE sql AS $$
	SELECT oid::regproc::text FROM pg_proc
	WHERE pronamespace IN ('mcpsql'::regnamespace, 'mcpsql_store'::regnamespace)
		AND has_schema_privilege(role, pronamespace, 'USAGE')
		AND has_function_privilege(role, oid, 'EXECUTE')
	UNION
	SELECT oid::regclass::text FROM pg_class
	WHERE relnamespace IN ('mcpsql'::regnamespace, 'mcpsql_store'::regnamespace)
		AND has_table_privilege(role, oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE')
$$;

SELECT set_eq($$SELECT pg_temp.reach('regress_mcp_nobody')$$, :'public'::text[],
	'everybody has claim() and the masks, and no more');
SELECT schema_privs_are('mcpsql_store', 'regress_mcp_nobody', '{}');

DO $$BEGIN
	PERFORM mcpsql.grant_admin('regress_mcp_admin'),
		mcpsql.create_key('foreign', 'regress_mcp_foreign');
END$$;
SELECT throws_ok($$SELECT mcpsql.grant_admin('public')$$, '42704', NULL,
	'not everybody can be made an administrator');
SELECT is_empty($$
	SELECT * FROM pg_temp.reach('regress_mcp_admin') AS name
	WHERE name ~ '^mcpsql_store|approve|reject|pending_writes|_admin$'
$$, 'an administrator cannot reach the store, approve or delegate');

SET ROLE regress_mcp_admin;
SELECT lives_ok(format('TABLE %s', oid::regclass), format('an administrator reads %s', relname))
FROM pg_class WHERE relnamespace = 'mcpsql'::regnamespace AND relname <> 'pending_writes';
SELECT lives_ok(format('SELECT mcpsql.%s', call), format('an administrator may %s', call))
FROM (VALUES ($$create_key('own', 'regress_mcp_own', tables => '{orders}')$$),
	($$alter_key('own', max_rows => 1)$$), ($$rotate_key('own')$$),
	($$disable_tool('execute_query_sql')$$), ('doctor()')) AS calls(call);

SELECT throws_ok(format('SELECT mcpsql.%s', call), '42501',
	'must be able to SET ROLE "regress_mcp_foreign"', format('an administrator may not %s', call))
FROM (VALUES ($$create_key('new', 'regress_mcp_foreign')$$),
	($$alter_key('own', role => 'regress_mcp_foreign')$$),
	($$alter_key('foreign', role => 'regress_mcp_own')$$), ($$rotate_key('foreign')$$),
	($$revoke_key('foreign')$$)) AS calls(call);
SELECT throws_ok($$SELECT mcpsql.alter_key('own', settings => '{"session_replication_role": "replica"}')$$,
	'42501', NULL, 'a key cannot pin what its role cannot set');

RESET ROLE;
UPDATE mcpsql_store.api_key SET database = 'elsewhere';
SET ROLE regress_mcp_admin;
SELECT throws_ok('SELECT mcpsql.adopt_keys()', '42501', NULL,
	'an administrator cannot adopt the key of a foreign role');
RESET ROLE;

SELECT is((SELECT role FROM mcpsql.audit_log WHERE action = 'rotate_key'), 'regress_mcp_admin',
	'the audit names the administrator');

DO $$BEGIN PERFORM mcpsql.revoke_admin('regress_mcp_admin'); END$$;
SELECT set_eq($$SELECT pg_temp.reach('regress_mcp_admin')$$, :'public'::text[],
	'revoke_admin takes it all back');

SELECT finish();
ROLLBACK;
