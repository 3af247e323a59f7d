/* Keep mcpsql_store.rules_in_use current, now that all tables of rules exist. */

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
