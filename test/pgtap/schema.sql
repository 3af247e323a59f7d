-- Rules that every object of the extension follows.
BEGIN;
SELECT plan(9);

CREATE TEMP VIEW routine AS SELECT oid::regprocedure::text AS name, * FROM pg_proc
WHERE pronamespace IN ('mcpsql'::regnamespace, 'mcpsql_store'::regnamespace);
CREATE TEMP VIEW relation AS SELECT oid::regclass::text AS name, * FROM pg_class
WHERE relnamespace IN ('mcpsql'::regnamespace, 'mcpsql_store'::regnamespace);

SELECT is_empty($$
	SELECT pg_describe_object(classid, objid, 0) FROM pg_depend, pg_identify_object(classid, objid, 0) o
	WHERE refobjid = (SELECT oid FROM pg_extension WHERE extname = 'mcpsql') AND deptype = 'e'
		AND o.schema NOT IN ('mcpsql', 'mcpsql_store')
$$, 'nothing is created outside our two schemas');

SELECT tables_are('mcpsql', '{}', 'users meet no table');

SELECT is_empty($$
	SELECT name FROM relation WHERE relkind IN ('r', 'S')
		AND oid <> ALL ((SELECT extconfig FROM pg_extension WHERE extname = 'mcpsql')::oid[])
$$, 'every table and sequence is dumped');

SELECT is_empty($$
	SELECT name, attname FROM relation JOIN pg_attribute ON attrelid = oid
	WHERE relkind = 'r' AND attnum > 0
		AND format_type(atttypid, NULL) ~ '^(oid|reg(?!class))'
$$, 'no table holds an OID that a dump or pg_upgrade would change');

SELECT is_empty($$
	SELECT name FROM routine WHERE prosecdef
		AND ('search_path=pg_catalog, pg_temp' = ANY (proconfig)) IS NOT TRUE
$$, 'every SECURITY DEFINER function fixes its search path');

SELECT is_empty($$
	SELECT name FROM routine
	WHERE pronamespace = 'mcpsql'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL
	UNION ALL
	SELECT name FROM relation
	WHERE relnamespace = 'mcpsql'::regnamespace AND obj_description(oid, 'pg_class') IS NULL
$$, 'all that users meet has a comment');

SELECT is_empty($$
	SELECT tgrelid::regclass, tgname FROM pg_trigger
	WHERE tgrelid IN (SELECT oid FROM relation) AND NOT tgisinternal AND tgenabled <> 'A'
$$, 'session_replication_role mutes none of our triggers');

SELECT is_empty($$
	SELECT attname FROM pg_attribute WHERE attrelid = 'mcpsql.keys'::regclass AND atttypid = 'bytea'::regtype
$$, 'the view of keys has no hash or secret');

SELECT is(
	(SELECT proargnames[:pronargs - 1] FROM pg_proc WHERE oid = 'mcpsql.alter_key'::regproc),
	(SELECT proargnames FROM pg_proc WHERE oid = 'mcpsql.create_key'::regproc),
	'alter_key takes every argument of create_key');

SELECT finish();
ROLLBACK;
