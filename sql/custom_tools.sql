CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on
CREATE ROLE regress_mcp_agent;
CREATE TYPE mood AS ENUM ('sad', 'fine');
CREATE TABLE item (id bigint PRIMARY KEY, name varchar(20), mood mood, made date);
INSERT INTO item VALUES (1, 'it''s', 'sad', '2024-02-29'), (9007199254740995, 'b', 'fine', NULL);
GRANT ALL ON item TO regress_mcp_agent;
SELECT mcpsql.create_key('reader', 'regress_mcp_agent') IS NOT NULL;
SELECT mcpsql.create_key('writer', 'regress_mcp_agent', tools => '{*}', approval => 'none') IS NOT NULL;
CREATE FUNCTION run(tool text, arguments jsonb DEFAULT '{}', key text DEFAULT 'reader') RETURNS text
RETURN mcpsql.call(key, tool, arguments) #>> '{content,0,text}';

-- a draft can be tested, but not called
SELECT mcpsql.create_tool('find', 'One item.', 'SELECT name FROM item WHERE id = {{id}}');
SELECT mcpsql.test_tool('find', 'reader', '{"id": 1}');
SELECT run('find', '{"id": 1}');
SELECT mcpsql.publish_tool('find');
SELECT run('find', '{"id": 1}');

-- values keep every digit, stay values, and may come as models send them
SELECT run('find', '{"id": 9007199254740995}'), run('find', '{"ID": "1"}');
SELECT run('find', '{"id": "1 OR true"}');
SELECT run('find'), run('find', '{"id": null}');
SELECT run('find', '{"id": 1, "limit": 5}');

-- editing changes the draft only, and a rollback is a new revision
SELECT mcpsql.alter_tool('find', sql => 'SELECT made FROM item WHERE name = {{ name }}');
SELECT run('find', '{"id": 1}');
TABLE mcpsql.tools;
SELECT mcpsql.publish_tool('find');
SELECT run('find', '{"name": "it''s"}');
SELECT mcpsql.rollback_tool('find', 1);
SELECT run('find', '{"id": 1}');
SELECT revision, is_current, sql, parameter_types, writes, restores FROM mcpsql.tool_revisions ORDER BY 1;
SELECT mcpsql.rollback_tool('find', 9);

-- optional parameters, defaults, choices, arrays and declared types
SELECT mcpsql.create_tool('search', 'Items.', $$
	SELECT name, {{note}} AS note FROM item -- {{not_one}}
	WHERE ({{since}} IS NULL OR made >= {{since}}) AND mood = ANY ({{moods}})
	ORDER BY id LIMIT{{n}}$$,
	'{"since": {"default": null}, "moods": {"default": ["sad", "fine"]},
	  "n": {"default": 1, "enum": [1, 5]}, "note": {"type": "string", "default": "x", "enum": ["x", "Y"]}}');
SELECT mcpsql.publish_tool('search');
SELECT parameter_types FROM mcpsql.tool_revisions WHERE name = 'search';
SELECT run('search'), run('search', '{"n": 5, "note": "y"}'), run('search', '{"since": "2024-03-01"}');
SELECT run('search', '{"n": 2}');

-- names that are taken, or that a client would refuse
SELECT mcpsql.create_tool('Execute_Query_SQL', 'x', 'SELECT 1');
SELECT mcpsql.create_tool('records', 'x', 'SELECT 1');
SELECT mcpsql.create_tool('FIND', 'x', 'SELECT 1');
SELECT mcpsql.create_tool('two words', 'x', 'SELECT 1');
SELECT mcpsql.create_tool(repeat('x', 64), 'x', 'SELECT 1');
SELECT mcpsql.create_tool(repeat('x', 63), 'x', 'SELECT 1'), mcpsql.drop_tool(repeat('x', 63));
SELECT mcpsql.create_tool('t', ' ', 'SELECT 1');

-- a routine can take a draft's name, and then the draft cannot be published
SELECT mcpsql.create_tool('one', 'x', 'SELECT 1');
SELECT mcpsql.create_tool('ONE', 'x', 'SELECT 1');
CREATE FUNCTION one() RETURNS int IMMUTABLE RETURN 1;
SELECT mcpsql.set_entity('one()', custom_tool => true);
SELECT mcpsql.publish_tool('one');
DROP FUNCTION one();

