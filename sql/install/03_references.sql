/*
 * References to users' objects follow DDL.  They are found by the names of
 * the columns, in any of our tables:
 *
 *	relation regclass	the row goes with the table
 *	column_name name	beside relation; follows a rename, goes with the column
 *	schema_name name	follows a rename, goes with the schema
 *	routine text		follows a rename, goes with the routine
 *
 * A rule that hides something must outlive it, or dropping and restoring a
 * table would reveal it.  In a table that also has "lost_name text", a row
 * stays when its column is dropped.  When its table is dropped, relation
 * becomes null and lost_name takes the table's name, until another has it.
 * A rename leaves a copy on the old name, as rebuilt tables and columns are
 * swapped in by renaming; and a table that leaves its parent takes a copy.
 *
 * Columns, schemas and routines go by name because column numbers move in a
 * dump, and regnamespace and regprocedure columns block pg_upgrade.
 */

CREATE VIEW mcpsql_store.reference_table AS
SELECT c.oid::regclass AS tab,
	bool_or(a.attname = 'relation') AS has_relation,
	bool_or(a.attname = 'column_name') AS has_column,
	bool_or(a.attname = 'schema_name') AS has_schema,
	bool_or(a.attname = 'routine') AS has_routine,
	bool_or(a.attname = 'lost_name') AS outlives,
	-- When two rules of one table, "own" and "t", are about the same thing
	CASE WHEN bool_or(a.attname = 'column_name') THEN 'own.column_name = t.column_name'
		ELSE 'true' END AS same_subject
FROM pg_catalog.pg_extension e, pg_catalog.unnest(e.extconfig) AS registered(oid)
JOIN pg_catalog.pg_class c USING (oid)
JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid
WHERE e.extname = 'mcpsql' AND c.relkind = 'r'
	AND (a.attname, a.atttypid) IN (('relation', 'regclass'::regtype),
		('column_name', 'name'::regtype), ('schema_name', 'name'::regtype),
		('routine', 'text'::regtype), ('lost_name', 'text'::regtype))
GROUP BY c.oid;

CREATE FUNCTION mcpsql_store.forget_dropped() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	t mcpsql_store.reference_table;
	classes oid[] := ARRAY(
		SELECT DISTINCT classid FROM pg_event_trigger_dropped_objects()
		WHERE NOT is_temporary AND object_type NOT IN ('index', 'toast table'));
	dropped CONSTANT text := 'pg_event_trigger_dropped_objects() d';
	its_table CONSTANT text :=
		'd.classid = ''pg_class''::regclass AND d.objid = t.relation';
	tables boolean := 'pg_class'::regclass = ANY (classes);
	schemas boolean := 'pg_namespace'::regclass = ANY (classes);
	routines boolean := 'pg_proc'::regclass = ANY (classes);
