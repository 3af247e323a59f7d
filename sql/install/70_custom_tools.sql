/* Custom tools: a draft that can be edited, and revisions that cannot. */

CREATE TABLE mcpsql_store.tool_draft (
	name text COLLATE "C" PRIMARY KEY,
	description text NOT NULL,
	sql text NOT NULL,
	parameters jsonb NOT NULL,
	author mcpsql_store.role_ref NOT NULL
);
CREATE UNIQUE INDEX ON mcpsql_store.tool_draft (lower(name));
SELECT mcpsql_store.register_table('mcpsql_store.tool_draft', policy => false);

CREATE TABLE mcpsql_store.tool_revision (
	name text COLLATE "C" REFERENCES mcpsql_store.tool_draft ON DELETE CASCADE,
	revision int,
	description text NOT NULL,
	sql text NOT NULL,
	parameters jsonb NOT NULL,
	author mcpsql_store.role_ref NOT NULL,
	restores int,
	published_at timestamptz NOT NULL,
	published_by name NOT NULL,
	-- Where it was checked.  A call uses the key's own search path.
	search_path text NOT NULL,
	-- What compile_tool() made of it.
	statement text NOT NULL,
	effect "char" NOT NULL,
	names text[] NOT NULL,
	types text[] NOT NULL,
	PRIMARY KEY (name, revision)
);
SELECT mcpsql_store.register_table('mcpsql_store.tool_revision', policy => true);

CREATE VIEW mcpsql_store.published_tool AS
SELECT r.* FROM mcpsql_store.tool_draft d, LATERAL (
	SELECT * FROM mcpsql_store.tool_revision
	WHERE name = d.name ORDER BY revision DESC LIMIT 1) r;

CREATE VIEW mcpsql.tools AS
SELECT d.name, d.description, d.sql, d.parameters,
	p.revision AS published_revision,
	(d.description, d.sql, d.parameters) IS DISTINCT FROM
		(p.description, p.sql, p.parameters) AS unpublished_changes
FROM mcpsql_store.tool_draft d LEFT JOIN mcpsql_store.published_tool p USING (name);
COMMENT ON VIEW mcpsql.tools IS 'custom tools, as their drafts stand';

CREATE VIEW mcpsql.tool_revisions AS
SELECT name, revision,
	revision = max(revision) OVER (PARTITION BY name) AS is_current,
	description, sql, parameters,
	pg_catalog.jsonb_object(names, types) AS parameter_types,
	effect <> 'r' AS writes,
	restores, nullif(author::text, '') AS author, published_at, published_by
FROM mcpsql_store.tool_revision;
COMMENT ON VIEW mcpsql.tool_revisions IS 'all that custom tools have been published as';

CREATE FUNCTION mcpsql_store.check_draft(sql text, parameters text) RETURNS void
	AS 'MODULE_PATHNAME', 'mcp_sql_check_draft' LANGUAGE C STRICT;

CREATE FUNCTION mcpsql_store.compile_tool(sql text, parameters text, author oid,
	search_path text, known_types regtype[],
	OUT statement text, OUT effect "char", OUT names text[], OUT types text[])
	AS 'MODULE_PATHNAME', 'mcp_sql_compile_tool'
	LANGUAGE C STRICT SET search_path = pg_catalog, pg_temp;

-- Changes to one tool take turns on its draft.
CREATE FUNCTION mcpsql_store.find_draft(tool text, lock boolean)
RETURNS mcpsql_store.tool_draft
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	draft mcpsql_store.tool_draft;
BEGIN
	IF lock THEN
		PERFORM FROM mcpsql_store.tool_draft WHERE name = tool FOR UPDATE;
	END IF;
	SELECT * INTO draft FROM mcpsql_store.tool_draft WHERE name = tool;
	IF NOT FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('custom tool "%s" does not exist', tool);
	END IF;
	RETURN draft;
END $$;

