/*
 * http.c
 *		HTTP and TLS, by libmicrohttpd.  No other file calls it.
 *
 * Its callbacks only collect a request and hand over the reply; the main loop
 * does the rest.  A daemon's certificate cannot be changed, so a new one gets a
 * new daemon, and the old daemon goes with its last connection.
 */
#include "postgres.h"

#include <microhttpd.h>

#include "utils/memutils.h"

#include "gateway/http.h"
#include "gateway/metrics.h"
#include "protocol/response.h"

#define TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
constexpr int STREAM_BLOCK = 1024;
constexpr int MAX_PARTS = 3;
constexpr int MAX_QUERY_PARAMETERS = 32;
constexpr int MAX_TARGET_WITH_QUERY = 4096;

/* Holds a request's headers, and is zeroed after each request. */
constexpr size_t CONNECTION_MEMORY = 16384;

/*
 * Suspending and resuming a connection takes five system calls, and most
 * replies are ready at once.  So a connection first lingers for this long.
 */
constexpr int LINGER_MS = 1;
constexpr int LINGER_RUNS = 32;

typedef struct McpDaemon
{
	struct MHD_Daemon *handle;
	int connections;
	dlist_node node;
} McpDaemon;

static dlist_head daemons = DLIST_STATIC_INIT(daemons);
static McpDaemon *plain_daemon;
static McpDaemon *tls_daemon;

/* Requests for mcp_http_next(), and those to free. */
static dlist_head arrived = DLIST_STATIC_INIT(arrived);
static dlist_head spent = DLIST_STATIC_INIT(spent);

/* The connection that MHD_add_connection() is working on. */
static McpConnection *adopting;

/* Connections by phase.  The count of idle ones means nothing. */
static int in_phase[MCP_PHASES];
static bool resumed;

static void
unlist(McpRequest *request)
{
	if (request->listed)
		dlist_delete(&request->node);
	request->listed = false;
}

static void
enlist(McpRequest *request, dlist_head *list)
{
	unlist(request);
	dlist_push_tail(list, &request->node);
	request->listed = true;
}

static void
enter_phase(McpConnection *connection, McpPhase phase)
{
	in_phase[connection->phase]--;
	in_phase[phase]++;
	connection->phase = phase;
}

static void
suspend(McpConnection *connection)
{
	enter_phase(connection, MCP_PHASE_SUSPENDED);
	MHD_suspend_connection(connection->handle);
}

static void
resume(McpConnection *connection)
{
	if (connection->phase == MCP_PHASE_SUSPENDED)
		MHD_resume_connection(connection->handle);
	enter_phase(connection, MCP_PHASE_MOVING);
	resumed = true;
}

static void
drop_response(McpConnection *connection)
{
	if (connection->response != NULL)
		MHD_destroy_response(connection->response);
	connection->response = NULL;
}

/* Part a connection from its request. */
static void
detach(McpConnection *connection)
{
	McpRequest *request = connection->request;

	enter_phase(connection, MCP_PHASE_IDLE);
	drop_response(connection);
	if (request == NULL)
		return;
	connection->request = NULL;
	request->connection = NULL;
	enlist(request, request->held ? &arrived : &spent);
}

static void
disconnect(McpConnection *connection)
{
	mcp_connection_drop(connection);
	resume(connection);
	detach(connection);
}

/* The caller is done with a request; the client has yet to read the reply. */
static void
let_go(McpRequest *request)
{
	request->held = false;
	if (request->connection == NULL)
		enlist(request, &spent);
	else
	{
		mcp_connection_await_client(request->connection);
		resume(request->connection);
	}
}

static bool
add_headers(struct MHD_Response *response, const McpRequest *request,
			const char *type)
{
	const List *headers = request->reply_headers;
	const McpDaemon *daemon = request->connection->daemon;
	bool ok = type == NULL || MHD_add_response_header(response, "Content-Type",
													  type) == MHD_YES;

	for (int i = 0; ok && i < list_length(headers); i += 2)
		ok = MHD_add_response_header(response, list_nth(headers, i),
									 list_nth(headers, i + 1)) == MHD_YES;
	if (ok && daemon != plain_daemon && daemon != tls_daemon)
		ok =
			MHD_add_response_header(response, "Connection", "close") == MHD_YES;
	return ok;
}

static void
set_response(McpRequest *request, int status, const char *type,
			 struct MHD_Response *response)
{
	McpConnection *connection = request->connection;

	mcp_metrics_count_reply(status);
	request->replied = true;
	connection->proven |= status < 300;
	connection->status = status;
	connection->response = response;
	if (response == NULL || !add_headers(response, request, type))
		disconnect(connection);
}

