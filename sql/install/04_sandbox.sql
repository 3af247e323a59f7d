/* What SQL may ask of the sandbox and of the registry of tools. */

CREATE FUNCTION mcpsql.claim(name text) RETURNS text
	AS 'MODULE_PATHNAME', 'mcp_sql_claim' LANGUAGE C STABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION mcpsql.claim(text) IS
	'a claim of the key or token that is calling; null in any other session';

CREATE FUNCTION mcpsql_store.tools()
RETURNS TABLE (name text, writes boolean, record_tool boolean)
	AS 'MODULE_PATHNAME', 'mcp_sql_tools' LANGUAGE C;

-- Throws if a key of that role may not pin the setting.
CREATE FUNCTION mcpsql_store.check_setting(name text, value text, role regrole)
RETURNS void AS 'MODULE_PATHNAME', 'mcp_sql_check_setting' LANGUAGE C STRICT;
