
-- import_dab_config().  The script is one DO statement, so that however it is
-- run, no grant can take effect without the policies that go with it.

-- The comment on a role that tells it from one that was there before.
CREATE FUNCTION mcpsql_store.dab_role_mark() RETURNS text LANGUAGE sql IMMUTABLE
RETURN 'imported from Data API builder by mcpsql';

-- The file's roles, whose names DAB compares without case, in its order.
CREATE FUNCTION mcpsql_store.dab_roles(entities jsonb[], prefix text)
	RETURNS TABLE (role mcpsql_store.dab_role, name text, refusal text)
	LANGUAGE sql STABLE AS $$
	WITH mention AS (
		SELECT r #>> '{}' AS spelling, row_number() OVER () AS n
		FROM unnest(entities) e,
			jsonb_path_query(e, 'lax $.permissions[*].role ? (@.type() == "string")') r
		WHERE NOT mcpsql_store.dab_is_variable(r #>> '{}')
	), distinct_role AS (
		SELECT key, min(n) AS n, prefix ||
			CASE WHEN key IN ('anonymous', 'authenticated') THEN key
				ELSE min(spelling COLLATE "C") COLLATE "default" END AS name
		FROM (TABLE mention UNION ALL
			SELECT 'authenticated', n FROM mention WHERE lower(spelling) = 'anonymous') m,
			lower(spelling) key
		GROUP BY key
	)
	SELECT (key, name, r.oid)::mcpsql_store.dab_role, name, CASE
		WHEN key = '' OR name IN ('public', 'none') OR name ~ '^pg_|[\x01-\x1f]'
			THEN 'PostgreSQL does not allow that name'
		WHEN octet_length(name) > 63 THEN 'the name is longer than 63 bytes'
		WHEN r.rolsuper OR r.rolbypassrls OR r.oid IS NOT NULL AND
				shobj_description(r.oid, 'pg_authid') IS DISTINCT FROM mcpsql_store.dab_role_mark()
			THEN 'a role of that name exists and is not the import''s own; pass a role_prefix'
	END
	FROM distinct_role LEFT JOIN pg_roles r ON r.rolname = name
	ORDER BY n, key
$$;

-- The line that turns a tool off, unless its switch is clearly on.
CREATE FUNCTION mcpsql_store.dab_switch(tool text, value jsonb, what text)
	RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
	BEGIN
		IF mcpsql_store.dab_flag(value, what, true) THEN
			RETURN;
		END IF;
	EXCEPTION WHEN feature_not_supported THEN
		RETURN NEXT mcpsql_store.dab_closed('tool ' || tool, SQLERRM);
	END;
	RETURN NEXT format('PERFORM mcpsql.disable_tool(%L);', tool);
END
$$;

CREATE FUNCTION mcpsql_store.dab_tools(mcp jsonb) RETURNS SETOF text
	LANGUAGE plpgsql AS $$
DECLARE
	tools jsonb := mcp -> 'dml-tools';
	switch text;
	setting jsonb;
	seconds text;
BEGIN
	IF jsonb_typeof(tools) IS DISTINCT FROM 'object' THEN
		RETURN QUERY SELECT mcpsql_store.dab_switch('records', tools, 'dml-tools');
		RETURN;
	END IF;
	FOR switch, setting IN
		SELECT lower(key COLLATE "C"), value FROM jsonb_each(tools) ORDER BY 1
	LOOP
		IF switch NOT IN ('describe-entities', 'read-records', 'create-record', 'update-record',
			'delete-record', 'execute-entity', 'aggregate-records') THEN
			RETURN NEXT mcpsql_store.dab_comment(
				'Not imported: "dml-tools" has the unknown property %s.', to_json(switch)::text);
			CONTINUE;
		END IF;
		IF switch = 'aggregate-records' AND jsonb_typeof(setting) = 'object' THEN
			setting := (SELECT jsonb_object_agg(lower(key COLLATE "C"), value) FROM jsonb_each(setting));
			seconds := btrim(setting ->> 'query-timeout');
			setting := setting -> 'enabled';
			IF seconds ~ '^([1-9][0-9]?|[1-5][0-9]{2}|600)(\.0+)?$' THEN
				RETURN NEXT format('PERFORM mcpsql.set_tool_timeout(''aggregate_records'', %L);',
					seconds || ' seconds');
			ELSIF seconds IS NOT NULL THEN
				RETURN NEXT mcpsql_store.dab_comment(
					'Not imported: "query-timeout" is %s, not a number from 1 to 600.', seconds);
			END IF;
		END IF;
		RETURN QUERY SELECT mcpsql_store.dab_switch(replace(switch, '-', '_'), setting, switch);
	END LOOP;
END
$$;

-- All entities.  "sources" are the relations and routines that the file names,
-- and "tables" the relations on which the roles end up with no more than it allows.
CREATE FUNCTION mcpsql_store.dab_entities(names text[], entities jsonb[],
	default_schema text, serving boolean, roles mcpsql_store.dab_role[],
	OUT lines text[], OUT sources text[], OUT tables text[]) LANGUAGE plpgsql AS $$
DECLARE
	owners jsonb := '{}';
	relations regclass[] := '{}';
	relation regclass;
	source record;
	object text;
	part text[];
	line text;
BEGIN
	FOR i IN 1 .. coalesce(cardinality(names), 0) LOOP
		BEGIN
			source := mcpsql_store.dab_source(entities[i] -> 'source', default_schema);
			object := coalesce('TABLE ' || source.relation, 'ROUTINE ' || source.routine::regprocedure);
			sources := array_append(sources, object);
			relations := array_append(relations, source.relation);
			IF owners ? object THEN
				PERFORM mcpsql_store.dab_refuse(
					'its source is already the entity %s; give it a view or routine of its own',
					(owners -> object)::text);
			END IF;
			part := ARRAY(SELECT mcpsql_store.dab_entity(names[i], entities[i],
				source.relation, source.routine, serving, roles));
			owners := owners || jsonb_build_object(object, names[i]);
			IF source.relation IS NOT NULL AND NOT EXISTS (
				SELECT FROM unnest(part) l WHERE l LIKE '-- Still open:%') THEN
				tables := array_append(tables, source.relation::text);
			END IF;
		EXCEPTION WHEN feature_not_supported OR data_exception
			OR syntax_error_or_access_rule_violation THEN
			part := ARRAY[mcpsql_store.dab_closed('entity ' || to_json(names[i]), SQLERRM)];
		END;
		FOREACH line IN ARRAY ''::text || part LOOP
			lines := array_append(lines, line);
		END LOOP;
	END LOOP;

	-- PUBLIC may still hold the door open to a table whose entity is closed.
	FOR relation IN
		SELECT r FROM unnest(relations) r WHERE NOT owners ? ('TABLE ' || r) GROUP BY r ORDER BY r::text
	LOOP
		lines := lines || ARRAY(SELECT mcpsql_store.dab_relation_access(
			'table ' || relation, relation, '{}', '{}', '{}', roles));
	END LOOP;
END
$$;

-- The parts of the script that depend on the state in which it finds the database.
CREATE FUNCTION mcpsql_store.dab_frame() RETURNS text LANGUAGE sql IMMUTABLE
RETURN $frame$
DECLARE
  roles CONSTANT name[] := %1$s;
  tables CONSTANT regclass[] := %2$s;
  mark CONSTANT text := %3$L;
  role name;
  item record;
BEGIN
  -- Create the roles.  One that an import did not create is never changed.
  FOREACH role IN ARRAY roles LOOP
    SELECT * INTO item FROM pg_catalog.pg_roles WHERE rolname = role;
    IF NOT FOUND THEN
      EXECUTE pg_catalog.format('CREATE ROLE %%1$I; COMMENT ON ROLE %%1$I IS %%2$L', role, mark);
    ELSIF item.rolsuper OR item.rolbypassrls
      OR pg_catalog.shobj_description(item.oid, 'pg_authid') IS DISTINCT FROM mark THEN
      RAISE 'role "%%" exists and is not the import''s own', role
        USING ERRCODE = 'duplicate_object', HINT = 'Import again with a role_prefix.';
    END IF;
    IF NOT pg_catalog.has_database_privilege(role, pg_catalog.current_database(), 'CONNECT') THEN
      EXECUTE pg_catalog.format('GRANT CONNECT ON DATABASE %%I TO %%I', pg_catalog.current_database(), role);
    END IF;
  END LOOP;

  -- Take back what an earlier import gave these roles on these sources.
  FOR item IN
    SELECT polname, polrelid::regclass FROM pg_catalog.pg_policy
    WHERE polrelid = ANY (tables) AND polname LIKE 'dab %%' AND NOT polpermissive
      AND pg_catalog.pg_get_userbyid(polroles[1]) = ANY (roles)
  LOOP
    EXECUTE pg_catalog.format('DROP POLICY %%I ON %%s', item.polname, item.polrelid);
  END LOOP;
%4$s

  -- Enable row security where a policy above needs it.  The permissive policy
  -- keeps every row for all other roles, but unless they own the table or have
  -- BYPASSRLS they can no longer COPY into it, and pg_dump needs --enable-row-security.
  FOR item IN
    SELECT polrelid::regclass, pg_catalog.bool_and(polname LIKE 'dab %%') AS ours
    FROM pg_catalog.pg_policy JOIN pg_catalog.pg_class c ON c.oid = polrelid
    WHERE polrelid = ANY (tables) AND NOT relrowsecurity
    GROUP BY polrelid HAVING pg_catalog.bool_or(polname LIKE 'dab %%' AND NOT polpermissive)
  LOOP
    IF NOT item.ours THEN
      RAISE 'table %% has policies that are not in force', item.polrelid
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Import again.';
    END IF;
    IF NOT EXISTS (SELECT FROM pg_catalog.pg_policy
      WHERE polrelid = item.polrelid AND polname = 'dab other roles') THEN
      EXECUTE pg_catalog.format('CREATE POLICY "dab other roles" ON %%s USING (true)', item.polrelid);
    END IF;
    EXECUTE pg_catalog.format('ALTER TABLE %%s ENABLE ROW LEVEL SECURITY', item.polrelid);
  END LOOP;
END
$frame$;

CREATE FUNCTION mcpsql_store.dab_script(roles name[], sources text[], tables text[], lines text[])
	RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	revokes text[] := ARRAY(
		SELECT format('REVOKE ALL ON %s %s FROM %s;', split_part(s, ' ', 1),
			string_agg(substr(s, strpos(s, ' ') + 1), ', ' ORDER BY s COLLATE "C"),
			mcpsql_store.identifier_list(roles))
		FROM (SELECT DISTINCT unnest(sources)) u(s) WHERE roles <> '{}'
		GROUP BY split_part(s, ' ', 1) ORDER BY 1);
	body text := format(mcpsql_store.dab_frame(),
		mcpsql_store.dab_literal(roles::text),
		mcpsql_store.dab_literal(ARRAY(SELECT DISTINCT substr(s, 7) COLLATE "C"
			FROM unnest(sources) s WHERE s LIKE 'TABLE %' ORDER BY 1)::text),
		mcpsql_store.dab_role_mark(),
		(SELECT string_agg(CASE l WHEN '' THEN l ELSE '  ' || l END, E'\n')
			FROM unnest(revokes || lines) l));
	tag text := '$import$';
BEGIN
	-- No text can hold its own digest.
	IF strpos(body, tag) > 0 THEN
		tag := format('$import_%s$', encode(sha256(convert_to(body, 'UTF8')), 'hex'));
	END IF;
	RETURN concat_ws(E'\n',
		'-- Made by mcpsql.import_dab_config().  Review it, then run it: all or none of',
		'-- it takes effect, and it can be run again.  Entity names, aliases,',
		'-- descriptions and tool switches apply to every key of this database.',
		'DO ' || tag || body || tag || ';',
		'',
		'-- Then give each role a key that is held to the record tools and these tables:',
		mcpsql_store.dab_comment(
			'SELECT mcpsql.create_key(''NAME'', role => ''ROLE'', tools => ''{records}'', tables => %s);',
			mcpsql_store.dab_literal(coalesce(tables, '{}')::text)),
		'');
END
$$;

CREATE FUNCTION mcpsql.import_dab_config(config text, role_prefix text DEFAULT '')
	RETURNS text LANGUAGE plpgsql SECURITY DEFINER
	SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
	file json;
	mcp jsonb;
	names text[];
	entities jsonb[];
	roles mcpsql_store.dab_role[];
	lines text[];
	turned_off text[];
	imported record;
	warning text;
BEGIN
	IF config IS NULL OR role_prefix IS NULL THEN
		RAISE null_value_not_allowed USING MESSAGE = 'config and role_prefix must not be null';
	END IF;
	file := mcpsql_store.dab_parse(config);
	mcp := file #> '{runtime,mcp}';

	-- Of a name that is repeated the last value counts, in the first one's place.
	SELECT array_agg(key ORDER BY place), array_agg(value::jsonb ORDER BY place)
	INTO names, entities FROM (
		SELECT DISTINCT ON (key) key, value, min(n) OVER (PARTITION BY key) AS place
		FROM json_each(CASE json_typeof(file -> 'entities') WHEN 'object' THEN file -> 'entities' END)
			WITH ORDINALITY e(key, value, n)
		ORDER BY key, n DESC) e;

	SELECT coalesce(array_agg(role) FILTER (WHERE refusal IS NULL), '{}'),
		array_agg(mcpsql_store.dab_closed('role ' || to_json(name), refusal))
			FILTER (WHERE refusal IS NOT NULL)
	INTO roles, lines FROM mcpsql_store.dab_roles(entities, role_prefix);

	lines := lines || ARRAY(
		SELECT mcpsql_store.dab_comment('Not imported: "%s": %s.', key, advice)
		FROM (VALUES
			('data-source-files', 'import each of those files in its own database'),
			('autoentities', 'grant on the tables, and they become entities')) v(key, advice)
		WHERE (file -> key)::jsonb NOT IN ('null', '{}', '[]'));

	turned_off := ARRAY(SELECT mcpsql_store.dab_switch('records',
		CASE jsonb_typeof(mcp) WHEN 'object' THEN mcp -> 'enabled' ELSE mcp END, 'enabled'));
	lines := lines || CASE WHEN turned_off <> '{}' THEN turned_off
		ELSE ARRAY(SELECT mcpsql_store.dab_tools(mcp)) END;

	-- Undo the calls that dab_call() makes.
	BEGIN
		imported := mcpsql_store.dab_entities(names, entities,
			mcpsql_store.dab_default_schema(file #>> '{data-source,connection-string}'),
			turned_off = '{}', roles);
		RAISE SQLSTATE 'MCDAB';
	EXCEPTION WHEN SQLSTATE 'MCDAB' THEN
		lines := lines || imported.lines;
	END;

	FOR warning IN
		SELECT substr(l, 4) FROM unnest(lines) l WHERE l ~ '^-- (Still open:|Left closed: role)'
	LOOP
		RAISE WARNING USING MESSAGE = warning;
	END LOOP;
	PERFORM mcpsql_store.log_management('import_dab_config',
		format('%s entities, %s roles', coalesce(cardinality(names), 0), cardinality(roles)));
	RETURN mcpsql_store.dab_script(ARRAY(SELECT name FROM unnest(roles)),
		imported.sources, imported.tables, lines);
END
$$;
COMMENT ON FUNCTION mcpsql.import_dab_config(text, text) IS
	'turn a dab-config.json into a SQL script to review and run';
