/*
 * json.h
 *		The only way to include jansson.
 */
#ifndef MCP_BASE_JSON_H
#define MCP_BASE_JSON_H

/*
 * The server exports a function named json_object(), which wins at load time
 * and crashes when called as jansson's.  Write json_pack("{}") instead.
 */
#define json_object mcp_never_call_json_object
#include <jansson.h>
#undef json_object

#endif
