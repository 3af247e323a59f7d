
-- Reading a configuration file of Data API builder ("DAB").  What cannot be
-- understood is refused with dab_refuse(), and the caller leaves it closed.

CREATE FUNCTION mcpsql_store.dab_refuse(reason text, VARIADIC args text[] DEFAULT '{}')
	RETURNS void LANGUAGE plpgsql AS $$
BEGIN
	RAISE feature_not_supported USING MESSAGE = format(reason, VARIADIC args);
END
$$;

-- Comments become blanks, so that a syntax error names the right line.
CREATE FUNCTION mcpsql_store.dab_parse(config text) RETURNS json
	LANGUAGE plpgsql AS $$
DECLARE
	bytes bytea := convert_to(config, 'UTF8');
	file json;
BEGIN
	IF length(bytes) > 16 * 1024 * 1024 THEN
		RAISE program_limit_exceeded USING
			MESSAGE = 'the configuration is larger than 16 MB';
	END IF;
	IF substr(bytes, 1, 3) = decode('efbbbf', 'hex') THEN
		config := convert_from(substr(bytes, 4), 'UTF8');
	END IF;
	IF config !~ '^\s*[{/]' OR config ~ '^/[^/*]' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'the configuration is not a JSON object',
			HINT = 'Pass the text of dab-config.json, not its path.';
	END IF;

	SELECT string_agg(CASE WHEN token[1] ~ '^/[/*]'
		THEN regexp_replace(token[1], '[^\n]+', ' ', 'g') ELSE token[1] END, '' ORDER BY n)
	INTO file
	FROM regexp_matches(config COLLATE "C",
		'(?:[^"/]|"(?:[^"\\]|\\.)*(?:"|\\?$))+|//[^\r\n]*|/\*(?:[^*]|\*+[^*/])*\**/?|.', 'g')
		WITH ORDINALITY m(token, n);

	IF json_typeof(file -> 'entities') IS DISTINCT FROM 'object'
		AND (json_typeof(file -> 'entities') <> 'null'
			OR coalesce(file -> 'data-source-files', file -> 'autoentities') IS NULL)
	THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'the configuration has no "entities" object';
	END IF;
	RETURN file;
END
$$;

-- DAB fills these in from its environment or a key vault, which we cannot see.
CREATE FUNCTION mcpsql_store.dab_is_variable(value text) RETURNS boolean
	LANGUAGE sql IMMUTABLE
RETURN value ~ '@(env|akv)\(''';

-- The readers below take JSON null for an absent value, as DAB does.

