/*
 * load.c
 *		An HTTP load generator that checks every answer.
 *
 * It shares the processors with the server, so a call costs it one write, one
 * read and no allocation.  It reaches only loopback ports and Unix sockets.
 *
 *	-p PORT or -u PATH	where to connect; -s adds TLS
 *	-c CLIENTS			connections, each with one call in flight
 *	-w SECONDS			lead-in, which is not measured
 *	-t SECONDS			when to stop; -n CALLS may stop it sooner
 *	-h TEXT, -b TEXT	the request's head and body
 *	-e TEXT				what every reply must contain; may be repeated
 *	-a STATUS			a status to count as refused instead
 *	-r MAX				the largest value of <<n>>
 *	-k FILE				the values of <<key>>, one a line
 *
 * In a TEXT, <<n>> is the call's random number and <<n+9>> nine more,
 *<<serial>> counts calls, <<key>> is a random key and <<length>> the body's
 *size.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#include <openssl/ssl.h>

constexpr int MAX_TEXT = 65536;
constexpr int MAX_EXPECTED = 8;
constexpr int MAX_EVENTS = 64;
constexpr int READ_SIZE = 262144;
constexpr int PATIENCE_MS = 60000;

typedef struct Client
{
	int fd;
	SSL *ssl;
	long n;
	long serial;
	double sent_at;

	char *reply; /* chunks are joined in place */
	size_t size;
	size_t used;
	size_t head_size; /* 0 until the head is in */
	size_t end;		  /* of the body; if chunked, of what is joined */
	size_t next_chunk;
	bool chunked;
	bool closing;
} Client;

static struct
{
	int port;
	const char *path;
	SSL_CTX *tls;
	int clients;
	double lead_in;
	double seconds;
	long calls;
	const char *head;
	const char *body;
	const char *expected[MAX_EXPECTED];
	int expected_count;
	long refusal;
	long range;
	char **keys;
	long key_count;
} options = {.clients = 1, .seconds = 1, .calls = -1, .range = 1};

static int poller;
static long sent;
static long refused;

static double
now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

static void *
resize(void *memory, size_t size)
{
	void *moved = realloc(memory, size);

	if (moved == NULL)
		errx(1, "out of memory");
	return moved;
}

static char *
put_number(char *out, long number)
{
	if (number >= 10)
		out = put_number(out, number / 10);
	*out = (char) ('0' + number % 10);
	return out + 1;
}

/* Fill in a TEXT and return the end of the result. */
static char *
expand(char *out, const char *text, const Client *client, long length)
{
	const char *mark;

	while ((mark = strstr(text, "<<")) != NULL)
	{
		out = mempcpy(out, text, mark - text);
		if (mark[2] == 'n')
			out = put_number(out, client->n + strtol(mark + 3, NULL, 10));
		else if (mark[2] == 's')
			out = put_number(out, client->serial);
		else if (mark[2] == 'l')
			out = put_number(out, length);
		else if (mark[2] == 'k' && options.key_count > 0)
			out = stpcpy(out, options.keys[random() % options.key_count]);
		else
			errx(1, "cannot fill in %.12s", mark);
		text = strchr(mark, '>') + 2;
	}
	return stpcpy(out, text);
}

static void
open_connection(Client *client)
{
	struct sockaddr_un local = {.sun_family = AF_UNIX};
	struct sockaddr_in loopback = {.sin_family = AF_INET,
								   .sin_port = htons(options.port),
								   .sin_addr = {htonl(INADDR_LOOPBACK)}};
	struct epoll_event event = {.events = EPOLLIN, .data.ptr = client};
	int on = 1;
	int failed;

	client->fd = socket(options.path ? AF_UNIX : AF_INET, SOCK_STREAM, 0);
	if (client->fd < 0)
		err(1, "could not create a socket");
	if (options.path)
	{
		snprintf(local.sun_path, sizeof(local.sun_path), "%s", options.path);
		failed = connect(client->fd, (void *) &local, sizeof(local));
	}
	else
	{
		setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
		failed = connect(client->fd, (void *) &loopback, sizeof(loopback));
	}
	if (failed)
		err(1, "could not connect");
	if (options.tls)
	{
		client->ssl = SSL_new(options.tls);
		SSL_set_fd(client->ssl, client->fd);
		if (SSL_connect(client->ssl) != 1)
			errx(1, "the TLS handshake failed");
	}
	fcntl(client->fd, F_SETFL, O_NONBLOCK);
	epoll_ctl(poller, EPOLL_CTL_ADD, client->fd, &event);
}

