CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_mcp_reader;
CREATE TABLE orders (id int);
CREATE TABLE lines (id int);
GRANT SELECT ON orders TO regress_mcp_reader;
SELECT mcpsql.create_key('k', 'regress_mcp_reader', tables => '{orders,lines}') IS NOT NULL;

-- The server's own problems need clusters of their own: see test/client.
CREATE VIEW findings AS SELECT * FROM mcpsql.doctor() WHERE subject <> 'server';

-- all is well
TABLE findings;

-- roles that escape row security; the fixes can be run as they stand
ALTER ROLE regress_mcp_reader BYPASSRLS;
ALTER TABLE orders OWNER TO regress_mcp_reader, ENABLE ROW LEVEL SECURITY;
TABLE findings;
SELECT fix FROM findings \gexec
ALTER ROLE regress_mcp_reader SUPERUSER;
ALTER EVENT TRIGGER mcpsql_drop DISABLE;
TABLE findings;
SELECT fix FROM findings \gexec
REVOKE CONNECT ON DATABASE :"DBNAME" FROM PUBLIC;
SELECT problem FROM findings;
GRANT CONNECT ON DATABASE :"DBNAME" TO PUBLIC;
TABLE findings;

-- a tool whose column is gone
SELECT mcpsql.create_tool('ids', 'The ids.', 'SELECT id FROM public.lines');
SELECT mcpsql.publish_tool('ids');
ALTER TABLE lines RENAME id TO number;
TABLE findings;
SELECT mcpsql.drop_tool('ids');

-- a mask that no longer fits its column; a stock mask adapts where it can
ALTER TABLE lines ADD a int, ADD b int, ADD c varchar;
SELECT FROM mcpsql.mask_column('lines.a', 'mcpsql.mask_hash(a)') a,
	mcpsql.mask_column('lines.b', 'mcpsql.mask_hash(b)') b, mcpsql.mask_column('lines.c', 'mcpsql.mask_last4(c)') c;
ALTER TABLE lines ALTER a TYPE text, ALTER b TYPE numeric, ALTER c TYPE int USING 0;
TABLE findings;
SELECT FROM mcpsql.mask_column('lines.b') b, mcpsql.mask_column('lines.c') c;

-- a key whose tables and role are gone
DROP TABLE orders;
TABLE findings;
DROP ROLE regress_mcp_reader;
TABLE findings;

-- a revoked key is nobody's problem
SELECT mcpsql.revoke_key('k');
TABLE findings;

DROP VIEW findings;
DROP TABLE lines;
DROP EXTENSION mcpsql;
