-- Installing beside what a database has already.
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_mcp_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO regress_mcp_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON ROUTINES TO regress_mcp_app;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO regress_mcp_app, PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO regress_mcp_app, PUBLIC;
SET client_min_messages = error;
CREATE PUBLICATION everything FOR ALL TABLES;
RESET client_min_messages;
CREATE EXTENSION mcpsql;

-- default privileges open nothing of ours
SELECT nspname, has_schema_privilege('regress_mcp_app', n.oid, 'USAGE'),
	has_schema_privilege('regress_mcp_app', n.oid, 'CREATE'),
	(SELECT count(*) FROM pg_class, aclexplode(relacl) a
		WHERE relnamespace = n.oid AND a.grantee <> relowner),
	(SELECT count(*) FROM pg_proc, aclexplode(proacl) a
		WHERE pronamespace = n.oid AND a.grantee = 'regress_mcp_app'::regrole)
FROM pg_namespace n WHERE nspname LIKE 'mcpsql%' ORDER BY 1;

-- a publication of all tables stops neither DDL nor management
CREATE TABLE orders (id int);
SELECT mcpsql.create_key('k', 'regress_mcp_app', tables => '{orders}') IS NOT NULL;
SELECT mcpsql.set_entity('orders', exposed => false);
ALTER TABLE orders RENAME TO sales;
DROP TABLE sales;
SELECT mcpsql.revoke_key('k');
SELECT * FROM mcpsql.doctor() WHERE subject <> 'server';

DROP PUBLICATION everything;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON SEQUENCES FROM PUBLIC;
ALTER DEFAULT PRIVILEGES REVOKE ALL ON SCHEMAS FROM PUBLIC;
DROP OWNED BY regress_mcp_app;
DROP ROLE regress_mcp_app;
DROP EXTENSION mcpsql;
