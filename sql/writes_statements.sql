-- What execute_dml_sql accepts, refuses and counts, with approval turned off.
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

CREATE FUNCTION dml(sql text, key text DEFAULT 'direct') RETURNS SETOF text LANGUAGE sql AS $$
	SELECT block ->> 'text' FROM jsonb_array_elements(
		mcpsql.call(key, 'execute_dml_sql', jsonb_build_object('sql', sql)) -> 'content') block
$$;
CREATE TABLE stock (id int PRIMARY KEY, qty int NOT NULL CHECK (qty >= 0));
INSERT INTO stock SELECT n, 10 FROM generate_series(1, 6) n;
SELECT FROM mcpsql.create_key('direct', 'regress_mcp_writer', tools => '{*}',
	approval => 'none', max_write_rows => 5);
SELECT FROM mcpsql.create_key('whole', 'regress_mcp_writer', tools => '{*}',
	approval => 'none', allow_full_table => true, max_rows => 2);
SELECT FROM mcpsql.create_key('reader', 'regress_mcp_writer');

-- each kind commits, with or without RETURNING
SELECT dml($$INSERT INTO stock VALUES (7, 1), (8, 2)$$);
SELECT dml($$UPDATE stock SET qty = qty + 1 WHERE id = 7 RETURNING *$$);
SELECT dml($$/* first */ DELETE FROM stock WHERE id IN (7, 8) RETURNING id;$$);
SELECT dml($$WITH none AS (SELECT 99 AS id) DELETE FROM stock USING none WHERE stock.id = none.id RETURNING 1$$);

-- a key without the tool cannot write
SELECT dml($$DELETE FROM stock WHERE id = 1$$, 'reader');

-- forms that are refused
SELECT dml($$INSERT INTO stock SELECT 9, 1$$);
SELECT dml($$INSERT INTO stock VALUES (9, 1) UNION VALUES (10, 1)$$);
SELECT dml($$INSERT INTO stock VALUES (1, 1) ON CONFLICT DO NOTHING$$);
SELECT dml($$MERGE INTO stock USING (SELECT 1 AS id) s ON s.id = stock.id WHEN MATCHED THEN DELETE$$);
SELECT dml($$WITH z AS (UPDATE stock SET qty = 0 RETURNING 1) DELETE FROM stock WHERE id = 1$$);
SELECT dml($$SELECT 1$$);
SELECT dml($$TRUNCATE stock$$);
SELECT dml($$DELETE FROM stock WHERE id = 1; COMMIT; DELETE FROM stock WHERE id = 2$$);
SELECT dml($$ -- nothing$$);

-- a WHERE must look at the row, unless the key may change whole tables
SELECT dml($$DELETE FROM stock$$);
SELECT dml($$UPDATE stock SET qty = 0 WHERE 1 = 1$$);
SELECT left(dml('DELETE FROM stock WHERE ' || condition), 70) FROM unnest(ARRAY[
	'true', 'id = 1 OR ''a'' = ''a''', 'NOT (id = 1 AND false)', 'EXISTS (SELECT)',
	'now() > ''2000-01-01''', 'false', 'NULL']) condition;
SELECT left(dml($$DELETE FROM stock USING stock other WHERE other.id = 1$$), 70);
SELECT dml($$UPDATE stock SET qty = 10 WHERE EXISTS (SELECT WHERE stock.id = 1)$$);

-- RETURNING is capped with a notice, and the write is whole
SELECT dml($$UPDATE stock SET qty = 11 RETURNING qty$$, 'whole');
SELECT count(*), sum(qty) FROM stock;

-- a batch is one transaction of at most 16 statements
SELECT dml($$UPDATE stock SET qty = 0 WHERE id = 1; UPDATE stock SET qty = -1 WHERE id = 2$$);
SELECT dml(repeat('UPDATE stock SET qty = qty + 1 WHERE id = 3;', 16), 'whole');
SELECT dml(repeat('UPDATE stock SET qty = qty + 1 WHERE id = 3;', 17), 'whole');
SELECT array_agg(qty ORDER BY id) FROM stock;

-- max_write_rows holds on both sides, and across a batch
SELECT dml($$UPDATE stock SET qty = 10 WHERE id <= 5$$);
SELECT dml($$UPDATE stock SET qty = 0 WHERE id <= 6$$);
SELECT left(dml($$UPDATE stock SET qty = 0 WHERE id <= 3; DELETE FROM stock WHERE id > 3$$), 80);
SELECT array_agg(qty ORDER BY id) FROM stock;

