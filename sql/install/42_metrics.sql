/*
 * Named calculations on a table.  A formula and its filter are kept as
 * templates for format(), with the names of their columns apart, where they
 * follow renames.
 */

CREATE TABLE mcpsql_store.metric (
	name text PRIMARY KEY,
	relation regclass NOT NULL,
	formula text NOT NULL,
	aggregation text NOT NULL,
	grain text,
	filter text,
	display_name text,
	description text,
	synonyms text[]
);
SELECT mcpsql_store.register_table('mcpsql_store.metric', policy => true);

CREATE TABLE mcpsql_store.metric_column (
	owner text,
	ordinal int,
	relation regclass NOT NULL,
	column_name name NOT NULL,
	PRIMARY KEY (owner, ordinal)
);
SELECT mcpsql_store.register_table('mcpsql_store.metric_column', policy => true);

CREATE TRIGGER drop_owner AFTER DELETE ON mcpsql_store.metric_column
	FOR EACH ROW EXECUTE FUNCTION mcpsql_store.drop_owner('metric');
ALTER TABLE mcpsql_store.metric_column ENABLE ALWAYS TRIGGER drop_owner;

CREATE VIEW mcpsql_store.current_metric AS
SELECT m.name, m.relation, format(m.formula, VARIADIC c.columns) AS formula,
	m.aggregation, m.grain, format(m.filter, VARIADIC c.columns) AS filter,
	m.display_name, m.description, m.synonyms, c.columns
FROM mcpsql_store.metric m, LATERAL (
	SELECT array_agg(column_name::text COLLATE "default" ORDER BY ordinal) AS columns
	FROM mcpsql_store.metric_column WHERE owner = m.name) c;

CREATE VIEW mcpsql.metrics AS
SELECT name,
	(pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, relation, 0)).identity
		AS table_name,
	formula, aggregation, grain, filter, display_name, description, synonyms
FROM mcpsql_store.current_metric;
COMMENT ON VIEW mcpsql.metrics IS 'calculations declared with add_metric()';

/*
 * Check a formula, or with an empty aggregation a filter.  Returns its
 * template, whose arguments count from "first", followed by their columns.
 */
CREATE FUNCTION mcpsql_store.metric_template(relation regclass, expression text,
	aggregation text, first int) RETURNS text[]
	AS 'MODULE_PATHNAME', 'mcp_sql_metric_template' LANGUAGE C STRICT;

CREATE FUNCTION mcpsql.add_metric(name text, table_name text, formula text,
	aggregation text DEFAULT 'custom', grain text DEFAULT NULL, filter text DEFAULT NULL,
	display_name text DEFAULT NULL, description text DEFAULT NULL,
	synonyms text[] DEFAULT NULL)
RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	target regclass := mcpsql_store.find_relation(table_name);
	formula_parts text[] := '{*}';
	filter_parts text[];
BEGIN
	name := mcpsql_store.metadata_name(name);
	formula := mcpsql_store.tidy(formula);
	aggregation := mcpsql_store.choose('aggregation', coalesce(aggregation, 'custom'),
		'sum', 'count', 'count-distinct', 'avg', 'min', 'max', 'custom');
	PERFORM mcpsql_store.check_option(formula IS NOT NULL, 'a metric needs a formula');
	IF (formula, aggregation) <> ('*', 'count') THEN
		formula_parts := mcpsql_store.metric_template(target, formula, aggregation, 1);
	END IF;
	filter_parts := mcpsql_store.metric_template(target, mcpsql_store.tidy(filter), '',
		cardinality(formula_parts));

	INSERT INTO mcpsql_store.metric VALUES (name, target, formula_parts[1], aggregation,
		mcpsql_store.tidy(grain), filter_parts[1], mcpsql_store.tidy(display_name),
		mcpsql_store.tidy(description), mcpsql_store.tidy_synonyms(synonyms))
	ON CONFLICT DO NOTHING;
	IF NOT FOUND THEN
		RAISE duplicate_object USING
			MESSAGE = format('metric "%s" already exists', name),
			HINT = 'Remove it first with mcpsql.drop_metric().';
	END IF;
	INSERT INTO mcpsql_store.metric_column
	SELECT name, n, target, c
	FROM unnest(formula_parts[2:] || filter_parts[2:]) WITH ORDINALITY AS u(c, n);
	PERFORM mcpsql_store.log_management('add_metric',
		format('%s on %s: %s', name, target, formula));
END $$;
COMMENT ON FUNCTION mcpsql.add_metric IS 'tell agents how a figure is calculated from a table';

CREATE FUNCTION mcpsql.drop_metric(name text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	DELETE FROM mcpsql_store.metric m WHERE m.name = mcpsql_store.tidy(drop_metric.name);
	IF NOT FOUND THEN
		RETURN false;
	END IF;
	DELETE FROM mcpsql_store.metric_column WHERE owner = mcpsql_store.tidy(name);
	PERFORM mcpsql_store.log_management('drop_metric', name);
	RETURN true;
END $$;
COMMENT ON FUNCTION mcpsql.drop_metric IS 'undo add_metric()';
