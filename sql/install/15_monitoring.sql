/* What the server is doing.  Executors and the queue are the whole cluster's. */

CREATE FUNCTION mcpsql_store.executors() RETURNS TABLE (pid int, database oid,
	state text, key_id bigint, submitted_at timestamptz)
	AS 'MODULE_PATHNAME', 'mcp_sql_executors' LANGUAGE C;
CREATE FUNCTION mcpsql_store.waiting_jobs() RETURNS TABLE (database oid,
	source text, waiting_for text, key_id bigint, submitted_at timestamptz)
	AS 'MODULE_PATHNAME', 'mcp_sql_waiting_jobs' LANGUAGE C;

CREATE VIEW mcpsql.workers AS
SELECT e.pid, d.datname AS database, e.state, k.name AS key_name, e.submitted_at
FROM mcpsql_store.executors() e
LEFT JOIN pg_catalog.pg_database d ON d.oid = e.database
LEFT JOIN mcpsql_store.api_key k ON k.id = e.key_id AND d.datname = current_database();
COMMENT ON VIEW mcpsql.workers IS 'the executors of all databases';

CREATE VIEW mcpsql.queue AS
SELECT d.datname AS database, j.source, j.waiting_for, k.name AS key_name, j.submitted_at
FROM mcpsql_store.waiting_jobs() j
LEFT JOIN pg_catalog.pg_database d ON d.oid = j.database
LEFT JOIN mcpsql_store.api_key k ON k.id = j.key_id AND d.datname = current_database();
COMMENT ON VIEW mcpsql.queue IS 'the requests of all databases that wait for an executor';

CREATE VIEW mcpsql.call_stats AS
SELECT key_name::text, tool::text, calls, failures, total_ms, total_ms / calls AS mean_ms,
	max_ms, last_call AS last_called_at
FROM mcpsql_store.usage();
COMMENT ON VIEW mcpsql.call_stats IS 'calls and latency by key and tool since the server started';
