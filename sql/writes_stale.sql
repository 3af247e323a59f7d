-- What may and may not change between a preview and its approval.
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
CREATE ROLE regress_mcp_other IN ROLE regress_mcp_writer;
ALTER ROLE regress_mcp_other SET search_path = w;

/*
 * On fresh tables: propose a write, commit another change, approve.  Gives the
 * outcome, and whether the approval changed any table.
 */
CREATE PROCEDURE race(write text, meanwhile text,
	INOUT outcome text DEFAULT NULL, INOUT changed boolean DEFAULT NULL)
LANGUAGE plpgsql AS $$
DECLARE
	contents CONSTANT text := 'SELECT query_to_xml($q$
		SELECT (SELECT array_agg(t ORDER BY id)::text FROM orders t) AS orders,
			(SELECT array_agg(t ORDER BY id)::text FROM line t) AS lines $q$, true, true, '''')';
	before text;
	after text;
BEGIN
	DROP TABLE IF EXISTS orders, line, price CASCADE;
	CREATE TABLE orders (id serial PRIMARY KEY, status text, total int, note text);
	CREATE TABLE line (id serial PRIMARY KEY, order_id int REFERENCES orders ON DELETE CASCADE);
	CREATE TABLE price AS SELECT 5 AS amount, timestamptz '2000-01-01' AS since;
	INSERT INTO orders (status, total) VALUES ('open', 1), ('open', 2), ('paid', 3);
	INSERT INTO line (order_id) VALUES (1);
	CREATE TRIGGER count_line AFTER INSERT ON line FOR EACH ROW EXECUTE FUNCTION count_line();
	PERFORM mcpsql.revoke_key(name) FROM mcpsql.keys WHERE revoked_at IS NULL;
	PERFORM mcpsql.create_key('k', 'regress_mcp_writer', tools => '{*}');
	COMMIT;
	outcome := mcpsql.call('k', 'execute_dml_sql', jsonb_build_object('sql', write))
		#>> '{content,0,text}';
	COMMIT;
	EXECUTE meanwhile;
	EXECUTE contents INTO before;
	COMMIT;
	outcome := left(mcpsql.approve(substring(outcome FROM 'writeId=(\d+)')::bigint), 75);
	EXECUTE contents INTO after;
	changed := before <> after;
END $$;
CREATE FUNCTION count_line() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN UPDATE w.orders SET total = total + 1 WHERE id = NEW.order_id; RETURN NULL; END';
CREATE FUNCTION current_price() RETURNS int LANGUAGE plpgsql AS
	'BEGIN RETURN (SELECT amount FROM w.price); END';
\set close '''UPDATE orders SET status = ''''closed'''' WHERE status = ''''open'''''''

-- changes to unrelated rows, locks and upkeep do not block a write
CALL race(:close, $$UPDATE orders SET note = 'x' WHERE id = 3; INSERT INTO orders (status) VALUES ('paid')$$);
CALL race(:close, $$SELECT FROM orders FOR UPDATE; ANALYZE orders; CREATE INDEX ON orders (status)$$);
CALL race(:close, $$CREATE INDEX backwards ON orders (id DESC); CLUSTER orders USING backwards$$);
CALL race(:close, $$SELECT mcpsql.rotate_key('k')$$);

-- a row is added to the match, removed, swapped, or changed in another column
CALL race(:close, $$INSERT INTO orders (status) VALUES ('open')$$);
CALL race(:close, $$DELETE FROM orders WHERE id = 2$$);
CALL race(:close, $$UPDATE orders SET status = CASE id WHEN 2 THEN 'paid' ELSE 'open' END WHERE id > 1$$);
CALL race(:close, $$UPDATE orders SET note = 'x' WHERE id = 2$$);
CALL race($$DELETE FROM orders WHERE id = 2$$, $$UPDATE orders SET note = 'x' WHERE id = 2$$);

-- the match is swapped through another table, its rows untouched
CALL race($$DELETE FROM orders WHERE id = (SELECT amount - 3 FROM price)$$, $$UPDATE price SET amount = 6$$);

-- a cascade grows or shrinks
CALL race($$DELETE FROM orders WHERE id = 1$$, $$INSERT INTO line (order_id) VALUES (2); UPDATE line SET order_id = 1$$);
CALL race($$DELETE FROM orders WHERE id = 1$$, $$DELETE FROM line$$);

-- an assigned value changes, however it is reached
\set reprice '''UPDATE price SET amount = 6'''
CALL race($$UPDATE orders SET total = (SELECT amount FROM price) WHERE id = 1$$, :reprice);
CALL race($$UPDATE orders SET total = (SELECT amount FROM price WHERE since < now()) WHERE id = 1$$, :reprice);
CALL race($$UPDATE orders SET total = amount FROM price WHERE id = 1$$, :reprice);
CALL race($$UPDATE orders SET (total, note) = (SELECT amount, now() FROM price) WHERE id = 1$$, :reprice);
CALL race($$UPDATE orders SET total = current_price() WHERE id = 1$$, :reprice);
CALL race($$INSERT INTO orders (total) VALUES (1), ((SELECT amount FROM price))$$, :reprice);

-- a clock or random value is not compared, however it is reached
CALL race($$UPDATE orders SET (total, note) = (SELECT amount, now() FROM price) WHERE id = 1$$, 'SELECT');
CALL race($$WITH t AS (SELECT '' AS x UNION SELECT random()::text)
	UPDATE orders SET note = (SELECT max(x) FROM t) WHERE id = 1$$, 'SELECT');
CALL race($$UPDATE orders SET note = j.at FROM (price CROSS JOIN clock_timestamp() at) j WHERE id = 1$$, 'SELECT');
SELECT 'UPDATE orders SET note = f40 FROM random() f0'
	|| string_agg(format(', greatest(f%1$s, f%1$s) f%2$s', n - 1, n), '') || ' WHERE id = 1' AS chain
FROM generate_series(1, 40) n \gset
CALL race(:'chain', 'SELECT');
CALL race($x$UPDATE orders SET note = timestamp $$now$$ || ' ' || time E' NOW' || tstzrange '[now,)' WHERE id = 1$x$, 'SELECT');

-- but a time that is spelt out is, whatever follows it
CALL race($$UPDATE orders SET note = since - timestamptz '1999-01-01' || 'now' FROM price WHERE id = 1$$,
	$$UPDATE price SET since = '2001-01-01'$$);

-- in a batch, a generated key may differ, but not which row is meant
\set family '''INSERT INTO orders (status) VALUES (''''new''''); INSERT INTO line (order_id) VALUES ((SELECT max(id) FROM orders))'''
CALL race(:family, $$INSERT INTO orders (status) VALUES ('other')$$);
CALL race(:family, $$INSERT INTO orders (id) VALUES (100)$$);
CALL race($$INSERT INTO orders (total) VALUES (5), (6);
	DELETE FROM orders WHERE total = (SELECT amount FROM price)$$, :reprice);

-- a row is still compared when a trigger of the batch got to it first
\set bump '''INSERT INTO line (order_id) VALUES (2); UPDATE orders SET status = ''''full'''' WHERE id = 2'''
CALL race(:bump, 'SELECT');
CALL race(:bump, $$UPDATE orders SET note = 'x' WHERE id = 2$$);

-- a row that a trigger handles in its own way is compared like any other
CREATE TABLE task (id int PRIMARY KEY, owner text, hours int, deleted boolean DEFAULT false);
CREATE TABLE new_task () INHERITS (task);
INSERT INTO task VALUES (1, 'amy'), (2, 'bob');
CREATE FUNCTION divert() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF TG_OP = 'INSERT' THEN
		INSERT INTO w.new_task VALUES (NEW.*);
	ELSE
		UPDATE w.task SET deleted = true WHERE id = OLD.id;
	END IF;
	RETURN NULL;
END $$;
CREATE TRIGGER divert BEFORE INSERT OR DELETE ON task FOR EACH ROW EXECUTE FUNCTION divert();
CALL race($$DELETE FROM task WHERE owner = 'amy'$$, $$UPDATE task SET owner = CASE id WHEN 1 THEN 'bob' ELSE 'amy' END$$);
CALL race($$DELETE FROM task WHERE owner = 'bob'$$, 'SELECT');
CALL race($$INSERT INTO task VALUES (3, 'cy', (SELECT amount FROM price))$$, :reprice);
CALL race($$INSERT INTO task VALUES (4, now(), (SELECT amount FROM price))$$, 'SELECT');
SELECT id, hours, deleted FROM task ORDER BY id;

-- the table is altered
CALL race(:close, $$ALTER TABLE orders ADD extra int$$);
CALL race(:close, $$ALTER TABLE orders RENAME note TO remark$$);
CALL race(:close, $$ALTER TABLE orders ADD CHECK (total > 0)$$);
CALL race($$INSERT INTO orders (total) VALUES (1)$$, $$ALTER TABLE orders ALTER status SET DEFAULT 'paid'$$);
CALL race($$INSERT INTO line (order_id) VALUES (1)$$, $$ALTER FUNCTION count_line SECURITY DEFINER$$);
CALL race(:close, $$ALTER TABLE orders DROP status$$);

-- so are a trigger's arguments, and the triggers of a partition
CREATE TABLE part (id serial PRIMARY KEY, a int, b text) PARTITION BY LIST (id);
CREATE TABLE part_1 PARTITION OF part FOR VALUES IN (1);
CREATE TABLE part_2 PARTITION OF part DEFAULT;
CREATE FUNCTION set_b() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.b := TG_ARGV[0]; RETURN NEW; END';
CREATE TRIGGER one BEFORE INSERT ON part_1 FOR EACH ROW EXECUTE FUNCTION set_b('x');
CREATE TRIGGER two BEFORE INSERT ON part_2 FOR EACH ROW EXECUTE FUNCTION set_b('x');
CALL race('INSERT INTO part (a) VALUES (1)', 'CREATE TABLE part_9 PARTITION OF part FOR VALUES IN (9)');
CALL race('UPDATE part SET a = 2 WHERE id = 2',
	$$CREATE TRIGGER three BEFORE UPDATE ON part_2 FOR EACH ROW EXECUTE FUNCTION set_b('y')$$);
CALL race('UPDATE part_2 SET a = 2 WHERE id = 2',
	$$CREATE OR REPLACE TRIGGER three BEFORE UPDATE ON part_2 FOR EACH ROW EXECUTE FUNCTION set_b('z')$$);
TABLE part;

-- the key is revoked, replaced by a namesake, expired or narrowed
CALL race(:close, $$SELECT mcpsql.revoke_key('k'), mcpsql.create_key('k', 'regress_mcp_writer', tools => '{*}')$$);
CALL race(:close, $$UPDATE mcpsql_store.api_key SET expires_at = now()$$);
CALL race(:close, $$SELECT mcpsql.alter_key('k', tables => '{w.line}')$$);
CALL race(:close, $$SELECT mcpsql.alter_key('k', tools => '{execute_query_sql}')$$);
CALL race(:close, $$SELECT mcpsql.alter_key('k', max_write_rows => 1)$$);
CALL race(:close, $$SELECT mcpsql.alter_key('k', role => 'regress_mcp_other')$$);
CALL race(:close, $$REVOKE UPDATE ON orders FROM regress_mcp_writer$$);

DROP SCHEMA w CASCADE;
DROP ROLE regress_mcp_writer, regress_mcp_other;
DROP EXTENSION mcpsql;
