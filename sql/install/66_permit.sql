
-- permit() has the superuser plan the statements and check their effect, and
-- in between runs them as its caller.

CREATE TYPE mcpsql_store.permission AS (
	role regrole,
	relation regclass,
	routine oid,
	object text,		-- as GRANT names it
	schema oid,
	privileges text[],
	columns name[]		-- null: all
);

-- The columns that a list names.  "*" is all of them.
CREATE FUNCTION mcpsql_store.listed_columns(relation regclass, list text[])
	RETURNS name[] LANGUAGE sql STABLE AS $$
	SELECT ARRAY(SELECT unnest(CASE btrim(typed)
			WHEN '*' THEN mcpsql_store.column_names(relation)
			ELSE ARRAY[mcpsql_store.entity_column(relation, typed)] END)
		FROM unnest(list) typed)
$$;

-- Check the arguments of permit() and resolve their names.
CREATE FUNCTION mcpsql_store.read_permission(source text, role name,
	actions text[], include text[], exclude text[])
	RETURNS mcpsql_store.permission LANGUAGE plpgsql STABLE AS $$
DECLARE
	p mcpsql_store.permission;
	owner oid;
	valid text[];
	action text;
	included name[];
	excluded name[];
BEGIN
	IF source IS NULL OR role IS NULL OR actions IS NULL THEN
		RAISE null_value_not_allowed USING
			MESSAGE = 'source, role and actions must not be null',
			HINT = 'To take everything away, pass ''{}'' as actions.';
	END IF;
	actions := ARRAY(SELECT lower(btrim(a) COLLATE "C") FROM unnest(actions) a);

	p.role := mcpsql_store.find_role(role);

	-- A table and a routine may share a name; "execute" picks the routine.
	SELECT relation, routine INTO p.relation, p.routine
	FROM mcpsql_store.find_entity(source);
	IF p.routine IS NULL AND 'execute' = ANY (actions) THEN
		p.routine := mcpsql_store.find_routine(source, true);
	END IF;
	IF p.routine IS NULL THEN
		SELECT 'TABLE ' || p.relation, relnamespace, relowner
		INTO p.object, p.schema, owner FROM pg_class WHERE oid = p.relation;
	ELSE
		p.relation := NULL;
		SELECT 'ROUTINE ' || p.routine::regprocedure, pronamespace, proowner
		INTO p.object, p.schema, owner FROM pg_proc WHERE oid = p.routine;
	END IF;

	IF p.role = owner OR (SELECT rolsuper FROM pg_roles WHERE oid = p.role) THEN
		RAISE invalid_grant_operation USING
			MESSAGE = format('cannot set the permissions of role "%s" on %s', role, source),
			DETAIL = CASE p.role WHEN owner THEN 'The role is the owner.'
				ELSE 'The role is a superuser.' END;
	END IF;

	valid := mcpsql_store.all_actions(p.routine IS NOT NULL);
	FOREACH action IN ARRAY actions LOOP
		IF action IS NULL OR action <> ALL (valid || '{*}') THEN
			RAISE invalid_parameter_value USING
				MESSAGE = format('"%s" is not an action on %s', action, source),
				HINT = format('Use %s or *.', array_to_string(valid, ', '));
		END IF;
	END LOOP;
	p.privileges := ARRAY(SELECT mcpsql_store.action_privilege(a)
		FROM unnest(valid) a WHERE actions && ARRAY[a, '*']);

	IF coalesce(include, '{*}') = '{*}' AND coalesce(exclude, '{}') = '{}' THEN
		RETURN p;
	ELSIF p.routine IS NOT NULL THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'cannot include or exclude columns of a routine';
	END IF;
	included := mcpsql_store.listed_columns(p.relation, coalesce(include, '{*}'));
	excluded := mcpsql_store.listed_columns(p.relation, exclude);
	p.columns := ARRAY(SELECT c FROM unnest(mcpsql_store.column_names(p.relation)) c
		WHERE c = ANY (included) AND c <> ALL (excluded));
	IF p.columns = '{}' AND p.privileges && '{SELECT,INSERT,UPDATE}' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = format('include and exclude leave no column of %s', p.relation),
			HINT = 'To take everything away, pass ''{}'' as actions.';
	END IF;
	RETURN p;
END
$$;

-- A relation with its partitions, which discovery shows as one table.
CREATE FUNCTION mcpsql_store.with_partitions(relation regclass)
	RETURNS SETOF regclass LANGUAGE sql STABLE STRICT AS $$
	SELECT relation UNION SELECT relid FROM pg_partition_tree(relation)
$$;

