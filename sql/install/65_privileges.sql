
-- Reading and wording privileges, for permit() and import_dab_config().
-- Callers set a search path under which every user object prints qualified.

CREATE FUNCTION mcpsql_store.action_privilege(action text) RETURNS text
	LANGUAGE sql IMMUTABLE
RETURN CASE action
	WHEN 'create' THEN 'INSERT'
	WHEN 'read' THEN 'SELECT'
	WHEN 'update' THEN 'UPDATE'
	WHEN 'delete' THEN 'DELETE'
	WHEN 'execute' THEN 'EXECUTE'
END;

-- The actions that "*" stands for.
CREATE FUNCTION mcpsql_store.all_actions(of_routine boolean) RETURNS text[]
	LANGUAGE sql IMMUTABLE
RETURN CASE WHEN of_routine THEN '{execute}'::text[]
	ELSE '{read,create,update,delete}' END;

CREATE FUNCTION mcpsql_store.column_names(relation regclass) RETURNS name[]
	LANGUAGE sql STABLE AS $$
	SELECT ARRAY(SELECT attname FROM pg_attribute
		WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
		ORDER BY attnum)
$$;

CREATE FUNCTION mcpsql_store.primary_key_columns(relation regclass)
	RETURNS name[] LANGUAGE sql STABLE AS $$
	SELECT ARRAY(SELECT attname FROM pg_constraint
		JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
		WHERE conrelid = relation AND contype = 'p' ORDER BY attnum)
$$;

CREATE FUNCTION mcpsql_store.identifier_list(names name[]) RETURNS text
	LANGUAGE sql IMMUTABLE AS $$
	SELECT string_agg(quote_ident(n), ', ') FROM unnest(names) n
$$;

-- A relation and those that share its rows: its ancestors and descendants.
CREATE FUNCTION mcpsql_store.with_relatives(relation regclass)
	RETURNS SETOF regclass LANGUAGE sql STABLE STRICT AS $$
	WITH RECURSIVE parent(oid) AS (
		SELECT relation::oid
		UNION SELECT inhparent FROM parent JOIN pg_inherits ON inhrelid = parent.oid
	), child(oid) AS (
		SELECT relation::oid
		UNION SELECT inhrelid FROM child JOIN pg_inherits ON inhparent = child.oid
	)
	SELECT oid::regclass FROM (TABLE parent UNION TABLE child) r
$$;

-- Every privilege on a relation.  A null column is the whole relation, and
-- grantee 0 is PUBLIC.
CREATE FUNCTION mcpsql_store.relation_grants(relation regclass)
	RETURNS TABLE (grantee oid, grantor oid, privilege text, column_name name)
	LANGUAGE sql STABLE AS $$
	SELECT a.grantee, a.grantor, a.privilege_type, NULL::name
	FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) a
	WHERE oid = relation
	UNION ALL
	SELECT a.grantee, a.grantor, a.privilege_type, attname
	FROM pg_attribute, aclexplode(attacl) a
	WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
	UNION ALL
	SELECT 'pg_read_all_data'::regrole, 0, 'SELECT', NULL
	UNION ALL
	SELECT 'pg_write_all_data'::regrole, 0, p, NULL
	FROM unnest('{INSERT,UPDATE,DELETE}'::text[]) p
$$;

CREATE FUNCTION mcpsql_store.routine_grants(routine regprocedure)
	RETURNS TABLE (grantee oid, grantor oid) LANGUAGE sql STABLE AS $$
	SELECT a.grantee, a.grantor
	FROM pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner))) a
	WHERE oid = routine
$$;

-- How a grant to "grantee" reaches a role, in words; null if it does not.
-- A role that is yet to be created is null, and gets what PUBLIC has.
CREATE FUNCTION mcpsql_store.grant_route(grantee oid, role oid) RETURNS text
	LANGUAGE sql STABLE AS $$
	SELECT CASE
		WHEN grantee = 0 THEN 'PUBLIC'
		WHEN grantee = role THEN 'a direct grant'
		WHEN pg_has_role(role, grantee, 'USAGE')
			THEN 'membership in ' || grantee::regrole
	END
$$;

-- The sequences that an INSERT draws defaults from with the inserter's own
-- rights.  A view with no trigger of its own uses the defaults of its table.
CREATE FUNCTION mcpsql_store.insert_sequences(relation regclass)
	RETURNS SETOF regclass LANGUAGE sql STABLE AS $$
	WITH RECURSIVE target(oid) AS (
		SELECT relation::oid
		UNION
		SELECT d.refobjid
		FROM target
		JOIN pg_rewrite r ON r.ev_class = target.oid AND r.ev_type = '1'
		JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass
			AND d.objid = r.oid AND d.refclassid = 'pg_class'::regclass
		WHERE pg_relation_is_updatable(target.oid, false) & 8 <> 0
	), defaults(classid, objid) AS (
		SELECT 'pg_attrdef'::regclass, a.oid
		FROM target JOIN pg_attrdef a ON a.adrelid = target.oid
		UNION
		SELECT 'pg_type'::regclass, a.atttypid
		FROM target JOIN pg_attribute a ON a.attrelid = target.oid
		WHERE NOT a.atthasdef
	)
	SELECT DISTINCT s.seqrelid::regclass
	FROM defaults JOIN pg_depend d USING (classid, objid)
	JOIN pg_sequence s ON s.seqrelid = d.refobjid
	WHERE d.refclassid = 'pg_class'::regclass
	ORDER BY 1
$$;

-- A privilege as GRANT spells it.  Null columns mean all, future ones too.
CREATE FUNCTION mcpsql_store.privilege_clause(privilege text, columns name[])
	RETURNS text LANGUAGE sql IMMUTABLE AS $$
	SELECT privilege || CASE WHEN columns IS NULL OR privilege = 'DELETE' THEN ''
		ELSE ' (' || mcpsql_store.identifier_list(columns) || ')' END
$$;
