/* The audit: its table, and the view that adds what the journal still holds. */

-- The library fills this directly, and checks that the columns are these.
CREATE TABLE mcpsql_store.audit (
	id uuid NOT NULL,
	at timestamptz NOT NULL,
	key_name text,
	role text,
	client_addr inet,
	action text,
	tool text,
	outcome text NOT NULL,
	operation text,
	statement text,
	tables text[],
	contains_cte boolean NOT NULL,
	contains_subquery boolean NOT NULL,
	duration_ms float8,
	returned_rows bigint,
	affected_rows bigint,
	approval_status text,
	approver text,
	error_category text,
	subject text,
	count int NOT NULL,
	-- One index serves reading by time, retention and telling repeats apart.
	CONSTRAINT audit_pkey PRIMARY KEY (at, id)
);
SELECT mcpsql_store.register_table('mcpsql_store.audit', policy => false);

CREATE FUNCTION mcpsql_store.start_audit() RETURNS void
	AS 'MODULE_PATHNAME', 'mcp_sql_start_audit' LANGUAGE C;
SELECT mcpsql_store.start_audit();
DROP FUNCTION mcpsql_store.start_audit();

CREATE FUNCTION mcpsql_store.audit_journal() RETURNS SETOF mcpsql_store.audit
	AS 'MODULE_PATHNAME', 'mcp_sql_audit_journal'
	LANGUAGE C STABLE PARALLEL RESTRICTED;

CREATE VIEW mcpsql.audit_log AS
SELECT * FROM mcpsql_store.audit
UNION ALL
SELECT * FROM mcpsql_store.audit_journal();
COMMENT ON VIEW mcpsql.audit_log IS 'every call, refusal and management action';

CREATE FUNCTION mcpsql_store.log_management(action text, statement text,
	client_addr text DEFAULT pg_catalog.host(pg_catalog.inet_client_addr()))
	RETURNS void AS 'MODULE_PATHNAME', 'mcp_sql_log_management' LANGUAGE C;

CREATE FUNCTION mcpsql.audit_journal_size() RETURNS bigint
	AS 'MODULE_PATHNAME', 'mcp_sql_audit_journal_size' LANGUAGE C;
COMMENT ON FUNCTION mcpsql.audit_journal_size() IS
	'bytes of audit records that are not yet in the table';

-- One step of retention: delete the oldest rows before a time.
CREATE FUNCTION mcpsql_store.expire_audit(before timestamptz, batch int)
RETURNS bigint LANGUAGE sql SET search_path = pg_catalog, pg_temp
SET enable_seqscan = off SET jit = off AS $$
	WITH deleted AS (
		DELETE FROM mcpsql_store.audit
		WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM mcpsql_store.audit WHERE at < before
			ORDER BY at LIMIT batch FOR UPDATE SKIP LOCKED))
		RETURNING 1)
	SELECT count(*) FROM deleted
$$;

CREATE FUNCTION mcpsql.purge_audit(older_than interval DEFAULT NULL,
	dry_run boolean DEFAULT false) RETURNS bigint
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	retention interval := (SELECT make_interval(secs => nullif(setting::int, 0))
		FROM pg_settings WHERE name = 'mcpsql.audit_retention');
	age interval := coalesce(older_than, retention);
	cutoff timestamptz := statement_timestamp() - age;
	total bigint;
BEGIN
	IF age IS NULL THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = 'no audit retention is set',
			HINT = 'Set "mcpsql.audit_retention", or give older_than.';
	END IF;
	IF age <> '0' AND age < '1 day' THEN
		RAISE invalid_parameter_value USING
			MESSAGE = 'older_than must be 0 or at least one day',
			HINT = 'A number alone means seconds. Give a unit, as in ''90 days''.';
	END IF;
	IF dry_run IS NOT FALSE THEN
		RETURN (SELECT count(*) FROM mcpsql_store.audit WHERE at < cutoff);
	END IF;

	-- Those whom the audit watches do not decide how long it is kept.
	IF (age >= retention) IS NOT TRUE AND NOT
		(SELECT rolsuper FROM pg_roles WHERE oid = mcpsql_store.caller()) THEN
		RAISE insufficient_privilege USING
			MESSAGE = 'must be superuser to purge rows that "mcpsql.audit_retention" keeps';
	END IF;
	DELETE FROM mcpsql_store.audit WHERE at < cutoff;
	GET DIAGNOSTICS total = ROW_COUNT;
	PERFORM mcpsql_store.log_management('purge_audit',
		format('%s rows older than %s', total, age));
	RETURN total;
END $$;
COMMENT ON FUNCTION mcpsql.purge_audit(interval, boolean) IS
	'delete, or only count, the audit rows past their retention';