CREATE FUNCTION mcpsql_store.check_tool_name(tool text) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	taken text;
BEGIN
	IF (tool COLLATE "C" ~ '^[A-Za-z_][A-Za-z0-9_-]{0,62}$') IS NOT TRUE THEN
		RAISE invalid_name USING
			MESSAGE = format('"%s" cannot be the name of a tool', tool),
			HINT = 'Use up to 63 ASCII letters, digits, underscores and hyphens, and start with a letter.';
	END IF;
	-- Routines are tools too, and set_entity() must not take the name meanwhile.
	LOCK mcpsql_store.entity IN SHARE MODE;
	SELECT t.name INTO taken
	FROM (SELECT name FROM mcpsql_store.tools() UNION ALL SELECT 'records') t
	WHERE lower(t.name COLLATE "C") = lower(tool COLLATE "C");
	IF FOUND THEN
		RAISE duplicate_object USING MESSAGE = format('tool "%s" already exists', taken);
	END IF;
END $$;

CREATE FUNCTION mcpsql_store.check_and_log_draft(action text, draft mcpsql_store.tool_draft)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF (draft.description ~ '\S') IS NOT TRUE THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'a tool needs a description',
			DETAIL = 'Agents choose tools by their descriptions.';
	END IF;
	PERFORM mcpsql_store.check_draft(coalesce(draft.sql, ''), draft.parameters::text);
	PERFORM mcpsql_store.log_management(action, (to_jsonb(draft) - 'author')::text);
END $$;

CREATE FUNCTION mcpsql.create_tool(name text, description text, sql text,
	parameters jsonb DEFAULT '{}') RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	draft mcpsql_store.tool_draft := ROW(name, description, sql,
		coalesce(parameters, '{}'), pg_get_userbyid(mcpsql_store.caller())::text);
BEGIN
	PERFORM mcpsql_store.check_tool_name(name);
	PERFORM mcpsql_store.check_and_log_draft('create_tool', draft);
	INSERT INTO mcpsql_store.tool_draft SELECT draft.* ON CONFLICT DO NOTHING;
	IF NOT FOUND THEN
		RAISE duplicate_object USING MESSAGE = format('tool "%s" already exists', name);
	END IF;
END $$;
COMMENT ON FUNCTION mcpsql.create_tool(text, text, text, jsonb) IS
	'save the draft of a custom tool';

