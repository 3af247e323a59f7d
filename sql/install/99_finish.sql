/* Close everything, open the few public parts, and start following DDL. */

REVOKE ALL ON ALL ROUTINES IN SCHEMA mcpsql, mcpsql_store FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA mcpsql, mcpsql_store FROM PUBLIC;

GRANT EXECUTE ON FUNCTION mcpsql.claim(text) TO PUBLIC;
GRANT EXECUTE ON FUNCTION mcpsql.mask_email(text), mcpsql.mask_last4(text),
	mcpsql.mask_hash(text), mcpsql.mask_hash(bigint), mcpsql.mask_hash(uuid),
	mcpsql_store.column_copies TO PUBLIC;
GRANT EXECUTE ON FUNCTION mcpsql_store.audit_journal() TO PUBLIC;
GRANT EXECUTE ON FUNCTION mcpsql_store.usage(), mcpsql_store.executors(),
	mcpsql_store.waiting_jobs(), mcpsql_store.rules_lost() TO PUBLIC;

CREATE EVENT TRIGGER mcpsql_ddl_start ON ddl_command_start
	EXECUTE FUNCTION mcpsql_store.follow_ddl();
CREATE EVENT TRIGGER mcpsql_ddl_end ON ddl_command_end
	EXECUTE FUNCTION mcpsql_store.follow_ddl();
CREATE EVENT TRIGGER mcpsql_drop ON sql_drop
	EXECUTE FUNCTION mcpsql_store.follow_ddl();
ALTER EVENT TRIGGER mcpsql_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER mcpsql_ddl_end ENABLE ALWAYS;
ALTER EVENT TRIGGER mcpsql_drop ENABLE ALWAYS;