static void
send_call(Client *client)
{
	static char body[2 * MAX_TEXT];
	static char request[4 * MAX_TEXT];
	long length;
	char *end;

	if (client->closing)
	{
		SSL_free(client->ssl);
		close(client->fd);
		open_connection(client);
	}
	client->n = 1 + random() % options.range;
	client->serial = ++sent;
	client->used = client->head_size = 0;
	length = expand(body, options.body, client, 0) - body;
	end = mempcpy(expand(request, options.head, client, length), body, length);
	length = end - request;

	client->sent_at = now();
	if ((client->ssl ? SSL_write(client->ssl, request, (int) length)
					 : write(client->fd, request, length)) != length)
		err(1, "could not send a request");
}

static void
receive(Client *client)
{
	do
	{
		char *space;
		ssize_t count;

		if (client->size - client->used <= READ_SIZE)
		{
			client->size = 2 * (client->size + READ_SIZE);
			client->reply = resize(client->reply, client->size);
		}
		space = client->reply + client->used;
		errno = 0;
		count = client->ssl ? SSL_read(client->ssl, space, READ_SIZE)
							: read(client->fd, space, READ_SIZE);
		if (count <= 0 && errno != EAGAIN)
			errx(1, "the server closed a connection");
		if (count <= 0)
			break;
		client->used += count;
	} while (client->ssl && SSL_has_pending(client->ssl));
	client->reply[client->used] = '\0';
}

static bool
parse_head(Client *client)
{
	char *end = strstr(client->reply, "\r\n\r\n");

	if (end == NULL)
		return false;
	client->head_size = end + 4 - client->reply;
	client->end = client->next_chunk = client->head_size;
	client->chunked = client->closing = false;
	for (char *line = client->reply; line < end; line = strchr(line, '\n') + 1)
	{
		if (strncasecmp(line, "content-length:", 15) == 0)
			client->end += strtoul(line + 15, NULL, 10);
		else if (strncasecmp(line, "transfer-encoding: chunked", 26) == 0)
			client->chunked = true;
		else if (strncasecmp(line, "connection: close", 17) == 0)
			client->closing = true;
	}
	return true;
}

static bool
reply_is_whole(Client *client)
{
	if (client->head_size == 0 && !parse_head(client))
		return false;
	while (client->chunked)
	{
		char *line = client->reply + client->next_chunk;
		char *data = strchr(line, '\n');
		size_t size = strtoul(line, NULL, 16);

		if (data == NULL)
			return false;
		data++;
		if (data + size + 2 > client->reply + client->used)
			return false;
		if (size == 0)
			break;
		memmove(client->reply + client->end, data, size);
		client->end += size;
		client->next_chunk = data + size + 2 - client->reply;
	}
	return client->used >= client->end;
}

static void
check_reply(Client *client)
{
	static char text[2 * MAX_TEXT];

	if (strtol(client->reply + strlen("HTTP/1.1"), NULL, 10) == options.refusal)
	{
		refused++;
		return;
	}
	client->reply[client->end] = '\0';
	for (int i = 0; i < options.expected_count; i++)
	{
		expand(text, options.expected[i], client, 0);
		if (strstr(client->reply + client->head_size, text) == NULL)
			errx(1, "this reply lacks \"%s\":\n%.900s", text, client->reply);
	}
}

static void
read_keys(const char *path)
{
	FILE *file = fopen(path, "r");
	char *key;

	if (file == NULL)
		err(1, "could not open %s", path);
	while (fscanf(file, "%ms", &key) == 1)
	{
		options.keys =
			resize(options.keys, (options.key_count + 1) * sizeof(char *));
		options.keys[options.key_count++] = key;
	}
	fclose(file);
}

