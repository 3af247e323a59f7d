/*
 * listener.c
 *		The listening sockets and their certificate.
 *
 * No problem here stops the gateway, which SQL callers need too.  It is logged
 * once, and doctor() reports it.
 */
#include "postgres.h"

#include <netdb.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/ip.h"
#include "storage/fd.h"

#include "base/digest.h"
#include "gateway/http.h"
#include "gateway/listener.h"
#include "gateway/metrics.h"
#include "gateway/settings.h"
#include "gateway/status.h"
#include "pool/pool.h"

constexpr int MAX_LISTENERS = 32;
constexpr int ACCEPTS_PER_TURN = 64;
constexpr int MAX_PEM_SIZE = 1024 * 1024;

typedef struct Listener
{
	SockAddr address;
	int fd;
} Listener;

static Listener listeners[MAX_LISTENERS];
static int nlisteners;

static bool has_certificate;
static char certificate_problem[MCP_STATUS_TEXT];

/* What one update has found wrong. */
static StringInfoData problems;
static bool worth_retrying;

static void
add_problem(const char *text)
{
	appendStringInfo(&problems, "%s%s", problems.len > 0 ? "; " : "", text);
}

static char *
read_pem(const char *setting, const char *path)
{
	FILE *file = AllocateFile(path, PG_BINARY_R);
	char *text = palloc(MAX_PEM_SIZE + 1);

	if (file != NULL)
		text[fread(text, 1, MAX_PEM_SIZE, file)] = '\0';
	if (file == NULL || ferror(file))
	{
		snprintf(certificate_problem, sizeof(certificate_problem),
				 "could not read \"%s\", which %s names: %m", path, setting);
		text = NULL;
	}
	if (file != NULL)
		FreeFile(file);
	return text;
}

/* The server's rule for its own key. */
static bool
is_private(const char *path)
{
	struct stat file;

	if (stat(path, &file) != 0 || (file.st_mode & (S_IWGRP | S_IRWXO)) != 0)
		return false;
	return file.st_uid == 0 ||
		   (file.st_uid == geteuid() && (file.st_mode & S_IRWXG) == 0);
}

void
mcp_listeners_load_certificate(void)
{
	static McpDigest loaded;
	McpDigest digest;
	const char *chain;
	const char *key;
	const char *both;

	certificate_problem[0] = '\0';
	if (!mcp_tls_wanted())
		return;
	chain = read_pem("mcpsql.ssl_cert_file", mcp_ssl_cert_file);
	key = chain ? read_pem("mcpsql.ssl_key_file", mcp_ssl_key_file) : NULL;
	if (key == NULL)
		return;
	both = psprintf("%s%s", chain, key);
	mcp_digest(both, strlen(both), &digest);

	if (!is_private(mcp_ssl_key_file))
		snprintf(
			certificate_problem, sizeof(certificate_problem),
			"private key file \"%s\" must belong to the server's user with mode 0600, or to root with mode 0640",
			mcp_ssl_key_file);
	else if (mcp_digest_equal(&digest, &loaded) ||
			 mcp_http_use_certificate(chain, key))
	{
		loaded = digest;
		has_certificate = true;
	}
	else
		snprintf(
			certificate_problem, sizeof(certificate_problem),
			"could not load certificate \"%s\" with key \"%s\": they must match, and be PEM files without a passphrase",
			mcp_ssl_cert_file, mcp_ssl_key_file);
}

static inline bool
is_local(const SockAddr *address)
{
	return address->addr.ss_family == AF_UNIX;
}

static inline const char *
socket_path(const SockAddr *address)
{
	return ((const struct sockaddr_un *) &address->addr)->sun_path;
}

static char *
host_of(const SockAddr *address)
{
	char host[NI_MAXHOST];

	(void) pg_getnameinfo_all(&address->addr, (int) address->salen, host,
							  sizeof(host), NULL, 0, NI_NUMERICHOST);
	return address->addr.ss_family == AF_INET6 ? psprintf("[%s]", host)
											   : pstrdup(host);
}

