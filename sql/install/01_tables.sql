/* What every table of ours needs: a place in dumps, and cache invalidation. */

CREATE FUNCTION mcpsql_store.policy_changed() RETURNS trigger
	AS 'MODULE_PATHNAME', 'mcp_sql_policy_changed' LANGUAGE C;

CREATE FUNCTION mcpsql_store.register_table(tab regclass, policy boolean)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	PERFORM pg_extension_config_dump(tab, '');
	PERFORM pg_extension_config_dump(d.objid, '')
	FROM pg_depend d JOIN pg_class c ON c.oid = d.objid
	WHERE d.classid = 'pg_class'::regclass AND d.refobjid = tab
		AND d.refclassid = 'pg_class'::regclass AND c.relkind = 'S';

	IF policy THEN
		-- ALWAYS, so that session_replication_role cannot mute a revocation.
		EXECUTE format($sql$
			CREATE TRIGGER policy_changed AFTER INSERT OR UPDATE OR DELETE ON %1$s
				FOR EACH ROW EXECUTE FUNCTION mcpsql_store.policy_changed();
			CREATE TRIGGER policy_truncated AFTER TRUNCATE ON %1$s
				EXECUTE FUNCTION mcpsql_store.policy_changed();
			ALTER TABLE %1$s ENABLE ALWAYS TRIGGER policy_changed,
				ENABLE ALWAYS TRIGGER policy_truncated
		$sql$, tab);
	END IF;
END $$;
