/*
 * writes.c
 *		Previews and approvals that race with other sessions.
 */
#include "support/test.h"

#define COMMITTED "Success | affectedRows="
#define STALE "the matched row set changed after approval"
#define CLOSE_ORDERS "UPDATE orders SET status = 'closed' WHERE status = 'open'"

static PGconn *admin;
static PGconn *rival;
static PGconn *approver;
static const char *key;

static void
reset(void)
{
	sql(admin,
		"TRUNCATE orders, line;"
		"INSERT INTO orders VALUES (1, 'open', 1), (2, 'open', 2), (3, 'paid', 3);"
		"INSERT INTO line VALUES (1, 1)");
}

static int
send_write(const char *statement)
{
	return call_send(key, "execute_dml_sql",
					 format("{\"sql\": \"%s\"}", statement));
}

static long
write_id(int sock)
{
	const char *reply = call_finish(sock, NULL);
	const char *id = strstr(reply, "writeId=");

	if (id == NULL)
		bail("the write was not queued: %s", reply);
	return strtol(id + strlen("writeId="), NULL, 10);
}

static void
wait_for_blocked(int executors)
{
	wait_until(admin,
			   "SELECT count(*) = %d FROM pg_stat_activity"
			   " WHERE backend_type ~ 'mcpsql' AND wait_event_type = 'Lock'",
			   executors);
}

static char *
orders(void)
{
	return sql(admin,
			   "SELECT string_agg(o::text, ' ' ORDER BY id) FROM orders o");
}

/* The rival's transaction ends while the approved write waits for its locks. */
static void
race(const char *name, const char *statement, const char *change,
	 const char *ending, const char *outcome, const char *expected)
{
	long id;

	reset();
	id = write_id(send_write(statement));
	sql(rival, "BEGIN; %s", change);
	sql_send(approver, "SELECT mcpsql.approve(%ld)", id);
	wait_for_blocked(1);
	sql(rival, "%s", ending);
	contains(sql_finish(approver), outcome, name);
	is(orders(), expected, "... and the table shows it");
}

static void
test_races(void)
{
	race("a row changes in another column", CLOSE_ORDERS,
		 "UPDATE orders SET total = 9 WHERE id = 2", "COMMIT", STALE,
		 "(1,open,1) (2,open,9) (3,paid,3)");
	race("a row to be deleted changes", "DELETE FROM orders WHERE id = 2",
		 "UPDATE orders SET total = 9 WHERE id = 2", "COMMIT", STALE,
		 "(1,open,1) (2,open,9) (3,paid,3)");
	race("a row is deleted", CLOSE_ORDERS, "DELETE FROM orders WHERE id = 2",
		 "COMMIT", STALE, "(1,open,1) (3,paid,3)");
	race("a row is swapped for another", CLOSE_ORDERS,
		 "UPDATE orders SET status = CASE id WHEN 2 THEN 'paid' ELSE 'open' END"
		 " WHERE id > 1",
		 "COMMIT", STALE, "(1,open,1) (2,paid,2) (3,open,3)");
	race("a cascade grows", "DELETE FROM orders WHERE id = 1",
		 "INSERT INTO line VALUES (2, 1)", "COMMIT", STALE,
		 "(1,open,1) (2,open,2) (3,paid,3)");
	race("the table is altered", CLOSE_ORDERS,
		 "ALTER TABLE orders ADD CHECK (total > 0)", "COMMIT", STALE,
		 "(1,open,1) (2,open,2) (3,paid,3)");
	race("a change that is rolled back does no harm", CLOSE_ORDERS,
		 "UPDATE orders SET total = 9 WHERE id = 2", "ROLLBACK", COMMITTED,
		 "(1,closed,1) (2,closed,2) (3,paid,3)");
	race("nor does a lock", CLOSE_ORDERS, "SELECT id FROM orders FOR UPDATE",
		 "COMMIT", COMMITTED, "(1,closed,1) (2,closed,2) (3,paid,3)");
	race("a rejection that came first wins", CLOSE_ORDERS,
		 "SELECT mcpsql.reject(id, 'no') FROM mcpsql.pending_writes", "COMMIT",
		 "DML execution rejected: no", "(1,open,1) (2,open,2) (3,paid,3)");
}

