/*
 * settings.c
 *		The gateway's settings.
 */
#include "postgres.h"

#include <sys/un.h>

#include "utils/guc.h"

#include "gateway/settings.h"

constexpr int MIN_METRICS_TOKEN = 16;

char *mcp_listen_addresses;
int mcp_port = 5480;
char *mcp_path;
char *mcp_unix_socket;
char *mcp_ssl_cert_file;
char *mcp_ssl_key_file;
bool mcp_allow_plaintext = false;
char *mcp_public_url;
char *mcp_allowed_hosts;
char *mcp_allowed_origins;
int mcp_max_request_size = 1024 * 1024;
int mcp_client_timeout = 60 * 1000;
int mcp_approval_timeout = 5 * 60 * 1000;
char *mcp_metrics_token;

/* No item can hold a comma, a space or a quote, so all of them separate. */
List *
mcp_setting_items(const char *value)
{
	static const char separators[] = ", \t\r\n\"";
	List *items = NIL;

	while (*(value += strspn(value, separators)) != '\0')
	{
		size_t len = strcspn(value, separators);

		items = lappend(items, mcp_lower_copy(value, len));
		value += len;
	}
	return items;
}

char *
mcp_endpoint_path(void)
{
	return mcp_path_trimmed(mcp_path);
}

static const char *
own_authority(void)
{
	List *addresses = mcp_setting_items(mcp_listen_addresses);
	const char *host = addresses != NIL ? linitial(addresses) : "*";

	if (strcmp(host, "*") == 0 || strcmp(host, "0.0.0.0") == 0 ||
		strcmp(host, "::") == 0)
		host = "localhost";
	if (strchr(host, ':') != NULL)
		return psprintf("[%s]:%d", host, mcp_port);
	return psprintf("%s:%d", host, mcp_port);
}

McpUrl
mcp_endpoint_url(const char *authority)
{
	McpUrl url;

	if (!mcp_url_parse(mcp_public_url, &url))
	{
		if (authority == NULL)
			authority = own_authority();
		url.origin =
			psprintf("%s://%s", mcp_tls_wanted() ? "https" : "http", authority);
		url.host = mcp_authority_host(authority);
		url.path = "";
	}
	if (url.path[0] == '\0')
		url.path = mcp_endpoint_path();
	return url;
}

static bool
check_path(char **value, void **extra, GucSource source)
{
	if (mcp_url_path_valid(*value))
		return true;
	GUC_check_errdetail(
		"The path must start with a slash, and hold only letters, digits and \"/-._~\".");
	return false;
}

static bool
check_unix_socket(char **value, void **extra, GucSource source)
{
	const size_t limit = sizeof(((struct sockaddr_un *) NULL)->sun_path) - 1;

	if (strlen(*value) <= limit)
		return true;
	GUC_check_errdetail("A socket's path has at most %zu bytes.", limit);
	return false;
}

static bool
check_public_url(char **value, void **extra, GucSource source)
{
	McpUrl url;

	if (**value == '\0' || mcp_url_parse(*value, &url))
		return true;
	GUC_check_errdetail(
		"Give an http or https URL with no user, query or fragment.");
	return false;
}

static bool
check_hosts(char **value, void **extra, GucSource source)
{
	List *items = mcp_setting_items(*value);
	ListCell *cell;

	foreach(cell, items)
	{
		const char *item = lfirst(cell);
		const char *name = strncmp(item, "*.", 2) == 0 ? item + 2 : item;
		const char *host = mcp_authority_host(name);

		if (strcmp(item, "*") != 0 && (host == NULL || strcmp(host, name) != 0))
		{
			GUC_check_errdetail("\"%s\" is not a host name.", item);
			GUC_check_errhint(
				"Give names such as \"db.example.com\" or \"*.example.com\", with no scheme or port.");
			return false;
		}
	}
	return true;
}

