-- set_entity, describe_entities, and the caches behind them.
CREATE EXTENSION mcpsql;
\getenv source PG_ABS_SRCDIR
\i :source/sql/include/records.psql

CREATE TABLE book (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text NOT NULL, pages int DEFAULT 1);
COMMENT ON TABLE book IS 'For sale';
COMMENT ON COLUMN book.title IS 'As printed';
INSERT INTO book (title) VALUES ('Emma');
CREATE VIEW titles AS SELECT id, title FROM book;
CREATE VIEW total AS SELECT count(*) FROM book;
CREATE TABLE secret (id int);
CREATE TABLE log (day int) PARTITION BY RANGE (day);
CREATE TABLE log_1 PARTITION OF log DEFAULT;
GRANT ALL ON book, titles, total, log, log_1 TO regress_mcp_agent;
SELECT mcpsql.create_key('k', 'regress_mcp_agent', tools => '{*}') IS NOT NULL;
SELECT mcpsql.create_key('reader', 'regress_mcp_agent') IS NOT NULL;
SELECT mcpsql.create_key('narrow', 'regress_mcp_agent', tables => '{book}',
	tools => '{describe_entities,delete_record}') IS NOT NULL;
CREATE FUNCTION pg_temp.operations(key text DEFAULT 'k') RETURNS SETOF text LANGUAGE sql AS $$
	SELECT concat_ws(' ', e ->> 'name', e -> 'keys', e -> 'operations')
	FROM jsonb_path_query(pg_temp.result('describe_entities', '{}', key), '$.entities[*]') e
$$;
\set book 'SELECT pg_temp.ask(''read_records'', ''{"entity": "book"}'');'

SELECT pg_temp.ask('describe_entities', '{"entities": "BOOK, book"}');
SELECT pg_temp.ask('describe_entities', '{"nameOnly": true}');

-- operations follow the kind of relation, its key, and the key's tools and tables
SELECT pg_temp.operations();
SELECT pg_temp.operations('reader');
SELECT pg_temp.operations('narrow');

-- and the switches
SELECT mcpsql.disable_tool('read_records'), mcpsql.disable_tool('delete_record');
SELECT pg_temp.operations() LIMIT 1;
:book
SELECT mcpsql.disable_tool('records');
SELECT pg_temp.ask('describe_entities', '{}');
SELECT mcpsql.enable_tool('records');
SELECT pg_temp.operations() LIMIT 1;
SELECT pg_temp.ask('create_record', '{"entity": "book", "data": {}}', 'reader');

-- a tool's timeout
CREATE VIEW slow AS SELECT count(*) FROM generate_series(1, 100000) a, generate_series(1, 100000) b;
GRANT SELECT ON slow TO regress_mcp_agent;
SELECT mcpsql.set_tool_timeout('read_records', '1 s');
SELECT pg_temp.ask('read_records', '{"entity": "slow"}');
DROP VIEW slow;

-- grants hold from the next call on, also through a membership
:book
REVOKE ALL ON book FROM regress_mcp_agent;
:book
GRANT INSERT (title) ON book TO regress_mcp_agent;
:book
SELECT pg_temp.ask('describe_entities', '{"entities": ["book"]}');
CREATE ROLE regress_mcp_group ROLE regress_mcp_agent;
GRANT SELECT (id, pages) ON book TO regress_mcp_group;
:book
SELECT pg_temp.ask('read_records', '{"entity": "book", "select": "title"}');
REVOKE regress_mcp_group FROM regress_mcp_agent;
:book
DROP OWNED BY regress_mcp_group;
DROP ROLE regress_mcp_group;
GRANT ALL ON book TO regress_mcp_agent;
REVOKE USAGE ON SCHEMA shop FROM regress_mcp_agent;
:book
GRANT USAGE ON SCHEMA shop TO regress_mcp_agent;
:book

-- so do row security and changes of the schema
ALTER TABLE book ENABLE ROW LEVEL SECURITY;
:book
CREATE POLICY mine ON book USING (true);
ALTER TABLE book ALTER pages TYPE text, ADD isbn text;
:book
ALTER TABLE book DROP isbn;
CREATE TABLE fresh (id int PRIMARY KEY);
GRANT SELECT ON fresh TO regress_mcp_agent;
SELECT pg_temp.operations('reader') LIMIT 2;
DROP TABLE fresh;

