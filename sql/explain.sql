-- explain_sql gives the plan of a read, and through it nothing that the key cannot see.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
\set SHOW_CONTEXT never

CREATE FUNCTION pg_temp.ask(key text, tool text, VARIADIC arguments text[] DEFAULT '{}')
RETURNS text LANGUAGE sql AS $$
	SELECT string_agg(replace(block ->> 'text', '},{', E'},\n{'), E'\n')
	FROM jsonb_array_elements(mcpsql.call(key, tool, jsonb_object(arguments)) -> 'content') block
$$;

CREATE ROLE regress_mcp_reader;
CREATE TABLE plain (id int PRIMARY KEY, n int);
CREATE TABLE secret (id int PRIMARY KEY, hidden_flag boolean);
CREATE VIEW facade AS SELECT id FROM secret WHERE hidden_flag;
CREATE TABLE guarded (id int PRIMARY KEY, tenant text);
INSERT INTO guarded VALUES (1, 'theirs');
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON guarded USING (tenant = 'ours');
CREATE TABLE partly (id int, wage int, UNIQUE (id, wage));
CREATE TABLE parted (id int) PARTITION BY LIST (id);
CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
CREATE FUNCTION inlined() RETURNS SETOF int LANGUAGE sql STABLE AS 'SELECT id FROM parted';
GRANT SELECT ON plain, facade, guarded, parted TO regress_mcp_reader;
GRANT SELECT (id) ON partly TO regress_mcp_reader;
SELECT mcpsql.create_key('k', 'regress_mcp_reader', settings => '{"enable_bitmapscan": "off"}') IS NOT NULL;
SELECT mcpsql.create_key('narrow', 'regress_mcp_reader', tables => '{plain}',
	max_result_size => 90, max_cost => 100, timeout => '300ms') IS NOT NULL;
CREATE FUNCTION pg_temp.plan(key text, sql text, run boolean DEFAULT false) RETURNS text LANGUAGE sql AS $$
	SELECT regexp_replace(regexp_replace(
		pg_temp.ask(key, 'explain_sql', 'sql', sql, 'analyze', run::text),
		'\m\d+\.[\d.]+|(?<==)\d+', 'N', 'g'), '\n *Index Searches: \d+', '')
$$;

-- the server's own plan
SELECT pg_temp.plan('k', 'SELECT * FROM plain WHERE id = 1');
SELECT pg_temp.plan('k', 'TABLE parted');

-- the statement runs only with analyze
SELECT pg_temp.plan('k', 'SELECT 1 / (random() * 0)::int');
SELECT pg_temp.plan('k', 'SELECT 1 / (random() * 0)::int', true);
SELECT pg_temp.plan('k', 'TABLE plain', true);

-- an outline names no table under a view, policy, hidden row or hidden column
SELECT pg_temp.plan('k', 'SELECT * FROM facade WHERE id = 1', true);
SELECT pg_temp.plan('k', 'SELECT * FROM guarded WHERE id = 1', true);
SELECT pg_temp.plan('k', 'SELECT id FROM partly WHERE id = 1');
SELECT pg_temp.plan('k', 'SELECT * FROM plain p JOIN facade f USING (id) WHERE p.id = 1');

-- nor, by a cost, how common a value is among hidden rows
INSERT INTO guarded SELECT n, 'theirs' FROM generate_series(2, 2000) n;
ALTER POLICY own ON guarded USING (id + 0 < 0);
ANALYZE guarded;
SELECT count(DISTINCT pg_temp.ask('k', 'explain_sql', 'sql',
	format('SELECT * FROM guarded WHERE tenant = %L ORDER BY -id', guess)))
FROM unnest('{theirs,nobody}'::text[]) guess;

-- nor the rows of a partition that its parent's policy hides
CREATE TABLE split (id int) PARTITION BY LIST (id);
CREATE TABLE split_1 PARTITION OF split DEFAULT;
ALTER TABLE split ENABLE ROW LEVEL SECURITY;
CREATE VIEW slice AS SELECT * FROM split_1 WHERE id < 0;
GRANT SELECT ON split, slice TO regress_mcp_reader;
SELECT pg_temp.plan('k', 'TABLE slice', true);

-- nor what a mask makes of a column
SELECT mcpsql.mask_column('plain.n', 'n / 1000');
SELECT pg_temp.plan('k', 'SELECT * FROM plain WHERE n = 1', true);
SELECT mcpsql.unmask_column('plain.n');

-- the rules are those of execute_query_sql
SELECT pg_temp.plan('k', 'TABLE secret');
SELECT pg_temp.plan('narrow', 'SELECT * FROM inlined()', true) ~ 'does not have permission';
SELECT pg_temp.plan('narrow', 'TABLE parted');
SELECT pg_temp.plan('k', 'DELETE FROM plain', true);
SELECT pg_temp.plan('k', 'SELECT lo_create(0)', true);
SELECT pg_temp.plan('k', 'SELECT idd FROM plain');

-- a plan over max_cost can be seen but not run, and a long one ends at a whole line
SELECT pg_temp.plan('narrow', 'SELECT FROM plain a, plain b');
SELECT pg_temp.plan('narrow', 'SELECT FROM plain a, plain b', true) ~ '^Error.*cost';

DROP EXTENSION mcpsql;
DROP FUNCTION inlined;
DROP VIEW facade, slice;
DROP TABLE plain, secret, guarded, partly, parted, split;
DROP ROLE regress_mcp_reader;
