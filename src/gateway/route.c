/*
 * route.c
 *		Deciding whether a request may be served, and by what.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "base/credential.h"
#include "gateway/exchange.h"
#include "gateway/metrics.h"
#include "gateway/oauth.h"
#include "gateway/route.h"
#include "gateway/settings.h"
#include "gateway/subscription.h"
#include "pool/pool.h"

#define ENDPOINT_METHODS "POST, GET, DELETE, OPTIONS"

#define REQUEST_HEADERS                                                        \
	"Authorization, Content-Type, MCP-Protocol-Version, Mcp-Method, "          \
	"Mcp-Name, Mcp-Session-Id, Last-Event-ID, X-MCP-Server-Key, X-MS-API-ROLE"

/* The settings, parsed. */
typedef struct Rules
{
	const char *path;
	McpUrl public_url; /* all NULL unless it is set */
	List *hosts;
	List *origins;
} Rules;

static Rules rules;

void
mcp_route_configure(void)
{
	static MemoryContext context;
	MemoryContext fresh = AllocSetContextCreate(
		CurrentMemoryContext, "mcpsql routes", ALLOCSET_SMALL_SIZES);
	MemoryContext previous = MemoryContextSwitchTo(fresh);
	Rules parsed = {.path = mcp_endpoint_path(),
					.hosts = mcp_setting_items(mcp_allowed_hosts),
					.origins = mcp_setting_items(mcp_allowed_origins)};
	ListCell *cell;

	foreach(cell, parsed.origins)
		if (strcmp(lfirst(cell), "*") != 0)
			lfirst(cell) = mcp_origin_normalize(lfirst(cell));
	if (mcp_public_url[0] != '\0')
	{
		parsed.public_url = mcp_endpoint_url(NULL);
		parsed.hosts = lappend(parsed.hosts, parsed.public_url.host);
	}

	MemoryContextSwitchTo(previous);
	MemoryContextSetParent(fresh, TopMemoryContext);
	if (context != NULL)
		MemoryContextDelete(context);
	context = fresh;
	rules = parsed;
}

static inline bool
has_method(const McpRequest *request, const char *method)
{
	return strcmp(request->method, method) == 0;
}

static void
refuse_method(McpRequest *request, const char *allowed)
{
	mcp_reply_header(request, "Allow", allowed);
	mcp_http_refuse(request, 405,
					psprintf("The methods here are %s.", allowed));
}

/* A page whose name was pointed at us still sends that name. */
static bool
check_host(McpRequest *request)
{
	const char *header = request->headers[MCP_HEADER_HOST];
	const char *host = header != NULL ? mcp_authority_host(header) : NULL;
	ListCell *cell;

	if (host == NULL)
	{
		mcp_http_refuse(request, 400,
						"The Host header is missing or malformed.");
		return false;
	}
	if (mcp_host_is_loopback(host))
		return true;
	foreach(cell, rules.hosts)
		if (mcp_host_matches(host, lfirst(cell)))
			return true;
	mcp_http_refuse(
		request, 403,
		psprintf("Host \"%s\" is not in mcpsql.allowed_hosts.", host));
	return false;
}

static bool
origin_is_listed(const char *origin)
{
	ListCell *cell;

	foreach(cell, rules.origins)
		if (strcmp(lfirst(cell), "*") == 0 || strcmp(lfirst(cell), origin) == 0)
			return true;
	return false;
}

static bool
origin_is_ours(const char *origin)
{
	McpUrl url;

	return mcp_url_parse(origin, &url) &&
		   (mcp_host_is_loopback(url.host) ||
			(rules.public_url.origin != NULL &&
			 strcmp(url.origin, rules.public_url.origin) == 0));
}

static void
allow_cross_origin(McpRequest *request, const char *origin)
{
	mcp_reply_header(request, "Access-Control-Allow-Origin", origin);
	mcp_reply_header(request, "Vary", "Origin");
	if (has_method(request, "OPTIONS"))
	{
		mcp_reply_header(request, "Access-Control-Allow-Methods",
						 ENDPOINT_METHODS);
		mcp_reply_header(request, "Access-Control-Allow-Headers",
						 REQUEST_HEADERS);
		mcp_reply_header(request, "Access-Control-Max-Age", "600");
	}
	else
		mcp_reply_header(request, "Access-Control-Expose-Headers",
						 "Mcp-Session-Id, WWW-Authenticate, Retry-After");
}