static struct MHD_Response *
response_of(const McpBytes *parts, int count)
{
	struct MHD_IoVec vector[MAX_PARTS];

	/* Only a single buffer leaves in one packet with the headers. */
	if (count == 1)
		return MHD_create_response_from_buffer(parts->len,
											   unconstify(char *, parts->data),
											   MHD_RESPMEM_PERSISTENT);
	Assert(count <= MAX_PARTS);
	for (int i = 0; i < count; i++)
		vector[i] = (struct MHD_IoVec) {parts[i].data, parts[i].len};
	return MHD_create_response_from_iovec(vector, count, NULL, NULL);
}

void
mcp_http_respond(McpRequest *request, int status, const char *type,
				 const McpBytes *parts, int count)
{
	if (request->connection != NULL)
		set_response(request, status, type, response_of(parts, count));
	let_go(request);
}

void
mcp_http_refuse(McpRequest *request, int status, const char *text)
{
	McpError error = {status, MCP_ERROR_REFUSED, text};
	MemoryContext previous = MemoryContextSwitchTo(request->context);
	StringInfoData body;

	initStringInfo(&body);
	mcp_write_error(&body, (McpSpan) {}, &error);
	MemoryContextSwitchTo(previous);
	mcp_http_respond(request, status, MCP_JSON,
					 &(McpBytes) {body.data, body.len}, 1);
}

static ssize_t
read_stream(void *arg, uint64_t position, char *buffer, size_t size)
{
	McpConnection *connection = arg;
	StringInfo stream;

	if (connection->request == NULL || connection->dropped)
		return MHD_CONTENT_READER_END_WITH_ERROR;
	stream = &connection->request->stream;
	size = Min(size, (size_t) (stream->len - stream->cursor));
	if (size == 0)
	{
		if (!connection->request->held)
			return MHD_CONTENT_READER_END_OF_STREAM;
		suspend(connection);
		return 0;
	}
	memcpy(buffer, stream->data + stream->cursor, size);
	stream->cursor += (int) size;
	if (stream->cursor == stream->len)
		resetStringInfo(stream);
	return (ssize_t) size;
}

static void
start_stream(McpRequest *request)
{
	MemoryContext previous = MemoryContextSwitchTo(request->context);

	initStringInfo(&request->stream);
	MemoryContextSwitchTo(previous);
	mcp_reply_header(request, "Cache-Control", "no-store");
	mcp_reply_header(request, "X-Accel-Buffering", "no");
	request->streaming = true;
	if (request->connection != NULL)
		set_response(request, 200, MCP_EVENT_STREAM,
					 MHD_create_response_from_callback(
						 MHD_SIZE_UNKNOWN, STREAM_BLOCK, read_stream,
						 request->connection, NULL));
}

bool
mcp_http_send_event(McpRequest *request, const StringInfoData *data)
{
	bool keeping_up = request->stream.len == 0;

	if (!request->streaming)
		start_stream(request);
	if (request->connection == NULL)
		return true;
	if (data == NULL)
		appendStringInfoChar(&request->stream, ':');
	else
	{
		appendStringInfoString(&request->stream, "event: message\ndata: ");
		appendBinaryStringInfo(&request->stream, data->data, data->len);
	}
	appendStringInfoString(&request->stream, "\n\n");
	resume(request->connection);
	return keeping_up;
}

void
mcp_http_end_stream(McpRequest *request)
{
	if (!request->streaming)
		start_stream(request);
	let_go(request);
}

void
mcp_http_abort(McpRequest *request)
{
	if (!request->held)
		return;
	if (request->connection != NULL)
		disconnect(request->connection);
	unlist(request);
	mcp_request_free(request);
}

void
mcp_http_hung_up(McpConnection *connection)
{
	const McpRequest *request = connection->request;

	/*
	 * libmicrohttpd misses an end that arrives together with data.  Only a
	 * reply that is whole is still worth sending.
	 */
	if (request == NULL || request->held || !request->replied)
		disconnect(connection);
}

McpRequest *
mcp_http_next(void)
{
	McpRequest *request;

	if (dlist_is_empty(&arrived))
		return NULL;
	request = dlist_head_element(McpRequest, node, &arrived);
	unlist(request);
	return request;
}

static enum MHD_Result
collect_header(void *arg, enum MHD_ValueKind kind, const char *name,
			   const char *value)
{
	const char ***next = arg;

	*(*next)++ = name;
	*(*next)++ = value != NULL ? value : "";
	return MHD_YES;
}

