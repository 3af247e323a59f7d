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
