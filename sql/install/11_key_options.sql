/* Checking and storing the options that create_key and alter_key share. */

CREATE TYPE mcpsql_store.key_options AS (
	role name, tools text[], tables text[], functions text[], approval text,
	max_rows int, max_result_size int, timeout interval, max_write_rows int,
	allow_full_table boolean, rate_limit int, max_concurrency int, max_cost float8,
	settings jsonb, claims jsonb, expires_at timestamptz, networks cidr[],
	anonymous boolean, unmasked boolean
);

-- Throw unless "valid" is true or null, as it is for an option not given.
CREATE FUNCTION mcpsql_store.check_option(valid boolean, message text, hint text DEFAULT NULL)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT valid AND hint IS NULL THEN
		RAISE invalid_parameter_value USING MESSAGE = message;
	ELSIF NOT valid THEN
		RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
	END IF;
END $$;

CREATE FUNCTION mcpsql_store.check_key_options(o mcpsql_store.key_options)
RETURNS void LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT mcpsql_store.check_option(value >= 1, format('%s must be at least 1', option))
	FROM (VALUES ('max_rows', o.max_rows), ('max_result_size', o.max_result_size),
		('max_write_rows', o.max_write_rows), ('rate_limit', o.rate_limit),
		('max_concurrency', o.max_concurrency)) AS limits(option, value);

	SELECT mcpsql_store.check_option(jsonb_typeof(value) = 'object',
		format('%s must be a JSON object', option))
	FROM (VALUES ('settings', o.settings), ('claims', o.claims)) AS objects(option, value);

	SELECT mcpsql_store.check_option(entry IS NOT NULL, format('%s cannot contain null', option))
	FROM (VALUES ('tools', o.tools), ('tables', o.tables), ('functions', o.functions),
		('networks', o.networks::text[])) AS lists(option, value), unnest(value) AS entry;

	SELECT mcpsql_store.check_option(o.max_result_size <= 256 * 1024 * 1024,
			'max_result_size cannot exceed 256 MB'),
		mcpsql_store.check_option(o.timeout BETWEEN '1 ms' AND '24 days',
			'timeout must be between 1 millisecond and 24 days'),
		mcpsql_store.check_option(o.max_cost > 0 AND o.max_cost < 'infinity',
			'max_cost must be a positive number'),
		mcpsql_store.check_option(o.approval IN ('confirm', 'review', 'none'),
			format('unknown approval "%s"', o.approval),
			'Use "confirm", "review" or "none".'),
		mcpsql_store.check_option(cardinality(o.networks) > 0, 'networks cannot be empty',
			'Leave it out to accept every address.');
$$;

