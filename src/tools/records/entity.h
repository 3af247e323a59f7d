/*
 * entity.h
 *		Tables, views and routines as the record tools show them to a key.
 *
 * Everything here needs the sandbox, whose search path gives the names.
 */
#ifndef MCP_TOOLS_RECORDS_ENTITY_H
#define MCP_TOOLS_RECORDS_ENTITY_H

#include "tools/discovery/catalog.h"
#include "tools/records/settings.h"

/* A column on which the role has some right. */
typedef struct McpField
{
	const char *name; /* its alias, if it has one */
	const char *sql;
	Oid type;			  /* beneath any domain */
	const char *compared; /* "sql", as operators and aggregates accept it */
	const McpColumn *column;
} McpField;

typedef struct McpEntity
{
	const McpTableDetail *detail;	   /* NULL for a routine */
	const McpEntitySettings *settings; /* may be NULL for a table */
	McpField *fields;
	int nfields;
} McpEntity;

/* The entity that a model means by "name"; or throws EntityNotFound. */
extern McpEntity *mcp_entity_find(const McpKey *key, const char *name);

/* NULL if the key cannot see it. */
extern McpEntity *mcp_entity_of_table(const McpKey *key, Oid relation);
extern McpEntity *mcp_entity_of_settings(const McpKey *key,
										 const McpEntitySettings *settings);

/* The name by which it is listed. */
extern const char *mcp_entity_name(const McpKey *key, const McpEntity *entity);

/*
 * The ways to pick one row, best first.  Each is a list of McpField that are
 * readable.  With "total", only those that give every row a place of its own.
 */
extern List *mcp_entity_keys(const McpEntity *entity, bool total);

/* The field with exactly this name, or NULL. */
extern McpField *mcp_field_named(const McpEntity *entity, const char *name);

/* The field that a model means by "name"; or throws FieldNotFound. */
extern McpField *mcp_field_find(const McpEntity *entity, const char *name);

/* Likewise, and throws PermissionDenied unless it is readable. */
extern McpField *mcp_field_find_readable(const McpEntity *entity,
										 const char *name);

/* A list of all the readable McpFields. */
extern List *mcp_readable_fields(const McpEntity *entity);

/* The names of a list of McpField, joined by commas; palloc'd. */
extern char *mcp_field_names(const List *fields);

#endif