-- cascades count, deferred triggers too, even with the statistics turned off
CREATE TABLE line (id int PRIMARY KEY, stock_id int REFERENCES stock ON DELETE CASCADE);
INSERT INTO line SELECT n, CASE WHEN n <= 5 THEN 1 ELSE 2 END FROM generate_series(1, 11) n;
ALTER ROLE regress_mcp_writer SET track_counts = off;
SELECT dml($$DELETE FROM stock WHERE id = 1$$);
SELECT left(dml($$DELETE FROM stock WHERE id = 2$$), 80);
CREATE FUNCTION clear_lines() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF NEW.qty = 1 THEN
		DELETE FROM w.line;
	ELSE
		TRUNCATE w.line;
	END IF;
	RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER clear AFTER UPDATE ON stock INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION clear_lines();
SELECT left(dml($$UPDATE stock SET qty = 1 WHERE id = 3$$), 80);
SELECT dml($$UPDATE stock SET qty = 2 WHERE id = 3$$);
SELECT count(*) FROM line;
DROP TRIGGER clear ON stock;

-- the limit does not name a table that the key cannot see
REVOKE ALL ON line FROM regress_mcp_writer;
SELECT left(dml($$DELETE FROM stock WHERE id = 2$$), 86);

-- partitions count as one table, and a row that moves counts once
CREATE TABLE event (id int, region int, PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2);
INSERT INTO event SELECT n, 1 FROM generate_series(1, 6) n;
SELECT dml($$UPDATE event SET region = 2 WHERE id <= 5$$);
SELECT left(dml($$DELETE FROM event_1 WHERE id = 6; DELETE FROM event_2 WHERE id <= 5$$), 80);

-- UPDATE and DELETE need a key: a unique index without nulls, or key_fields
CREATE TABLE loose (code text UNIQUE, n int);
SELECT dml($$INSERT INTO loose VALUES ('a', 1)$$);
SELECT dml($$UPDATE loose SET n = 2 WHERE code = 'a'$$);
ALTER TABLE loose ALTER code SET NOT NULL;
SELECT dml($$UPDATE loose SET n = 2 WHERE code = 'a'$$);
ALTER TABLE loose DROP CONSTRAINT loose_code_key;
SELECT FROM mcpsql.set_entity('w.loose', key_fields => '{code}');
SELECT dml($$DELETE FROM loose WHERE code = 'a'$$);

-- foreign tables are refused: by name, as partitions and as children
CREATE EXTENSION file_fdw;
CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
CREATE TABLE spread (id int) PARTITION BY LIST (id);
CREATE FOREIGN TABLE far PARTITION OF spread DEFAULT SERVER files OPTIONS (filename '/dev/null');
SELECT dml($$INSERT INTO far VALUES (1)$$);
SELECT dml($$INSERT INTO spread VALUES (1)$$);
CREATE FOREIGN TABLE far_child () INHERITS (loose) SERVER files OPTIONS (filename '/dev/null');
SELECT dml($$DELETE FROM loose WHERE code = 'a'$$);

-- a rule's actions run, unless they replace the statement with another kind
CREATE TABLE history (id int);
CREATE RULE remember AS ON UPDATE TO stock DO ALSO INSERT INTO history VALUES (OLD.id);
CREATE RULE keep AS ON DELETE TO stock DO INSTEAD UPDATE stock SET qty = 0 WHERE id = OLD.id;
SELECT dml($$UPDATE stock SET qty = 4 WHERE id = 4$$);
TABLE history;
SELECT dml($$DELETE FROM stock WHERE id = 4$$);
CREATE TABLE latest (id int PRIMARY KEY, qty int);
CREATE RULE upsert AS ON INSERT TO history DO INSTEAD
	INSERT INTO latest VALUES (NEW.id) ON CONFLICT (id) DO UPDATE SET qty = 0;
SELECT dml($$INSERT INTO history VALUES (4)$$);

-- commits, refusals and failures are audited
SELECT outcome, operation, affected_rows, returned_rows, approval_status, error_category, tables
FROM mcpsql.audit_log WHERE action = 'mcp.dml.executed' AND key_name = 'direct'
	AND (statement ~ 'id = 7|CONFLICT|qty = -1') ORDER BY at;

DROP SCHEMA w CASCADE;
DROP ROLE regress_mcp_writer;
DROP EXTENSION mcpsql;
