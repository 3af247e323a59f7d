/*
 * connection.h
 *		Clients' sockets: how many there may be, and for how long.
 */
#ifndef MCP_GATEWAY_CONNECTION_H
#define MCP_GATEWAY_CONNECTION_H

#include <netinet/in.h>

#include "lib/ilist.h"

#include "gateway/clock.h"

/* What libmicrohttpd has to do for a connection. */
typedef enum McpPhase
{
	MCP_PHASE_IDLE,		 /* wait for a request */
	MCP_PHASE_MOVING,	 /* read one, or write its reply */
	MCP_PHASE_LINGERING, /* ask us for the reply on every run */
	MCP_PHASE_SUSPENDED, /* nothing */
	MCP_PHASES
} McpPhase;

typedef struct McpConnection
{
	int fd;
	char client_addr[INET6_ADDRSTRLEN]; /* empty on the Unix socket */
	bool proven;						/* it has had a successful reply */
	bool hung_up;						/* the client will send no more */
	bool dropped;						/* we have shut it down */
	bool unread;						/* we refused a body unread */
	bool draining;						/* we only discard that body */

	/* While it is the client's turn. */
	bool timed;
	McpInstant since;
	dlist_node node;

	/* These belong to http.c. */
	struct McpDaemon *daemon;
	struct MHD_Connection *handle;
	struct McpRequest *request;
	McpPhase phase;
	int runs; /* that it has lingered for */
	int status;
	struct MHD_Response *response; /* until libmicrohttpd asks for it */
} McpConnection;

/* Returns a descriptor that is readable when there is something to poll. */
extern int mcp_connections_start(void);

/* Have polls report on a listening socket, until it is closed. */
[[nodiscard]] extern bool mcp_connections_watch(int listener);

/* Report hang-ups.  Returns whether a listening socket has clients waiting. */
extern bool mcp_connections_poll(void (*hung_up)(McpConnection *connection));

/* Drop those past mcpsql.client_timeout.  Returns when the next is due. */
extern McpInstant mcp_connections_expire(void);

/* Drop all whose turn it is. */
extern void mcp_connections_drop_timed(void);

extern int mcp_connection_count(void);
extern int mcp_connection_limit(void);

/* Take an accepted socket in.  NULL if there is no room.  Does not throw. */
extern McpConnection *mcp_connection_admit(int fd, const struct sockaddr *peer);

/* Say whose turn it is.  The client's time starts anew with each of its. */
extern void mcp_connection_await_client(McpConnection *connection);
extern void mcp_connection_await_server(McpConnection *connection);

/* Shut the socket down, so that whoever reads it next closes it. */
extern void mcp_connection_drop(McpConnection *connection);

/* Free a connection whose socket the caller is about to close. */
extern void mcp_connection_forget(McpConnection *connection);

#endif
