/* Writes that wait for a person, and what became of them. */

CREATE TABLE mcpsql_store.proposal (
	id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
	-- The first two are open, and the rest final.
	status text NOT NULL DEFAULT 'asked' CHECK (status IN ('asked', 'queued',
		'committed', 'failed', 'declined', 'rejected', 'stale', 'expired')),
	created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
	expires_at timestamptz NOT NULL
		DEFAULT clock_timestamp() + current_setting('mcpsql.approval_timeout')::interval,

	-- Who proposed it.  A token's subject brings its own role and claims.
	key_id bigint NOT NULL,
	role mcpsql_store.role_ref NOT NULL,
	subject text,
	claims jsonb,
	owner bytea NOT NULL,

	-- The call, which an approval makes again, and what its trial run did.
	tool text NOT NULL,
	arguments text,
	request bytea NOT NULL CHECK (length(request) = 32),
	fingerprint bytea NOT NULL CHECK (length(fingerprint) = 32),
	action text NOT NULL,
	operation text NOT NULL,
	sql text NOT NULL,
	preview text,

	outcome text,
	notice text,
	CHECK ((status IN ('asked', 'queued')) = (outcome IS NULL)),
	CHECK ((outcome IS NULL) <> (preview IS NULL))
);
CREATE UNIQUE INDEX ON mcpsql_store.proposal (request) WHERE status = 'queued';
CREATE INDEX ON mcpsql_store.proposal (key_id) WHERE outcome IS NULL;
CREATE INDEX ON mcpsql_store.proposal (expires_at) WHERE outcome IS NULL;
CREATE INDEX ON mcpsql_store.proposal (expires_at) WHERE outcome IS NOT NULL;
SELECT mcpsql_store.register_table('mcpsql_store.proposal', policy => false);

CREATE FUNCTION mcpsql_store.log_cancelled_write(action text, key_name text, subject text,
	role text, tool text, operation text, statement text, status text, approver text)
	RETURNS void AS 'MODULE_PATHNAME', 'mcp_sql_log_cancelled_write' LANGUAGE C;

-- End an open proposal that the caller has locked, and audit that.
CREATE FUNCTION mcpsql_store.cancel_proposal(id bigint, status text, outcome text, approver text)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	p mcpsql_store.proposal;
BEGIN
	UPDATE mcpsql_store.proposal t
	SET status = cancel_proposal.status, outcome = cancel_proposal.outcome, preview = NULL
	WHERE t.id = cancel_proposal.id RETURNING t.* INTO p;
	PERFORM mcpsql_store.log_cancelled_write(p.action,
		(SELECT k.name FROM mcpsql_store.api_key k WHERE k.id = p.key_id), p.subject,
		(SELECT rolname FROM pg_roles WHERE oid = p.role::oid),
		p.tool, p.operation, p.sql, status, approver);
END $$;

CREATE FUNCTION mcpsql_store.expire_proposal(id bigint) RETURNS void LANGUAGE sql
RETURN mcpsql_store.cancel_proposal(id, 'expired',
	'DML execution cancelled: approval expired.', NULL);

/*
 * Each new proposal clears away a few old ones.  An unanswered prompt is left
 * a minute longer, in which the gateway reports it so that it can be queued.
 */
CREATE FUNCTION mcpsql_store.make_room_for_proposal(proposer bigint) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
	most_open CONSTANT int := 1000;
BEGIN
	PERFORM mcpsql_store.expire_proposal(id) FROM (
		SELECT id FROM mcpsql_store.proposal
		WHERE outcome IS NULL AND expires_at <= now()
			AND (status = 'queued' OR expires_at <= now() - interval '1 min')
		ORDER BY expires_at LIMIT 100 FOR UPDATE SKIP LOCKED) overdue;
	DELETE FROM mcpsql_store.proposal WHERE id = ANY (ARRAY(
		SELECT id FROM mcpsql_store.proposal
		WHERE outcome IS NOT NULL AND expires_at <= now() - interval '7 days'
		ORDER BY expires_at LIMIT 100 FOR UPDATE SKIP LOCKED));

	IF (SELECT count(*) FROM mcpsql_store.proposal
		WHERE key_id = proposer AND outcome IS NULL AND expires_at > now()) >= most_open
	THEN
		RAISE program_limit_exceeded USING
			MESSAGE = format('this key already has %s writes waiting for approval', most_open),
			HINT = 'Wait until they are decided or expire.';
	END IF;
END $$;

-- Move a proposal to the queue.  If the same call is there already, that one stands.
CREATE FUNCTION mcpsql_store.enqueue(asked bigint, same_request bytea) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	twin mcpsql_store.proposal;
BEGIN
	LOOP
		SELECT * INTO twin FROM mcpsql_store.proposal
		WHERE request = same_request AND status = 'queued' FOR UPDATE;
		IF twin.expires_at > clock_timestamp() THEN
			DELETE FROM mcpsql_store.proposal WHERE id = asked;
			RETURN twin.id;
		ELSIF FOUND THEN
			PERFORM mcpsql_store.expire_proposal(twin.id);
		END IF;

		BEGIN
			UPDATE mcpsql_store.proposal SET status = 'queued',
				expires_at = clock_timestamp() + current_setting('mcpsql.review_timeout')::interval
			WHERE id = asked;
			PERFORM pg_notify('mcpsql_writes', asked::text);
			RETURN asked;
		EXCEPTION WHEN unique_violation THEN
			-- A twin has just arrived; look again.
		END;
	END LOOP;
END $$;
