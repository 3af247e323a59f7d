/* The audit as JSON lines or CSV, and emptying a standby's journal. */

-- A spreadsheet runs a cell that starts like a formula, quoted or not.
CREATE FUNCTION mcpsql_store.csv_field(value text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN coalesce('"' || CASE WHEN value ~ '^(\s*[=+@-]|[\t\r\n])' THEN '''' ELSE '' END
	|| replace(value, '"', '""') || '"', '');

CREATE FUNCTION mcpsql_store.audit_csv(record json, header boolean) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN (SELECT string_agg(CASE WHEN header THEN key
			ELSE mcpsql_store.csv_field(value) END, ',' ORDER BY ordinality)
		FROM json_each_text(record) WITH ORDINALITY);

-- The header line, if the format has one.  Also checks the format's name.
CREATE FUNCTION mcpsql_store.audit_header(format text) RETURNS SETOF text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF lower(format) = 'csv' THEN
		RETURN NEXT mcpsql_store.audit_csv(
			to_json(json_populate_record(NULL::mcpsql_store.audit, '{}')), true);
	ELSIF lower(format) IS DISTINCT FROM 'jsonl' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = pg_catalog.format('unknown export format "%s"', format),
			HINT = 'Use "jsonl" or "csv".';
	END IF;
END $$;

CREATE FUNCTION mcpsql_store.audit_line(record json, format text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE lower(format) WHEN 'csv' THEN mcpsql_store.audit_csv(record, false)
	ELSE record::text END;

CREATE FUNCTION mcpsql.export_audit(format text DEFAULT 'jsonl',
	since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL)
RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY SELECT mcpsql_store.audit_header(format);
	RETURN QUERY SELECT mcpsql_store.audit_line(to_json(a), format)
	FROM mcpsql.audit_log a
	WHERE a.at >= coalesce(since, '-infinity') AND a.at < coalesce(until, 'infinity')
	ORDER BY a.at, a.id;
END $$;
COMMENT ON FUNCTION mcpsql.export_audit(text, timestamptz, timestamptz) IS
	'the audit as JSON lines or CSV';

/*
 * Trimming is a step of its own, so that records go only once the client has
 * saved them.  A mark stands for the same records in both steps.
 */

CREATE FUNCTION mcpsql.seal_audit_journal() RETURNS bigint
	AS 'MODULE_PATHNAME', 'mcp_sql_seal_audit_journal' LANGUAGE C;
COMMENT ON FUNCTION mcpsql.seal_audit_journal() IS
	'a mark for the records now in the audit journal';

CREATE FUNCTION mcpsql_store.sealed_audit(mark bigint) RETURNS SETOF mcpsql_store.audit
	AS 'MODULE_PATHNAME', 'mcp_sql_sealed_audit' LANGUAGE C STRICT;
CREATE FUNCTION mcpsql_store.remove_sealed_audit(mark bigint) RETURNS bigint
	AS 'MODULE_PATHNAME', 'mcp_sql_remove_sealed_audit' LANGUAGE C STRICT;

CREATE FUNCTION mcpsql.export_audit_journal(mark bigint, format text DEFAULT 'jsonl')
RETURNS SETOF text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	RETURN QUERY SELECT mcpsql_store.audit_header(format);
	RETURN QUERY SELECT mcpsql_store.audit_line(to_json(a), format)
	FROM mcpsql_store.sealed_audit(mark) a ORDER BY a.at, a.id;
END $$;
COMMENT ON FUNCTION mcpsql.export_audit_journal(bigint, text) IS
	'the audit journal up to a mark, as JSON lines or CSV';

CREATE FUNCTION mcpsql.trim_audit_journal(mark bigint) RETURNS bigint
LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	freed bigint := mcpsql_store.remove_sealed_audit(mark);
BEGIN
	PERFORM mcpsql_store.log_management('trim_audit_journal',
		format('%s bytes up to mark %s', freed, mark));
	RETURN freed;
END $$;
COMMENT ON FUNCTION mcpsql.trim_audit_journal(bigint) IS
	'remove a standby''s audit journal up to a mark';