CREATE FUNCTION mcpsql.alter_tool(name text, description text DEFAULT NULL,
	sql text DEFAULT NULL, parameters jsonb DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	draft mcpsql_store.tool_draft := mcpsql_store.find_draft(name, lock => true);
BEGIN
	draft.description := coalesce(description, draft.description);
	draft.sql := coalesce(sql, draft.sql);
	draft.parameters := coalesce(parameters, draft.parameters);
	IF num_nonnulls(sql, parameters) > 0 THEN
		draft.author := pg_get_userbyid(mcpsql_store.caller())::text;
	END IF;
	PERFORM mcpsql_store.check_and_log_draft('alter_tool', draft);
	UPDATE mcpsql_store.tool_draft d SET (description, sql, parameters, author) =
		(draft.description, draft.sql, draft.parameters, draft.author)
	WHERE d.name = draft.name;
END $$;
COMMENT ON FUNCTION mcpsql.alter_tool(text, text, text, jsonb) IS
	'edit the draft of a custom tool';

CREATE FUNCTION mcpsql_store.call_draft(key_name text, tool text, arguments text)
	RETURNS jsonb AS 'MODULE_PATHNAME', 'mcp_sql_call_draft' LANGUAGE C STRICT;

CREATE FUNCTION mcpsql.test_tool(name text, key_name text, arguments jsonb DEFAULT '{}')
RETURNS jsonb
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM mcpsql_store.find_draft(name, lock => false), mcpsql_store.find_key(key_name),
		mcpsql_store.check_option((jsonb_typeof(arguments) = 'object') IS TRUE,
			'arguments must be a JSON object');
	RETURN mcpsql_store.call_draft(key_name, name, arguments::text);
END $$;
COMMENT ON FUNCTION mcpsql.test_tool(text, text, jsonb) IS
	'run a draft that reads, or preview one that writes, as a key';

-- Whom a tool is analysed as: its author, or the caller once that role is gone.
CREATE FUNCTION mcpsql_store.tool_author(author mcpsql_store.role_ref) RETURNS oid
LANGUAGE sql STABLE
RETURN coalesce((SELECT oid FROM pg_catalog.pg_roles WHERE oid = author::oid),
	mcpsql_store.caller());

-- A write that is proposed meanwhile goes stale when it is approved.
CREATE FUNCTION mcpsql_store.void_approvals(tool_name text) RETURNS void
LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
	SELECT mcpsql_store.cancel_proposal(id, 'stale',
		'DML execution cancelled: the tool changed after the preview.', NULL)
	FROM (SELECT id FROM mcpsql_store.proposal
		WHERE tool = tool_name AND outcome IS NULL ORDER BY id FOR UPDATE) waiting
$$;

CREATE FUNCTION mcpsql_store.add_revision(action text, draft mcpsql_store.tool_draft,
	search_path text, restores int) RETURNS int
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	number int := 1 + coalesce(
		(SELECT revision FROM mcpsql_store.published_tool WHERE name = draft.name), 0);
BEGIN
	IF number = 1 THEN
		PERFORM mcpsql_store.check_tool_name(draft.name);
	END IF;
	INSERT INTO mcpsql_store.tool_revision
	SELECT draft.name, number, draft.description, draft.sql, draft.parameters,
		draft.author, restores, clock_timestamp(), pg_get_userbyid(mcpsql_store.caller()),
		search_path, c.*
	FROM mcpsql_store.compile_tool(draft.sql, draft.parameters::text,
		mcpsql_store.tool_author(draft.author), search_path, '{}') c;
	PERFORM mcpsql_store.void_approvals(draft.name);
	PERFORM mcpsql_store.log_management(action,
		(to_jsonb(draft) || jsonb_build_object('revision', number))::text);
	RETURN number;
END $$;

CREATE FUNCTION mcpsql.publish_tool(name text) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN mcpsql_store.add_revision('publish_tool',
		mcpsql_store.find_draft(name, lock => true),
		array_to_string(ARRAY(
			SELECT quote_ident(s) FROM unnest(mcpsql_store.caller_schemas(false)) s), ', '),
		NULL);
END $$;
COMMENT ON FUNCTION mcpsql.publish_tool(text) IS
	'check the draft of a custom tool, and serve it as a new revision';

CREATE FUNCTION mcpsql.rollback_tool(name text, revision int) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	earlier mcpsql_store.tool_revision;
BEGIN
	PERFORM mcpsql_store.find_draft(name, lock => true);
	SELECT * INTO earlier FROM mcpsql_store.tool_revision r
	WHERE r.name = rollback_tool.name AND r.revision = rollback_tool.revision;
	IF NOT FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('tool "%s" has no revision %s', name, revision);
	END IF;
	RETURN mcpsql_store.add_revision('rollback_tool',
		ROW(earlier.name, earlier.description, earlier.sql, earlier.parameters, earlier.author),
		earlier.search_path, revision);
END $$;
COMMENT ON FUNCTION mcpsql.rollback_tool(text, int) IS
	'serve an earlier revision of a custom tool again, as a new one';

CREATE FUNCTION mcpsql.drop_tool(name text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM mcpsql_store.find_draft(name, lock => true);
	-- A later tool of this name inherits nothing.
	IF EXISTS (SELECT FROM mcpsql_store.tool_revision r WHERE r.name = drop_tool.name) THEN
		PERFORM mcpsql_store.void_approvals(name);
		DELETE FROM mcpsql_store.tool_setting WHERE tool = name;
		UPDATE mcpsql_store.api_key SET tools = array_remove(tools, drop_tool.name)
		WHERE drop_tool.name = ANY (tools);
	END IF;
	DELETE FROM mcpsql_store.tool_draft d WHERE d.name = drop_tool.name;
	PERFORM mcpsql_store.log_management('drop_tool', name);
END $$;
COMMENT ON FUNCTION mcpsql.drop_tool(text) IS
	'remove a custom tool with all its revisions';

-- The published tools that no longer pass the checks of publish_tool().
CREATE FUNCTION mcpsql_store.broken_tools()
RETURNS TABLE (name text, revision int, problem text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	t mcpsql_store.published_tool;
BEGIN
	FOR t IN SELECT * FROM mcpsql_store.published_tool p ORDER BY p.name LOOP
		BEGIN
			PERFORM mcpsql_store.compile_tool(t.sql, t.parameters::text,
				mcpsql_store.tool_author(t.author), t.search_path, t.types::regtype[]);
		EXCEPTION WHEN OTHERS THEN
			RETURN QUERY SELECT t.name COLLATE "default", t.revision, SQLERRM;
		END;
	END LOOP;
END $$;