static const char *
describe(const SockAddr *address)
{
	if (is_local(address))
		return socket_path(address);
	return psprintf("%s://%s:%d", mcp_tls_wanted() ? "https" : "http",
					host_of(address), mcp_port);
}

static List *
add_host(List *addresses, const char *name)
{
	struct addrinfo hints = {.ai_flags = AI_PASSIVE,
							 .ai_socktype = SOCK_STREAM};
	struct addrinfo *found;
	int failure = getaddrinfo(strcmp(name, "*") == 0 ? NULL : name,
							  psprintf("%d", mcp_port), &hints, &found);

	if (failure != 0)
	{
		add_problem(
			psprintf("could not resolve \"%s\" of mcpsql.listen_addresses: %s",
					 name, gai_strerror(failure)));
		return addresses;
	}
	for (const struct addrinfo *next = found; next; next = next->ai_next)
	{
		SockAddr *address = palloc0(sizeof(SockAddr));

		memcpy(&address->addr, next->ai_addr, next->ai_addrlen);
		address->salen = next->ai_addrlen;
		if (mcp_tls_wanted() || mcp_allow_plaintext ||
			mcp_host_is_loopback(host_of(address)))
			addresses = lappend(addresses, address);
		else
			add_problem(psprintf(
				"cannot listen on %s without TLS: set mcpsql.ssl_cert_file and mcpsql.ssl_key_file, or mcpsql.allow_plaintext",
				host_of(address)));
	}
	freeaddrinfo(found);
	return addresses;
}

static List *
wanted_addresses(void)
{
	List *names = mcp_setting_items(mcp_listen_addresses);
	List *addresses = NIL;
	ListCell *cell;

	if (certificate_problem[0] != '\0')
		add_problem(certificate_problem);
	if (has_certificate || !mcp_tls_wanted())
		foreach(cell, names)
			addresses = add_host(addresses, lfirst(cell));

	if (mcp_unix_socket[0] != '\0')
	{
		SockAddr *address = palloc0(sizeof(SockAddr));
		struct sockaddr_un *local = (struct sockaddr_un *) &address->addr;

		local->sun_family = AF_UNIX;
		strlcpy(local->sun_path, mcp_unix_socket, sizeof(local->sun_path));
		address->salen = sizeof(*local);
		addresses = lappend(addresses, address);
	}
	return addresses;
}