CREATE FUNCTION mcpsql_store.dab_typed(value jsonb, what text, type text)
	RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	IF jsonb_typeof(value) = 'string' AND mcpsql_store.dab_is_variable(value #>> '{}') THEN
		PERFORM mcpsql_store.dab_refuse('"%s" is %s, whose value is not in the file',
			what, value::text);
	ELSIF jsonb_typeof(value) NOT IN (type, 'null') THEN
		PERFORM mcpsql_store.dab_refuse('"%s" is not a JSON %s', what, type);
	END IF;
	RETURN nullif(value, 'null');
END
$$;

CREATE FUNCTION mcpsql_store.dab_text(value jsonb, what text) RETURNS text
	LANGUAGE sql
RETURN mcpsql_store.dab_typed(value, what, 'string') #>> '{}';

CREATE FUNCTION mcpsql_store.dab_items(value jsonb, what text) RETURNS SETOF jsonb
	LANGUAGE sql AS $$
	SELECT jsonb_array_elements(mcpsql_store.dab_typed(value, what, 'array'))
$$;

CREATE FUNCTION mcpsql_store.dab_texts(value jsonb, what text) RETURNS text[]
	LANGUAGE sql AS $$
	SELECT array_remove(ARRAY(SELECT mcpsql_store.dab_text(item, what)
		FROM mcpsql_store.dab_items(value, what) item), NULL)
	WHERE value <> 'null'
$$;

-- An unknown property could be a misspelt restriction.
CREATE FUNCTION mcpsql_store.dab_object(value jsonb, what text, known text[])
	RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
	value := mcpsql_store.dab_typed(value, what, 'object');
	PERFORM mcpsql_store.dab_refuse('"%s" has the unknown property %s', what, to_json(key)::text)
	FROM jsonb_each(value - known) p WHERE p.value <> 'null';
	RETURN value;
END
$$;

CREATE FUNCTION mcpsql_store.dab_flag(value jsonb, what text, absent boolean)
	RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
	word text := lower(btrim(value #>> '{}') COLLATE "C");
BEGIN
	IF word IN ('true', '1', 'false', '0') THEN
		RETURN word IN ('true', '1');
	END IF;
	PERFORM mcpsql_store.dab_typed(value, what, 'boolean');
	RETURN absent;
END
$$;

-- The schema of an unqualified source; null if the file does not tell.
CREATE FUNCTION mcpsql_store.dab_default_schema(connection text) RETURNS text
	LANGUAGE sql IMMUTABLE AS $$
	SELECT coalesce(
		nullif(btrim((regexp_match(connection,
			'^(?:.*;)?\s*search ?path\s*=([^;]*)', 'i'))[1], ' "'''), ''),
		CASE WHEN connection !~ '(^|;)\s*@(env|akv)\(' THEN 'public' END)
$$;

-- The schema and name in "name", "schema.name" or "[sche.ma].[na]]me]".
CREATE FUNCTION mcpsql_store.dab_split_source(source text) RETURNS text[]
	LANGUAGE sql IMMUTABLE AS $$
	SELECT array_agg(CASE WHEN part LIKE '[%'
		THEN replace(substr(part, 2, length(part) - 2), ']]', ']') ELSE part END ORDER BY n)
	FROM unnest(regexp_match(source, format('^(?:%1$s\.)?%1$s$',
		'([^].[]+|\[(?:[^]]|\]\])+\])'))) WITH ORDINALITY p(part, n)
$$;

-- DAB quotes names, so case matters.  Where nothing has the exact name, it is
-- read as SQL would read it, in lower case.
CREATE FUNCTION mcpsql_store.dab_source(source jsonb, default_schema text,
	OUT relation regclass, OUT routine oid, OUT schema regnamespace)
	LANGUAGE plpgsql AS $$
DECLARE
	object text := mcpsql_store.dab_text(
		CASE jsonb_typeof(source) WHEN 'object' THEN source -> 'object' ELSE source END, 'source');
	kind text := lower(mcpsql_store.dab_text(source -> 'type', 'type') COLLATE "C");
	parts text[] := mcpsql_store.dab_split_source(btrim(object));
	wanted text := coalesce(parts[1], default_schema, 'public');
	matches oid[];
	namesake regnamespace;
BEGIN
	IF parts IS NULL THEN
		PERFORM mcpsql_store.dab_refuse('"source" is not a name or schema.name');
	ELSIF kind NOT IN ('table', 'view', 'stored-procedure') THEN
		PERFORM mcpsql_store.dab_refuse('the source type "%s" is unknown', kind);
	END IF;

	SELECT oid INTO schema FROM pg_namespace
	WHERE nspname IN (wanted, lower(wanted COLLATE "C")) ORDER BY nspname <> wanted;
	IF schema::text ~ '^(pg_.*|information_schema|mcpsql|mcpsql_store)$' THEN
		PERFORM mcpsql_store.dab_refuse('%s is a system schema', schema::text);
	END IF;

	WITH candidate(oid, name, namespace) AS (
		SELECT oid, relname, relnamespace FROM pg_class
		WHERE relname = ANY (ARRAY[parts[2], lower(parts[2] COLLATE "C")])
			AND relkind IN ('r', 'p', 'v', 'm', 'f') AND relpersistence <> 't'
			AND kind IS DISTINCT FROM 'stored-procedure'
		UNION ALL
		SELECT oid, proname, pronamespace FROM pg_proc
		WHERE proname = ANY (ARRAY[parts[2], lower(parts[2] COLLATE "C")])
			AND kind = 'stored-procedure')
	SELECT coalesce(array_agg(oid) FILTER (WHERE namespace = schema AND name = parts[2]),
			array_agg(oid) FILTER (WHERE namespace = schema)),
		min(namespace) FILTER (WHERE namespace <> schema AND namespace::regnamespace::text
			NOT IN ('pg_catalog', 'information_schema', 'mcpsql', 'mcpsql_store'))
	INTO matches, namesake FROM candidate;

	IF matches IS NULL THEN
		PERFORM mcpsql_store.dab_refuse('%I.%I does not exist', wanted, parts[2]);
	ELSIF cardinality(matches) > 1 THEN
		PERFORM mcpsql_store.dab_refuse(
			'%I.%I is overloaded; register one signature with set_entity()', wanted, parts[2]);
	ELSIF coalesce(parts[1], default_schema) IS NULL AND namesake IS NOT NULL THEN
		PERFORM mcpsql_store.dab_refuse(
			'%I is in the schemas public and %s, and the connection string is not in the file; add the schema to "source"',
			parts[2], namesake::text);
	ELSIF kind = 'stored-procedure' THEN
		routine := matches[1];
	ELSE
		relation := matches[1];
	END IF;
END
$$;

-- {role in lower case: {action: its object}}.  As in DAB, the last entry for a
-- role and the last mention of an action replace the earlier ones.
CREATE FUNCTION mcpsql_store.dab_permissions(permissions jsonb, of_routine boolean)
	RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
	valid text[] := mcpsql_store.all_actions(of_routine);
	entries jsonb := '{}';
	entry jsonb;
	role text;
	actions jsonb;
	item jsonb;
	action text;
BEGIN
	FOR entry IN SELECT mcpsql_store.dab_items(permissions, 'permissions') LOOP
		entry := mcpsql_store.dab_object(entry, 'permissions', '{role,actions}');
		role := lower(mcpsql_store.dab_text(entry -> 'role', 'role'));
		IF role IS NULL THEN
			PERFORM mcpsql_store.dab_refuse('a permission has no "role"');
		END IF;
		actions := '{}';
		FOR item IN SELECT mcpsql_store.dab_items(CASE jsonb_typeof(entry -> 'actions')
			WHEN 'string' THEN jsonb_build_array(entry -> 'actions')
			ELSE entry -> 'actions' END, 'actions')
		LOOP
			IF jsonb_typeof(item) <> 'object' THEN
				item := jsonb_build_object('action', item);
			END IF;
			action := lower(btrim(mcpsql_store.dab_text(item -> 'action', 'action')) COLLATE "C");
			IF action IS NULL OR action <> ALL (valid || '{*}') THEN
				PERFORM mcpsql_store.dab_refuse('the action %s is not one of %s or *',
					coalesce(item -> 'action', 'null')::text, array_to_string(valid, ', '));
			END IF;
			actions := actions || (SELECT jsonb_object_agg(a, item)
				FROM unnest(valid) a WHERE action IN (a, '*'));
		END LOOP;
		entries := entries || jsonb_build_object(role, actions);
	END LOOP;
	RETURN entries;
END
$$;

-- The role whose entry applies to a role.  Entries are never combined.
CREATE FUNCTION mcpsql_store.dab_entry(entries jsonb, role text) RETURNS text
	LANGUAGE sql IMMUTABLE
RETURN CASE
	WHEN entries ? role THEN role
	WHEN entries ? 'authenticated' AND role <> 'anonymous' THEN 'authenticated'
	WHEN entries ? 'anonymous' THEN 'anonymous'
END;

-- "fields", "mappings" and "key-fields" in one form.  The column is null for a
-- name that the relation does not have.
CREATE FUNCTION mcpsql_store.dab_fields(entity jsonb, relation regclass)
	RETURNS TABLE (field text, column_name name, alias text, description text, is_key boolean)
	LANGUAGE plpgsql AS $$
DECLARE
	item jsonb;
BEGIN
	FOR item IN
		SELECT jsonb_build_object('name', key, 'alias', value)
		FROM jsonb_each(mcpsql_store.dab_typed(entity -> 'mappings', 'mappings', 'object'))
		UNION ALL
		SELECT jsonb_build_object('name', k, 'primary-key', true)
		FROM mcpsql_store.dab_items(entity #> '{source,key-fields}', 'key-fields') k
		UNION ALL
		SELECT mcpsql_store.dab_typed(f, 'fields', 'object')
		FROM mcpsql_store.dab_items(entity -> 'fields', 'fields') f
	LOOP
		field := mcpsql_store.dab_text(item -> 'name', 'name');
		alias := nullif(btrim(mcpsql_store.dab_text(item -> 'alias', 'alias')), '');
		description := item ->> 'description';
		is_key := mcpsql_store.dab_flag(item -> 'primary-key', 'primary-key', false);
		BEGIN
			column_name := mcpsql_store.entity_column(relation, field);
		EXCEPTION WHEN undefined_column THEN
			IF is_key THEN
				RAISE;
			END IF;
			column_name := NULL;
		END;
		RETURN NEXT;
	END LOOP;
END
$$;

-- The columns that an action's "fields" allow; null for all.  "include" must
-- name a column exactly, as in DAB; "exclude" also takes aliases and any case.
CREATE FUNCTION mcpsql_store.dab_columns(fields jsonb, relation regclass, aliases jsonb,
	OUT columns name[], OUT unknown text[]) LANGUAGE plpgsql AS $$
DECLARE
	checked jsonb := mcpsql_store.dab_object(fields, 'fields', '{include,exclude}');
	include text[] := coalesce(mcpsql_store.dab_texts(checked -> 'include', 'include'), '{*}');
	exclude text[] := ARRAY(SELECT lower(btrim(e))
		FROM unnest(mcpsql_store.dab_texts(checked -> 'exclude', 'exclude')) e);
	names text[] := mcpsql_store.column_names(relation);
BEGIN
	IF include = '{*}' AND exclude = '{}' THEN
		RETURN;
	END IF;
	columns := ARRAY(SELECT c FROM unnest(names) c
		WHERE (include = '{*}' OR c = ANY (include))
			AND NOT exclude && ARRAY['*', lower(c), lower(aliases ->> c)]);
	unknown := ARRAY(
		SELECT i FROM unnest(include) i WHERE include <> '{*}' AND i <> ALL (names)
		UNION ALL
		SELECT e FROM unnest(exclude) e WHERE e <> '*' AND NOT EXISTS (
			SELECT FROM unnest(names) c WHERE e IN (lower(c), lower(aliases ->> c))));
END
$$;

-- An action's "policy.database"; null if it has none.
CREATE FUNCTION mcpsql_store.dab_policy(action jsonb) RETURNS text
	LANGUAGE sql AS $$
	SELECT nullif(btrim(mcpsql_store.dab_text(
		mcpsql_store.dab_object(
			mcpsql_store.dab_object(action, 'actions', '{action,fields,policy}') -> 'policy',
			'policy', '{database}') -> 'database',
		'database'), E' \t\r\n'), '')
$$;

-- A policy as a SQL condition.  "fields" are the exposed names of "columns".
CREATE FUNCTION mcpsql_store.dab_condition(policy text, relation regclass,
	fields text[], columns text[]) RETURNS text
	AS 'MODULE_PATHNAME', 'mcp_sql_dab_condition' LANGUAGE C STRICT;
