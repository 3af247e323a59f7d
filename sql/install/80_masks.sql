/* Masks: which columns have one, and managing them. */

CREATE TABLE mcpsql_store.mask (
	relation regclass,
	column_name name NOT NULL,
	lost_name text,
	expression text,	-- fully qualified; VALUE stands for the column
	UNIQUE (relation, column_name),
	CHECK (num_nonnulls(relation, lost_name) = 1)
);
SELECT mcpsql_store.register_table('mcpsql_store.mask', policy => true);

-- The columns that hold a column's values too, or are computed from them.
CREATE FUNCTION mcpsql_store.column_copies(relation oid, number int2, name name)
RETURNS TABLE (relation oid, column_name name, route text) LANGUAGE sql STABLE AS $$
	SELECT inhrelid, $3, 'inheritance' FROM pg_inherits WHERE inhparent = $1
	UNION ALL
	SELECT inhparent, $3, 'inheritance' FROM pg_inherits WHERE inhrelid = $1
	UNION ALL
	SELECT a.attrelid, a.attname, copy.route
	FROM pg_depend d, LATERAL (
		SELECT conrelid, conkey[array_position(confkey, $2)], 'foreign key' FROM pg_constraint
		WHERE d.classid = 'pg_constraint'::regclass AND oid = d.objid AND confrelid = $1
		UNION ALL
		SELECT adrelid, adnum, 'generation' FROM pg_attrdef
		WHERE d.classid = 'pg_attrdef'::regclass AND oid = d.objid AND adnum <> $2
	) copy(relation, number, route)
	JOIN pg_attribute a ON a.attrelid = copy.relation AND a.attnum = copy.number
	WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1 AND d.refobjsubid = $2
$$;

-- Every column that is masked.  Its table's own mask wins over one that comes
-- by a foreign key or a generation expression.  Masks that disagree give null.
CREATE VIEW mcpsql_store.masked_column AS
WITH RECURSIVE reached(relation, number, column_name, expression, copied) AS (
	SELECT a.attrelid, a.attnum, a.attname, m.expression, false
	FROM mcpsql_store.mask m
	JOIN pg_catalog.pg_attribute a ON a.attrelid = m.relation AND a.attname = m.column_name
	UNION
	SELECT a.attrelid, a.attnum, a.attname,
		CASE WHEN c.route <> 'generation' THEN r.expression END,
		r.copied OR c.route <> 'inheritance'
	FROM reached r, mcpsql_store.column_copies(r.relation, r.number, r.column_name) c,
		LATERAL (SELECT attrelid, attnum, attname FROM pg_catalog.pg_attribute
			WHERE attrelid = c.relation AND attname = c.column_name OFFSET 0) a
)
SELECT DISTINCT ON (relation, number) relation, number, column_name,
	CASE WHEN count(*) = 1 THEN min(expression) END AS expression
FROM reached GROUP BY relation, number, column_name, copied
ORDER BY relation, number, copied;

-- The sets of columns that a table checks or computes together.  A set is
-- "compared" if it is also checked against other rows.  0 is the whole row.
CREATE FUNCTION mcpsql_store.column_groups(relation oid)
RETURNS TABLE (numbers int2[], compared boolean) LANGUAGE sql STABLE AS $$
	WITH computed(number, numbers) AS (
		SELECT adnum, ARRAY(SELECT refobjsubid::int2 FROM pg_depend
			WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid AND refobjsubid > 0)
		FROM pg_attrdef d WHERE adrelid = $1
	), checked(numbers, compared) AS (
		SELECT conkey, contype = 'f' FROM pg_constraint
		WHERE conrelid = $1 AND contype IN ('c', 'f')
		UNION ALL
		-- An index's expression or predicate can fail for some values.
		SELECT array_remove(indkey[:indnkeyatts - 1], 0::int2) || ARRAY(
			SELECT refobjsubid::int2 FROM pg_depend
			WHERE classid = 'pg_class'::regclass AND objid = indexrelid AND refobjsubid > 0
			UNION ALL
			SELECT 0::int2 WHERE concat(indexprs, indpred) LIKE '%:varattno 0 %'),
			indisunique OR indisexclusion
		FROM pg_index WHERE indrelid = $1
			AND (indisunique OR indisexclusion OR indexprs IS NOT NULL OR indpred IS NOT NULL)
	)
	-- A generated column stands for those that it is made of.
	SELECT numbers || ARRAY(SELECT unnest(c.numbers) FROM computed c
		WHERE c.number = ANY (checked.numbers)), compared
	FROM checked
	UNION ALL
	SELECT numbers, false FROM computed