static bool
check_origins(char **value, void **extra, GucSource source)
{
	List *items = mcp_setting_items(*value);
	ListCell *cell;

	foreach(cell, items)
	{
		const char *item = lfirst(cell);

		if (strcmp(item, "*") != 0 && mcp_origin_normalize(item) == NULL)
		{
			GUC_check_errdetail("\"%s\" is not an origin.", item);
			GUC_check_errhint(
				"Give origins such as \"https://app.example.com\", with no path.");
			return false;
		}
	}
	return true;
}

static bool
check_metrics_token(char **value, void **extra, GucSource source)
{
	if (**value == '\0' || strlen(*value) >= MIN_METRICS_TOKEN)
		return true;
	/* The usual message would repeat the value. */
	GUC_check_errmsg("\"%s\" must have at least %d characters",
					 "mcpsql.metrics_token", MIN_METRICS_TOKEN);
	return false;
}

static void
define_string(const char *name, const char *description, char **variable,
			  const char *initial, int flags, GucStringCheckHook check)
{
	DefineCustomStringVariable(name, description, NULL, variable, initial,
							   PGC_SIGHUP, flags, check, NULL, NULL);
}

static void
define_int(const char *name, const char *description, int *variable, int min,
		   int max, int flags)
{
	DefineCustomIntVariable(name, description, NULL, variable, *variable, min,
							max, PGC_SIGHUP, flags, NULL, NULL, NULL);
}

void
mcp_define_gateway_settings(void)
{
	define_string("mcpsql.listen_addresses",
				  "Sets the host names or IP addresses to serve MCP on.",
				  &mcp_listen_addresses, "localhost", GUC_LIST_INPUT, NULL);
	define_int("mcpsql.port", "Sets the TCP port to serve MCP on.", &mcp_port,
			   1, 65535, 0);
	define_string("mcpsql.path", "Sets the path of the MCP endpoint.",
				  &mcp_path, "/mcp", 0, check_path);
	define_string("mcpsql.unix_socket",
				  "Sets the path of a Unix socket to serve MCP on.",
				  &mcp_unix_socket, "", GUC_SUPERUSER_ONLY, check_unix_socket);
	define_string("mcpsql.ssl_cert_file",
				  "Sets the location of the TLS certificate chain.",
				  &mcp_ssl_cert_file, "", 0, NULL);
	define_string("mcpsql.ssl_key_file",
				  "Sets the location of the TLS private key.",
				  &mcp_ssl_key_file, "", 0, NULL);
	DefineCustomBoolVariable(
		"mcpsql.allow_plaintext",
		"Allows HTTP without TLS on addresses other than loopback.", NULL,
		&mcp_allow_plaintext, mcp_allow_plaintext, PGC_SIGHUP, 0, NULL, NULL,
		NULL);
	define_string("mcpsql.public_url",
				  "Sets the URL at which clients reach the MCP endpoint.",
				  &mcp_public_url, "", 0, check_public_url);
	define_string("mcpsql.allowed_hosts",
				  "Sets the Host headers to accept besides loopback names.",
				  &mcp_allowed_hosts, "", GUC_LIST_INPUT, check_hosts);
	define_string("mcpsql.allowed_origins",
				  "Sets the origins of the web pages that may make requests.",
				  &mcp_allowed_origins, "", GUC_LIST_INPUT, check_origins);
	define_int("mcpsql.max_request_size",
			   "Sets the maximum size of a request's body.",
			   &mcp_max_request_size, 1024, 256 * 1024 * 1024, GUC_UNIT_BYTE);
	define_int(
		"mcpsql.client_timeout",
		"Sets how long a client may take to send a request or read a reply.",
		&mcp_client_timeout, 100, PG_INT32_MAX / 2, GUC_UNIT_MS);
	define_int("mcpsql.approval_timeout",
			   "Sets how long a client's approval prompt stays valid.",
			   &mcp_approval_timeout, 1, PG_INT32_MAX / 2, GUC_UNIT_MS);
	define_string("mcpsql.metrics_token",
				  "Sets the bearer token that /metrics requires.",
				  &mcp_metrics_token, "", GUC_SUPERUSER_ONLY | GUC_NO_SHOW_ALL,
				  check_metrics_token);
}
