/*
 * connection.c
 *		Clients' sockets: how many there may be, and for how long.
 *
 * libmicrohttpd times out only clients that are wholly silent, and does not
 * look at a suspended connection.  So we keep the deadlines, and watch every
 * socket for a hang-up in an epoll set of our own, which costs nothing per
 * request.
 */
#include "postgres.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "utils/memutils.h"

#include "gateway/connection.h"
#include "gateway/settings.h"
#include "pool/queue.h"

/* For the server's files, and for sockets that are dropped but still open. */
constexpr int SPARE_DESCRIPTORS = 200;

/* After this long a connection may lose its place to a new one. */
constexpr int GRACE_MS = 1000;

constexpr int POLL_EVENTS = 64;

static int events_fd;
static int count;
static int limit;

/* Connections whose turn it is, longest waiting first. */
static dlist_head strangers = DLIST_STATIC_INIT(strangers);
static dlist_head proven = DLIST_STATIC_INIT(proven);

static void
set_limit(void)
{
	rlim_t wanted = (rlim_t) mcp_max_connections + SPARE_DESCRIPTORS;
	struct rlimit files;

	limit = mcp_max_connections;
	if (getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur >= wanted)
		return;
	files.rlim_cur = Min(wanted, files.rlim_max);
	if (setrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur == wanted)
		return;
	limit = Max((int) files.rlim_cur - SPARE_DESCRIPTORS, 1);
	ereport(LOG,
			(errcode(ERRCODE_INSUFFICIENT_RESOURCES),
			 errmsg("mcpsql accepts at most %d connections", limit),
			 errhint("Raise the server's limit on open files, or lower \"%s\".",
					 "mcpsql.max_connections")));
}

int
mcp_connections_start(void)
{
	set_limit();
	events_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events_fd < 0)
		ereport(ERROR, (errcode_for_socket_access(),
						errmsg("could not create an epoll set: %m")));
	return events_fd;
}

static bool
watch(int fd, uint32 events, McpConnection *connection)
{
	struct epoll_event event = {.events = events, .data.ptr = connection};

	return epoll_ctl(events_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

bool
mcp_connections_watch(int listener)
{
	return watch(listener, EPOLLIN, NULL);
}

int
mcp_connection_count(void)
{
	return count;
}

int
mcp_connection_limit(void)
{
	return limit;
}

void
mcp_connection_await_server(McpConnection *connection)
{
	if (connection->timed)
		dlist_delete(&connection->node);
	connection->timed = false;
}

void
mcp_connection_await_client(McpConnection *connection)
{
	mcp_connection_await_server(connection);
	if (connection->dropped)
		return;
	connection->timed = true;
	connection->since = mcp_now;
	dlist_push_tail(connection->proven ? &proven : &strangers,
					&connection->node);
}

void
mcp_connection_drop(McpConnection *connection)
{
	if (connection->dropped)
		return;
	mcp_connection_await_server(connection);
	connection->dropped = true;
	count--;
	(void) shutdown(connection->fd, SHUT_RDWR);
}

/* Drop the list's oldest, if it has waited that long. */
static bool
drop_oldest(dlist_head *list, int milliseconds)
{
	McpConnection *oldest;

	if (dlist_is_empty(list))
		return false;
	oldest = dlist_head_element(McpConnection, node, list);
	if (mcp_after(oldest->since, milliseconds) > mcp_now)
		return false;
	mcp_connection_drop(oldest);
	return true;
}

static McpInstant
expire(dlist_head *list, int milliseconds)
{
	while (drop_oldest(list, milliseconds))
		;
	if (dlist_is_empty(list))
		return MCP_NEVER;
	return mcp_after(dlist_head_element(McpConnection, node, list)->since,
					 milliseconds);
}

McpInstant
mcp_connections_expire(void)
{
	McpInstant first = expire(&strangers, mcp_client_timeout);
	McpInstant second = expire(&proven, mcp_client_timeout);

	return Min(first, second);
}

void
mcp_connections_drop_timed(void)
{
	(void) expire(&strangers, 0);
	(void) expire(&proven, 0);
}

/* Clients that only hold a place cannot keep others out. */
static bool
make_room(void)
{
	return count < limit || drop_oldest(&strangers, GRACE_MS) ||
		   drop_oldest(&proven, GRACE_MS) || drop_oldest(&strangers, 0);
}

static void
name_peer(McpConnection *connection, const struct sockaddr *peer)
{
	const void *address;

	if (peer->sa_family == AF_INET)
		address = &((const struct sockaddr_in *) peer)->sin_addr;
	else if (peer->sa_family == AF_INET6)
		address = &((const struct sockaddr_in6 *) peer)->sin6_addr;
	else
		return;
	(void) inet_ntop(peer->sa_family, address, connection->client_addr,
					 sizeof(connection->client_addr));
}

McpConnection *
mcp_connection_admit(int fd, const struct sockaddr *peer)
{
	McpConnection *connection;

	if (!make_room())
		return NULL;
	connection =
		MemoryContextAllocExtended(TopMemoryContext, sizeof(McpConnection),
								   MCXT_ALLOC_ZERO | MCXT_ALLOC_NO_OOM);
	if (connection == NULL)
		return NULL;
	if (!watch(fd, EPOLLRDHUP | EPOLLONESHOT, connection))
	{
		pfree(connection);
		return NULL;
	}
	connection->fd = fd;
	name_peer(connection, peer);
	count++;
	mcp_connection_await_client(connection);
	return connection;
}

/*
 * Closing a socket with unread data resets it, and a client that is still
 * sending would never see our refusal.  Keep a copy open until it is done.
 */
static bool
start_draining(McpConnection *connection)
{
	int fd = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return false;
	if (!watch(fd, EPOLLIN, connection))
	{
		close(fd);
		return false;
	}
	connection->fd = fd;
	connection->draining = true;
	mcp_connection_await_client(connection);
	return true;
}

void
mcp_connection_forget(McpConnection *connection)
{
	(void) epoll_ctl(events_fd, EPOLL_CTL_DEL, connection->fd, NULL);
	if (connection->unread && !connection->draining && !connection->dropped &&
		start_draining(connection))
		return;
	mcp_connection_await_server(connection);
	if (!connection->dropped)
		count--;
	pfree(connection);
}

static void
drain(McpConnection *connection)
{
	char discarded[65536];
	int fd = connection->fd;
	ssize_t len = read(fd, discarded, sizeof(discarded));

	if (!connection->dropped && (len > 0 || (len < 0 && errno == EAGAIN)))
		return;
	mcp_connection_forget(connection);
	close(fd);
}

bool
mcp_connections_poll(void (*hung_up)(McpConnection *connection))
{
	struct epoll_event events[POLL_EVENTS];
	int ready = epoll_wait(events_fd, events, POLL_EVENTS, 0);
	bool clients_waiting = false;

	for (int i = 0; i < ready; i++)
	{
		McpConnection *connection = events[i].data.ptr;

		if (connection == NULL)
			clients_waiting = true;
		else if (connection->draining)
			drain(connection);
		else
		{
			connection->hung_up = true;
			hung_up(connection);
		}
	}
	return clients_waiting;
}