-- Sequences that the role holds only for inserting into this relation.
CREATE FUNCTION mcpsql_store.spare_sequences(p mcpsql_store.permission)
	RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
	SELECT s FROM mcpsql_store.insert_sequences(p.relation) s
	WHERE 'INSERT' <> ALL (p.privileges)
		AND has_any_column_privilege(p.role, p.relation, 'INSERT')
		AND EXISTS (SELECT FROM mcpsql_store.relation_grants(s)
			WHERE grantee = p.role AND privilege = 'USAGE')
		AND s NOT IN (
			SELECT mcpsql_store.insert_sequences(oid) FROM pg_class
			WHERE relkind IN ('r', 'p', 'v', 'f')
				AND oid NOT IN (SELECT mcpsql_store.with_partitions(p.relation))
				AND has_any_column_privilege(p.role, oid, 'INSERT'))
$$;

CREATE FUNCTION mcpsql_store.permit_statements(p mcpsql_store.permission)
	RETURNS SETOF text LANGUAGE sql STABLE AS $$
	SELECT format('REVOKE ALL ON TABLE %s FROM %s', r, p.role)
	FROM mcpsql_store.with_partitions(p.relation) r
	WHERE EXISTS (SELECT FROM mcpsql_store.relation_grants(r) WHERE grantee = p.role)
	UNION ALL
	SELECT format('REVOKE ALL ON %s FROM %s', p.object, p.role)
	WHERE EXISTS (SELECT FROM mcpsql_store.routine_grants(p.routine) WHERE grantee = p.role)
	UNION ALL
	SELECT format('REVOKE USAGE ON SEQUENCE %s FROM %s', s, p.role)
	FROM mcpsql_store.spare_sequences(p) s
	UNION ALL
	SELECT format('GRANT %s ON %s TO %s',
		string_agg(mcpsql_store.privilege_clause(privilege, p.columns), ', '),
		p.object, p.role)
	FROM unnest(p.privileges) privilege HAVING count(*) > 0
	UNION ALL
	SELECT format('GRANT USAGE ON SCHEMA %s TO %s', p.schema::regnamespace, p.role)
	WHERE p.privileges <> '{}' AND NOT has_schema_privilege(p.role, p.schema, 'USAGE')
	UNION ALL
	SELECT format('GRANT USAGE ON SEQUENCE %s TO %s', s, p.role)
	FROM mcpsql_store.insert_sequences(p.relation) s
	WHERE 'INSERT' = ANY (p.privileges)
		AND NOT has_sequence_privilege(p.role, s, 'USAGE')
$$;

-- What the role has now, on the object and on the tables that share its rows.
CREATE FUNCTION mcpsql_store.held_privileges(p mcpsql_store.permission)
	RETURNS TABLE (object text, privilege text, column_name name,
		direct boolean, grantor oid, route text)
	LANGUAGE sql STABLE AS $$
	WITH granted AS (
		SELECT 'TABLE ' || r AS object, g.grantee, g.grantor, g.privilege, c
		FROM mcpsql_store.with_relatives(p.relation) r,
			mcpsql_store.relation_grants(r) g,
			unnest(CASE WHEN g.column_name IS NOT NULL THEN ARRAY[g.column_name]
				WHEN g.privilege IN ('SELECT', 'INSERT', 'UPDATE')
					THEN mcpsql_store.column_names(r) || NULL::name
				ELSE '{NULL}' END) c
		WHERE mcpsql_store.grant_route(g.grantee, p.role) IS NOT NULL
		UNION ALL
		SELECT p.object, g.grantee, g.grantor, 'EXECUTE', NULL
		FROM mcpsql_store.routine_grants(p.routine) g
		WHERE mcpsql_store.grant_route(g.grantee, p.role) IS NOT NULL
	)
	SELECT object, privilege, c, grantee = p.role, grantor,
		mcpsql_store.grant_route(grantee, p.role)
	FROM granted
$$;

-- GRANT only warns when it grants less than it was asked to.
CREATE FUNCTION mcpsql_store.require_granted(p mcpsql_store.permission)
	RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	missing text;
BEGIN
	SELECT string_agg(what, ', ') INTO missing FROM (
		SELECT format('%s on %s', mcpsql_store.privilege_clause(privilege,
			array_agg(c) FILTER (WHERE c IS NOT NULL)), p.object)
		FROM (
			SELECT privilege, c FROM unnest(p.privileges) privilege,
				unnest(CASE WHEN p.columns IS NULL OR privilege = 'DELETE'
					THEN '{NULL}' ELSE p.columns END) c
			EXCEPT
			SELECT privilege, column_name FROM mcpsql_store.held_privileges(p)
			WHERE direct AND object = p.object
			ORDER BY 1, 2) lacking
		GROUP BY privilege
		UNION ALL
		SELECT 'USAGE on SCHEMA ' || p.schema::regnamespace
		WHERE p.privileges <> '{}' AND NOT has_schema_privilege(p.role, p.schema, 'USAGE')
		UNION ALL
		SELECT 'USAGE on SEQUENCE ' || s FROM mcpsql_store.insert_sequences(p.relation) s
		WHERE 'INSERT' = ANY (p.privileges)
			AND NOT has_sequence_privilege(p.role, s, 'USAGE')
		ORDER BY 1) m(what);
	IF missing IS NOT NULL THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('could not grant %s', missing),
			HINT = 'Call permit() as the owner, or as a role that holds these privileges WITH GRANT OPTION.';
	END IF;
