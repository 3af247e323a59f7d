/* What makes a restore safe, now that all tables exist. */

/*
 * A parallel pg_restore fills our tables in any order, with their foreign keys
 * already in place.  So those only cascade, and do not check new rows.
 */
DO $$
DECLARE
	t record;
BEGIN
	FOR t IN
		SELECT tgrelid::regclass AS tab, tgname FROM pg_catalog.pg_trigger
		JOIN pg_catalog.pg_class c ON c.oid = tgrelid
		WHERE c.relnamespace = 'mcpsql_store'::regnamespace
			AND tgfoid = 'pg_catalog."RI_FKey_check_ins"'::regproc
	LOOP
		EXECUTE format('ALTER TABLE %s DISABLE TRIGGER %I', t.tab, t.tgname);
	END LOOP;
END $$;

CREATE FUNCTION mcpsql_store.note_rules_in_use() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
	IF NOT mcpsql_store.has_rows(TG_RELID) THEN
		DELETE FROM mcpsql_store.rules_in_use WHERE tab = TG_RELID;
	ELSIF NOT EXISTS (SELECT FROM mcpsql_store.rules_in_use WHERE tab = TG_RELID) THEN
		INSERT INTO mcpsql_store.rules_in_use VALUES (TG_RELID);
	END IF;
	RETURN NULL;
END $$;

DO $$
DECLARE
	tab regclass;
BEGIN
	FOR tab IN SELECT t.tab FROM mcpsql_store.reference_table t WHERE t.outlives LOOP
		EXECUTE format('CREATE TRIGGER rules_in_use AFTER INSERT OR DELETE ON %1$s
				FOR EACH ROW EXECUTE FUNCTION mcpsql_store.note_rules_in_use();
			ALTER TABLE %1$s ENABLE ALWAYS TRIGGER rules_in_use', tab);
	END LOOP;
END $$;