-- a name is qualified unless the search path finds it
SELECT mcpsql.create_key('elsewhere', 'regress_mcp_agent', settings => '{"search_path": "public"}') IS NOT NULL;
SELECT pg_temp.operations('elsewhere') LIMIT 1;

-- names, descriptions, aliases and keys
SELECT mcpsql.set_entity('titles', name => 'book', description => 'Titles only',
	key_fields => '{ID}', aliases => '{"id": "title", "title": "Book Name"}');
SELECT pg_temp.operations();
SELECT pg_temp.ask('describe_entities', '{"entities": ["book"]}', 'reader');
SELECT pg_temp.ask('read_records', '{"entity": "book", "filter": "title eq 1", "orderby": "book name"}');
SELECT pg_temp.ask('aggregate_records', '{"entity": "titles", "function": "max", "field": "title", "groupby": "Book Name"}');

-- a name that the key cannot see shadows nothing
SELECT pg_temp.operations('narrow');

-- they follow a rename
ALTER VIEW titles RENAME id TO number;
ALTER VIEW titles RENAME TO headings;
:book
TABLE mcpsql.entities;
SELECT mcpsql.reset_entity('headings'), mcpsql.reset_entity('headings');
:book

-- a hidden table is like one that does not exist, for SQL too
SELECT mcpsql.set_entity('book', exposed => false);
:book
SELECT pg_temp.ask('read_records', '{"entity": "secret"}');
SELECT pg_temp.ask('describe_entities', '{"entities": "book"}');
SELECT mcpsql.call('k', 'execute_query_sql', '{"sql": "TABLE book"}') -> 'isError';
SELECT mcpsql.set_entity('book', exposed => true);
:book

-- its name stays hidden when it is dropped, until that is reset
SELECT mcpsql.set_entity('secret', exposed => false);
DROP TABLE secret;
SELECT source, exposed FROM mcpsql.entities ORDER BY 1;
SELECT mcpsql.reset_entity('Shop.Secret');
CREATE TABLE secret (id int);
SELECT source, exposed FROM mcpsql.entities ORDER BY 1;

-- mistakes
\set VERBOSITY terse
SELECT mcpsql.set_entity('nothing');
SELECT mcpsql.set_entity('book', key_fields => '{isbn}');
SELECT mcpsql.set_entity('book', key_fields => '{id,ID}');
SELECT mcpsql.set_entity('book', aliases => '{"id": "title"}');
SELECT mcpsql.set_entity('book', aliases => '["id"]');
SELECT mcpsql.set_entity('book', custom_tool => true);
SELECT mcpsql.set_entity('book', name => repeat('n', 128));
SELECT mcpsql.set_entity('book', name => 'same'), mcpsql.set_entity('total', name => 'same');

-- many entities come in pages that fit, each entity once
DO $$ BEGIN FOR n IN 1..60 LOOP EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY)', n); END LOOP; END $$;
GRANT SELECT ON ALL TABLES IN SCHEMA shop TO regress_mcp_agent;
SELECT mcpsql.create_key('small', 'regress_mcp_agent', max_result_size => 500) IS NOT NULL;
SELECT count(*), count(DISTINCT e ->> 'name')
FROM unnest('{t,f}'::boolean[]) name_only,
	pg_temp.pages('describe_entities', jsonb_build_object('nameOnly', name_only), 'small') page,
	jsonb_array_elements(page) e
GROUP BY name_only;
SELECT length(mcpsql.call('small', 'describe_entities', '{"nameOnly": true}') #>> '{content,0,text}') <= 500;
ALTER TABLE t1 ADD a int, ADD b int, ADD c int, ADD d int, ADD e int, ADD f int, ADD g int, ADD h int;
SELECT pg_temp.ask('describe_entities', '{"entities": "t2, t1"}', 'small');
SELECT pg_temp.ask('describe_entities', '{"after": "t1"}');

DROP EXTENSION mcpsql;
DROP SCHEMA shop CASCADE;
DROP OWNED BY regress_mcp_agent;
DROP ROLE regress_mcp_agent;