BEGIN
	IF NOT (tables OR schemas OR routines) THEN
		RETURN;
	END IF;
	FOR t IN TABLE mcpsql_store.reference_table LOOP
		IF tables AND t.outlives THEN
			EXECUTE format('UPDATE %s t SET relation = NULL, lost_name = d.object_identity
				FROM %s WHERE %s AND d.objsubid = 0', t.tab, dropped, its_table);
		ELSIF tables AND t.has_relation THEN
			EXECUTE format('DELETE FROM %s t USING %s WHERE %s AND (d.objsubid = 0 OR %s)',
				t.tab, dropped, its_table,
				CASE WHEN t.has_column THEN 't.column_name = d.address_names[3]'
					ELSE 'false' END);
		END IF;
		IF schemas AND t.has_schema THEN
			EXECUTE format('DELETE FROM %s t USING %s WHERE d.object_type = ''schema''
				AND t.schema_name = d.address_names[1]', t.tab, dropped);
		END IF;
		IF routines AND t.has_routine THEN
			EXECUTE format('DELETE FROM %s t USING %s WHERE d.classid = ''pg_proc''::regclass
				AND t.routine = d.object_identity', t.tab, dropped);
		END IF;
	END LOOP;
END $$;

CREATE FUNCTION mcpsql_store.find_lost() RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	t mcpsql_store.reference_table;
BEGIN
	FOR t IN SELECT * FROM mcpsql_store.reference_table WHERE outlives LOOP
		-- A table that takes the name keeps the rules that it has already.
		EXECUTE format('DELETE FROM %1$s t USING %1$s own
			WHERE own.relation = to_regclass(t.lost_name) AND %2$s', t.tab, t.same_subject);
		EXECUTE format($sql$UPDATE %s SET relation = to_regclass(lost_name), lost_name = NULL
			WHERE (SELECT relkind IN ('r', 'p', 'v', 'm', 'f') FROM pg_class
				WHERE oid = to_regclass(lost_name))$sql$, t.tab);
	END LOOP;
END $$;

-- Copy the rules of a table or lost name to another, which keeps its own.
CREATE FUNCTION mcpsql_store.copy_rules(from_table oid DEFAULT NULL, from_name text DEFAULT NULL,
	to_table oid DEFAULT NULL, to_name text DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	t mcpsql_store.reference_table;
BEGIN
	FOR t IN SELECT * FROM mcpsql_store.reference_table WHERE outlives LOOP
		EXECUTE format('INSERT INTO %1$s SELECT copy.* FROM %1$s t, jsonb_populate_record(t, $5) copy
			WHERE (t.relation = $1 OR t.lost_name = $2) AND NOT EXISTS (
				SELECT FROM %1$s own WHERE (own.relation = $3 OR own.lost_name = $4) AND %2$s)',
			t.tab, t.same_subject)
		USING from_table, from_name, to_table, to_name,
			jsonb_build_object('relation', to_table, 'lost_name', to_name);
	END LOOP;
END $$;

CREATE FUNCTION mcpsql_store.leave_parent(child oid, parent oid) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	WITH RECURSIVE ancestor(oid) AS (
		SELECT parent UNION SELECT inhparent FROM ancestor JOIN pg_inherits ON inhrelid = oid)
	SELECT mcpsql_store.copy_rules(from_table => oid, to_table => child) FROM ancestor
$$;

-- Before a rename: each stored name, with the object that it stands for.
CREATE FUNCTION mcpsql_store.referenced_names() RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	names jsonb;
BEGIN
	EXECUTE (
		SELECT format('SELECT coalesce(jsonb_agg(n), ''[]'')
			FROM (%s) n(tab, field, old_name, object, attnum)', string_agg(q.query, ' UNION '))
		FROM mcpsql_store.reference_table t, LATERAL (VALUES
			(t.has_column, format('SELECT %s::oid, ''column_name'', column_name::text, attrelid, attnum
				FROM %s JOIN pg_attribute ON attrelid = relation AND attname = column_name',
				t.tab::oid, t.tab)),
			(t.has_schema, format('SELECT %s::oid, ''schema_name'', schema_name::text, n.oid, 0::int2
				FROM %s JOIN pg_namespace n ON nspname = schema_name', t.tab::oid, t.tab)),
			(t.has_routine, format('SELECT %s::oid, ''routine'', routine,
				mcpsql_store.routine_oid(routine), 0::int2 FROM %s WHERE routine IS NOT NULL',
				t.tab::oid, t.tab)),
			(t.outlives, format('SELECT 0::oid, ''relation'', (pg_identify_object(tableoid, oid, 0)).identity,
				oid, 0::int2 FROM pg_class WHERE oid IN (SELECT relation FROM %s)', t.tab)),
			(t.outlives, format('SELECT 0::oid, ''lost_name'', lost_name, n.oid, 0::int2
				FROM %s JOIN pg_namespace n ON nspname = (parse_ident(lost_name))[1]', t.tab))
		) AS q(applies, query)
		WHERE q.applies)
	INTO names;
	RETURN names;
END $$;

CREATE FUNCTION mcpsql_store.follow_column(tab regclass, relation oid, old_name name, new_name name)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	outlives boolean := t.outlives FROM mcpsql_store.reference_table t WHERE t.tab = $1;
BEGIN
	-- The rule of a dropped column yields to that of its successor.
	EXECUTE format('DELETE FROM %s WHERE relation = $1 AND column_name = $2', tab)
	USING relation, new_name;
	EXECUTE format(CASE WHEN outlives
			THEN 'INSERT INTO %1$s SELECT copy.* FROM %1$s t, jsonb_populate_record(t, $4) copy'
			ELSE 'UPDATE %s t SET column_name = $3' END
		|| ' WHERE t.relation = $1 AND t.column_name = $2', tab)
	USING relation, old_name, new_name, jsonb_build_object('column_name', new_name);
END $$;

CREATE FUNCTION mcpsql_store.follow_renames(names jsonb) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	n record;
BEGIN
	FOR n IN
		SELECT b.*, renamed.new_name
		FROM jsonb_to_recordset(names)
			AS b(tab oid, field text, old_name text, object oid, attnum int2),
		LATERAL (SELECT CASE b.field
			WHEN 'column_name' THEN (SELECT a.attname::text FROM pg_attribute a
				WHERE a.attrelid = b.object AND a.attnum = b.attnum)
			WHEN 'schema_name' THEN (SELECT nspname::text FROM pg_namespace WHERE oid = b.object)
			WHEN 'relation' THEN (pg_identify_object('pg_class'::regclass, b.object, 0)).identity
			WHEN 'lost_name' THEN format('%s.%I', b.object::regnamespace, (parse_ident(b.old_name))[2])
			ELSE mcpsql_store.routine_name(b.object) END) AS renamed(new_name)
		WHERE renamed.new_name <> b.old_name
	LOOP
		CASE n.field
		WHEN 'column_name' THEN
			PERFORM mcpsql_store.follow_column(n.tab, n.object, n.old_name::name, n.new_name::name);
		WHEN 'relation' THEN
			PERFORM mcpsql_store.copy_rules(from_table => n.object, to_name => n.old_name);
		WHEN 'lost_name' THEN
			PERFORM mcpsql_store.copy_rules(from_name => n.old_name, to_name => n.new_name);
		ELSE
			EXECUTE format('UPDATE %s SET %2$I = %3$L WHERE %2$I = %4$L',
				n.tab::regclass, n.field, n.new_name, n.old_name);
		END CASE;
	END LOOP;
END $$;

CREATE FUNCTION mcpsql_store.follow_ddl() RETURNS event_trigger
	AS 'MODULE_PATHNAME', 'mcp_sql_follow_ddl' LANGUAGE C;

-- What no tool may see, whatever the key.
CREATE TABLE mcpsql_store.hidden_table (
	relation regclass UNIQUE,
	lost_name text,
	CHECK (num_nonnulls(relation, lost_name) = 1)
);
SELECT mcpsql_store.register_table('mcpsql_store.hidden_table', policy => true);
