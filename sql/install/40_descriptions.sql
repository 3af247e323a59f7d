/* What people call tables and columns. */

-- Text as it is kept: trimmed, and null if nothing is left.
CREATE FUNCTION mcpsql_store.tidy(value text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN nullif(pg_catalog.btrim(value, E' \t\r\n'), '');

CREATE FUNCTION mcpsql_store.tidy_synonyms(synonyms text[]) RETURNS text[]
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
	SELECT array_agg(word ORDER BY first)
	FROM (SELECT mcpsql_store.tidy(s), min(n)
		FROM unnest(synonyms) WITH ORDINALITY AS u(s, n) GROUP BY 1) AS w(word, first)
	WHERE word IS NOT NULL
$$;

-- One of a few words, however it was spaced or capitalised.
CREATE FUNCTION mcpsql_store.choose(argument text, value text, VARIADIC choices text[])
RETURNS text LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	choice text := (SELECT c FROM unnest(choices) c
		WHERE replace(c, '-', '') = regexp_replace(lower(value COLLATE "C"), '[\s_-]', '', 'g'));
BEGIN
	IF choice IS NULL THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('invalid %s "%s"', argument, value),
			HINT = format('Use one of: %s.', array_to_string(choices, ', '));
	END IF;
	RETURN choice;
END $$;

CREATE FUNCTION mcpsql_store.metadata_name(name text) RETURNS text
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	name := mcpsql_store.tidy(name);
	IF name IS NULL OR length(name) > 100 OR name ~ '[[:cntrl:]]' THEN
		RAISE invalid_name USING
			MESSAGE = 'a name must be one line of 1 to 100 characters';
	END IF;
	RETURN name;
END $$;

-- Qualified whatever the search path; column_name may be null.
CREATE FUNCTION mcpsql_store.object_name(relation regclass, column_name name)
RETURNS text LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp
RETURN pg_catalog.concat_ws('.', relation, pg_catalog.quote_ident(column_name));

CREATE TABLE mcpsql_store.description (
	relation regclass NOT NULL,
	column_name name,
	display_name text,
	description text,
	synonyms text[],
	UNIQUE NULLS NOT DISTINCT (relation, column_name)
);
SELECT mcpsql_store.register_table('mcpsql_store.description', policy => true);

CREATE VIEW mcpsql.descriptions AS
SELECT pg_catalog.concat_ws('.',
		(pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)).identity,
		pg_catalog.quote_ident(column_name)) COLLATE "default" AS object,
	display_name, description, synonyms
FROM mcpsql_store.description;
COMMENT ON VIEW mcpsql.descriptions IS 'what describe() has said of tables and columns';

-- "a.b" is a table if there is one, and otherwise a column of table "a".
CREATE FUNCTION mcpsql_store.find_described(object text,
	OUT relation regclass, OUT column_name name)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	parts int := cardinality(parse_ident(object));
BEGIN
	IF parts <= 2 THEN
		relation := mcpsql_store.find_relation(object, missing_ok => true);
	END IF;
	IF relation IS NULL THEN
		SELECT * INTO relation, column_name
		FROM mcpsql_store.find_column(object, missing_ok => true);
	END IF;
	IF relation IS NULL THEN
		RAISE undefined_object USING
			MESSAGE = format('there is no table, view or column "%s"', object),
			HINT = 'Write schema.table or schema.table.column, with double quotes around capitals.';
	END IF;
END $$;

CREATE FUNCTION mcpsql.describe(object text, display_name text DEFAULT NULL,
	description text DEFAULT NULL, synonyms text[] DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
	target record := mcpsql_store.find_described(object);
BEGIN
	-- A null argument keeps what is there, and an empty one clears it.
	INSERT INTO mcpsql_store.description AS d
	VALUES (target.relation, target.column_name, mcpsql_store.tidy(display_name),
		mcpsql_store.tidy(description), mcpsql_store.tidy_synonyms(synonyms))
	ON CONFLICT (relation, column_name) DO UPDATE SET
		display_name = mcpsql_store.tidy(coalesce(display_name, d.display_name)),
		description = mcpsql_store.tidy(coalesce(description, d.description)),
		synonyms = mcpsql_store.tidy_synonyms(coalesce(synonyms, d.synonyms));
	DELETE FROM mcpsql_store.description d
	WHERE d.relation = target.relation
		AND num_nonnulls(d.display_name, d.description, d.synonyms) = 0;
	PERFORM mcpsql_store.log_management('describe',
		mcpsql_store.object_name(target.relation, target.column_name));
END $$;
COMMENT ON FUNCTION mcpsql.describe IS
	'give a table or column a display name, a description and synonyms';

CREATE FUNCTION mcpsql.drop_description(object text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target record := mcpsql_store.find_described(object);
BEGIN
	DELETE FROM mcpsql_store.description
	WHERE relation = target.relation AND column_name IS NOT DISTINCT FROM target.column_name;
	IF NOT FOUND THEN
		RETURN false;
	END IF;
	PERFORM mcpsql_store.log_management('drop_description',
		mcpsql_store.object_name(target.relation, target.column_name));
	RETURN true;
END $$;
COMMENT ON FUNCTION mcpsql.drop_description IS 'undo describe() for a table or column';
