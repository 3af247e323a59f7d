/*
 * url.h
 *		The parts of URLs, hosts and origins that the gateway looks at.
 */
#ifndef MCP_PROTOCOL_URL_H
#define MCP_PROTOCOL_URL_H

/* Results are palloc'd. */

extern char *mcp_lower_copy(const char *text, size_t len);

/* The host of "host" or "host:port", in lower case; NULL if malformed. */
extern char *mcp_authority_host(const char *authority);

typedef struct McpUrl
{
	char *origin; /* in lower case, and without a default port */
	char *host;
	char *path; /* without a final slash, so possibly empty */
} McpUrl;

/* False unless it is an http or https URL with no user, query or fragment. */
[[nodiscard]] extern bool mcp_url_parse(const char *text, McpUrl *url);

/* An origin as a browser writes it; NULL if the text is none. */
extern char *mcp_origin_normalize(const char *text);

/* A path without its final slashes. */
extern char *mcp_path_trimmed(const char *path);

/* Is it "/" and then only characters that a path needs no escapes for? */
extern bool mcp_url_path_valid(const char *path);

extern bool mcp_host_is_loopback(const char *host);

/* A pattern is a host, "*.example.com" or "*". */
extern bool mcp_host_matches(const char *host, const char *pattern);

/* One segment of a path.  Decoding gives NULL for a bad escape or %00. */
extern char *mcp_percent_encode(const char *text);
extern char *mcp_percent_decode(const char *text);

#endif