$$;

CREATE FUNCTION mcpsql_store.is_partition_key(relation oid, number int2) RETURNS boolean
LANGUAGE sql STABLE
RETURN EXISTS (SELECT FROM pg_catalog.pg_depend
	WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = relation
		AND objsubid = number AND refobjid = relation AND deptype = 'i');

-- What src/masks/rules.c loads.
CREATE FUNCTION mcpsql_store.mask_rules() RETURNS TABLE (relation oid, number int2,
	column_name text, expression text, compared boolean, tied text[], partition_key boolean)
LANGUAGE plpgsql STABLE SET jit = off AS $$
BEGIN
	-- Most databases have none, and should not pay for planning the query.
	IF NOT EXISTS (SELECT FROM mcpsql_store.mask) THEN
		RETURN;
	END IF;
	RETURN QUERY
	WITH masked AS (TABLE mcpsql_store.masked_column)
	SELECT m.relation, m.number, m.column_name::text COLLATE "default", m.expression,
		g.compared IS TRUE, g.tied, mcpsql_store.is_partition_key(m.relation, m.number)
	FROM masked m, LATERAL (
		SELECT bool_or(cg.compared), array_agg(a.attname::text COLLATE "default")
		FROM mcpsql_store.column_groups(m.relation) cg, pg_attribute a
		WHERE cg.numbers && ARRAY[m.number, 0::int2] AND cg.numbers && ARRAY[a.attnum, 0::int2]
			AND a.attrelid = m.relation AND a.attnum > 0) g(compared, tied)
	UNION ALL
	-- The key of a table that shows more than a masked column that refers to it.
	SELECT k.confrelid, NULL, NULL, NULL, NULL, ARRAY(SELECT attname::text COLLATE "default"
		FROM pg_attribute WHERE attrelid = k.confrelid AND attnum = ANY (k.confkey)), NULL
	FROM masked m
	JOIN pg_constraint k ON k.conrelid = m.relation AND k.contype = 'f' AND m.number = ANY (k.conkey)
	WHERE NOT EXISTS (SELECT FROM masked p
		WHERE p.relation = k.confrelid AND p.number = k.confkey[array_position(k.conkey, m.number)]
			AND p.expression IS NOT DISTINCT FROM m.expression)
	UNION ALL
	-- A dropped column may come back, so its table must be watched.
	SELECT m.relation::oid, NULL, NULL, NULL, NULL, NULL, NULL
	FROM mcpsql_store.mask m WHERE m.relation IS NOT NULL;
END $$;

CREATE VIEW mcpsql.masks AS
SELECT format('%s.%I', coalesce(m.lost_name, (pg_catalog.pg_identify_object(
			'pg_catalog.pg_class'::regclass, coalesce(c.relation, m.relation), 0)).identity),
		coalesce(c.column_name, m.column_name)) AS column_name,
	CASE WHEN c.relation IS NULL THEN m.expression ELSE c.expression END AS expression,
	CASE WHEN c.relation IS NULL THEN 'waiting'
		WHEN m.relation IS NULL THEN 'derived' ELSE 'set' END AS state
FROM mcpsql_store.mask m
FULL JOIN mcpsql_store.masked_column c
	ON c.relation = m.relation::oid AND c.column_name = m.column_name;
COMMENT ON VIEW mcpsql.masks IS 'columns whose values keys do not see';

CREATE FUNCTION mcpsql_store.compile_mask(relation oid, number int2, expression text)
RETURNS void AS 'MODULE_PATHNAME', 'mcp_sql_compile_mask' LANGUAGE C STRICT;

-- The names of the columns whose masks no longer fit them.
CREATE FUNCTION mcpsql_store.broken_masks() RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	m record;
BEGIN
	FOR m IN TABLE mcpsql_store.masked_column LOOP
		BEGIN
			PERFORM mcpsql_store.compile_mask(m.relation, m.number, m.expression);
		EXCEPTION WHEN object_not_in_prerequisite_state OR data_exception OR feature_not_supported THEN
			RETURN NEXT format('%s.%I', m.relation::regclass, m.column_name);
		END;
	END LOOP;
END $$;

CREATE FUNCTION mcpsql_store.maskable_column(name text, OUT relation oid, OUT number int2)
LANGUAGE plpgsql AS $$
DECLARE
	target record;
