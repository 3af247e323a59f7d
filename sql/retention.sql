CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never
INSERT INTO mcpsql_store.audit (id, at, action, outcome, contains_cte, contains_subquery, count)
SELECT gen_random_uuid(), now() - age, 'aged', 'success', false, false, 1
FROM unnest('{1 hour, 25 hours}'::interval[]) AS age;

-- a number of days without its unit deletes nothing
ALTER SYSTEM SET mcpsql.audit_retention = 90;
SELECT mcpsql.purge_audit('90');
SELECT mcpsql.purge_audit('-1 day');
SELECT count(*) FROM mcpsql.audit_log WHERE action = 'aged';

-- the shortest ages
ALTER SYSTEM SET mcpsql.audit_retention = '86399s';
SELECT mcpsql.purge_audit('1 day');
SELECT mcpsql.purge_audit('0');

DROP EXTENSION mcpsql;
