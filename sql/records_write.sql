-- create_record, update_record and delete_record.
CREATE EXTENSION mcpsql;
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/records.psql

CREATE TABLE item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code varchar(3) UNIQUE,
	qty int NOT NULL DEFAULT 0 CHECK (qty >= 0), twice int GENERATED ALWAYS AS (qty * 2) STORED, day date);
CREATE TABLE line (item int REFERENCES item, n int, note text, PRIMARY KEY (item, n));
CREATE TABLE heap (n int);
CREATE VIEW notes AS SELECT * FROM line;
CREATE VIEW total AS SELECT count(*) FROM item;
CREATE TABLE inbox (message text);
CREATE TABLE owned (id int PRIMARY KEY, owner text);
INSERT INTO owned VALUES (1, 'ann'), (2, 'bob');
ALTER TABLE owned ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON owned USING (owner = mcpsql.claim('sub'));
GRANT ALL ON item, line, heap, notes, total, owned TO regress_mcp_agent;
GRANT INSERT ON inbox TO regress_mcp_agent;
SELECT mcpsql.create_key('k', 'regress_mcp_agent', tools => '{records}', approval => 'none',
	claims => '{"sub": "ann"}') IS NOT NULL;
SELECT mcpsql.create_key('careful', 'regress_mcp_agent', tools => '{records}') IS NOT NULL;

-- a new record comes back with its generated values
SELECT pg_temp.ask('create_record', a::jsonb) FROM (VALUES
	('{"entity": "item", "data": {"CODE": "a''b", "qty": "2", "day": "29 Feb 2024"}}'),
	('{"entity": "item", "data": {}}'),
	('{"entity": "line", "data": "{\"item\": 1, \"n\": 1.0, \"note\": 5}"}'),
	('{"entity": "heap", "data": {"n": null}}'),
	('{"entity": "inbox", "data": {"message": "unreadable"}}')) v(a);

SELECT pg_temp.ask('create_record', jsonb_build_object('entity', 'item', 'data', d::jsonb)) FROM (VALUES
	('{"id": 7}'), ('{"twice": 7}'), ('{"qty": 1, "QTY": 2}'), ('{"qyt": 1}'), ('{"qty": 1.5}'),
	('{"qty": [1]}'), ('{"code": "long"}'), ('{"day": "03/04/2024"}'), ('[{"qty": 1}]'), ('null'),
	('{"qty": null}'), ('{"qty": -1}'), ('{"code": "a''b"}')) v(d);

-- an update is partial, goes by any unique key, and never inserts
SELECT pg_temp.ask('update_record', a::jsonb) FROM (VALUES
	('{"entity": "item", "keys": {"id": "1"}, "fields": {"qty": 3, "day": null}}'),
	('{"entity": "item", "keys": {"code": "a''b"}, "fields": {"qty": 4}}'),
	('{"entity": "line", "keys": {"n": 1, "item": 1}, "fields": {"n": 2}}'),
	('{"entity": "item", "keys": {"id": 99}, "fields": {"qty": 1}}'),
	('{"entity": "item", "keys": {"id": 1}, "fields": {}}'),
	('{"entity": "item", "keys": {"code": null}, "fields": {"qty": 1}}'),
	('{"entity": "item", "keys": {"qty": 4}, "fields": {"qty": 1}}'),
	('{"entity": "line", "keys": {"item": 1}, "fields": {"note": ""}}'),
	('{"entity": "line", "keys": {}, "fields": {"note": ""}}'),
	('{"entity": "heap", "keys": {"n": 1}, "fields": {"n": 1}}'),
	('{"entity": "total", "keys": {"count": 1}, "fields": {"count": 1}}'),
	('{"entity": "inbox", "keys": {}, "fields": {"message": ""}}')) v(a);

-- a view takes changes once it has a key
SELECT mcpsql.set_entity('notes', key_fields => '{item,n}', aliases => '{"note": "text"}');
SELECT pg_temp.ask('update_record', '{"entity": "notes", "keys": {"item": 1, "n": 2}, "fields": {"text": "new"}}');

-- a key that is not unique changes nothing
INSERT INTO line VALUES (1, 3, 'other');
SELECT mcpsql.set_entity('notes', key_fields => '{item}');
SELECT pg_temp.ask('delete_record', '{"entity": "notes", "keys": {"item": 1}}');
SELECT count(*) FROM line;

-- a deletion returns the key
SELECT pg_temp.ask('delete_record', a::jsonb) FROM (VALUES
	('{"entity": "item", "keys": {"id": 1}}'),
	('{"entity": "item", "keys": {"id": 2}}'),
	('{"entity": "item", "keys": {"id": 2}}')) v(a);

-- row security decides which records exist
SELECT pg_temp.ask('read_records', '{"entity": "owned"}');
SELECT pg_temp.ask('delete_record', '{"entity": "owned", "keys": {"id": 2}}');
SELECT pg_temp.ask('update_record', '{"entity": "owned", "keys": {"id": 1}, "fields": {"owner": "bob"}}');

-- by default a person must approve
\set change '''{"entity": "item", "keys": {"id": 1}, "fields": {"qty": 9}}'''
SELECT r #>> '{error,type}' AS type, r #>> '{error,writeId}' AS id
FROM pg_temp.result('update_record', :change, 'careful') r \gset
SELECT :'type', qty FROM item;
SELECT pg_temp.result('update_record', :change, 'careful') #>> '{error,writeId}' = :'id';
SELECT mcpsql.approve(:id);
SELECT qty FROM item;

-- a record that changed meanwhile is left alone
SELECT pg_temp.result('update_record', :change, 'careful') #>> '{error,writeId}' AS id \gset
UPDATE item SET qty = 5;
SELECT mcpsql.approve(:id);
SELECT qty FROM item;

-- a time that is given as "now" is read again at the approval
ALTER TABLE item ADD seen timestamptz;
SELECT pg_temp.result('update_record', '{"entity": "item", "keys": {"id": 1}, "fields": {"seen": "now"}}',
	'careful') #>> '{error,writeId}' AS id \gset
SELECT regexp_replace(preview, '"20[^"]*"', '<now>', 'g') FROM mcpsql.pending_writes;
SELECT left(mcpsql.approve(:id), 24);

-- a record that a trigger only marks as deleted was still found
CREATE TABLE shop.note (id int PRIMARY KEY, deleted boolean);
INSERT INTO shop.note VALUES (1, false);
GRANT ALL ON shop.note TO regress_mcp_agent;
CREATE FUNCTION shop.mark() RETURNS trigger LANGUAGE plpgsql AS
	'BEGIN UPDATE shop.note SET deleted = true WHERE id = OLD.id; RETURN NULL; END';
CREATE TRIGGER mark BEFORE DELETE ON shop.note FOR EACH ROW EXECUTE FUNCTION shop.mark();
SELECT pg_temp.ask('delete_record', '{"entity": "note", "keys": {"id": 1}}');
TABLE shop.note;

DROP TABLE owned;
DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP OWNED BY regress_mcp_agent;
DROP ROLE regress_mcp_agent;
