CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
CREATE TABLE note (id int PRIMARY KEY, author varchar(3), day date, shared boolean);
CREATE VIEW note_view AS TABLE note;

-- The lines of a script that come from the file.
CREATE FUNCTION imported(config text, prefix text DEFAULT 'regress_mcp_')
RETURNS SETOF text LANGUAGE sql AS $$
	SELECT btrim(line) FROM string_to_table(mcpsql.import_dab_config(config, prefix), E'\n') line
	WHERE line ~ '^  (GRANT|CREATE|PERFORM|-- (Left|Not|Still))'
$$;
CREATE FUNCTION with_action(action text, source text DEFAULT 'note')
RETURNS SETOF text LANGUAGE sql AS $$
	SELECT line FROM imported(format('{"entities": {"Note": {"source": "%s",
		"permissions": [{"role": "r", "actions": [%s]}]}}}', source, action)) line
	WHERE line !~ '^PERFORM'
$$;
\pset format unaligned
\pset tuples_only

-- policies: each becomes a condition, or closes its action
SELECT regexp_replace(line, '^.* USING |^.*: policy ', '')
FROM unnest(ARRAY[
	'@item.id ge 1.5 and (@item.shared or not (@item.day eq null))',
	'@item.author eq ''o''''x'' or null ne @item.day',
	'@claims.name eq @item.author or @item.id lt @claims.level',
	'@item.day gt 2024-02-29',
	'@item.day gt ''01/02/2024''',
	'@item.author eq 1',
	'@item.Author eq ''x''',
	'@item.id',
	'@item ne 1',
	'contains(@item.author, ''x'')',
	E'@item.author eq ''x\n-- y''',
	'@item.id eq 1); DROP TABLE note; --']) policy,
	with_action(json_build_object('action', 'read',
		'policy', json_build_object('database', policy))::text) line
WHERE line !~ '^GRANT';

-- what cannot be expressed, or is not understood, stays closed
SELECT with_action('{"action": "read", "policy": {"database": "@item.id eq 1"}}', 'note_view');
SELECT with_action('{"action": "read", "polcy": {"database": "@item.id eq 1"}}');
SELECT with_action('{"action": "read", "policy": {"request": "@claims.a eq 1"}}');
SELECT with_action('{"action": "read", "policy": {"database": "@env(''POLICY'')"}}');
SELECT with_action('{"action": "read", "fields": {"exclude": ["*"]}}');
SELECT with_action('{"action": "read", "fields": {"exclude": "day"}}');
SELECT with_action('"update"');
SELECT with_action('"browse"');
SELECT with_action('"read"', 'missing');
SELECT with_action('"read"', 'pg_catalog.pg_authid');

-- a grant to PUBLIC gives the role nothing more than the file does
GRANT SELECT ON note, note_view TO PUBLIC;
SELECT with_action('{"action": "read", "fields": {"exclude": ["day"]}}');
SELECT with_action('{"action": "read", "fields": {"exclude": ["day"]}}', 'note_view');
REVOKE ALL ON note, note_view FROM PUBLIC;

-- no policy on a table holds for a grant on its partition or its parent
CREATE TABLE log (id int, body text) PARTITION BY LIST (id);
CREATE TABLE log_1 PARTITION OF log DEFAULT;
GRANT SELECT ON log, log_1 TO PUBLIC;
SELECT with_action('{"action": "read", "policy": {"database": "@item.id eq 1"}}', 'log');
SELECT with_action('{"action": "read", "fields": {"exclude": ["body"]}}', 'log_1');
SELECT with_action('"read"', 'log');
DROP TABLE log;

-- a role that was there before is never changed
CREATE ROLE regress_mcp_r;
SELECT with_action('"read"');
DROP ROLE regress_mcp_r;

-- tool switches, with booleans as strings
SELECT imported('{"entities": {}, "runtime": {"mcp": {"dml-tools": {"delete-record": "False",
	"read-records": "true", "create-record": "maybe",
	"aggregate-records": {"enabled": false, "query-timeout": 601}}}}}');
SELECT imported('{"entities": {}, "runtime": {"mcp": {"dml-tools": false}}}');
SELECT imported('{"entities": {}, "runtime": {"mcp": {"enabled": false}}, "data-source-files": ["b.json"]}');

-- the file's text stays text, and importing changes nothing until the script runs
SELECT mcpsql.import_dab_config($json$ {"entities": {
	"a'; $import$\n\\q": {"source": "note", "description": "$import$; DROP TABLE note; --\n:'x' \\",
		"permissions": [{"role": "x\"; --", "actions": ["read"]}]},
	"b\nDROP TABLE note;": {"source": "gone"}}} $json$, 'regress_mcp_') AS script \gset
SELECT count(*) FROM mcpsql.entities;
:script
:script
SELECT source, to_json(name), to_json(description) FROM mcpsql.entities;
SELECT has_table_privilege('regress_mcp_x"; --', 'note', 'SELECT');

-- what is not a configuration
SELECT imported('/etc/dab-config.json');
SELECT imported('{"entities": []}');
SELECT imported(E'{ // a comment\n"entities": {,}}');
SELECT imported(NULL);
SELECT imported('{' || repeat(' ', 16 * 1024 * 1024) || '}');

DROP FUNCTION imported, with_action;
DROP VIEW note_view;
DROP TABLE note;
DROP ROLE "regress_mcp_x""; --";
DROP EXTENSION mcpsql;
