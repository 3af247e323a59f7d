/*
 * test.h
 *		TAP output, SQL and HTTP for the libpq tests.
 *
 * Each test is a program with a new cluster of its own, found through the
 * environment.  Returned strings are malloc'd and may be left to exit().
 */
#ifndef TEST_H
#define TEST_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <libpq-fe.h>

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))

extern bool ok(bool passed, const char *name);
extern bool is(const char *got, const char *expected, const char *name);
extern bool contains(const char *got, const char *part, const char *name);
[[noreturn]] extern void bail(const char *fmt, ...) PRINTF_LIKE(1);

/* Prints the plan; return its result from main(). */
extern int done_testing(void);

extern char *format(const char *fmt, ...) PRINTF_LIKE(1);

/* A superuser's session in database "postgres", which has the extension. */
extern PGconn *open_session(void);

/* The last statement's first value, or "" if none.  An error ends the test. */
extern char *sql(PGconn *conn, const char *fmt, ...) PRINTF_LIKE(2);

/* sql() in two halves.  An error is returned as "ERROR <sqlstate>: <text>". */
extern void sql_send(PGconn *conn, const char *fmt, ...) PRINTF_LIKE(2);
extern char *sql_finish(PGconn *conn);

/* Polls until the query gives true. */
extern void wait_until(PGconn *conn, const char *fmt, ...) PRINTF_LIKE(2);

/* Sends a tools/call with JSON arguments to the gateway; returns the socket. */
extern int call_send(const char *key, const char *tool, const char *arguments);

/* Returns the reply's body and closes the socket.  status may be NULL. */
extern char *call_finish(int sock, int *status);

#endif