END
$$;

-- Fail if the role keeps a direct grant that was not asked for, or can reach
-- an excluded column in any way.
CREATE FUNCTION mcpsql_store.require_withheld(p mcpsql_store.permission)
	RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	kept record;
BEGIN
	SELECT * INTO kept FROM mcpsql_store.held_privileges(p)
	WHERE column_name = ANY (mcpsql_store.column_names(p.relation))
		AND column_name <> ALL (p.columns) AND privilege <> 'REFERENCES'
	ORDER BY privilege <> 'SELECT', object <> p.object, column_name, route, object, privilege;
	IF FOUND THEN
		RAISE invalid_grant_operation USING
			MESSAGE = format('role %s can still reach column "%s" through %s',
				p.role, kept.column_name, kept.route),
			DETAIL = format('That gives it %s on %s%s.', kept.privilege, kept.object,
				CASE WHEN kept.direct THEN ', granted by ' || kept.grantor::regrole END),
			HINT = 'Revoke that first, or use a role that does not have it.';
	END IF;

	SELECT * INTO kept FROM mcpsql_store.held_privileges(p)
	WHERE direct AND object = p.object AND privilege <> ALL (p.privileges)
	ORDER BY privilege;
	IF FOUND THEN
		RAISE insufficient_privilege USING
			MESSAGE = format('could not revoke %s on %s from role %s',
				kept.privilege, p.object, p.role),
			DETAIL = format('Role %s granted it, and only that role can revoke it.',
				kept.grantor::regrole);
	END IF;
END
$$;

-- Point out what is allowed, but is unlikely to be what the caller expects.
CREATE FUNCTION mcpsql_store.permit_warnings(p mcpsql_store.permission)
	RETURNS SETOF text LANGUAGE sql STABLE AS $$
	-- The excluded columns, then the views on them at any depth
	WITH RECURSIVE exposing(relation, attnum, attname) AS (
		SELECT attrelid, attnum, attname
		FROM mcpsql_store.with_relatives(p.relation) r JOIN pg_attribute ON attrelid = r
		WHERE attname = ANY (mcpsql_store.column_names(p.relation)) AND attname <> ALL (p.columns)
		UNION
		SELECT r.ev_class, NULL, e.attname FROM exposing e
		JOIN pg_depend d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = e.relation
			AND (d.refobjsubid = e.attnum) IS NOT FALSE AND d.classid = 'pg_rewrite'::regclass
		JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_type = '1')
	SELECT format('role %s keeps %s on %s through %s', p.role,
		string_agg(DISTINCT privilege, ', ' ORDER BY privilege), object, route)
	FROM mcpsql_store.held_privileges(p)
	WHERE privilege <> ALL (p.privileges)
		AND privilege IN ('SELECT', 'INSERT', 'UPDATE', 'DELETE', 'EXECUTE')
	GROUP BY object, route
	UNION
	SELECT format('role %s can read view %s, which uses the excluded column "%s"',
		p.role, relation::regclass, attname)
	FROM exposing WHERE attnum IS NULL AND has_any_column_privilege(p.role, relation, 'SELECT')
	UNION
	SELECT format('role %s cannot read the key column "%s", so it cannot pick rows of %s to change',
		p.role, c, p.relation)
	FROM unnest(mcpsql_store.primary_key_columns(p.relation)) c
	WHERE p.privileges && '{UPDATE,DELETE}'
		AND NOT has_column_privilege(p.role, p.relation, c, 'SELECT')
	ORDER BY 1
$$;

CREATE FUNCTION mcpsql_store.finish_permit(p mcpsql_store.permission,
	statements text[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	warning text;
BEGIN
	PERFORM mcpsql_store.require_granted(p);
	PERFORM mcpsql_store.require_withheld(p);
	FOR warning IN SELECT mcpsql_store.permit_warnings(p) LOOP
		RAISE WARNING USING MESSAGE = warning;
	END LOOP;
	PERFORM mcpsql_store.log_management('permit', array_to_string(statements, '; '));
END
$$;

CREATE FUNCTION mcpsql.permit(source text, role name, actions text[],
	include text[] DEFAULT NULL, exclude text[] DEFAULT NULL) RETURNS void
	AS 'MODULE_PATHNAME', 'mcp_sql_permit' LANGUAGE C;
COMMENT ON FUNCTION mcpsql.permit(text, name, text[], text[], text[]) IS
	'replace a role''s grants on a table, view or routine';
