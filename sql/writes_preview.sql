-- What a preview shows, and that the write then commits, for each kind of table.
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

-- Propose a write; give its preview, with times and UUIDs blanked, and approve it.
CREATE FUNCTION show(sql text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	reply text := mcpsql.call('k', 'execute_dml_sql', jsonb_build_object('sql', sql))
		#>> '{content,0,text}';
	write_id bigint := substring(reply FROM 'writeId=(\d+)');
BEGIN
	IF write_id IS NULL THEN
		RETURN NEXT reply;
		RETURN;
	END IF;
	RETURN QUERY SELECT regexp_replace(regexp_replace(preview,
		'"20[2-9]\d-[^"]*"', '<now>', 'g'), '"[-0-9a-f]{36}"', '<uuid>', 'g')
	FROM mcpsql.pending_writes WHERE id = write_id;
	RETURN NEXT mcpsql.approve(write_id);
END $$;

CREATE TABLE orders (
	id serial PRIMARY KEY,
	gone int,
	status text NOT NULL DEFAULT 'open',
	price numeric,
	doubled numeric GENERATED ALWAYS AS (price * 2) STORED,
	touched timestamptz);
ALTER TABLE orders DROP gone;
SELECT FROM mcpsql.create_key('k', 'regress_mcp_writer', tools => '{*}');
CREATE TABLE line (
	order_id int REFERENCES orders ON DELETE CASCADE ON UPDATE CASCADE,
	n int, item text, PRIMARY KEY (order_id, n));

-- inserts with serial, identity and UUID keys; the trial run leaves a gap
SELECT show($$INSERT INTO orders (price) VALUES (1.50), (2) RETURNING id$$);
CREATE TABLE tagged (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	tag uuid DEFAULT gen_random_uuid(), at timestamptz);
SELECT show($$INSERT INTO tagged DEFAULT VALUES$$);
SELECT show($$INSERT INTO tagged VALUES (DEFAULT, gen_random_uuid(), now()), (DEFAULT, DEFAULT, 'now')$$);

-- a key from a function of the user's, left out or given as DEFAULT
CREATE FUNCTION new_code() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN gen_random_uuid(); END';
CREATE TABLE coded (code text PRIMARY KEY DEFAULT new_code(), n int);
SELECT show($$INSERT INTO coded (n) VALUES (1); INSERT INTO coded VALUES (DEFAULT, 2);
	INSERT INTO coded VALUES (DEFAULT, 3), (DEFAULT, 4); DELETE FROM coded WHERE n = 3$$);

-- before and after, with generated columns and a trigger that sets a time
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN NEW.touched = clock_timestamp(); RETURN NEW; END';
CREATE TRIGGER touch BEFORE INSERT OR UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch();
SELECT show($$UPDATE orders SET price = price + 1 WHERE id = 3$$);
SELECT show($$UPDATE orders SET touched = '2000-01-01', status = 'paid' WHERE id = 4$$);

-- a parent and its children in one batch, linked in each usual way
SELECT show($$INSERT INTO orders (status) VALUES ('new');
	INSERT INTO line VALUES (currval('orders_id_seq'), 1, 'currval');
	INSERT INTO line VALUES ((SELECT id FROM orders WHERE status = 'new'), 2, 'subquery');
	WITH o AS (SELECT max(id) AS id FROM orders)
	INSERT INTO line VALUES ((SELECT id FROM o), 3, 'max'), (3, 1, 'old order');
	UPDATE line SET item = 'of ' || order_id WHERE n = 3;
	UPDATE orders SET price = 9 WHERE status = 'new'$$);
SELECT * FROM line ORDER BY 1, 2;

-- composite and changed keys, cascades, FROM, USING and a row assignment
SELECT show($$UPDATE line SET (n, item) = (SELECT n + 10, upper(item)) WHERE (order_id, n) = (6, 1)$$);
SELECT show($$UPDATE orders SET id = 60 WHERE id = 6$$);
SELECT show($$UPDATE orders o SET status = v.s FROM (VALUES (3, 'a'), (3, 'a')) v(id, s) WHERE o.id = v.id$$);
SELECT show($$DELETE FROM orders o USING line l WHERE l.order_id = o.id AND l.n = 11$$);

-- an error comes before anyone is asked, deferred or not
SELECT show($$INSERT INTO line VALUES (99, 1)$$);
ALTER TABLE line ALTER CONSTRAINT line_order_id_fkey INITIALLY DEFERRED;
SELECT show($$INSERT INTO line VALUES (99, 1)$$);
SELECT show($$INSERT INTO line VALUES (99, 1); INSERT INTO orders (id) VALUES (99)$$);

-- the first 20 rows are shown
SELECT show(format('INSERT INTO line VALUES %s', string_agg(format('(4, %s)', n), ', ')))
FROM generate_series(1, 22) n;

-- partitions whose columns lie in another order, and a row that moves
CREATE TABLE event (id int, region int, note text, touched timestamptz,
	PRIMARY KEY (id, region)) PARTITION BY LIST (region);
CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
CREATE TABLE event_2 (touched timestamptz, note text, region int NOT NULL, id int NOT NULL);
ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES IN (2);
CREATE TRIGGER touch BEFORE INSERT ON event FOR EACH ROW EXECUTE FUNCTION touch();
SELECT show($$INSERT INTO event VALUES (1, 1, 'a', '2000-01-01'), (2, 2, 'b', '2000-01-01')$$);
SELECT show($$UPDATE event SET region = 2, note = note || '!' WHERE id < 3$$);
SELECT show($$DELETE FROM event WHERE region = 7$$);

-- inheritance
CREATE TABLE city (name text PRIMARY KEY, size int);
CREATE TABLE capital (state text) INHERITS (city);
INSERT INTO city VALUES ('a', 1);
INSERT INTO capital VALUES ('a', 2, 's');
SELECT show($$UPDATE city SET size = size * 10 WHERE name = 'a'$$);

-- a view shows its own columns under its own names, with no right to the table
CREATE TABLE staff (id int PRIMARY KEY, name text, salary int, team text);
INSERT INTO staff VALUES (1, 'Ann', 100, 'red'), (2, 'Bob', 200, 'blue');
REVOKE ALL ON staff FROM regress_mcp_writer;
CREATE VIEW red AS SELECT name AS "Who", id, upper(name) AS loud FROM staff WHERE team = 'red';
SELECT show($$UPDATE red SET "Who" = 'Anna' WHERE id < 3 RETURNING loud$$);

-- a rule may change rows that its view does not show, so none are shown
CREATE RULE rename AS ON UPDATE TO red DO INSTEAD UPDATE staff SET team = team;
SELECT show($$UPDATE red SET "Who" = 'x' WHERE id = 1$$);

-- a view with a trigger needs key_fields
CREATE VIEW sized AS SELECT name, sum(size) AS size FROM city GROUP BY name;
CREATE FUNCTION resize() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN UPDATE w.city SET size = NEW.size WHERE name = OLD.name; RETURN NEW; END';
CREATE TRIGGER resize INSTEAD OF UPDATE ON sized FOR EACH ROW EXECUTE FUNCTION resize();
SELECT show($$UPDATE sized SET size = 5 WHERE name = 'a'$$);
SELECT FROM mcpsql.set_entity('w.sized', key_fields => '{name}');
SELECT show($$UPDATE sized SET size = 5 WHERE name = 'a'$$);

-- columns and tables that the role cannot read are not shown
GRANT SELECT (id, name), UPDATE, DELETE, INSERT ON staff TO regress_mcp_writer;
CREATE TABLE secret_note (staff_id int REFERENCES staff ON DELETE CASCADE);
REVOKE ALL ON secret_note FROM regress_mcp_writer;
INSERT INTO secret_note VALUES (2);
SELECT show($$UPDATE staff SET salary = 7, name = 'Bo' WHERE id = 2$$);
SELECT show($$DELETE FROM staff WHERE id = 2$$);

-- nor are rows that row security hides
CREATE TABLE note (id int PRIMARY KEY, owner text DEFAULT 'other', body text);
INSERT INTO note VALUES (1, 'regress_mcp_writer', 'mine'), (2, 'other', 'theirs');
ALTER TABLE note ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON note FOR SELECT USING (owner = current_user);
CREATE POLICY inserts ON note FOR INSERT WITH CHECK (true);
CREATE POLICY deletes ON note FOR DELETE USING (true);
SELECT show($$INSERT INTO note (id, body) VALUES (3, 'dropped off')$$);
SELECT show($$DELETE FROM note WHERE id < 3$$);
SELECT FROM mcpsql.alter_key('k', allow_full_table => true);
SELECT show($$DELETE FROM note$$);

-- a failed policy or check option is named only if the statement names its table
CREATE TABLE vault (id int PRIMARY KEY);
ALTER TABLE vault ENABLE ROW LEVEL SECURITY;
CREATE POLICY small ON vault USING (id < 10);
CREATE VIEW inner_door WITH (security_invoker) AS SELECT * FROM vault WHERE id > 0 WITH CHECK OPTION;
CREATE VIEW door AS TABLE inner_door;
SELECT show(sql) FROM unnest(ARRAY['INSERT INTO door VALUES (10)', 'INSERT INTO door VALUES (0)',
	'INSERT INTO vault VALUES (10)', 'INSERT INTO inner_door VALUES (0)']) sql;

-- and so is a missing privilege
REVOKE INSERT ON vault FROM regress_mcp_writer;
SELECT show('INSERT INTO inner_door VALUES (1)'), show('INSERT INTO vault VALUES (1)');

-- data cannot start a line or turn the text around; long values show where they differ
CREATE TABLE "odd
name" (id int PRIMARY KEY, "a
b" text);
SELECT show(format('INSERT INTO %I VALUES (1, %L), (2, repeat(''é'', 300))',
	E'odd\nname', U&'x\000ADELETE w.nothing: 0 rows\2028\202Ey'));
SELECT show(format('UPDATE %I SET %2$I = %2$I || ''z'' WHERE id = 2', E'odd\nname', E'a\nb'));

-- rows that a trigger handles itself are shown; those that it or a join only skips are not
CREATE TABLE task (id int PRIMARY KEY, state text);
INSERT INTO task VALUES (1, 'locked'), (2, 'open'), (3, 'draft');
CREATE FUNCTION discard(which int) RETURNS int LANGUAGE sql AS
	$$UPDATE w.task SET state = 'deleted' WHERE id = which RETURNING id$$;
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
	IF OLD.state = 'open' THEN
		OLD.id := discard(OLD.id);
	END IF;
	RETURN CASE WHEN OLD.state = 'draft' THEN OLD END;
END $$;
CREATE TRIGGER keep BEFORE DELETE ON task FOR EACH ROW EXECUTE FUNCTION keep();
SELECT show($$DELETE FROM task USING generate_series(1, 2) n WHERE id > 0 AND (id <> 2 OR n = 1)$$);

-- triggers, deferred ones too, run as the key's role
CREATE TABLE fired (kind text, who text, session_who text);
CREATE FUNCTION note_user() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN INSERT INTO w.fired VALUES (TG_NAME, current_user, session_user); RETURN NULL; END';
CREATE TRIGGER at_once AFTER UPDATE ON coded FOR EACH ROW EXECUTE FUNCTION note_user();
CREATE CONSTRAINT TRIGGER deferred AFTER UPDATE ON coded INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION note_user();
SELECT show($$UPDATE coded SET n = 0 WHERE n = 1$$);
TABLE fired;

DROP SCHEMA w CASCADE;
DROP ROLE regress_mcp_writer;
DROP EXTENSION mcpsql;
