\echo Use "CREATE EXTENSION mcpsql" to load this file. \quit

-- What users call and read.
CREATE SCHEMA mcpsql;
COMMENT ON SCHEMA mcpsql IS 'management of the MCP server';
GRANT USAGE ON SCHEMA mcpsql TO PUBLIC;

-- Tables and helpers, which only our own functions touch.
CREATE SCHEMA mcpsql_store;
COMMENT ON SCHEMA mcpsql_store IS 'internal storage of mcpsql';

CREATE FUNCTION mcpsql_store.require_preload() RETURNS void
	AS 'MODULE_PATHNAME', 'mcp_sql_require_preload' LANGUAGE C;
SELECT mcpsql_store.require_preload();
