/* Switches and timeouts of tools, for all keys of the database. */

-- Closing a tool that writes does not stop a key that can write in SQL.
CREATE FUNCTION mcpsql_store.warn_of_sql_writers(closed text[]) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	writers text := (SELECT string_agg(name, ', ' ORDER BY name) FROM mcpsql.keys
		WHERE status = 'active' AND tools && '{*,execute_dml_sql}');
BEGIN
	IF writers IS NOT NULL
		AND EXISTS (SELECT FROM mcpsql_store.tools() WHERE writes AND name = ANY (closed))
		AND NOT EXISTS (SELECT FROM mcpsql_store.tool_setting
			WHERE tool = 'execute_dml_sql' AND disabled)
	THEN
		RAISE WARNING 'some keys can still write with "execute_dml_sql"' USING
			DETAIL = format('They are: %s.', writers),
			HINT = 'Disable that tool too, or revoke the privileges of their roles.';
	END IF;
END $$;

CREATE FUNCTION mcpsql.disable_tool(name text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	tools text[] := mcpsql_store.find_tools(name);
BEGIN
	INSERT INTO mcpsql_store.tool_setting (tool, disabled) SELECT unnest(tools), true
	ON CONFLICT (tool) DO UPDATE SET disabled = true;
	PERFORM mcpsql_store.warn_of_sql_writers(tools);
	PERFORM mcpsql_store.log_management('disable_tool', name);
END $$;
COMMENT ON FUNCTION mcpsql.disable_tool IS 'take a tool away from all keys';

CREATE FUNCTION mcpsql.enable_tool(name text)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	tools text[] := mcpsql_store.find_tools(name);
BEGIN
	UPDATE mcpsql_store.tool_setting SET disabled = false WHERE tool = ANY (tools);
	PERFORM mcpsql_store.log_management('enable_tool', name);
END $$;
COMMENT ON FUNCTION mcpsql.enable_tool IS 'undo disable_tool';

CREATE FUNCTION mcpsql.set_tool_timeout(name text, timeout interval)
RETURNS void LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	tools text[] := mcpsql_store.find_tools(name);
BEGIN
	PERFORM mcpsql_store.check_option(timeout BETWEEN '1 s' AND '600 s',
		'the timeout of a tool must be between 1 and 600 seconds');
	INSERT INTO mcpsql_store.tool_setting (tool, timeout_ms)
	SELECT unnest(tools), extract(epoch FROM timeout) * 1000
	ON CONFLICT (tool) DO UPDATE SET timeout_ms = excluded.timeout_ms;
	PERFORM mcpsql_store.log_management('set_tool_timeout',
		format('%s %s', name, coalesce(timeout::text, 'none')));
END $$;
COMMENT ON FUNCTION mcpsql.set_tool_timeout IS 'limit the time of a tool for all keys; null removes the limit';

CREATE VIEW mcpsql.tool_settings AS
SELECT tool, disabled, timeout_ms * interval '1 ms' AS timeout
FROM mcpsql_store.tool_setting WHERE disabled OR timeout_ms IS NOT NULL;
COMMENT ON VIEW mcpsql.tool_settings IS 'the tools that are disabled or have a timeout';
