-- A write neither shows, overwrites, copies nor probes a masked value.
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION pg_temp.dml(sql text, key text DEFAULT 'agent') RETURNS text LANGUAGE sql AS $$
	SELECT regexp_replace(
		mcpsql.call(key, 'execute_dml_sql', jsonb_build_object('sql', sql)) #>> '{content,0,text}',
		'\nHint: .*', '')
$$;

CREATE ROLE regress_mcp_agent;
CREATE SCHEMA shop;
ALTER ROLE regress_mcp_agent SET search_path = shop;
SET search_path = shop;
GRANT USAGE ON SCHEMA shop TO regress_mcp_agent;
ALTER DEFAULT PRIVILEGES IN SCHEMA shop GRANT ALL ON TABLES TO regress_mcp_agent;

CREATE TABLE customer (id int PRIMARY KEY, note text CHECK (note <> 'bad'), email text UNIQUE,
	phone text DEFAULT '555-0199', wage int, bonus int, CHECK (bonus <= wage));
INSERT INTO customer SELECT n, 'new', n || 'x@example.com', '555-010' || n, 1000 * n, 0
FROM generate_series(1, 5) n;
CREATE TABLE log (id int PRIMARY KEY DEFAULT 1, entry text);
SELECT mcpsql.mask_column('customer.email', $$'hidden'$$), mcpsql.mask_column('customer.wage'),
	mcpsql.mask_column('customer.phone', 'mcpsql.mask_last4(phone)');
SELECT FROM mcpsql.create_key('agent', 'regress_mcp_agent', tools => '{*}', approval => 'none');
SELECT FROM mcpsql.create_key('reviewed', 'regress_mcp_agent', tools => '{*}', approval => 'review');
SELECT FROM mcpsql.create_key('trusted', 'regress_mcp_agent', tools => '{*}', approval => 'none',
	unmasked => true);

-- RETURNING shows masks, previews and errors nothing; the real values stay
SELECT pg_temp.dml($$UPDATE customer SET note = 'seen' WHERE id = 1 RETURNING *$$);
SELECT pg_temp.dml($$UPDATE customer SET note = 'bad' WHERE id = 1$$);
SELECT pg_temp.dml($$UPDATE customer SET note = 'bad' WHERE id = 1$$, 'trusted');
SELECT left(pg_temp.dml($$UPDATE customer SET note = 'asked' WHERE id = 1;
	DELETE FROM customer WHERE id = 5 RETURNING customer$$, 'reviewed'), 16);
SELECT preview FROM mcpsql.pending_writes;
SELECT mcpsql.approve(id) FROM mcpsql.pending_writes;
SELECT * FROM customer WHERE id = 1;

-- a mask is not written back, or anywhere else
CREATE VIEW contact AS SELECT id, note, email FROM customer;
SELECT pg_temp.dml(sql) FROM unnest(ARRAY[
	$$UPDATE customer SET email = 'hidden' WHERE id = 1$$,
	$$UPDATE contact SET email = DEFAULT WHERE id = 1$$,
	$$UPDATE customer SET note = email WHERE id = 1$$,
	$$UPDATE customer c SET note = c::text WHERE id = 1$$,
	$$UPDATE customer c SET (note) = (SELECT c.phone) WHERE id = 1$$,
	$$UPDATE log SET entry = email FROM contact c WHERE c.id = log.id$$,
	$$UPDATE log SET entry = email FROM (customer FULL JOIN (SELECT 'x' AS email) x USING (email)) j
		WHERE j.id = log.id$$,
	$$INSERT INTO log VALUES (1, (SELECT min(phone) FROM customer))$$]) sql;

-- nor does it choose the rows
SELECT pg_temp.dml('DELETE FROM customer WHERE wage IS NULL');

