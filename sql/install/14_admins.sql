/* Delegating management to roles that are not superusers. */

-- As clauses of GRANT: all of schema mcpsql but approving writes, erasing
-- the audit and delegating.
CREATE VIEW mcpsql_store.admin_privilege AS
SELECT format('SELECT ON %s', oid::regclass) AS privilege FROM pg_catalog.pg_class
WHERE relnamespace = 'mcpsql'::regnamespace AND relkind = 'v' AND relname <> 'pending_writes'
UNION ALL
SELECT format('EXECUTE ON ROUTINE %s', oid::regprocedure) FROM pg_catalog.pg_proc
WHERE pronamespace = 'mcpsql'::regnamespace AND proname NOT IN ('approve', 'reject',
	'trim_audit_journal', 'grant_admin', 'revoke_admin', 'grant_approver', 'revoke_approver');

CREATE FUNCTION mcpsql_store.set_admin(role name, granted boolean) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	privilege text;
BEGIN
	-- This also keeps out "public", which GRANT would take for everybody.
	PERFORM mcpsql_store.require_role(role);
	FOR privilege IN TABLE mcpsql_store.admin_privilege LOOP
		EXECUTE format(CASE WHEN granted THEN 'GRANT %s TO %I' ELSE 'REVOKE %s FROM %I' END,
			privilege, role);
	END LOOP;
	PERFORM mcpsql_store.log_management(
		CASE WHEN granted THEN 'grant_admin' ELSE 'revoke_admin' END, role);
END $$;

CREATE FUNCTION mcpsql.grant_admin(role name) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN mcpsql_store.set_admin(role, true);
COMMENT ON FUNCTION mcpsql.grant_admin IS 'let a role manage mcpsql in this database';

CREATE FUNCTION mcpsql.revoke_admin(role name) RETURNS void
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN mcpsql_store.set_admin(role, false);
COMMENT ON FUNCTION mcpsql.revoke_admin IS 'undo grant_admin';
