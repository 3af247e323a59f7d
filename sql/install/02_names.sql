/* The caller of a management function, and the names that he types. */

CREATE FUNCTION mcpsql_store.caller() RETURNS regrole
	AS 'MODULE_PATHNAME', 'mcp_sql_caller' LANGUAGE C STABLE;
CREATE FUNCTION mcpsql_store.caller_can_set_role(oid) RETURNS boolean
	AS 'MODULE_PATHNAME', 'mcp_sql_caller_can_set_role' LANGUAGE C STABLE STRICT;

-- to_regclass(), to_regprocedure() and current_schemas() as the caller has them.
-- The table is locked, so that no DDL can miss a reference that is being stored.
CREATE FUNCTION mcpsql_store.caller_regclass(text) RETURNS regclass
	AS 'MODULE_PATHNAME', 'mcp_sql_caller_regclass' LANGUAGE C STRICT;
CREATE FUNCTION mcpsql_store.caller_regprocedure(text) RETURNS regprocedure
	AS 'MODULE_PATHNAME', 'mcp_sql_caller_regprocedure' LANGUAGE C STRICT;
CREATE FUNCTION mcpsql_store.caller_schemas(implicit boolean) RETURNS name[]
	AS 'MODULE_PATHNAME', 'mcp_sql_caller_schemas' LANGUAGE C STRICT;

-- The name must be exact: a guess could hand out another role's rights.
CREATE FUNCTION mcpsql_store.find_role(role name) RETURNS oid
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	role_id oid := (SELECT oid FROM pg_roles WHERE rolname = role);
	message text := format('role "%s" does not exist', role);
	near name;
BEGIN
	IF role_id IS NOT NULL THEN
		RETURN role_id;
	END IF;
	SELECT min(rolname) INTO near FROM pg_roles WHERE lower(rolname) = lower(btrim(role, ' "'));
	IF near IS NULL THEN
		RAISE undefined_object USING MESSAGE = message;
	END IF;
	RAISE undefined_object USING MESSAGE = message, HINT = format('Did you mean %L?', near);
END $$;

CREATE FUNCTION mcpsql_store.require_role(role name) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT mcpsql_store.caller_can_set_role(mcpsql_store.find_role(role)) THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('must be able to SET ROLE "%s"', role);
	END IF;
END $$;

CREATE FUNCTION mcpsql_store.find_relation(name text, missing_ok boolean DEFAULT false)
RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	-- This may wait for DDL, so the catalogs are read in a later statement.
	relation oid := mcpsql_store.caller_regclass(name);
	found_class pg_class;
BEGIN
	SELECT * INTO found_class FROM pg_class
	WHERE oid = relation AND relkind IN ('r', 'p', 'v', 'm', 'f');
	IF NOT FOUND AND NOT missing_ok THEN
		RAISE undefined_table USING
			MESSAGE = format('table or view "%s" does not exist', name),
			HINT = 'Write the name as in SQL, with double quotes around capitals.';
	END IF;
	IF found_class.relpersistence = 't' THEN
		RAISE wrong_object_type USING
			MESSAGE = format('cannot use temporary table "%s"', name);
	END IF;
	RETURN found_class.oid;
END $$;

/*
 * Which of "lost", the qualified names of tables that are gone, a typed name
 * stands for.  A table that the search path finds comes before them all.
 */
CREATE FUNCTION mcpsql_store.find_lost_name(name text, lost text[]) RETURNS text
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT candidate FROM unnest(lost) AS candidate
	LEFT JOIN unnest(mcpsql_store.caller_schemas(false)) WITH ORDINALITY AS path(nspname, position)
		ON parse_ident(candidate) = nspname::text || parse_ident(name)
	WHERE CASE WHEN position IS NULL THEN parse_ident(candidate) = parse_ident(name)
		ELSE mcpsql_store.caller_regclass(name) IS NULL END
	ORDER BY position LIMIT 1
$$;

CREATE FUNCTION mcpsql_store.find_column(name text, missing_ok boolean DEFAULT false,
	OUT relation regclass, OUT column_name name)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	parts text[] := parse_ident(name);
	last int := cardinality(parts);
	owner oid;
BEGIN
	IF last >= 2 THEN
		SELECT mcpsql_store.find_relation(string_agg(quote_ident(part), '.' ORDER BY n), missing_ok)
		INTO owner FROM unnest(parts[:last - 1]) WITH ORDINALITY AS p(part, n);
		SELECT a.attrelid, a.attname INTO relation, column_name
		FROM pg_attribute a
		WHERE a.attrelid = owner AND a.attname = parts[last]::pg_catalog.name
			AND a.attnum > 0 AND NOT a.attisdropped
			-- Unlike the transaction's snapshot, this knows the present name.
			AND (pg_identify_object_as_address('pg_class'::regclass, owner, a.attnum)).object_names[3]
				= a.attname;
	END IF;
	IF relation IS NULL AND NOT missing_ok THEN
		RAISE undefined_column USING
			MESSAGE = format('column "%s" does not exist', name),
			HINT = 'Write it as schema.table.column, with double quotes around capitals.';
	END IF;
END $$;

-- The routine with that signature, or all routines of that name.
CREATE FUNCTION mcpsql_store.find_routines(name text) RETURNS SETOF regprocedure
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	parts text[];
BEGIN
	IF name ~ '\)\s*$' THEN
		RETURN QUERY SELECT r FROM mcpsql_store.caller_regprocedure(name) r
			WHERE r IS NOT NULL;
		RETURN;
	END IF;
	parts := parse_ident(name);
	RETURN QUERY SELECT p.oid::regprocedure
	FROM unnest(CASE cardinality(parts)
			WHEN 1 THEN mcpsql_store.caller_schemas(true)
			WHEN 2 THEN parts[:1]::pg_catalog.name[] END)
		WITH ORDINALITY AS path(nspname, position)
	JOIN pg_namespace n USING (nspname)
	JOIN pg_proc p ON p.pronamespace = n.oid
	WHERE p.proname = parts[cardinality(parts)]::pg_catalog.name
	ORDER BY path.position FETCH FIRST ROW WITH TIES;
END $$;

CREATE FUNCTION mcpsql_store.find_routine(name text, missing_ok boolean DEFAULT false)
RETURNS regprocedure LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	matches regprocedure[] := ARRAY(
		SELECT r FROM mcpsql_store.find_routines(name) r ORDER BY r::text COLLATE "C");
BEGIN
	IF cardinality(matches) > 1 THEN
		RAISE ambiguous_function USING
			MESSAGE = format('more than one routine is named "%s"', name),
			HINT = format('Give one of these signatures: %s.', array_to_string(matches, ', '));
	END IF;
	IF matches[1] IS NULL AND NOT missing_ok THEN
		RAISE undefined_function USING
			MESSAGE = format('routine "%s" does not exist', name);
	END IF;
	RETURN matches[1];
END $$;

-- The form in which a routine is stored.
CREATE FUNCTION mcpsql_store.routine_name(routine regprocedure) RETURNS text
LANGUAGE sql STABLE STRICT
RETURN (pg_catalog.pg_identify_object('pg_catalog.pg_proc'::regclass, routine, 0)).identity;

-- The routine that a stored name stands for; null if it is gone.
CREATE FUNCTION mcpsql_store.routine_oid(routine text) RETURNS oid
LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS $$
	SELECT p.oid FROM pg_proc p
	WHERE p.proname = (parse_ident(routine, false))[2]::name
		AND mcpsql_store.routine_name(p.oid) = routine
$$;