static void
parse_options(int argc, char **argv)
{
	int option;

	while ((option = getopt(argc, argv, "p:u:sc:w:t:n:h:b:e:a:r:k:")) != -1)
	{
		if (option == 's')
			options.tls = SSL_CTX_new(TLS_client_method());
		else if (option == '?' || strlen(optarg) > MAX_TEXT)
			errx(1, "bad option");
		else if (option == 'p')
			options.port = (int) strtol(optarg, NULL, 10);
		else if (option == 'u')
			options.path = optarg;
		else if (option == 'c')
			options.clients = (int) strtol(optarg, NULL, 10);
		else if (option == 'w')
			options.lead_in = strtod(optarg, NULL);
		else if (option == 't')
			options.seconds = strtod(optarg, NULL);
		else if (option == 'n')
			options.calls = strtol(optarg, NULL, 10);
		else if (option == 'h')
			options.head = optarg;
		else if (option == 'b')
			options.body = optarg;
		else if (option == 'a')
			options.refusal = strtol(optarg, NULL, 10);
		else if (option == 'r')
			options.range = strtol(optarg, NULL, 10);
		else if (option == 'k')
			read_keys(optarg);
		else if (options.expected_count < MAX_EXPECTED)
			options.expected[options.expected_count++] = optarg;
		else
			errx(1, "too many -e");
	}
	if (!options.head || !options.body || options.expected_count == 0 ||
		options.clients < 1)
		errx(1, "-h, -b and -e are required");
	if (options.tls)
		SSL_CTX_set_read_ahead(options.tls, 1);
}

static int
compare_latencies(const void *a, const void *b)
{
	return (*(float *) a > *(float *) b) - (*(float *) a < *(float *) b);
}

int
main(int argc, char **argv)
{
	Client *clients;
	float *latencies = NULL;
	long measured = 0;
	long answered = 0;
	double start;
	double first_sent_at = 0;
	double time = 0;
	int count;

	parse_options(argc, argv);
	signal(SIGPIPE, SIG_IGN);
	srandom(getpid());
	poller = epoll_create1(0);
	count = options.clients;
	clients = resize(NULL, count * sizeof(Client));
	memset(clients, 0, count * sizeof(Client));
	for (int i = 0; i < count; i++)
		open_connection(&clients[i]);

	start = now() + options.lead_in;
	for (int i = 0; i < count && sent != options.calls; i++)
		send_call(&clients[i]);
	while (answered < sent)
	{
		struct epoll_event events[MAX_EVENTS];
		int count = epoll_wait(poller, events, MAX_EVENTS, PATIENCE_MS);

		if (count == 0)
			errx(1, "the server does not answer");
		for (int i = 0; i < count; i++)
		{
			Client *client = events[i].data.ptr;

			receive(client);
			if (!reply_is_whole(client))
				continue;
			check_reply(client);
			answered++;
			time = now();
			if (client->sent_at >= start)
			{
				if ((measured & (measured + 1)) == 0)
					latencies =
						resize(latencies, (2 * measured + 1) * sizeof(float));
				latencies[measured++] = (float) (time - client->sent_at);
				if (first_sent_at == 0 || client->sent_at < first_sent_at)
					first_sent_at = client->sent_at;
			}
			if (sent != options.calls &&
				(time < start + options.seconds || measured == 0))
				send_call(client);
			else
				close(client->fd);
		}
	}
	if (measured == 0)
		errx(1, "no call was measured");

	qsort(latencies, measured, sizeof(float), compare_latencies);
	printf("{\"calls\":%ld,\"refused\":%ld,\"rate\":%g,\"p50\":%g,\"p99\":%g,"
		   "\"bytes\":%zu}\n",
		   answered, refused, (double) measured / (time - first_sent_at),
		   latencies[measured / 2] * 1e3, latencies[measured * 99 / 100] * 1e3,
		   clients[0].end - clients[0].head_size);
	free(latencies);
	free(clients);
	return 0;
}
