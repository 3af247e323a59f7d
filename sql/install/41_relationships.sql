/* Joins that no foreign key declares. */

CREATE TABLE mcpsql_store.relationship (
	name text PRIMARY KEY,
	cardinality text NOT NULL,
	direction text NOT NULL
);
SELECT mcpsql_store.register_table('mcpsql_store.relationship', policy => true);

CREATE TABLE mcpsql_store.relationship_column (
	owner text,
	is_source boolean,
	ordinal int,
	relation regclass NOT NULL,
	column_name name NOT NULL,
	PRIMARY KEY (owner, is_source, ordinal)
);
SELECT mcpsql_store.register_table('mcpsql_store.relationship_column', policy => true);

-- What loses a column goes, with its other columns.  The argument is its table.
CREATE FUNCTION mcpsql_store.drop_owner() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	EXECUTE format('DELETE FROM mcpsql_store.%I WHERE name = $1', TG_ARGV[0]) USING OLD.owner;
	EXECUTE format('DELETE FROM %s WHERE owner = $1', TG_RELID::regclass) USING OLD.owner;
	RETURN NULL;
END $$;

CREATE TRIGGER drop_owner AFTER DELETE ON mcpsql_store.relationship_column
	FOR EACH ROW EXECUTE FUNCTION mcpsql_store.drop_owner('relationship');
ALTER TABLE mcpsql_store.relationship_column ENABLE ALWAYS TRIGGER drop_owner;

CREATE VIEW mcpsql_store.current_relationship AS
WITH side AS NOT MATERIALIZED (
	SELECT owner, is_source, relation, array_agg(column_name::text ORDER BY ordinal) AS columns
	FROM mcpsql_store.relationship_column GROUP BY owner, is_source, relation)
SELECT r.*, s.relation AS source, s.columns AS source_columns,
	t.relation AS target, t.columns AS target_columns
FROM mcpsql_store.relationship r
JOIN side s ON s.owner = r.name AND s.is_source
JOIN side t ON t.owner = r.name AND NOT t.is_source;

CREATE VIEW mcpsql.relationships AS
SELECT r.name,
	string_agg(c.label, ', ' ORDER BY c.ordinal) FILTER (WHERE c.is_source) AS source,
	string_agg(c.label, ', ' ORDER BY c.ordinal) FILTER (WHERE NOT c.is_source) AS target,
	r.cardinality, r.direction
FROM mcpsql_store.relationship r
JOIN (SELECT *, format('%s.%I', (pg_catalog.pg_identify_object(
			'pg_catalog.pg_class'::regclass, relation, 0)).identity, column_name) AS label
	FROM mcpsql_store.relationship_column) c ON c.owner = r.name
GROUP BY r.name;
COMMENT ON VIEW mcpsql.relationships IS 'joins declared with add_relationship()';

-- Store one end, given as "s.t.a" or "s.t.a, s.t.b".  Returns its width.
CREATE FUNCTION mcpsql_store.add_relationship_end(owner text, is_source boolean, columns text)
RETURNS int LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	names text[] := ARRAY(
		SELECT m[1] FROM regexp_matches(columns, '(?:"[^"]*"|[^,"])+', 'g') m);
	stored record;
BEGIN
	IF cardinality(names) = 0 OR array_to_string(names, ',') <> columns THEN
		RAISE invalid_name USING
			MESSAGE = format('"%s" is not a list of columns', columns),
			HINT = 'Write schema.table.column, or several with commas between them.';
	END IF;
	WITH added AS (
		INSERT INTO mcpsql_store.relationship_column
		SELECT owner, is_source, n, c.relation, c.column_name
		FROM unnest(names) WITH ORDINALITY AS u(name, n), mcpsql_store.find_column(name) c
		RETURNING relation, column_name)
	SELECT count(DISTINCT relation::oid) AS tables, count(DISTINCT column_name) AS width
	INTO stored FROM added;
	IF stored.tables > 1 OR stored.width < cardinality(names) THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('"%s" must be different columns of one table', columns);
	END IF;
	RETURN stored.width;
END $$;

CREATE FUNCTION mcpsql.add_relationship(name text, source text, target text,
	cardinality text DEFAULT 'many-to-one', direction text DEFAULT 'source-to-target')
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	name := mcpsql_store.metadata_name(name);
	INSERT INTO mcpsql_store.relationship VALUES (name,
		mcpsql_store.choose('cardinality', coalesce(cardinality, 'many-to-one'),
			'one-to-one', 'one-to-many', 'many-to-one', 'many-to-many'),
		mcpsql_store.choose('direction', coalesce(direction, 'source-to-target'),
			'source-to-target', 'target-to-source', 'bidirectional'))
	ON CONFLICT DO NOTHING;
	IF NOT FOUND THEN
		RAISE duplicate_object USING
			MESSAGE = format('relationship "%s" already exists', name),
			HINT = 'Remove it first with mcpsql.drop_relationship().';
	END IF;
	IF mcpsql_store.add_relationship_end(name, true, source)
		<> mcpsql_store.add_relationship_end(name, false, target)
	THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'source and target must have the same number of columns';
	END IF;
	PERFORM mcpsql_store.log_management('add_relationship',
		format('%s: %s -> %s', name, source, target));
END $$;
COMMENT ON FUNCTION mcpsql.add_relationship IS 'tell agents how two tables join';

CREATE FUNCTION mcpsql.drop_relationship(name text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	DELETE FROM mcpsql_store.relationship_column WHERE owner = mcpsql_store.tidy(name);
	IF NOT FOUND THEN
		RETURN false;
	END IF;
	PERFORM mcpsql_store.log_management('drop_relationship', name);
	RETURN true;
END $$;
COMMENT ON FUNCTION mcpsql.drop_relationship IS 'undo add_relationship()';
