
-- What set_entity() has said about a table, view or routine.
CREATE TABLE mcpsql_store.entity (
	relation regclass UNIQUE,
	routine text UNIQUE,
	name text UNIQUE,
	description text,
	-- A key that has lost a column is no key, so its length is kept.
	key_length int NOT NULL DEFAULT 0,
	-- The rest is for routines; hidden_table says which tables are hidden.
	exposed boolean NOT NULL DEFAULT true,
	tool_name text UNIQUE,
	read_only boolean NOT NULL DEFAULT false,
	CHECK ((relation IS NULL) <> (routine IS NULL)),
	CHECK (routine IS NULL OR name IS NOT NULL)
);
SELECT mcpsql_store.register_table('mcpsql_store.entity', policy => true);

CREATE TABLE mcpsql_store.entity_alias (
	relation regclass NOT NULL,
	column_name name NOT NULL,
	alias text NOT NULL,
	PRIMARY KEY (relation, column_name)
);
SELECT mcpsql_store.register_table('mcpsql_store.entity_alias', policy => true);

CREATE TABLE mcpsql_store.entity_key (
	relation regclass NOT NULL,
	column_name name NOT NULL,
	ordinal int NOT NULL,
	PRIMARY KEY (relation, column_name)
);
SELECT mcpsql_store.register_table('mcpsql_store.entity_key', policy => true);

CREATE VIEW mcpsql.entities AS
SELECT coalesce(e.routine, h.lost_name,
		quote_ident(n.nspname) || '.' || quote_ident(c.relname)) AS source,
	e.name,
	e.description,
	(SELECT array_agg(k.column_name::text ORDER BY k.ordinal)
		FROM mcpsql_store.entity_key k
		WHERE k.relation = c.oid
		HAVING count(*) = e.key_length) AS key_fields,
	(SELECT jsonb_object_agg(a.column_name, a.alias)
		FROM mcpsql_store.entity_alias a
		WHERE a.relation = c.oid) AS aliases,
	h IS NULL AND e.exposed IS NOT FALSE AS exposed,
	e.tool_name AS custom_tool,
	e.read_only IS TRUE AS read_only
FROM mcpsql_store.entity e
	FULL JOIN mcpsql_store.hidden_table h ON h.relation::oid = e.relation::oid
	LEFT JOIN pg_catalog.pg_class c ON c.oid = coalesce(e.relation, h.relation)
	LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace;
COMMENT ON VIEW mcpsql.entities IS
	'tables, views and routines that set_entity() has adjusted';

-- A table or view wins over a routine of its name, unless a signature is given.
CREATE FUNCTION mcpsql_store.find_entity(source text,
	OUT relation regclass, OUT routine regprocedure)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF source ~ '\)\s*$' THEN
		routine := mcpsql_store.find_routine(source);
		RETURN;
	END IF;
	relation := mcpsql_store.find_relation(source, true);
	IF relation IS NULL THEN
		routine := mcpsql_store.find_routine(source, true);
	END IF;
	IF relation IS NULL AND routine IS NULL THEN
		RAISE undefined_object USING MESSAGE = format(
			'there is no table, view or routine "%s"', source);
	END IF;
END $$;

-- The column of that name, in any letter case if only one fits, and
-- without the spaces around it if none does.
CREATE FUNCTION mcpsql_store.entity_column(relation regclass, field text)
RETURNS name
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	matches name[] := ARRAY(
		SELECT attname FROM pg_attribute
		WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
			AND lower(attname) = lower(field COLLATE "C"));
BEGIN
	IF field = ANY (matches) THEN
		RETURN field;
	ELSIF cardinality(matches) = 1 THEN
		RETURN matches[1];
	ELSIF matches = '{}' AND field <> btrim(field) THEN
		RETURN mcpsql_store.entity_column(relation, btrim(field));
	END IF;
	RAISE undefined_column USING MESSAGE = format(
		'column "%s" of %s does not exist', field, relation);
END $$;

CREATE FUNCTION mcpsql_store.set_entity_key(target regclass, fields text[])
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	columns name[] := ARRAY(
		SELECT mcpsql_store.entity_column(target, f) FROM unnest(fields) f);
BEGIN
	IF cardinality(columns) > (SELECT count(DISTINCT c) FROM unnest(columns) c)
	THEN
		RAISE invalid_parameter_value USING MESSAGE =
			'key_fields names a column twice';
	END IF;
	DELETE FROM mcpsql_store.entity_key WHERE relation = target;
	INSERT INTO mcpsql_store.entity_key
		SELECT target, c, i FROM unnest(columns) WITH ORDINALITY AS u(c, i);
	UPDATE mcpsql_store.entity SET key_length = cardinality(columns)
		WHERE relation = target;