static int
new_socket(const SockAddr *address)
{
	return socket(address->addr.ss_family,
				  SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A crash leaves the file behind.  Anything else at that path is not ours. */
static void
remove_stale_socket(const SockAddr *address)
{
	struct stat file;
	int probe;

	if (lstat(socket_path(address), &file) != 0 || !S_ISSOCK(file.st_mode))
		return;
	probe = new_socket(address);
	if (probe < 0)
		return;
	if (connect(probe, (const struct sockaddr *) &address->addr,
				address->salen) != 0 &&
		errno == ECONNREFUSED)
		(void) unlink(socket_path(address));
	close(probe);
}

static bool
enable(int fd, int level, int option)
{
	const int on = 1;

	return setsockopt(fd, level, option, &on, sizeof(on)) == 0;
}

static bool
bind_socket(int fd, const SockAddr *address)
{
	if (is_local(address))
		remove_stale_socket(address);
	else if (!enable(fd, SOL_SOCKET, SO_REUSEADDR) ||
			 !enable(fd, SOL_SOCKET, SO_KEEPALIVE) ||
			 (address->addr.ss_family == AF_INET6 &&
			  !enable(fd, IPPROTO_IPV6, IPV6_V6ONLY)))
		return false;

	/* As with the server's own socket, the folder decides who may connect. */
	return bind(fd, (const struct sockaddr *) &address->addr, address->salen) ==
			   0 &&
		   (!is_local(address) || chmod(socket_path(address), 0777) == 0) &&
		   listen(fd, SOMAXCONN) == 0 && mcp_connections_watch(fd);
}

static void
open_listener(const SockAddr *address)
{
	const char *name = describe(address);
	int fd;

	if (nlisteners == MAX_LISTENERS)
	{
		add_problem(psprintf("cannot listen on %s: too many addresses", name));
		return;
	}
	fd = new_socket(address);
	if (fd >= 0 && bind_socket(fd, address))
	{
		listeners[nlisteners++] = (Listener) {*address, fd};
		ereport(LOG, (errmsg("mcpsql is listening on %s", name)));
		return;
	}

	if (errno != EAFNOSUPPORT &&
		(errno != EADDRNOTAVAIL || strcmp(host_of(address), "[::1]") != 0))
	{
		/* "*" and "localhost" include IPv6 even where it is switched off. */
		add_problem(psprintf("could not listen on %s: %m", name));
		worth_retrying = true;
	}
	if (fd >= 0)
		close(fd);
}

static void
close_listener(int index)
{
	if (is_local(&listeners[index].address))
		(void) unlink(socket_path(&listeners[index].address));
	close(listeners[index].fd);
	listeners[index] = listeners[--nlisteners];
}

void
mcp_listeners_close(void)
{
	while (nlisteners > 0)
		close_listener(0);
}

static bool
listens_at(const Listener *listener, const SockAddr *address)
{
	return listener->address.salen == address->salen &&
		   memcmp(&listener->address.addr, &address->addr, address->salen) == 0;
}

static bool
is_open(const SockAddr *address)
{
	for (int i = 0; i < nlisteners; i++)
		if (listens_at(&listeners[i], address))
			return true;
	return false;
}

static bool
is_wanted(const Listener *listener, const List *addresses)
{
	ListCell *cell;

	foreach(cell, addresses)
		if (listens_at(listener, lfirst(cell)))
			return true;
	return false;
}

bool
mcp_listeners_update(void)
{
	StringInfoData names;
	List *addresses;
	ListCell *cell;

	initStringInfo(&problems);
	worth_retrying = false;
	addresses = mcp_enabled ? wanted_addresses() : NIL;
	for (int i = nlisteners - 1; i >= 0; i--)
		if (!is_wanted(&listeners[i], addresses))
			close_listener(i);
	foreach(cell, addresses)
		if (!is_open(lfirst(cell)))
			open_listener(lfirst(cell));

	initStringInfo(&names);
	for (int i = 0; i < nlisteners; i++)
		appendStringInfo(&names, "%s%s", i > 0 ? ", " : "",
						 describe(&listeners[i].address));
	if (mcp_status_publish(names.data, problems.data) && problems.len > 0)
		ereport(WARNING, (errcode(ERRCODE_CONFIG_FILE_ERROR),
						  errmsg("mcpsql: %s", problems.data)));
	return !worth_retrying;
}

static void
turn_away(int fd, bool tls)
{
	static const char reply[] = "HTTP/1.1 503 Service Unavailable\r\n"
								"Connection: close\r\n"
								"Retry-After: 1\r\n"
								"Content-Type: text/plain\r\n"
								"Content-Length: 42\r\n\r\n"
								"All of mcpsql.max_connections are in use.\n";

	mcp_metrics_count_reply(503);
	if (!tls)
		(void) send(fd, reply, sizeof(reply) - 1, MSG_NOSIGNAL);
	close(fd);
}

static bool
accept_client(const Listener *listener)
{
	bool tls = mcp_tls_wanted() && !is_local(&listener->address);
	SockAddr peer = {.salen = sizeof(peer.addr)};
	struct sockaddr *address = (struct sockaddr *) &peer.addr;
	int fd = accept4(listener->fd, address, &peer.salen,
					 SOCK_NONBLOCK | SOCK_CLOEXEC);
	McpConnection *connection;

	if (fd < 0)
	{
		/* The client stays in the backlog, and we must not spin on it. */
		if (errno == EMFILE || errno == ENFILE || errno == ENOMEM ||
			errno == ENOBUFS)
			pg_usleep(10000);
		return false;
	}
	connection = mcp_connection_admit(fd, address);
	if (connection != NULL)
		mcp_http_adopt(connection, tls, address, peer.salen);
	else
		turn_away(fd, tls);
	return true;
}

void
mcp_listeners_accept(void)
{
	for (int i = 0; i < nlisteners; i++)
		for (int n = 0; n < ACCEPTS_PER_TURN / nlisteners; n++)
			if (!accept_client(&listeners[i]))
				break;
}
