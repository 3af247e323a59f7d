-- Procedures and volatile functions as writes.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on
SET client_min_messages = warning;
CREATE ROLE regress_mcp_writer;
CREATE SCHEMA w;
GRANT USAGE ON SCHEMA w TO regress_mcp_writer;
ALTER ROLE regress_mcp_writer SET search_path = w;
ALTER DEFAULT PRIVILEGES IN SCHEMA w GRANT ALL ON TABLES TO regress_mcp_writer;
SET search_path = w;
CREATE TABLE job (id int PRIMARY KEY, done boolean DEFAULT false);
INSERT INTO job VALUES (1), (2);
CREATE PROCEDURE finish(up_to int, OUT finished int) LANGUAGE plpgsql AS $$
BEGIN
	BEGIN
		DELETE FROM job;
		RAISE 'undone';
	EXCEPTION WHEN raise_exception THEN
	END;
	UPDATE job SET done = true WHERE id <= up_to AND NOT done;
	GET DIAGNOSTICS finished = ROW_COUNT;
END $$;
CREATE PROCEDURE escape() LANGUAGE plpgsql AS 'BEGIN DELETE FROM job; COMMIT; END';
CREATE FUNCTION add_jobs(n int) RETURNS SETOF int LANGUAGE sql AS
	'INSERT INTO job SELECT 100 + generate_series(1, n) RETURNING id';
SELECT FROM unnest('{w.finish,w.escape,w.add_jobs}'::text[]) routine, mcpsql.set_entity(routine);
SELECT FROM mcpsql.create_key('k', 'regress_mcp_writer', tools => '{*}', max_write_rows => 3);
CREATE FUNCTION run(entity text, parameters jsonb DEFAULT '{}') RETURNS text LANGUAGE sql
RETURN left((mcpsql.call('k', 'execute_entity',
	jsonb_build_object('entity', entity, 'parameters', parameters))
	#>> '{content,0,text}')::jsonb #>> '{error,message}', 60);

-- the preview has the arguments and the counts, without what was rolled back
SELECT run('finish', '{"up_to": 9}');
SELECT preview FROM mcpsql.pending_writes;

-- other counts void the approval
INSERT INTO job VALUES (3);
SELECT left(mcpsql.approve(id), 70) FROM mcpsql.pending_writes;

-- so does another body
SELECT run('finish', '{"up_to": 9}');
ALTER PROCEDURE finish SET work_mem = '1MB';
SELECT left(mcpsql.approve(id), 70) FROM mcpsql.pending_writes;
SELECT count(*) FROM job WHERE done;

-- otherwise it commits, and the approver gets the outcome that the agent gets
SELECT run('finish', '{"up_to": 9}');
SELECT mcpsql.approve(id) FROM mcpsql.pending_writes;
SELECT mcpsql.call('k', 'get_write_status', '{"writeId": 3}') #>> '{content,0,text}';

-- max_write_rows holds on both sides
SELECT run('add_jobs', '{"n": 4}');
SELECT run('add_jobs', '{"n": 3}');
SELECT mcpsql.approve(id) FROM mcpsql.pending_writes;

-- the same text must still give the same argument
CREATE PROCEDURE finish_at(moment timestamptz) LANGUAGE sql AS 'UPDATE job SET done = false WHERE id = 1';
SELECT FROM mcpsql.set_entity('w.finish_at');
SELECT run('finish_at', '{"moment": "2024-02-29 12:00"}');
ALTER ROLE regress_mcp_writer SET timezone = 'Asia/Tokyo';
SELECT left(mcpsql.approve(id), 70) FROM mcpsql.pending_writes;
SELECT run('finish_at', '{"moment": "now"}');
SELECT mcpsql.approve(id) FROM mcpsql.pending_writes;

-- it can define only temporary objects, as no preview would show other DDL
CREATE PROCEDURE ddl(command text) LANGUAGE plpgsql SECURITY DEFINER AS 'BEGIN EXECUTE command; END';
SELECT FROM mcpsql.set_entity('w.ddl');
CREATE MATERIALIZED VIEW jobs AS TABLE job;
CREATE UNIQUE INDEX ON jobs (id);
SELECT split_part(run('ddl', jsonb_build_object('command', command)), E'\n', 1) FROM unnest(ARRAY[
	'DROP TABLE job', 'ALTER TABLE job DROP done', 'DROP SCHEMA w CASCADE',
	'ALTER TABLE job ADD note text', 'GRANT ALL ON job TO PUBLIC', 'CREATE TABLE a ()', 'CREATE INDEX ON job (done)',
	'COMMENT ON TABLE job IS NULL', 'CREATE ROLE regress_mcp_other', 'EXPLAIN ANALYZE CREATE TABLE a AS TABLE job',
	'DO $$BEGIN CREATE VIEW a AS TABLE job; END$$', 'CREATE TEMP TABLE b (); DROP TABLE b, job',
	'REFRESH MATERIALIZED VIEW jobs WITH NO DATA',
	'REFRESH MATERIALIZED VIEW jobs; REFRESH MATERIALIZED VIEW CONCURRENTLY jobs',
	'DROP TABLE IF EXISTS b; CREATE TEMP TABLE b AS TABLE job; CREATE TABLE pg_temp.c (id serial PRIMARY KEY);
		CREATE INDEX ON b (id); ALTER TABLE b ADD n int; ANALYZE b; CREATE TEMP VIEW v AS TABLE b;
		DROP TABLE b, c CASCADE']) command;

-- nor can it set a sequence, which no rollback would undo
CREATE SEQUENCE ticket START 50;
SELECT run('ddl', jsonb_build_object('command', command))
FROM unnest(ARRAY['SELECT setval(''ticket'', 1)', 'SELECT setval(''ticket'', 1, false)']) command;
SELECT nextval('ticket');

-- a procedure cannot commit its trial run
SELECT run('escape');
SELECT count(*) FROM job;

DROP SCHEMA w CASCADE;
DROP ROLE regress_mcp_writer;
DROP EXTENSION mcpsql;