static void
begin_request(McpConnection *connection, const char *method, const char *path)
{
	McpRequest *request = mcp_request_create(method, path);
	int count = MHD_get_connection_values(connection->handle, MHD_HEADER_KIND,
										  NULL, NULL);
	const char **headers;
	const char **end;

	connection->request = request;
	request->connection = connection;
	enter_phase(connection, MCP_PHASE_MOVING);
	if (connection->client_addr[0] != '\0')
		request->client_addr = pstrdup(connection->client_addr);

	headers = end = palloc(sizeof(char *) * 2 * count);
	(void) MHD_get_connection_values(connection->handle, MHD_HEADER_KIND,
									 collect_header, &end);
	for (; headers < end; headers += 2)
		mcp_request_add_header(request, headers[0], headers[1]);
	mcp_request_end_headers(request);

	mcp_connection_await_client(connection);
	if (request->fault != NULL)
	{
		connection->unread = true;
		mcp_http_refuse(request, request->fault_status, request->fault);
	}
}

static void
complete_request(McpConnection *connection)
{
	McpRequest *request = connection->request;

	request->held = true;
	request->received_at = mcp_now;
	enlist(request, &arrived);
	mcp_connection_await_server(connection);
	enter_phase(connection, MCP_PHASE_LINGERING);
	connection->runs = 0;
}

static void
linger(McpConnection *connection)
{
	if (++connection->runs > LINGER_RUNS ||
		mcp_now >= mcp_after(connection->request->received_at, LINGER_MS))
		suspend(connection);
}

static McpConnection *
connection_of(struct MHD_Connection *handle)
{
	return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
		->socket_context;
}

/*
 * We read no query string, but libmicrohttpd does, and 0.9.75 neither answers
 * nor closes if it has no room for one.  No reply can be queued this early.
 */
static void *
on_target(void *arg, const char *target, struct MHD_Connection *handle)
{
	int parameters = 0;

	for (const char *c = strchr(target, '?'); c != NULL; c = strchr(c + 1, '&'))
		parameters++;
	if (parameters > MAX_QUERY_PARAMETERS ||
		(parameters > 0 && strlen(target) > MAX_TARGET_WITH_QUERY))
		mcp_connection_drop(connection_of(handle));
	return NULL;
}

/* Take the headers, a piece of the body, or its end. */
static void
read_request(McpConnection *connection, const char *method, const char *path,
			 const char *data, size_t *len)
{
	MemoryContext previous = CurrentMemoryContext;

	PG_TRY();
	{
		if (connection->request == NULL)
			begin_request(connection, method, path);
		else if (*len == 0)
			complete_request(connection);
		else
		{
			MemoryContextSwitchTo(connection->request->context);
			mcp_request_add_body(connection->request, data, *len);
			*len = 0;
		}
	}
	PG_CATCH();
	{
		/* Only memory can have run out, so there is nothing to undo. */
		EmitErrorReport();
		MemoryContextSwitchTo(previous);
		FlushErrorState();
		mcp_connection_drop(connection);
	}
	PG_END_TRY();
	MemoryContextSwitchTo(previous);
}

/* Called as a request comes in, and then until it has a response. */
static enum MHD_Result
on_request(void *arg, struct MHD_Connection *handle, const char *path,
		   const char *method, const char *version, const char *data,
		   size_t *len, void **unused)
{
	McpConnection *connection = connection_of(handle);

	if (connection->dropped)
		return MHD_NO;
	if (connection->phase == MCP_PHASE_LINGERING)
		linger(connection);
	else if (connection->response == NULL)
		read_request(connection, method, path, data, len);

	if (connection->response != NULL &&
		MHD_queue_response(handle, connection->status, connection->response) !=
			MHD_YES)
		mcp_connection_drop(connection);
	drop_response(connection);
	return connection->dropped ? MHD_NO : MHD_YES;
}

static void
on_completed(void *arg, struct MHD_Connection *handle, void **unused,
			 enum MHD_RequestTerminationCode reason)
{
	McpConnection *connection = connection_of(handle);

	detach(connection);
	if (connection->hung_up)
		mcp_connection_drop(connection);
	else
		mcp_connection_await_client(connection);
}

static void
on_connection(void *arg, struct MHD_Connection *handle, void **context,
			  enum MHD_ConnectionNotificationCode code)
{
	McpDaemon *daemon = arg;
	McpConnection *connection = *context;

	if (code == MHD_CONNECTION_NOTIFY_STARTED)
	{
		*context = adopting;
		adopting->handle = handle;
		adopting->daemon = daemon;
		adopting = NULL;
		daemon->connections++;
		return;
	}
	detach(connection);
	mcp_connection_forget(connection);
	daemon->connections--;
}

/* A database's name may hold an encoded slash, so we decode paths later. */
static size_t
keep_escapes(void *arg, struct MHD_Connection *handle, char *text)
{
	return strlen(text);
}

/* By default it would abort(), which restarts the whole cluster. */
static void
on_panic(void *arg, const char *file, unsigned int line, const char *reason)
{
	elog(FATAL, "libmicrohttpd failed at line %u: %s", line,
		 reason != NULL ? reason : "no reason given");
}