-- but the table's other columns can be used, also through a view or a join
SELECT pg_temp.dml($$INSERT INTO log VALUES (1, (SELECT note FROM customer JOIN (SELECT 1 AS id) x USING (id)))$$);
SELECT pg_temp.dml($$UPDATE contact SET note = 'by view' WHERE id = 1 RETURNING *$$);
SELECT pg_temp.dml(sql) FROM unnest(ARRAY[
	$$UPDATE log SET entry = c.note FROM contact c WHERE c.id = log.id RETURNING c.*$$,
	$$UPDATE log SET entry = 'in' WHERE id IN (SELECT id FROM (TABLE contact) c JOIN customer USING (id))$$,
	$$UPDATE log SET entry = 'exists' WHERE EXISTS (SELECT * FROM customer c WHERE c.id = log.id)$$]) sql;

-- unless the masked column shapes what the subquery gives, or goes to a view's trigger
CREATE VIEW guarded AS TABLE contact;
CREATE FUNCTION copy_old() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN UPDATE log SET entry = OLD.email; RETURN OLD; END';
CREATE TRIGGER copy_old INSTEAD OF DELETE ON guarded FOR EACH ROW EXECUTE FUNCTION copy_old();
SELECT FROM mcpsql.set_entity('shop.guarded', key_fields => '{id}');
SELECT split_part(pg_temp.dml(sql), E'\n', 1) FROM unnest(ARRAY[
	$$UPDATE log SET entry = c::text FROM (TABLE contact) c WHERE c.id = log.id RETURNING c$$,
	$$UPDATE log SET entry = l.e FROM contact c, LATERAL (SELECT c.email || '' AS e) l WHERE c.id = log.id$$,
	$$UPDATE log SET entry = e FROM (SELECT note FROM contact UNION ALL SELECT email FROM contact) u(e) WHERE id = 1$$,
	$$UPDATE log SET entry = (SELECT count(*) FROM (SELECT DISTINCT email FROM contact) d) WHERE id = 1$$,
	$$DELETE FROM log USING contact c WHERE c.id = log.id AND c.email = 'hidden'$$,
	$$DELETE FROM log WHERE EXISTS (SELECT * FROM contact c WHERE c.id = log.id AND email > '')$$,
	$$DELETE FROM guarded WHERE id = 1$$]) sql;

-- no constraint answers a guess
SELECT pg_temp.dml($$INSERT INTO customer (id, email) VALUES (6, '1x@example.com')$$);
SELECT pg_temp.dml($$UPDATE customer SET bonus = 1500 WHERE id = 1$$);
SELECT pg_temp.dml($$INSERT INTO customer (id, phone) VALUES (6, '555-0106'), (7, DEFAULT) RETURNING phone$$);
SELECT mcpsql.mask_column('customer.phone', 'mcpsql.mask_hash(phone)');
SELECT pg_temp.dml($$INSERT INTO customer (id, phone) VALUES (8, '555-0101')$$);

-- nor an index's expression, nor a check by way of a generated column
CREATE TABLE pay (id int PRIMARY KEY, wage int, a int, b int, c int, plain int,
	twice int GENERATED ALWAYS AS (2 * c) STORED CHECK (twice < wage));
CREATE INDEX ON pay ((1000 / (wage - a)));
CREATE INDEX ON pay (id) WHERE 1000 / (wage - b) > 0;
CREATE INDEX ON pay (wage, plain);
INSERT INTO pay VALUES (1, 100, 0, 0, 0, 0);
SELECT mcpsql.mask_column('pay.wage');
SELECT split_part(pg_temp.dml(format('UPDATE pay SET %s = 100 WHERE id = 1', name)), E'\n', 1)
FROM unnest('{a,b,c,plain}'::text[]) name;
CREATE FUNCTION gap(pay) RETURNS int LANGUAGE sql IMMUTABLE RETURN 1000 / ($1.wage - $1.plain + 1);
CREATE INDEX ON pay (gap(pay));
SELECT pg_temp.dml('UPDATE pay SET plain = 101 WHERE id = 1');

