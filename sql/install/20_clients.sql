-- The gateway, and how clients reach it.

-- Where the gateway listens, and why not where it should.  Null stands for no
-- process, no address and no problem.
CREATE FUNCTION mcpsql_store.gateway_status(
	OUT pid integer, OUT addresses text, OUT problem text)
	AS 'MODULE_PATHNAME', 'mcp_gateway_status' LANGUAGE C VOLATILE;

-- The URL to use with a key; with null, the one for anonymous and token callers.
CREATE FUNCTION mcpsql_store.endpoint_url(key text) RETURNS text
	AS 'MODULE_PATHNAME', 'mcp_endpoint_for_key' LANGUAGE C STABLE;

CREATE FUNCTION mcpsql.client_config(client text, key text) RETURNS text
	LANGUAGE plpgsql STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
	secret text := btrim(key, E' \t\r\n');
	url text := mcpsql_store.endpoint_url(secret);
	bearer text := 'Bearer ' || secret;
	headers jsonb := CASE WHEN secret IS NULL THEN '{}' ELSE
		jsonb_build_object('headers', jsonb_build_object('Authorization', bearer)) END;
	section text := 'mcpServers';
	server jsonb;
BEGIN
	CASE regexp_replace(lower(client), '[\s_-]', '', 'g')
	WHEN 'claudecode' THEN
		server := jsonb_build_object('type', 'http', 'url', url) || headers;
	WHEN 'cursor' THEN
		server := jsonb_build_object('url', url) || headers;
	WHEN 'geminicli', 'gemini' THEN
		server := jsonb_build_object('httpUrl', url) || headers;
	WHEN 'vscode' THEN
		section := 'servers';
		server := jsonb_build_object('type', 'http', 'url', url) || headers;
	WHEN 'claudedesktop' THEN
		-- The key goes in the environment, where other users cannot list it.
		server := jsonb_build_object('command', 'npx', 'args',
			ARRAY['-y', 'mcp-remote', url]
			|| CASE WHEN url LIKE 'http:%' THEN ARRAY['--allow-http'] END
			|| CASE WHEN secret IS NOT NULL THEN
				ARRAY['--header', 'Authorization:${MCPSQL_AUTHORIZATION}', '--no-oauth'] END);
		IF secret IS NOT NULL THEN
			server := server || jsonb_build_object('env',
				jsonb_build_object('MCPSQL_AUTHORIZATION', bearer));
		END IF;
	WHEN 'codex' THEN
		-- A JSON string is a TOML string too.
		RETURN concat(E'[mcp_servers.postgres]\nurl = ', to_json(url),
			E'\nhttp_headers = { Authorization = ' || to_json(bearer) || ' }');
	ELSE
		RAISE EXCEPTION 'unknown client "%"', client USING
			ERRCODE = 'invalid_parameter_value',
			HINT = 'The clients are claude-code, claude-desktop, codex, cursor, gemini-cli and vscode.';
	END CASE;
	RETURN jsonb_pretty(jsonb_build_object(section, jsonb_build_object('postgres', server)));
END
$$;
COMMENT ON FUNCTION mcpsql.client_config(text, text) IS
	'print the configuration with which an MCP client uses a key';