BEGIN
	IF name IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'column_name must not be null';
	END IF;
	SELECT a.attrelid, a.attnum, a.attinhcount, c.relkind, c.relnamespace INTO target
	FROM mcpsql_store.find_column(name) f
	JOIN pg_attribute a ON a.attrelid = f.relation AND a.attname = f.column_name
	JOIN pg_class c ON c.oid = a.attrelid;
	relation := target.attrelid;
	number := target.attnum;

	IF target.relnamespace::regnamespace::text
		IN ('pg_catalog', 'information_schema', 'mcpsql', 'mcpsql_store') THEN
		RAISE wrong_object_type USING MESSAGE = format('cannot mask system column %s', name),
			HINT = 'Give the key a list of tables.';
	ELSIF target.relkind = 'v' THEN
		RAISE wrong_object_type USING MESSAGE = format('cannot mask %s, a column of a view', name),
			HINT = 'Mask the column of the table; views of it show the mask.';
	ELSIF target.attinhcount > 0 THEN
		RAISE wrong_object_type USING MESSAGE = format('cannot mask inherited column %s', name),
			HINT = 'Mask the column of the parent table.';
	END IF;
END $$;

CREATE FUNCTION mcpsql_store.save_mask(target regclass, number int2, expression text)
RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
	name name := attname FROM pg_attribute WHERE attrelid = target AND attnum = number;
	partition_keys CONSTANT text := 'SELECT array_agg(format(''%s.%I'', relation::regclass, column_name))
		FROM mcpsql_store.masked_column WHERE mcpsql_store.is_partition_key(relation, number)';
	before text[];
	after text[];
BEGIN
	EXECUTE partition_keys INTO before;
	INSERT INTO mcpsql_store.mask (relation, column_name, expression)
	VALUES (target, name, expression)
	ON CONFLICT (relation, column_name) DO UPDATE SET expression = excluded.expression;
	EXECUTE partition_keys INTO after;
	IF NOT after <@ coalesce(before, '{}') THEN
		RAISE feature_not_supported USING
			MESSAGE = format('cannot mask partition key %s',
				(SELECT min(c) FROM unnest(after) c WHERE c <> ALL (coalesce(before, '{}')))),
			DETAIL = 'The partition that holds a row gives its value away.',
			HINT = 'Let the key use a view without the column, instead of the table.';
	END IF;

	INSERT INTO mcpsql_store.mask_secret DEFAULT VALUES ON CONFLICT DO NOTHING;
	PERFORM mcpsql_store.log_management('mask_column',
		format('%s.%I as %s', target, name, coalesce(expression, 'NULL')));
END $$;

CREATE FUNCTION mcpsql.mask_column(column_name text, expression text DEFAULT NULL)
RETURNS void AS 'MODULE_PATHNAME', 'mcp_sql_mask_column' LANGUAGE C;
COMMENT ON FUNCTION mcpsql.mask_column(text, text) IS
	'show keys an expression, or null, in place of a column';

CREATE FUNCTION mcpsql.unmask_column(column_name text) RETURNS boolean
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	typed ALIAS FOR $1;
	parts text[] := parse_ident(typed);
	table_name text := (SELECT string_agg(quote_ident(part), '.')
		FROM unnest(parts[:cardinality(parts) - 1]) part);
	target regclass := mcpsql_store.find_relation(table_name, true);
	name name := parts[cardinality(parts)];
	removed boolean;
BEGIN
	SELECT coalesce(mcpsql_store.find_lost_name(table_name, array_agg(m.lost_name)), table_name)
	INTO table_name FROM mcpsql_store.mask m WHERE m.column_name = name AND m.relation IS NULL;
	DELETE FROM mcpsql_store.mask m
	WHERE m.column_name = name AND (m.relation = target OR m.lost_name = table_name);
	removed := FOUND;
	IF removed THEN
		PERFORM mcpsql_store.log_management('unmask_column',
			format('%s.%I', coalesce(target::text, table_name), name));
	ELSE
		PERFORM mcpsql_store.find_column(typed);
	END IF;
	IF EXISTS (SELECT FROM mcpsql_store.masked_column c
		WHERE c.relation = target AND c.column_name = name) THEN
		RAISE WARNING USING MESSAGE = format('column %s stays masked', typed),
			DETAIL = 'It inherits from, refers to or is generated from a masked column.';
	END IF;
	RETURN removed;
END $$;
COMMENT ON FUNCTION mcpsql.unmask_column(text) IS 'remove a column''s mask';
