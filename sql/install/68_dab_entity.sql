
-- The lines of the import script for one entity.  Text from the file enters a
-- line only through dab_comment(), dab_literal(), %I or dab_condition().

CREATE TYPE mcpsql_store.dab_role AS (
	key text,	-- its name in the file, in lower case
	name name,
	oid oid		-- null until the script has run
);

CREATE FUNCTION mcpsql_store.dab_comment(template text, VARIADIC args text[] DEFAULT '{}')
	RETURNS text LANGUAGE sql STABLE AS $$
	SELECT '-- ' || regexp_replace(format(template, VARIADIC args), '[\x01-\x1f\x7f]', ' ', 'g')
$$;

CREATE FUNCTION mcpsql_store.dab_closed(what text, reason text) RETURNS text
	LANGUAGE sql STABLE
RETURN mcpsql_store.dab_comment('Left closed: %s: %s.', what, reason);

-- A string constant on one line.  JSON's escapes are also SQL's.
CREATE FUNCTION mcpsql_store.dab_literal(value text) RETURNS text
	LANGUAGE sql STABLE AS $$
	SELECT CASE WHEN value ~ '[\x01-\x1f]'
		THEN 'E''' || replace(substr(left(to_json(value)::text, -1), 2), '''', '''''') || ''''
		ELSE quote_literal(value) END
$$;

-- Why row security cannot be used on a relation; null if it can.
CREATE FUNCTION mcpsql_store.dab_no_row_security(relation regclass) RETURNS text
	LANGUAGE sql STABLE AS $$
	SELECT CASE
		WHEN relkind NOT IN ('r', 'p')
			THEN format('%s is not a table, so it cannot have row security', relation)
		WHEN NOT relrowsecurity AND EXISTS (SELECT FROM pg_policy
				WHERE polrelid = relation AND polname NOT LIKE 'dab %')
			THEN format('enabling row security would put the idle policies of %s into force', relation)
	END
	FROM pg_class WHERE oid = relation
$$;

-- Policies are restrictive, so they never add to what another one allows.
-- DAB checks a row before an update, and not after it.
CREATE FUNCTION mcpsql_store.dab_create_policies(relation regclass, action text,
	roles name[], condition text) RETURNS SETOF text LANGUAGE sql STABLE AS $$
	SELECT format('CREATE POLICY %I ON %s AS RESTRICTIVE FOR %s TO %I %s;',
		format('dab %s %s', action, CASE WHEN octet_length(role::text) <= 52 THEN role::text
			ELSE left(encode(sha256(convert_to(role, 'UTF8')), 'hex'), 32) END),
		relation, mcpsql_store.action_privilege(action), role,
		format(CASE action WHEN 'create' THEN 'WITH CHECK (%s)'
			WHEN 'update' THEN 'USING (%s) WITH CHECK (true)'
			ELSE 'USING (%s)' END, condition))
	FROM unnest(roles) role WHERE condition IS NOT NULL
$$;

-- What one action of the file comes to.  Null columns mean all.
CREATE FUNCTION mcpsql_store.dab_rule(relation regclass, aliases jsonb, action text, item jsonb,
	OUT allowed boolean, OUT columns name[], OUT unknown text[], OUT condition text,
	OUT refusal text) LANGUAGE plpgsql AS $$
DECLARE
	names text[] := mcpsql_store.column_names(relation);
	policy text;
BEGIN
	allowed := false;
	IF item IS NULL THEN
		RETURN;
	END IF;
	policy := mcpsql_store.dab_policy(item);
	IF action <> 'delete' THEN
		SELECT c.columns, c.unknown INTO columns, unknown
		FROM mcpsql_store.dab_columns(item -> 'fields', relation, aliases) c;
	END IF;

	refusal := CASE
		WHEN columns = '{}' THEN '"fields" leaves no column'
		WHEN pg_relation_is_updatable(relation, true) & CASE action
				WHEN 'update' THEN 4 WHEN 'create' THEN 8 WHEN 'delete' THEN 16 END = 0
			THEN format('%s does not support it', relation)
		WHEN policy IS NOT NULL THEN mcpsql_store.dab_no_row_security(relation)
	END;
	IF refusal IS NULL THEN
		BEGIN
			condition := mcpsql_store.dab_condition(policy, relation, ARRAY(
				SELECT coalesce(aliases ->> c, c) FROM unnest(names) c), names);
			allowed := true;
		EXCEPTION WHEN data_exception OR syntax_error_or_access_rule_violation
			OR program_limit_exceeded OR statement_too_complex OR feature_not_supported THEN
			refusal := format('policy %s: %s', to_json(policy), SQLERRM);
		END;
	END IF;
EXCEPTION WHEN feature_not_supported THEN
	refusal := SQLERRM;
END
$$;

-- The grants and policies for roles that share an entry, and also share what
-- they get from elsewhere: "inherited" is [{privilege, column_name, route,
-- relative}], the last for a grant on a parent or child table.
CREATE FUNCTION mcpsql_store.dab_role_access(label text, relation regclass, aliases jsonb,
	key name[], actions jsonb, roles name[], inherited jsonb)
	RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	grantees text := mcpsql_store.identifier_list(roles);
	granted text[];
	action text;
	what text;
	rule record;
	reading record;
	route text;
BEGIN
	FOREACH action IN ARRAY mcpsql_store.all_actions(false) LOOP
		what := format('%s, %s for %s', label, action, grantees);
		rule := mcpsql_store.dab_rule(relation, aliases, action, actions -> action);
		IF rule.unknown <> '{}' THEN
			RETURN NEXT mcpsql_store.dab_comment('Not imported: %s: "fields" names %s, but %s has no such column.',
				what, to_json(rule.unknown)::text, relation::text);
		END IF;
		IF action IN ('update', 'delete') THEN
			IF rule.allowed AND NOT (reading.allowed AND coalesce(key <@ reading.columns, true)) THEN
				rule.allowed := false;
				rule.refusal := 'PostgreSQL picks a row by its key only for a role that may read the key';
			END IF;
		END IF;
		IF rule.refusal IS NOT NULL THEN
			RETURN NEXT mcpsql_store.dab_closed(what, rule.refusal);
		END IF;

		SELECT min(i.route) INTO route
		FROM jsonb_to_recordset(inherited)
			i(privilege text, column_name name, route text, relative text)
		WHERE i.relative IS NULL
			AND i.privilege = mcpsql_store.action_privilege(action) AND (NOT rule.allowed
			OR rule.columns IS NOT NULL AND (i.column_name = ANY (rule.columns)) IS NOT TRUE);
		IF route IS NOT NULL THEN
			rule.allowed := false;
			IF mcpsql_store.dab_no_row_security(relation) IS NULL THEN
				RETURN NEXT mcpsql_store.dab_closed(what,
					format('%s gives more than the file allows', route));
				RETURN QUERY SELECT mcpsql_store.dab_create_policies(relation, action, roles, 'false');
			ELSE
				RETURN NEXT mcpsql_store.dab_comment(
					'Still open: %s: %s gives more than the file allows, and %s.',
					what, route, mcpsql_store.dab_no_row_security(relation));
			END IF;
		END IF;

		-- This table's policies do not hold for a statement that names a relative.
		RETURN QUERY SELECT mcpsql_store.dab_comment(
			'Still open: %s: %s gives more than the file allows on %s, which shares its rows.',
			what, i.route, i.relative)
		FROM jsonb_to_recordset(inherited)
			i(privilege text, column_name name, route text, relative text)
		WHERE i.relative IS NOT NULL AND i.privilege = mcpsql_store.action_privilege(action)
			AND (NOT rule.allowed OR rule.condition IS NOT NULL
				OR rule.columns IS NOT NULL AND (i.column_name = ANY (rule.columns)) IS NOT TRUE)
		ORDER BY i.relative COLLATE "C", i.route LIMIT 1;

		IF action = 'read' THEN
			reading := rule;
		ELSIF rule.allowed AND reading.allowed AND reading.condition IS NOT NULL
			AND (action = 'update' OR reading.condition IS DISTINCT FROM rule.condition) THEN
			RETURN NEXT mcpsql_store.dab_closed(what,
				'only for the rows that the read policy hides');
		END IF;
		IF rule.allowed THEN
			granted := granted || mcpsql_store.privilege_clause(
				mcpsql_store.action_privilege(action), rule.columns);
			RETURN QUERY SELECT mcpsql_store.dab_create_policies(relation, action, roles, rule.condition);
			RETURN QUERY SELECT format('GRANT USAGE ON SEQUENCE %s TO %s;', s, grantees)
			FROM mcpsql_store.insert_sequences(relation) s WHERE action = 'create';
		END IF;
	END LOOP;

	IF granted IS NOT NULL THEN
		RETURN NEXT format('GRANT %s ON TABLE %s TO %s;',
			array_to_string(granted, ', '), relation, grantees);
		RETURN QUERY SELECT mcpsql_store.dab_grant_schema(relnamespace, grantees)
		FROM pg_class WHERE oid = relation;
	END IF;
END
$$;

CREATE FUNCTION mcpsql_store.dab_grant_schema(schema oid, grantees text)
	RETURNS SETOF text LANGUAGE sql STABLE AS $$
	SELECT format('GRANT USAGE ON SCHEMA %s TO %s;', schema::regnamespace, grantees)
	WHERE NOT has_schema_privilege('public', schema, 'USAGE')
$$;

CREATE FUNCTION mcpsql_store.dab_relation_access(label text, relation regclass, aliases jsonb,
	key name[], entries jsonb, roles mcpsql_store.dab_role[])
	RETURNS SETOF text LANGUAGE sql AS $$
	WITH grants AS MATERIALIZED (
		SELECT g.*, nullif(t, relation)::regclass::text AS relative
		FROM mcpsql_store.with_relatives(relation) t, mcpsql_store.relation_grants(t) g)
	SELECT mcpsql_store.dab_role_access(label, relation, aliases, dab_relation_access.key,
		entries -> entry, names, inherited)
	FROM (
		SELECT entry, inherited, array_agg(r.name ORDER BY n) AS names
		FROM unnest(roles) WITH ORDINALITY r(key, name, oid, n),
			mcpsql_store.dab_entry(entries, r.key) entry,
			LATERAL (
				SELECT jsonb_agg(g ORDER BY g) FROM (
					SELECT privilege, column_name, relative,
						mcpsql_store.grant_route(grantee, r.oid) AS route
					FROM grants WHERE grantee IS DISTINCT FROM r.oid) g
				WHERE route IS NOT NULL) i(inherited)
		GROUP BY entry, inherited ORDER BY min(n)) alike
$$;

-- A line that calls one of our functions; null arguments are left out.  The
-- call is also made, which checks it: the import rolls it back.
CREATE FUNCTION mcpsql_store.dab_call(function name, VARIADIC args text[])
	RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	call text := format('mcpsql.%I(%s)', function, array_to_string(args, ', '));
BEGIN
	EXECUTE 'SELECT ' || call;
	RETURN format('PERFORM %s;', call);
END
$$;

CREATE FUNCTION mcpsql_store.dab_relation_entity(name text, entity jsonb, relation regclass,
	roles mcpsql_store.dab_role[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	label text := 'entity ' || to_json(name);
	aliases jsonb := '{}';
	key name[];
	described text[];
	f record;
BEGIN
	IF EXISTS (SELECT FROM mcpsql_store.hidden_table h
		WHERE h.relation = dab_relation_entity.relation) THEN
		PERFORM mcpsql_store.dab_refuse('%s is hidden from every tool', relation::text);
	END IF;

	FOR f IN SELECT * FROM mcpsql_store.dab_fields(entity, relation) LOOP
		IF f.column_name IS NULL THEN
			RETURN NEXT mcpsql_store.dab_comment('Not imported: %s, field %s: %s has no such column.',
				label, to_json(f.field)::text, relation::text);
			CONTINUE;
		END IF;
		IF f.alias <> f.column_name THEN
			aliases := aliases || jsonb_build_object(f.column_name, f.alias);
		END IF;
		IF f.is_key THEN
			key := array_remove(key, f.column_name) || f.column_name;
		END IF;
		IF f.description <> '' THEN
			described := described || mcpsql_store.dab_call('describe',
				mcpsql_store.dab_literal(format('%s.%I', relation, f.column_name)),
				'description => ' || mcpsql_store.dab_literal(f.description));
		END IF;
	END LOOP;

	RETURN NEXT mcpsql_store.dab_call('set_entity',
		mcpsql_store.dab_literal(relation::text),
		'name => ' || mcpsql_store.dab_literal(name),
		'description => ' || mcpsql_store.dab_literal(entity ->> 'description'),
		'key_fields => ' || mcpsql_store.dab_literal(key::text),
		'aliases => ' || mcpsql_store.dab_literal(nullif(aliases, '{}')::text));
	RETURN QUERY SELECT unnest(described);

	RETURN QUERY SELECT mcpsql_store.dab_closed(label, CASE relkind
		WHEN 'v' THEN format('%s is a security_invoker view, so it serves only roles that may use its tables', relation)
		ELSE format('only for the rows that the existing row security of %s withholds', relation) END)
	FROM pg_class c WHERE c.oid = relation AND (
		relrowsecurity AND NOT EXISTS (SELECT FROM pg_policy
			WHERE polrelid = relation AND polname = 'dab other roles')
		OR (SELECT option_value::boolean FROM pg_options_to_table(reloptions)
			WHERE option_name = 'security_invoker'));

	RETURN QUERY SELECT mcpsql_store.dab_relation_access(label, relation, aliases,
		coalesce(key, mcpsql_store.primary_key_columns(relation)),
		mcpsql_store.dab_permissions(entity -> 'permissions', false), roles);
END
$$;

-- Registering a routine offers it to every key whose role may execute it.
CREATE FUNCTION mcpsql_store.dab_routine_entity(name text, entity jsonb, routine oid,
	exposed boolean, custom_tool boolean, roles mcpsql_store.dab_role[])
	RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	label text := 'entity ' || to_json(name);
	entries jsonb := mcpsql_store.dab_permissions(entity -> 'permissions', true);
	allowed name[] := '{}';
	role mcpsql_store.dab_role;
	item jsonb;
	route text;
BEGIN
	FOREACH role IN ARRAY roles LOOP
		item := entries -> mcpsql_store.dab_entry(entries, role.key) -> 'execute';
		IF mcpsql_store.dab_policy(item) IS NOT NULL
			OR coalesce(jsonb_strip_nulls(nullif(item -> 'fields', 'null')), '{}') NOT IN
				('{}', '{"include": ["*"]}', '{"exclude": []}', '{"include": ["*"], "exclude": []}') THEN
			RETURN NEXT mcpsql_store.dab_closed(format('%s, execute for %I', label, role.name),
				'a routine cannot have "fields" or a "policy"');
		ELSIF item IS NOT NULL THEN
			allowed := allowed || role.name;
		END IF;
	END LOOP;

	SELECT min(mcpsql_store.grant_route(g.grantee, r.oid)) INTO route
	FROM mcpsql_store.routine_grants(routine) g, (
		SELECT u.oid FROM unnest(roles) u WHERE u.name <> ALL (allowed)
		UNION ALL
		SELECT NULL WHERE NOT entries @> '{"anonymous": {"execute": {}}}') r
	WHERE g.grantee IS DISTINCT FROM r.oid;
	IF route IS NOT NULL THEN
		PERFORM mcpsql_store.dab_refuse(
			'through %s, more roles may execute %s than the file allows; revoke that and import again',
			route, routine::regprocedure::text);
	END IF;

	RETURN NEXT mcpsql_store.dab_call('set_entity',
		mcpsql_store.dab_literal(routine::regprocedure::text),
		'name => ' || mcpsql_store.dab_literal(name),
		'description => ' || mcpsql_store.dab_literal(entity ->> 'description'),
		CASE WHEN NOT exposed THEN 'exposed => false' END,
		'custom_tool => ' || custom_tool);
	IF entity #> '{source,parameters}' NOT IN ('null', '{}', '[]') THEN
		RETURN NEXT mcpsql_store.dab_comment(
			'Not imported: %s, "parameters": the routine''s own parameters and defaults apply.', label);
	END IF;
	IF allowed <> '{}' THEN
		RETURN NEXT format('GRANT EXECUTE ON ROUTINE %s TO %s;',
			routine::regprocedure, mcpsql_store.identifier_list(allowed));
		RETURN QUERY SELECT mcpsql_store.dab_grant_schema(pronamespace,
			mcpsql_store.identifier_list(allowed))
		FROM pg_proc WHERE oid = routine;
	END IF;
END
$$;

-- Throws if the whole entity must stay closed.
CREATE FUNCTION mcpsql_store.dab_entity(name text, entity jsonb, relation regclass, routine oid,
	serving boolean, roles mcpsql_store.dab_role[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
	mcp jsonb := mcpsql_store.dab_object(entity, 'entity',
		'{source,permissions,description,fields,mappings,mcp,rest,graphql,relationships,cache,health}') -> 'mcp';
	exposed boolean;
	custom_tool boolean := false;
BEGIN
	IF jsonb_typeof(mcp) = 'object' THEN
		PERFORM mcpsql_store.dab_object(mcp, 'mcp', '{dml-tools,custom-tool}');
		exposed := mcpsql_store.dab_flag(mcp -> 'dml-tools', 'dml-tools', true);
		custom_tool := serving AND routine IS NOT NULL
			AND mcpsql_store.dab_flag(mcp -> 'custom-tool', 'custom-tool', false);
	ELSE
		exposed := mcpsql_store.dab_flag(mcp, 'mcp', true);
	END IF;

	IF NOT exposed AND NOT custom_tool THEN
		PERFORM mcpsql_store.dab_refuse('the file turns MCP off for it');
	ELSIF routine IS NULL THEN
		RETURN QUERY SELECT mcpsql_store.dab_relation_entity(name, entity, relation, roles);
	ELSE
		RETURN QUERY SELECT mcpsql_store.dab_routine_entity(name, entity, routine,
			exposed, custom_tool, roles);
	END IF;
END
$$;