/* Only a listed origin gets the headers that let another site's page in. */
static bool
check_origin(McpRequest *request)
{
	const char *header = request->headers[MCP_HEADER_ORIGIN];
	const char *origin;

	if (header == NULL)
		return true;
	origin = mcp_origin_normalize(header);
	if (origin != NULL && origin_is_listed(origin))
		allow_cross_origin(request, origin);
	else if (origin == NULL || !origin_is_ours(origin))
	{
		mcp_http_refuse(
			request, 403,
			psprintf("Origin \"%s\" is not in mcpsql.allowed_origins.",
					 header));
		return false;
	}
	return true;
}

/* Is the path "base", or "base/<database>"?  Then find that database. */
static bool
match_path(const char *path, const char *base, McpCaller *caller)
{
	size_t len = strlen(base);

	if (strncmp(path, base, len) != 0 ||
		(path[len] != '\0' && path[len] != '/'))
		return false;
	if (path[len] == '\0')
		return true;
	if (strchr(path + len + 1, '/') != NULL)
		return false;
	caller->path_database = mcp_percent_decode(path + len + 1);
	if (caller->path_database == NULL)
		return false;
	caller->database = mcp_pool_find_database(caller->path_database);
	return true;
}

static void
identify(const McpRequest *request, McpCaller *caller)
{
	const char *session = request->headers[MCP_HEADER_SESSION];
	NameData hint;

	caller->credential = mcp_request_credential(request);
	caller->role = request->headers[MCP_HEADER_ROLE];
	if (caller->path_database == NULL && caller->credential != NULL &&
		mcp_credential_database(caller->credential, &hint))
		caller->database = mcp_pool_find_database(NameStr(hint));
	caller->has_session = session != NULL;
	if (session != NULL)
		mcp_session_read(session, &caller->session);
}

static void
serve_endpoint(McpRequest *request, McpCaller *caller)
{
	McpEnvelope envelope = {request->headers[MCP_HEADER_VERSION],
							request->headers[MCP_HEADER_METHOD],
							request->headers[MCP_HEADER_NAME]};
	McpError error = {};

	identify(request, caller);
	envelope.session_revision = caller->session.revision;

	if (has_method(request, "POST"))
	{
		if (mcp_request_has_json(request))
			mcp_exchange_post(request, caller, &envelope);
		else
			mcp_http_refuse(request, 415, "Content-Type must be " MCP_JSON ".");
	}
	else if (mcp_revision_is_modern(mcp_envelope_revision(&envelope, &error)))
		refuse_method(request, "POST, OPTIONS");
	else if (error.code != MCP_ERROR_NONE)
		mcp_http_refuse(request, error.status, error.message);
	else if (has_method(request, "GET"))
		mcp_subscription_start(request, caller, NULL);
	else if (has_method(request, "DELETE"))
		mcp_exchange_delete(request, caller);
	else
		refuse_method(request, ENDPOINT_METHODS);
}

/* A proxy may serve the endpoint under another path than ours. */
static bool
is_metadata_path(const char *path, McpCaller *caller)
{
	if (strncmp(path, MCP_METADATA_PATH, strlen(MCP_METADATA_PATH)) != 0)
		return false;
	path += strlen(MCP_METADATA_PATH);
	return (rules.public_url.path != NULL &&
			match_path(path, rules.public_url.path, caller)) ||
		   match_path(path, rules.path, caller);
}

/* Monitors call by address, and learn nothing that a web page could misuse. */
static bool
serve_monitor(McpRequest *request, const char *path)
{
	if (!has_method(request, "GET") && !has_method(request, "HEAD") &&
		!has_method(request, "OPTIONS"))
		return false;
	if (strcmp(path, "/healthz") == 0)
		mcp_serve_health(request);
	else if (strcmp(path, "/metrics") == 0)
		mcp_serve_metrics(request);
	else
		return false;
	return true;
}

void
mcp_route(McpRequest *request)
{
	const char *path = mcp_path_trimmed(request->path);
	McpCaller caller = {};

	if (!mcp_enabled)
	{
		mcp_http_refuse(request, 503, MCP_CLOSING);
		return;
	}
	if (serve_monitor(request, path) || !check_host(request) ||
		!check_origin(request))
		return;

	if (request->fault != NULL)
		mcp_http_refuse(request, request->fault_status, request->fault);
	else if (has_method(request, "OPTIONS"))
	{
		mcp_reply_header(request, "Allow", ENDPOINT_METHODS);
		mcp_http_respond(request, 204, NULL, &(McpBytes) {"", 0}, 1);
	}
	else if (has_method(request, "GET") && is_metadata_path(path, &caller))
		mcp_oauth_metadata(request, &caller);
	else if (match_path(path, rules.path, &caller))
		serve_endpoint(request, &caller);
	else
		mcp_http_refuse(request, 404,
						psprintf("The MCP endpoint is at %s.", mcp_path));
}