-- nor does a policy, though it may test masked and other columns side by side
CREATE TABLE claim (id int PRIMARY KEY, owner text, amount int, ceiling int, note text);
INSERT INTO claim VALUES (1, 'amy', 0, 50, '');
SELECT mcpsql.mask_column('claim.owner'), mcpsql.mask_column('claim.ceiling');
ALTER TABLE claim ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON claim USING (owner = 'amy' AND note <> 'closed' AND amount <= ceiling
	AND id IN (SELECT id FROM customer WHERE wage > 0));
SELECT pg_temp.dml('UPDATE claim SET amount = 51 WHERE id = 1');
SELECT pg_temp.dml($$UPDATE claim SET note = 'seen' WHERE id = 1$$);
SELECT pg_temp.dml($$INSERT INTO claim VALUES (2, 'amy', 1, 2, '')$$);
ALTER POLICY own ON claim USING (amount <= (SELECT wage FROM customer c WHERE c.id = claim.id));
SELECT pg_temp.dml('INSERT INTO claim (id, amount) VALUES (3, 2999)');

-- wherever a subquery brings the two together; a fixed filter on a masked column is no guess
DROP POLICY own ON claim;
CREATE POLICY own ON claim FOR INSERT;
CREATE POLICY seen ON claim FOR SELECT USING (true);
CREATE FUNCTION pg_temp.under_policy(condition text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('ALTER POLICY own ON claim WITH CHECK (%s)', condition);
	RETURN '';
END $$;
SELECT format('SELECT FROM pg_temp.under_policy(%L)', condition),
	$$SELECT split_part(pg_temp.dml('INSERT INTO claim (id, amount) VALUES (4, 1)'), E'\n', 1)$$
FROM unnest(ARRAY[
	'EXISTS (SELECT FROM customer WHERE wage < amount)',
	'EXISTS (SELECT FROM customer JOIN generate_series(1, 9) n ON n > wage WHERE n = amount)',
	'EXISTS (SELECT FROM customer HAVING max(wage) < amount)',
	'EXISTS (SELECT wage FROM customer INTERSECT SELECT amount)',
	'EXISTS (SELECT FROM customer WHERE wage < (SELECT count(*) FROM generate_series(1, amount)))',
	'amount > (SELECT max(ceiling) FROM claim)',
	'EXISTS (SELECT FROM customer c WHERE c.id = amount AND wage > (SELECT 0))']) condition \gexec

-- foreign keys see the real values
CREATE TABLE kept (id int PRIMARY KEY, email text REFERENCES customer (email));
CREATE TABLE gone (id int PRIMARY KEY, email text REFERENCES customer (email) ON DELETE CASCADE);
CREATE TABLE cleared (id int PRIMARY KEY, email text REFERENCES customer (email) ON DELETE SET NULL);
INSERT INTO kept VALUES (1, '2x@example.com');
INSERT INTO gone VALUES (1, '3x@example.com'), (2, '4x@example.com');
INSERT INTO cleared TABLE gone;
SELECT pg_temp.dml('DELETE FROM customer WHERE id = 2');
SELECT pg_temp.dml('DELETE FROM customer WHERE id = 3');
TABLE gone;
SELECT * FROM cleared ORDER BY id;

-- so a parent that shows more than its children may not be changed to count them
CREATE TABLE illness (id int PRIMARY KEY, note text);
CREATE TABLE patient (id int PRIMARY KEY, illness int REFERENCES illness ON DELETE CASCADE);
INSERT INTO illness VALUES (1), (2);
INSERT INTO patient VALUES (1, 1);
SELECT mcpsql.mask_column('patient.illness');
SELECT pg_temp.dml(sql) FROM unnest(ARRAY['UPDATE illness SET id = 3 WHERE id = 1',
	$$UPDATE illness SET note = 'rare' WHERE id = 1$$, 'DELETE FROM illness WHERE id = 1']) sql;

-- a trigger may fire only if it takes nothing masked from the row, or from a query
CREATE FUNCTION pg_temp.with_trigger(body text, clauses text DEFAULT 'BEFORE UPDATE ON customer FOR EACH ROW')
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	SET LOCAL client_min_messages = warning;
	DROP FUNCTION IF EXISTS fire CASCADE;
	EXECUTE format('CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS %L;
		CREATE TRIGGER fire %s EXECUTE FUNCTION fire()', 'BEGIN ' || body || '; RETURN NEW; END', clauses);
END $$;
\set update 'SELECT pg_temp.dml(''UPDATE customer SET note = ''''set'''' WHERE id = 1 RETURNING note'');'

SELECT FROM pg_temp.with_trigger($$NEW.note := OLD."note" || ' NEW.email' /* NEW.email */$$); :update
SELECT FROM pg_temp.with_trigger('NEW.note := NEW.email'); :update
SELECT FROM pg_temp.with_trigger('UPDATE log SET entry = to_json("old")'); :update
SELECT FROM pg_temp.with_trigger($$EXECUTE 'UPDATE log SET entry = ($1).email' USING NEW$$); :update
SELECT FROM pg_temp.with_trigger('NEW.note := (SELECT max(email) FROM customer)'); :update
SELECT FROM pg_temp.with_trigger('NULL', 'BEFORE UPDATE ON customer FOR EACH ROW WHEN (OLD.wage > 5)'); :update
SELECT FROM pg_temp.with_trigger('NULL', 'AFTER UPDATE ON customer REFERENCING OLD TABLE AS o'); :update

-- nor may a trigger or a cascade carry a guess to a column that is checked against a masked one
SELECT FROM pg_temp.with_trigger('NEW.bonus := 500 * length(NEW.note)'); :update
SELECT FROM pg_temp.with_trigger('NEW.bonus := 0'); :update
CREATE TABLE grade (id int PRIMARY KEY);
CREATE TABLE post (grade int REFERENCES grade ON UPDATE CASCADE ON DELETE SET NULL, wage int, CHECK (grade < wage));
INSERT INTO grade VALUES (1);
INSERT INTO post VALUES (1, 50);
SELECT FROM mcpsql.mask_column('post.wage');
SELECT pg_temp.dml('UPDATE grade SET id = 51 WHERE id = 1');
SELECT pg_temp.dml('DELETE FROM grade WHERE id = 1');

-- one that does not fire is no obstacle, and an unmasked key may fire any
SELECT FROM pg_temp.with_trigger('NEW.note := NEW.email', 'BEFORE INSERT OR UPDATE OF email ON customer FOR EACH ROW'); :update
SELECT pg_temp.dml($$INSERT INTO customer (id, email) VALUES (9, 'own') RETURNING note$$, 'trusted');

-- the same holds for the triggers that a cascade fires
SELECT FROM pg_temp.with_trigger('UPDATE log SET entry = OLD.email', 'AFTER DELETE ON gone FOR EACH ROW');
SELECT pg_temp.dml('DELETE FROM customer WHERE id = 4');
SELECT FROM pg_temp.with_trigger('UPDATE log SET entry = (SELECT max(email) FROM customer)',
	'BEFORE DELETE ON gone FOR EACH ROW');
SELECT pg_temp.dml('DELETE FROM customer WHERE id = 4');
DROP FUNCTION fire CASCADE;

-- a plan that a read has left behind is refused in a write, and so is a rule
CREATE FUNCTION some_email() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN (SELECT max(email) FROM customer); END';
SELECT mcpsql.call('agent', 'execute_query_sql', '{"sql": "SELECT some_email()"}') #>> '{content,0,text}';
SELECT pg_temp.dml('INSERT INTO log VALUES (2, some_email())');
CREATE RULE copy AS ON UPDATE TO customer DO ALSO INSERT INTO log VALUES (2, OLD.email);
:update
TABLE log;

-- partitions have constraints of their own
CREATE TABLE staff (id int PRIMARY KEY, wage int, bonus int) PARTITION BY RANGE (id);
CREATE TABLE staff_1 PARTITION OF staff (CHECK (bonus < wage)) DEFAULT;
SELECT mcpsql.mask_column('staff.wage');
SELECT pg_temp.dml('UPDATE staff SET bonus = 1 WHERE id = 1');

-- an approval is bound to rows by their key, so its mask must tell them apart
CREATE TABLE card (number text PRIMARY KEY, note text);
INSERT INTO card VALUES ('4000111122223333', 'a'), ('5000111122223333', 'b');
SELECT mcpsql.mask_column('card.number', 'mcpsql.mask_last4(number)');
SELECT pg_temp.dml($$DELETE FROM card WHERE note = 'a'$$);
SELECT mcpsql.mask_column('card.number', 'mcpsql.mask_hash(number)');
SELECT left(pg_temp.dml(format('DELETE FROM card WHERE number = %L', mcpsql.mask_hash('4000111122223333'::text)),
	'reviewed'), 16);
SELECT mcpsql.approve(id) FROM mcpsql.pending_writes;
TABLE card;

-- that holds for each type that can be hashed, but not for a hash of less than the value
CREATE DOMAIN code AS int;
SELECT format('CREATE TABLE h (id %s PRIMARY KEY, n text)', type), $$INSERT INTO h VALUES ('7', 'b')$$,
	format('SELECT FROM mcpsql.mask_column(''h.id'', ''mcpsql.mask_hash(%s)'')', argument),
	$$SELECT pg_temp.dml('UPDATE h SET n = ''a'' WHERE n = ''b''')$$,
	$$SELECT FROM mcpsql.unmask_column('h.id')$$, 'DROP TABLE h'
FROM (VALUES ('smallint', 'id'), ('int', 'id'), ('int', 'id::bigint'), ('code', 'id'), ('varchar(5)', 'id'),
	('char(5)', 'id'), ('bigint', '1'), ('numeric', 'id::bigint'), ('text', 'id::varchar(1)')) v(type, argument) \gexec

-- hashed integers fit their type and stay apart
SELECT count(DISTINCT mcpsql.mask_hash(n)::smallint) FROM generate_series(-32768, 32767) n;
SELECT count(DISTINCT mcpsql.mask_hash(n)::int) FROM (SELECT generate_series(32000, 33999)
	UNION ALL VALUES (-2147483648), (2147483647)) s(n);

-- a refusal names nothing that lies beneath a listed view
CREATE TABLE base (id int PRIMARY KEY, secret int, cap int CHECK (cap < secret), note text);
CREATE VIEW front (id, a, b, note) AS TABLE base;
CREATE MATERIALIZED VIEW stored AS TABLE base;
CREATE VIEW report AS SELECT id FROM stored;
SELECT FROM mcpsql.mask_column('base.secret'), pg_temp.with_trigger('PERFORM OLD', 'AFTER DELETE ON base FOR EACH ROW');
SELECT FROM mcpsql.create_key('narrow', 'regress_mcp_agent', tools => '{*}', approval => 'none',
	tables => '{shop.front, shop.report}');
SELECT split_part(pg_temp.dml(sql, 'narrow'), E'\n', 1) FROM unnest(ARRAY[
	'UPDATE front SET a = 1 WHERE id = 1', 'UPDATE front SET b = 1 WHERE id = 1',
	'UPDATE front SET note = a WHERE id = 1', 'UPDATE front SET id = 1 WHERE a = 1',
	'DELETE FROM front WHERE id = 1', 'UPDATE front SET id = 1 WHERE id IN (TABLE report)']) sql;

SET client_min_messages = warning;
DROP SCHEMA shop CASCADE;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_agent;