static void
test_unrelated_transaction(void)
{
	long id;

	reset();
	id = write_id(send_write(CLOSE_ORDERS));
	sql(rival, "BEGIN; UPDATE orders SET total = 9 WHERE id = 3");
	contains(sql(approver, "SELECT mcpsql.approve(%ld)", id), COMMITTED,
			 "an open change to another row does not block the write");
	sql(rival, "COMMIT");
}

static void
test_preview_that_waits(void)
{
	int sock;
	long id;

	reset();
	sql(rival, "BEGIN; UPDATE orders SET total = 10 WHERE id = 1");
	sock = send_write("UPDATE orders SET total = total + 1 WHERE id = 1");
	wait_for_blocked(1);
	sql(rival, "COMMIT");
	id = write_id(sock);
	contains(sql(admin, "SELECT preview FROM mcpsql.pending_writes"),
			 "total: 10 -> 11", "a preview that waited shows the newer row");
	contains(sql(approver, "SELECT mcpsql.approve(%ld)", id), COMMITTED,
			 "... and can be approved");
}

static void
test_two_approvers(void)
{
	PGconn *second = open_session();
	long id;

	reset();
	id = write_id(
		send_write("UPDATE orders SET total = total + 1 WHERE id = 1"));
	sql(rival, "BEGIN; SELECT id FROM orders FOR UPDATE");
	sql_send(approver, "SELECT mcpsql.approve(%ld)", id);
	wait_for_blocked(1);
	sql_send(second, "SELECT mcpsql.approve(%ld)", id);
	wait_for_blocked(2);
	sql(rival, "COMMIT");
	contains(sql_finish(approver), COMMITTED, "of two approvals one commits");
	contains(sql_finish(second), "has already committed",
			 "... and one does not");
	is(orders(), "(1,open,2) (2,open,2) (3,paid,3)",
	   "... so it is applied once");
	PQfinish(second);
}

static void
test_twin_proposals(void)
{
	int first;
	int second;

	reset();
	sql(rival, "BEGIN; SELECT id FROM orders FOR UPDATE");
	first = send_write(CLOSE_ORDERS);
	second = send_write(CLOSE_ORDERS);
	wait_for_blocked(2);
	sql(rival, "COMMIT");
	ok(write_id(first) == write_id(second),
	   "the same call twice at once gets one id");
	is(sql(admin, "SELECT count(*) FROM mcpsql.pending_writes"), "1",
	   "... and is queued once");
}

int
main(void)
{
	admin = open_session();
	rival = open_session();
	approver = open_session();
	sql(admin,
		"CREATE ROLE clerk;"
		"CREATE TABLE orders (id int PRIMARY KEY, status text, total int);"
		"CREATE TABLE line (id int PRIMARY KEY,"
		" order_id int REFERENCES orders ON DELETE CASCADE);"
		"GRANT ALL ON orders, line TO clerk");
	key = sql(admin, "SELECT mcpsql.create_key('k', 'clerk', tools => '{*}')");

	test_races();
	test_unrelated_transaction();
	test_preview_that_waits();
	test_two_approvers();

	/* The server locks a row in another place when it has a BEFORE trigger. */
	sql(admin, "CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql"
			   " AS 'BEGIN RETURN coalesce(NEW, OLD); END';"
			   "CREATE TRIGGER pass BEFORE UPDATE OR DELETE ON orders"
			   " FOR EACH ROW EXECUTE FUNCTION pass();"
			   "ALTER TABLE orders DROP CONSTRAINT orders_total_check");
	test_races();
	test_preview_that_waits();
	test_twin_proposals();
	return done_testing();
}
