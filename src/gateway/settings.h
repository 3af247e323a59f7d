/*
 * settings.h
 *		The gateway's settings.
 */
#ifndef MCP_GATEWAY_SETTINGS_H
#define MCP_GATEWAY_SETTINGS_H

#include "nodes/pg_list.h"

#include "protocol/url.h"

extern char *mcp_listen_addresses;
extern int mcp_port;
extern char *mcp_path;
extern char *mcp_unix_socket;
extern char *mcp_ssl_cert_file;
extern char *mcp_ssl_key_file;
extern bool mcp_allow_plaintext;
extern char *mcp_public_url;
extern char *mcp_allowed_hosts;
extern char *mcp_allowed_origins;
extern int mcp_max_request_size; /* bytes */
extern int mcp_client_timeout;	 /* milliseconds */
extern int mcp_approval_timeout; /* milliseconds */
extern char *mcp_metrics_token;

extern void mcp_define_gateway_settings(void);

/* The items of a list setting, palloc'd and in lower case. */
extern List *mcp_setting_items(const char *value);

/* mcpsql.path without a final slash, palloc'd. */
extern char *mcp_endpoint_path(void);

static inline bool
mcp_tls_wanted(void)
{
	return mcp_ssl_cert_file[0] != '\0' || mcp_ssl_key_file[0] != '\0';
}

/*
 * Where clients find the endpoint: mcpsql.public_url if it is set.  Otherwise
 * the URL has this host and port, or with NULL those that we listen on.
 */
extern McpUrl mcp_endpoint_url(const char *authority);

#endif
