/*
 * input.h
 *		The record tools' lists and objects, as models really send them.
 *
 * JSON null and a blank string count as absent.  Anything else that does not
 * fit is an ERRCODE_INVALID_PARAMETER_VALUE.
 */
#ifndef MCP_TOOLS_RECORDS_INPUT_H
#define MCP_TOOLS_RECORDS_INPUT_H

#include "sandbox/call.h"
#include "tools/document.h"
#include "tools/records/entity.h"

/*
 * The argument "entity", which must be a routine, or must not.  Also gives the
 * audit the arguments as the call's statement.
 */
extern McpEntity *mcp_input_entity(McpCall *call, bool routine);

/* An optional string, or NULL. */
extern char *mcp_input_text(const McpCall *call, const char *name);

/* An object, which may come inside a string; or NULL. */
extern const McpJson *mcp_input_object(const McpCall *call, const char *name,
									   bool required);

/*
 * The strings of an array, or of a text with commas.  The exact name of a field
 * of "entity" is not split; nor, if that is NULL, is that of an entity.
 */
extern List *mcp_input_list(const McpCall *call, const char *name,
							const McpEntity *entity);

/* The readable McpFields that such a list names, each once; "*" names all. */
extern List *mcp_input_fields(const McpCall *call, const char *name,
							  const McpEntity *entity);

/*
 * If "text" ends in the word asc or desc, set "descending" and return what
 * stands before it, which may be empty.  Otherwise return "text".
 */
extern const char *mcp_input_direction(const char *text, bool *descending);

#endif