END $$;

CREATE FUNCTION mcpsql_store.set_entity_aliases(target regclass, aliases jsonb)
RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	clash text;
BEGIN
	IF jsonb_typeof(aliases) <> 'object' OR EXISTS (
		SELECT FROM jsonb_each(aliases)
		WHERE jsonb_typeof(value) <> 'string'
			OR value #>> '{}' !~ '^\S(.*\S)?$'
			OR octet_length(value #>> '{}') > 63)
	THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'aliases must map column names to field names',
			DETAIL = 'A field name has 1 to 63 bytes, and no space at either end.',
			HINT = 'Write {"column": "alias"}.';
	END IF;
	DELETE FROM mcpsql_store.entity_alias WHERE relation = target;
	INSERT INTO mcpsql_store.entity_alias
		SELECT target, mcpsql_store.entity_column(target, key), value
		FROM jsonb_each_text(aliases);

	SELECT coalesce(a.alias, c.attname) INTO clash
	FROM pg_attribute c
		LEFT JOIN mcpsql_store.entity_alias a
			ON a.relation = target AND a.column_name = c.attname
	WHERE c.attrelid = target AND c.attnum > 0 AND NOT c.attisdropped
	GROUP BY 1 HAVING count(*) > 1;
	IF FOUND THEN
		RAISE duplicate_column USING MESSAGE = format(
			'two fields of %s would be named "%s"', target, clash);
	END IF;
END $$;

-- The snake_case name under which a routine is listed as a tool.
CREATE FUNCTION mcpsql_store.entity_tool_name(entity text, present text)
RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	tool text COLLATE "C" := entity;
BEGIN
	tool := regexp_replace(tool, '([A-Z])([A-Z][a-z])', '\1_\2', 'g');
	tool := regexp_replace(tool, '([a-z0-9])([A-Z])', '\1_\2', 'g');
	tool := lower(regexp_replace(tool, '[ .-]+', '_', 'g'));
	IF tool !~ '^[a-z_][a-z0-9_]{0,62}$' THEN
		RAISE invalid_name USING
			MESSAGE = format('"%s" cannot be the name of a tool', tool),
			HINT = 'Give the entity a name of up to 63 ASCII letters, digits and underscores.';
	END IF;
	IF tool IS DISTINCT FROM present
		AND (tool = 'records' OR tool IN (SELECT name FROM mcpsql_store.tools()))
	THEN
		RAISE duplicate_object USING
			MESSAGE = format('tool "%s" already exists', tool),
			HINT = 'Give the entity another name.';
	END IF;
	RETURN tool;
END $$;

CREATE FUNCTION mcpsql_store.check_entity_routine(routine regprocedure)
RETURNS void
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	definition pg_proc := p FROM pg_proc p WHERE p.oid = routine;
	unusable regtype;
BEGIN
	IF definition.prokind NOT IN ('f', 'p') THEN
		RAISE wrong_object_type USING MESSAGE = format(
			'%s is not a plain function or a procedure', routine);
	END IF;
	SELECT t.oid INTO unusable FROM pg_type t
	WHERE t.typtype = 'p' AND (t.oid = ANY (definition.proargtypes)
		OR t.oid = definition.prorettype
			AND t.typname NOT IN ('void', 'record')
		OR t.oid = definition.prorettype AND t.typname = 'record'
			AND NOT coalesce(definition.proargmodes && '{o,b,t}', false));
	IF FOUND THEN
		RAISE feature_not_supported USING
			MESSAGE = format('cannot register %s, which uses the pseudo-type %s',
				routine, unusable),
			HINT = 'Register a wrapper whose parameters and result have definite types.';
	END IF;
END $$;

CREATE FUNCTION mcpsql.set_entity(source text,
	name text DEFAULT NULL,
	description text DEFAULT NULL,
	key_fields text[] DEFAULT NULL,
	aliases jsonb DEFAULT NULL,
	exposed boolean DEFAULT NULL,
	custom_tool boolean DEFAULT NULL,
	read_only boolean DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target record := mcpsql_store.find_entity(source);
	stored text := mcpsql_store.routine_name(target.routine);
	entry mcpsql_store.entity;
BEGIN
	IF target.routine IS NOT NULL THEN
		PERFORM mcpsql_store.check_entity_routine(target.routine);
		IF cardinality(key_fields) > 0 OR aliases <> '{}' THEN
			RAISE wrong_object_type USING MESSAGE =
				'key_fields and aliases apply only to tables and views';
		END IF;
	ELSIF (SELECT relkind NOT IN ('r', 'p', 'v', 'm', 'f') FROM pg_class
			WHERE oid = target.relation) THEN
		RAISE wrong_object_type USING MESSAGE = format(
			'%s is not a table or view', target.relation);
	ELSIF custom_tool OR read_only THEN
		RAISE wrong_object_type USING
			MESSAGE = 'custom_tool and read_only apply only to routines',
			HINT = 'Grants decide who may write to a table.';
	END IF;

	IF octet_length(name) > 127 THEN
		RAISE name_too_long USING MESSAGE =
			'the name of an entity has at most 127 bytes';
	END IF;

	-- Names are checked against each other, so changes take turns.
	LOCK mcpsql_store.entity IN SHARE ROW EXCLUSIVE MODE;
	SELECT * INTO entry FROM mcpsql_store.entity e
		WHERE e.relation = target.relation OR e.routine = stored;
	entry.name := coalesce(
		nullif(coalesce(btrim(name), entry.name), ''),
		(SELECT proname FROM pg_proc WHERE oid = target.routine));
	entry.tool_name := CASE
		WHEN coalesce(custom_tool, entry.tool_name IS NOT NULL)
		THEN mcpsql_store.entity_tool_name(entry.name, entry.tool_name) END;

	DELETE FROM mcpsql_store.entity e
		WHERE e.relation = target.relation OR e.routine = stored;
	IF EXISTS (SELECT FROM mcpsql_store.entity e WHERE e.name = entry.name) THEN
		RAISE duplicate_object USING
			MESSAGE = format('entity "%s" already exists', entry.name),
			HINT = 'Give this one another name.';
	END IF;
	INSERT INTO mcpsql_store.entity VALUES (
		target.relation, stored, entry.name,
		nullif(coalesce(description, entry.description), ''),
		coalesce(entry.key_length, 0),
		stored IS NULL OR coalesce(exposed, entry.exposed, true),
		entry.tool_name,
		coalesce(read_only, entry.read_only, false));

	IF target.relation IS NOT NULL THEN
		IF key_fields IS NOT NULL THEN
			PERFORM mcpsql_store.set_entity_key(target.relation, key_fields);
		END IF;
		IF aliases IS NOT NULL THEN
			PERFORM mcpsql_store.set_entity_aliases(target.relation, aliases);
		END IF;
		IF exposed IS NOT NULL THEN
			DELETE FROM mcpsql_store.hidden_table h
				WHERE h.relation = target.relation;
			INSERT INTO mcpsql_store.hidden_table (relation)
				SELECT target.relation WHERE NOT exposed;
		END IF;
	END IF;

	PERFORM mcpsql_store.log_management('set_entity',
		jsonb_strip_nulls(jsonb_build_object(
			'source', coalesce(stored, target.relation::text), 'name', name,
			'description', description, 'key_fields', key_fields,
			'aliases', aliases, 'exposed', exposed, 'custom_tool', custom_tool,
			'read_only', read_only))::text);
END $$;
COMMENT ON FUNCTION mcpsql.set_entity IS
	'adjust how the record tools show a table or view, or register a routine';

CREATE FUNCTION mcpsql.reset_entity(source text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target record;
	stored text;
	changed boolean;
BEGIN
	-- A name stays hidden after its table is gone.
	IF source !~ '\)\s*$' THEN
		SELECT mcpsql_store.find_lost_name(source, array_agg(lost_name)) INTO stored
		FROM mcpsql_store.hidden_table WHERE lost_name IS NOT NULL;
	END IF;
	-- A routine of that name is not passed over for a table that is gone.
	IF stored IS NOT NULL AND (cardinality(parse_ident(source)) > 1
		OR NOT EXISTS (SELECT FROM mcpsql_store.find_routines(source)))
	THEN
		DELETE FROM mcpsql_store.hidden_table WHERE lost_name = stored;
		PERFORM mcpsql_store.log_management('reset_entity', stored);
		RETURN true;
	END IF;

	target := mcpsql_store.find_entity(source);
	stored := mcpsql_store.routine_name(target.routine);
	DELETE FROM mcpsql_store.entity
		WHERE relation = target.relation OR routine = stored;
	changed := FOUND;
	DELETE FROM mcpsql_store.hidden_table WHERE relation = target.relation;
	changed := changed OR FOUND;
	DELETE FROM mcpsql_store.entity_alias WHERE relation = target.relation;
	DELETE FROM mcpsql_store.entity_key WHERE relation = target.relation;
	PERFORM mcpsql_store.log_management('reset_entity',
		coalesce(stored, target.relation::text));
	RETURN changed;
END $$;
COMMENT ON FUNCTION mcpsql.reset_entity IS
	'undo set_entity(): unhide and restore a table, or unregister a routine';
