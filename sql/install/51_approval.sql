/* The queue of writes, and those who decide them. */

CREATE VIEW mcpsql.pending_writes AS
SELECT p.id, k.name AS key_name, p.subject, p.tool, p.sql, p.preview, p.created_at, p.expires_at
FROM mcpsql_store.proposal p
JOIN mcpsql_store.api_key k ON k.id = p.key_id
WHERE p.status = 'queued' AND p.expires_at > statement_timestamp()
	AND k.revoked_at IS NULL AND (k.expires_at <= statement_timestamp()) IS NOT TRUE
ORDER BY p.id;
COMMENT ON VIEW mcpsql.pending_writes IS 'writes that wait for approve() or reject()';

CREATE FUNCTION mcpsql_store.run_approved(id bigint) RETURNS jsonb
	AS 'MODULE_PATHNAME', 'mcp_sql_run_approved' LANGUAGE C STRICT;

-- A write that is, or was, in the queue.
CREATE FUNCTION mcpsql_store.find_write(write_id bigint) RETURNS mcpsql_store.proposal
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	p mcpsql_store.proposal;
BEGIN
	SELECT * INTO p FROM mcpsql_store.proposal WHERE id = write_id AND status <> 'asked';
	IF NOT FOUND THEN
		RAISE undefined_object USING
			MESSAGE = format('write %s is not in the queue', coalesce(write_id::text, 'null')),
			HINT = 'The writes that wait are in mcpsql.pending_writes.';
	END IF;
	RETURN p;
END $$;

CREATE FUNCTION mcpsql.approve(id bigint) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	p mcpsql_store.proposal := mcpsql_store.find_write(id);
	reply jsonb;
BEGIN
	IF EXISTS (SELECT FROM pg_roles
		WHERE (oid = mcpsql_store.caller() OR rolname = session_user)
			AND oid IN (p.role::oid,
				(SELECT k.role::oid FROM mcpsql_store.api_key k WHERE k.id = p.key_id)))
	THEN
		RAISE insufficient_privilege USING
			MESSAGE = 'a key''s own role cannot approve its writes';
	END IF;
	reply := mcpsql_store.run_approved(id);

	-- Each tool words its reply in its own way; the stored outcome reads alike for all.
	IF p.status = 'queued' THEN
		p := mcpsql_store.find_write(id);
		IF p.outcome IS NOT NULL AND (p.status = 'committed') <> (reply ? 'isError') THEN
			RETURN concat_ws(E'\n', p.outcome, p.notice);
		END IF;
	END IF;
	RETURN reply #>> '{content,0,text}';
END $$;
COMMENT ON FUNCTION mcpsql.approve IS
	'commit a queued write if it still does what its preview showed';

CREATE FUNCTION mcpsql.reject(id bigint, reason text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	outcome CONSTANT text :=
		'DML execution rejected: ' || coalesce(nullif(reason, ''), 'no reason was given.');
	status text;
BEGIN
	PERFORM FROM mcpsql_store.proposal p WHERE p.id = reject.id FOR UPDATE;
	status := (mcpsql_store.find_write(id)).status;
	IF status <> 'queued' THEN
		RAISE object_not_in_prerequisite_state USING
			MESSAGE = format('write %s is no longer in the queue', id),
			DETAIL = format('Its status is "%s".', status);
	END IF;
	PERFORM mcpsql_store.cancel_proposal(id, 'rejected', outcome,
		pg_get_userbyid(mcpsql_store.caller()));
	RETURN outcome;
END $$;
COMMENT ON FUNCTION mcpsql.reject IS 'drop a queued write, and tell its agent why';

CREATE FUNCTION mcpsql_store.set_approver(role name, granted boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	command CONSTANT text :=
		CASE WHEN granted THEN 'GRANT %s TO %I' ELSE 'REVOKE %s FROM %I' END;
BEGIN
	-- This also keeps out "public", which GRANT would take for everybody.
	PERFORM mcpsql_store.require_role(role);
	EXECUTE format(command, 'SELECT ON mcpsql.pending_writes', role);
	EXECUTE format(command, 'EXECUTE ON FUNCTION mcpsql.approve, mcpsql.reject', role);
	PERFORM mcpsql_store.log_management(
		CASE WHEN granted THEN 'grant_approver' ELSE 'revoke_approver' END, role);
END $$;

CREATE FUNCTION mcpsql.grant_approver(role name) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN mcpsql_store.set_approver(role, true);
COMMENT ON FUNCTION mcpsql.grant_approver IS 'let a role see, approve and reject queued writes';

CREATE FUNCTION mcpsql.revoke_approver(role name) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN mcpsql_store.set_approver(role, false);
COMMENT ON FUNCTION mcpsql.revoke_approver IS 'undo grant_approver';
