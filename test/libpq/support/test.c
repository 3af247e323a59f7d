/*
 * test.c
 *		TAP output, SQL and HTTP for the libpq tests.
 */
#include "test.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

constexpr int PATIENCE_SECONDS = 20;
constexpr int POLL_MICROSECONDS = 5000;

/* Sets text from the calling function's fmt and what follows it. */
#define FORMAT_ARGUMENTS(text)                                                 \
	do                                                                         \
	{                                                                          \
		va_list arguments;                                                     \
                                                                               \
		va_start(arguments, fmt);                                              \
		if (vasprintf(&(text), fmt, arguments) < 0)                            \
			abort();                                                           \
		va_end(arguments);                                                     \
	} while (0)

static int tests_run;
static int tests_failed;

char *
format(const char *fmt, ...)
{
	char *text;

	FORMAT_ARGUMENTS(text);
	return text;
}

void
bail(const char *fmt, ...)
{
	char *text;

	FORMAT_ARGUMENTS(text);
	printf("Bail out! %s\n", text);
	exit(1);
}

bool
ok(bool passed, const char *name)
{
	tests_failed += !passed;
	printf("%s %d - %s\n", passed ? "ok" : "not ok", ++tests_run, name);
	fflush(stdout);
	return passed;
}

static bool
compared(bool passed, const char *got, const char *expected, const char *name)
{
	if (!ok(passed, name))
		fprintf(stderr, "#      got: %s\n# expected: %s\n", got, expected);
	return passed;
}

bool
is(const char *got, const char *expected, const char *name)
{
	return compared(strcmp(got, expected) == 0, got, expected, name);
}

bool
contains(const char *got, const char *part, const char *name)
{
	return compared(strstr(got, part) != NULL, got, part, name);
}

int
done_testing(void)
{
	printf("1..%d\n", tests_run);
	return tests_run == 0 || tests_failed > 0;
}

static const char *
cluster_variable(const char *name)
{
	const char *value = getenv(name);

	if (value == NULL)
		bail("run this through \"make test-libpq\"");
	return value;
}

PGconn *
open_session(void)
{
	PGconn *conn;

	/* Never touch a server that is not the test's own. */
	(void) cluster_variable("CLUSTER");

	/* A deadlock that the server cannot see must not hang the suite. */
	conn = PQconnectdb("options='-c statement_timeout=60s'");
	if (PQstatus(conn) != CONNECTION_OK)
		bail("could not connect: %s", PQerrorMessage(conn));
	return conn;
}

void
sql_send(PGconn *conn, const char *fmt, ...)
{
	char *query;

	FORMAT_ARGUMENTS(query);
	if (!PQsendQuery(conn, query))
		bail("could not send \"%s\": %s", query, PQerrorMessage(conn));
	free(query);
}

static char *
read_results(PGconn *conn, bool *failed)
{
	PGresult *result;
	char *value = NULL;

	*failed = false;
	while ((result = PQgetResult(conn)) != NULL)
	{
		const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

		free(value);
		*failed = PQresultStatus(result) == PGRES_FATAL_ERROR;
		if (*failed && state == NULL)
			bail("lost the connection: %s", PQerrorMessage(conn));
		if (*failed)
			value = format("ERROR %s: %s", state,
						   PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
		else
			value = strdup(PQntuples(result) ? PQgetvalue(result, 0, 0) : "");
		PQclear(result);
	}
	if (value == NULL)
		bail("no query was sent");
	return value;
}

char *
sql_finish(PGconn *conn)
{
	bool failed;

	return read_results(conn, &failed);
}

char *
sql(PGconn *conn, const char *fmt, ...)
{
	char *query;
	char *value;
	bool failed;

	FORMAT_ARGUMENTS(query);
	sql_send(conn, "%s", query);
	value = read_results(conn, &failed);
	if (failed)
		bail("%s in: %s", value, query);
	free(query);
	return value;
}

void
wait_until(PGconn *conn, const char *fmt, ...)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	char *query;

	FORMAT_ARGUMENTS(query);
	while (strcmp(sql(conn, "%s", query), "t") != 0)
	{
		if (time(NULL) > deadline)
			bail("timed out waiting for: %s", query);
		usleep(POLL_MICROSECONDS);
	}
	free(query);
}

/* The gateway may start a moment after the server accepts sessions. */
static int
connect_to_gateway(void)
{
	time_t deadline = time(NULL) + PATIENCE_SECONDS;
	struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
	struct sockaddr_in address = {
		.sin_family = AF_INET,
		.sin_port = htons(strtol(cluster_variable("MCP_PORT"), NULL, 10)),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};

	while (time(NULL) <= deadline)
	{
		int sock = socket(AF_INET, SOCK_STREAM, 0);

		if (sock < 0)
			break;
		setsockopt(sock, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
		if (connect(sock, (struct sockaddr *) &address, sizeof(address)) == 0)
			return sock;
		close(sock);
		usleep(POLL_MICROSECONDS);
	}
	bail("could not connect to the gateway: %m");
}

int
call_send(const char *key, const char *tool, const char *arguments)
{
	int sock = connect_to_gateway();
	char *body = format("{\"jsonrpc\":\"2.0\",\"id\":1,"
						"\"method\":\"tools/call\","
						"\"params\":{\"name\":\"%s\",\"arguments\":%s}}",
						tool, arguments);

	if (dprintf(sock,
				"POST /mcp HTTP/1.0\r\nHost: localhost\r\n"
				"Authorization: Bearer %s\r\n"
				"Accept: application/json, text/event-stream\r\n"
				"Content-Type: application/json\r\n"
				"Content-Length: %zu\r\n\r\n%s",
				key, strlen(body), body) < 0)
		bail("could not send the request: %m");
	free(body);
	return sock;
}

char *
call_finish(int sock, int *status)
{
	FILE *stream = fdopen(sock, "r");
	char *reply = NULL;
	size_t size = 0;
	char *body;

	/* HTTP/1.0 ends the reply by closing, and JSON holds no zero byte. */
	if (stream == NULL || getdelim(&reply, &size, '\0', stream) < 0)
		bail("could not read the reply: %m");
	body = strstr(reply, "\r\n\r\n");
	if (body == NULL)
		bail("the reply has no body: %s", reply);
	if (status != NULL)
		*status = (int) strtol(reply + strlen("HTTP/1.1 "), NULL, 10);
	body = strdup(body + strlen("\r\n\r\n"));
	free(reply);
	fclose(stream);
	return body;
}