-- The tools that a typed name stands for: one, or the seven of "records".
CREATE FUNCTION mcpsql_store.find_tools(tool text) RETURNS text[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	typed text := btrim(tool);
	matches text[] := ARRAY(
		SELECT t.name FROM mcpsql_store.tools() t
		WHERE lower(typed COLLATE "C") IN (lower(t.name COLLATE "C"),
			CASE WHEN t.record_tool THEN 'records' END)
		ORDER BY t.name <> typed FETCH FIRST ROW WITH TIES);
BEGIN
	IF matches = '{}' THEN
		RAISE undefined_object USING
			MESSAGE = format('tool "%s" does not exist', tool),
			HINT = (SELECT format('The tools are %s.', string_agg(name, ', ' ORDER BY name COLLATE "C"))
				FROM mcpsql_store.tools());
	END IF;
	RETURN matches;
END $$;

CREATE FUNCTION mcpsql_store.list_key_tables(key bigint, tables text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	entry text;
	parts text[];
	relations regclass[];
	schemas name[];
BEGIN
	FOREACH entry IN ARRAY coalesce(tables, '{}') LOOP
		PERFORM mcpsql_store.check_option(btrim(entry) <> '*', 'tables cannot contain "*"',
			'Write "schema.*", or leave tables out to allow all that the role may use.');
		parts := parse_ident(substring(entry FROM '^(.*)\.\s*\*\s*$'));
		IF parts IS NULL THEN
			PERFORM mcpsql_store.check_option(false, format('"%s" is a schema, not a table', entry),
				format('Write %s.* for all its tables.', oid::regnamespace))
			FROM pg_namespace WHERE mcpsql_store.find_relation(entry, true) IS NULL
				AND nspname = lower(btrim(entry) COLLATE "C");
			relations := relations || mcpsql_store.find_relation(entry);
		ELSIF cardinality(parts) = 1 AND to_regnamespace(quote_ident(parts[1])) IS NOT NULL THEN
			schemas := schemas || parts[1]::name;
		ELSE
			RAISE invalid_schema_name USING
				MESSAGE = format('schema "%s" does not exist', array_to_string(parts, '.'));
		END IF;
	END LOOP;

	DELETE FROM mcpsql_store.key_object WHERE key_id = key AND routine IS NULL;
	WITH listed AS (
		INSERT INTO mcpsql_store.key_object (key_id, relation, schema_name)
		SELECT key, unnest(relations), NULL::name UNION SELECT key, NULL, unnest(schemas)
		RETURNING 1)
	UPDATE mcpsql_store.api_key
	SET tables_given = CASE WHEN tables IS NOT NULL THEN (SELECT count(*) FROM listed) END
	WHERE id = key;
END $$;

-- A name without a signature lists every routine that it has now.
CREATE FUNCTION mcpsql_store.list_key_functions(key bigint, functions text[]) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	DELETE FROM mcpsql_store.key_object WHERE key_id = key AND routine IS NOT NULL;
	INSERT INTO mcpsql_store.key_object (key_id, routine)
	SELECT DISTINCT key, mcpsql_store.routine_name(coalesce(r, mcpsql_store.find_routine(entry)))
	FROM unnest(functions) AS entry LEFT JOIN mcpsql_store.find_routines(entry) AS r ON true;
$$;

-- The settings with every value as text, if a key of that role may pin them.
CREATE FUNCTION mcpsql_store.checked_settings(settings jsonb, role oid) RETURNS jsonb
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT mcpsql_store.check_option(jsonb_typeof(value) IN ('string', 'number', 'boolean'),
		format('setting "%s" must be a string, a number or a boolean', key))
	FROM jsonb_each(settings);
	SELECT mcpsql_store.check_setting(key, value, role::regrole) FROM jsonb_each_text(settings);
	SELECT jsonb_object_agg(key, value) FROM jsonb_each_text(settings);
$$;

CREATE FUNCTION mcpsql_store.key_sees_a_table(key bigint) RETURNS boolean
	AS 'MODULE_PATHNAME', 'mcp_sql_key_sees_a_table' LANGUAGE C STRICT;

-- Say so if a key will be of no use as things stand.
CREATE FUNCTION mcpsql_store.warn_about_key(k mcpsql_store.api_key) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF k.expires_at <= statement_timestamp() THEN
		RAISE WARNING 'key "%" has expired already', k.name;
	ELSIF NOT has_database_privilege(k.role::oid, current_database(), 'CONNECT') THEN
		RAISE WARNING 'role "%" cannot connect to this database', k.role
			USING HINT = 'Grant it CONNECT.';
	ELSIF NOT mcpsql_store.key_sees_a_table(k.id) THEN
		RAISE WARNING 'key "%" can see no table', k.name
			USING HINT = format('Grant role "%s" USAGE on a schema and SELECT on its tables.', k.role);
	END IF;
END $$;

/*
 * Give a key the options that are not null, and the defaults of those named in
 * "reset".  Returns the changes for the audit, less the values that may be secret.
 */
CREATE FUNCTION mcpsql_store.configure_key(k mcpsql_store.api_key,
	o mcpsql_store.key_options, reset text[] DEFAULT NULL) RETURNS jsonb
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	changes jsonb;
	option text;
	rival text;
BEGIN
	o.approval := lower(btrim(o.approval) COLLATE "C");
	PERFORM mcpsql_store.check_key_options(o);
	IF o.tools IS NOT NULL THEN
		o.tools := ARRAY(SELECT DISTINCT tool COLLATE "C" FROM unnest(o.tools) AS entry,
			unnest(CASE btrim(entry) WHEN '*' THEN '{*}' ELSE mcpsql_store.find_tools(entry) END) AS tool
			ORDER BY 1);
	END IF;
	SELECT coalesce(jsonb_object_agg(key, value), '{}') INTO changes
	FROM jsonb_each(to_jsonb(o)) WHERE value <> 'null';
	FOR option IN SELECT lower(btrim(entry) COLLATE "C") FROM unnest(reset) AS entry GROUP BY 1 LOOP
		PERFORM mcpsql_store.check_option((to_jsonb(o) - 'role' ? option) IS TRUE,
				format('cannot reset "%s"', option), 'Name arguments of create_key other than role.'),
			mcpsql_store.check_option(NOT changes ? option,
				format('cannot both set and reset "%s"', option));
		changes := changes || jsonb_build_object(option, NULL);
	END LOOP;

	k := jsonb_populate_record(k, changes);
	IF o.role IS NOT NULL THEN
		PERFORM mcpsql_store.require_role(o.role);
		PERFORM mcpsql_store.check_option(NOT rolsuper,
			format('cannot give a key the superuser role "%s"', o.role),
			'Create a role with only the privileges that the agent needs.')
		FROM pg_roles WHERE rolname = o.role;
	END IF;
	PERFORM mcpsql_store.check_option(k.role::text <> '',
		format('the role of key "%s" no longer exists', k.name), 'Give the key a role.');
	SELECT name INTO rival FROM mcpsql_store.api_key
	WHERE anonymous AND k.anonymous AND revoked_at IS NULL AND id <> k.id;
	IF FOUND THEN
		RAISE duplicate_object USING
			MESSAGE = 'a database can have only one anonymous key',
			DETAIL = format('Key "%s" is anonymous.', rival);
	END IF;

	UPDATE mcpsql_store.api_key SET role = k.role, given_role = k.role::text,
		tools = k.tools, approval = k.approval, max_rows = k.max_rows,
		max_result_size = k.max_result_size, timeout = k.timeout,
		max_write_rows = k.max_write_rows, allow_full_table = k.allow_full_table,
		rate_limit = k.rate_limit, max_concurrency = k.max_concurrency, max_cost = k.max_cost,
		settings = mcpsql_store.checked_settings(k.settings, k.role::oid), claims = k.claims,
		expires_at = k.expires_at, networks = k.networks, anonymous = k.anonymous,
		unmasked = k.unmasked
	WHERE id = k.id;
	IF changes ? 'tables' THEN
		PERFORM mcpsql_store.list_key_tables(k.id, o.tables);
	END IF;
	IF changes ? 'functions' THEN
		PERFORM mcpsql_store.list_key_functions(k.id, o.functions);
	END IF;
	IF changes ?| '{role,tables,expires_at}' THEN
		PERFORM mcpsql_store.warn_about_key(k);
	END IF;

	RETURN (SELECT jsonb_object_agg(key, CASE jsonb_typeof(value)
			WHEN 'object' THEN jsonb_path_query_array(value, '$.keyvalue().key') ELSE value END)
		FROM jsonb_each(changes));
END $$;