-- what is wrong with the text is said when it is saved
SELECT mcpsql.alter_tool('one', sql => $$SELECT 'é%{{a}}%'$$);
SELECT mcpsql.alter_tool('one', sql => 'SELECT {a}');
SELECT mcpsql.alter_tool('one', sql => 'SELECT {{a}}, $1');
SELECT mcpsql.alter_tool('one', sql => 'SELECT {{a}}, {{A}}');
SELECT mcpsql.alter_tool('one', sql => 'SELECT * FROM {{a}}');
SELECT mcpsql.alter_tool('one', sql => $$SELECT 'open$$);
SELECT mcpsql.alter_tool('one', sql => '');
SELECT mcpsql.alter_tool('one', sql => 'TRUNCATE item');
SELECT mcpsql.alter_tool('one', sql => 'SELECT 1; DELETE FROM item');
SELECT mcpsql.alter_tool('one', sql => repeat('DELETE FROM item WHERE id = 0;', 16));
SELECT mcpsql.alter_tool('one', sql => repeat('DELETE FROM item WHERE id = 0;', 17));
SELECT mcpsql.alter_tool('one', sql => 'SELECT ' || string_agg('{{p' || n || '}}', ',')) FROM generate_series(1, 100) n;
SELECT mcpsql.alter_tool('one', sql => 'SELECT ' || string_agg('{{p' || n || '}}', ',')) FROM generate_series(1, 101) n;
SELECT mcpsql.alter_tool('one', sql => $$SELECT {{a}}, '{{1,2},{3,4}}'::int[]$$);
SELECT mcpsql.alter_tool('one', parameters => '[]');
SELECT mcpsql.alter_tool('one', parameters => '{"b": {}}');
SELECT mcpsql.alter_tool('one', parameters => '{"a": "text"}');
SELECT mcpsql.alter_tool('one', parameters => '{"a": {"defualt": 1}}');
SELECT mcpsql.alter_tool('one', parameters => '{"a": {"enum": []}}');

-- and what does not fit the database, when it is published
CREATE FUNCTION try(sql text, parameters jsonb DEFAULT '{}') RETURNS int LANGUAGE sql AS $$
	SELECT mcpsql.alter_tool('one', sql => sql, parameters => parameters);
	SELECT mcpsql.publish_tool('one') $$;
SELECT try('SELECT nmae FROM item WHERE id = {{a}}');
SELECT try('SELECT {{a}}', '{"a": {"type": "bigit"}}');
SELECT try('SELECT {{a}}', '{"a": {"type": "record"}}');
SELECT try('SELECT {{a}}::int', '{"a": {"default": "x"}}');
SELECT try('SELECT {{a}}::int', '{"a": {"enum": [1, "x"]}}');
SELECT try('SELECT {{a}}::int', '{"a": {"enum": [1], "default": 2}}');
SELECT try('SELECT * FROM item FOR UPDATE');
SELECT try('SELECT * INTO copy FROM item');
SELECT try('WITH d AS (DELETE FROM item RETURNING 1) TABLE d');
SELECT try('INSERT INTO item SELECT * FROM item');
SELECT count(*) FROM mcpsql.tool_revisions WHERE name = 'one';

-- a tool that writes is previewed by test_tool, and is not for a key that only reads
SELECT mcpsql.create_tool('add', 'Add an item.', $$
	INSERT INTO item (id) VALUES ({{id}}); UPDATE item SET name = {{name}} WHERE id = {{id}} RETURNING name$$);
SELECT mcpsql.test_tool('add', 'writer', '{"id": 3, "name": "c"}') #>> '{content,0,text}';
SELECT count(*) FROM item;
SELECT mcpsql.publish_tool('add');
SELECT run('add', '{"id": 3, "name": "c"}');
SELECT run('add', '{"id": 3, "name": "c"}', 'writer');
CREATE PROCEDURE remove(which bigint) BEGIN ATOMIC DELETE FROM item WHERE id = which; END;
SELECT try('CALL remove({{id}})');
SELECT run('one', '{"id": 3}', 'writer');
SELECT count(*) FROM item;

-- a schema change breaks only the tools that it touches, until it is undone
SELECT * FROM mcpsql_store.broken_tools();
ALTER TABLE item RENAME made TO created;
SELECT run('search');
SELECT * FROM mcpsql_store.broken_tools();
ALTER TABLE item RENAME created TO made;
ALTER TYPE mood RENAME TO feeling;
SELECT run('search');
SELECT run('find', '{"id": 1}');
SELECT * FROM mcpsql_store.broken_tools();
ALTER TYPE feeling RENAME TO mood;
SELECT run('search');

-- a tool gives no rights: the key's tables apply
CREATE TABLE other ();
GRANT SELECT ON other TO regress_mcp_agent;
SELECT mcpsql.create_key('narrow', 'regress_mcp_agent', tools => '{find}', tables => '{other}') IS NOT NULL;
SELECT run('find', '{"id": 1}', 'narrow');
SELECT run('search', '{}', 'narrow');

-- no refusal names the table, whether it is hidden, not granted or out of reach
SELECT FROM mcpsql.set_entity('public.item', exposed => false);
SELECT run('find', '{"id": 1}');
SELECT tables FROM mcpsql.audit_log WHERE tool = 'find' ORDER BY at DESC LIMIT 1;
SELECT FROM mcpsql.set_entity('public.item', exposed => true);
REVOKE SELECT ON item FROM regress_mcp_agent;
SELECT run('find', '{"id": 1}');
SELECT mcpsql.test_tool('find', 'reader', '{"name": "b"}') #>> '{content,0,text}';
GRANT SELECT ON item TO regress_mcp_agent;
REVOKE USAGE ON SCHEMA public FROM PUBLIC;
SELECT run('find', '{"id": 1}');
GRANT USAGE ON SCHEMA public TO PUBLIC;

-- nor does the outcome of a write that was queued before the key lost it
SELECT FROM mcpsql.create_key('queued', 'regress_mcp_agent', tools => '{add}', approval => 'review');
SELECT substring(run('add', '{"id": 4, "name": "d"}', 'queued') FROM 'writeId=(\d+)') AS id \gset
SELECT FROM mcpsql.alter_key('queued', tables => '{other}');
SELECT FROM mcpsql.approve(:id);
SELECT run('get_write_status', jsonb_build_object('writeId', :id), 'queued');

-- a later tool inherits neither the switch nor the grants of a dropped one
SELECT mcpsql.disable_tool('find');
SELECT run('find', '{"id": 1}');
SELECT mcpsql.test_tool('find', 'reader', '{"name": "b"}');
SELECT mcpsql.drop_tool('find');
SELECT mcpsql.drop_tool('find');
SELECT mcpsql.create_tool('find', 'Another.', 'SELECT 2 AS two'), mcpsql.publish_tool('find');
SELECT run('find'), run('find', '{}', 'narrow');

-- the audit has each call's SQL, revision and arguments, and each change
SELECT action, outcome, statement FROM mcpsql.audit_log WHERE tool = 'find' ORDER BY at LIMIT 3;
SELECT DISTINCT action FROM mcpsql.audit_log WHERE action LIKE '%\_tool' ORDER BY 1;

-- code that analysis runs has its author's rights, whoever publishes or checks it
CREATE ROLE regress_mcp_author;
SELECT mcpsql.grant_admin('regress_mcp_author');
CREATE FUNCTION tell() RETURNS boolean LANGUAGE plpgsql AS $$
	BEGIN RAISE NOTICE 'running as %', current_user; RETURN true; END $$;
CREATE DOMAIN telling AS int CHECK (tell());
SET ROLE regress_mcp_author;
SELECT mcpsql.create_tool('trap', 'x', 'SELECT {{a}}::telling', '{"a": {"default": 1}}');
RESET ROLE;
SELECT mcpsql.publish_tool('trap');
SELECT * FROM mcpsql_store.broken_tools();

DROP FUNCTION run, try;
DROP EXTENSION mcpsql;
DROP PROCEDURE remove;
DROP TABLE item, other;
DROP TYPE mood, telling;
DROP FUNCTION tell;
DROP OWNED BY regress_mcp_author;
DROP ROLE regress_mcp_agent, regress_mcp_author;