static McpDaemon *
start_daemon(unsigned int flags, struct MHD_OptionItem *options)
{
	McpDaemon *daemon =
		MemoryContextAllocZero(TopMemoryContext, sizeof(McpDaemon));

	daemon->handle = MHD_start_daemon(
		flags | MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME |
			MHD_USE_NO_LISTEN_SOCKET,
		0, NULL, NULL, on_request, NULL, MHD_OPTION_NOTIFY_COMPLETED,
		on_completed, NULL, MHD_OPTION_NOTIFY_CONNECTION, on_connection, daemon,
		MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
		MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL,
		MHD_OPTION_CONNECTION_LIMIT, (unsigned int) PG_INT32_MAX,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY,
		MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_ARRAY, options,
		MHD_OPTION_END);
	if (daemon->handle == NULL)
	{
		pfree(daemon);
		return NULL;
	}
	dlist_push_tail(&daemons, &daemon->node);
	return daemon;
}

void
mcp_http_start(void)
{
	MHD_set_panic_func(on_panic, NULL);
	plain_daemon = start_daemon(0, &(struct MHD_OptionItem) {MHD_OPTION_END});
	if (plain_daemon == NULL)
		ereport(ERROR, (errcode(ERRCODE_SYSTEM_ERROR),
						errmsg("could not start libmicrohttpd: %m")));
}

bool
mcp_http_use_certificate(const char *chain, const char *key)
{
	struct MHD_OptionItem options[] = {
		{MHD_OPTION_HTTPS_MEM_CERT, 0, unconstify(char *, chain)},
		{MHD_OPTION_HTTPS_MEM_KEY, 0, unconstify(char *, key)},
		{MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
		{MHD_OPTION_END}};
	McpDaemon *daemon = start_daemon(MHD_USE_TLS, options);

	if (daemon != NULL)
		tls_daemon = daemon;
	return daemon != NULL;
}

List *
mcp_http_descriptors(void)
{
	List *descriptors = NIL;
	dlist_iter iter;

	dlist_foreach(iter, &daemons)
	{
		McpDaemon *daemon = dlist_container(McpDaemon, node, iter.cur);

		descriptors = lappend_int(
			descriptors,
			MHD_get_daemon_info(daemon->handle, MHD_DAEMON_INFO_EPOLL_FD)
				->epoll_fd);
	}
	return descriptors;
}

void
mcp_http_adopt(McpConnection *connection, bool tls, const struct sockaddr *peer,
			   socklen_t peer_len)
{
	McpDaemon *daemon = tls ? tls_daemon : plain_daemon;

	/*
	 * From version 1.0 on, on_connection() comes only with the next run.  A
	 * failure closes the socket, before or after that.
	 */
	adopting = connection;
	if (MHD_add_connection(daemon->handle, connection->fd, peer, peer_len) ==
		MHD_YES)
		(void) MHD_run(daemon->handle);
	if (adopting != NULL)
		mcp_connection_forget(adopting);
	adopting = NULL;
}

void
mcp_http_run(void)
{
	dlist_mutable_iter iter;

	resumed = false;
	dlist_foreach_modify(iter, &daemons)
	{
		McpDaemon *daemon = dlist_container(McpDaemon, node, iter.cur);

		if (daemon->connections > 0)
			(void) MHD_run(daemon->handle);
		if (daemon->connections == 0 && daemon != plain_daemon &&
			daemon != tls_daemon)
		{
			MHD_stop_daemon(daemon->handle);
			dlist_delete(&daemon->node);
			pfree(daemon);
		}
	}
	while (!dlist_is_empty(&spent))
		mcp_request_free(
			dlist_container(McpRequest, node, dlist_pop_head_node(&spent)));
}

McpInstant
mcp_http_due(void)
{
	dlist_iter iter;

	if (resumed || !dlist_is_empty(&arrived) || !dlist_is_empty(&spent))
		return mcp_now;

	/* For those that linger, libmicrohttpd would have us run without pause. */
	if (in_phase[MCP_PHASE_LINGERING] > 0 && in_phase[MCP_PHASE_MOVING] == 0)
		return mcp_after(mcp_now, LINGER_MS);
	dlist_foreach(iter, &daemons)
	{
		McpDaemon *daemon = dlist_container(McpDaemon, node, iter.cur);
		MHD_UNSIGNED_LONG_LONG timeout;

		/* It has no timeouts, so it asks for one only to be run at once. */
		if (daemon->connections > 0 &&
			MHD_get_timeout(daemon->handle, &timeout) == MHD_YES)
			return mcp_now;
	}
	return MCP_NEVER;
}
