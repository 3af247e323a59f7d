/* What the database has set up for all new objects also reaches ours. */

-- Take back what ALTER DEFAULT PRIVILEGES has granted.
DO $$
DECLARE
	grantee text;
BEGIN
	FOR grantee IN
		SELECT DISTINCT CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END
		FROM pg_catalog.pg_default_acl, pg_catalog.aclexplode(defaclacl) a
		WHERE a.grantee <> (SELECT nspowner FROM pg_catalog.pg_namespace WHERE nspname = 'mcpsql')
	LOOP
		EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA mcpsql, mcpsql_store FROM %1$s;
			REVOKE ALL ON ALL SEQUENCES IN SCHEMA mcpsql, mcpsql_store FROM %1$s;
			REVOKE ALL ON ALL ROUTINES IN SCHEMA mcpsql, mcpsql_store FROM %1$s;
			REVOKE ALL ON SCHEMA mcpsql_store FROM %1$s;
			REVOKE CREATE ON SCHEMA mcpsql FROM %1$s', grantee);
	END LOOP;
END $$;

/*
 * Under a publication FOR ALL TABLES, a table without a replica identity takes
 * no UPDATE or DELETE.  Our event triggers would then make users' DDL fail.
 */
DO $$
DECLARE
	tab regclass;
	finding mcpsql_store.finding;
BEGIN
	FOR tab IN
		SELECT oid FROM pg_catalog.pg_class c
		WHERE relnamespace = 'mcpsql_store'::regnamespace AND relkind = 'r' AND NOT EXISTS (
			SELECT FROM pg_catalog.pg_index WHERE indrelid = c.oid AND indisprimary)
	LOOP
		EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', tab);
	END LOOP;
	FOR finding IN TABLE mcpsql_store.publication_findings LOOP
		RAISE WARNING '%: %', finding.subject, finding.problem USING HINT = finding.fix;
	END LOOP;
END $$;
