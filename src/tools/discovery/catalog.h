/*
 * catalog.h
 *		What a key can see of the database.
 *
 * Everything here needs a transaction, reads only the catalogs, and locks no
 * user's table.  Results are read-only and valid for the current job.
 * Names are raw: not quoted.
 */
#ifndef MCP_TOOLS_DISCOVERY_CATALOG_H
#define MCP_TOOLS_DISCOVERY_CATALOG_H

#include "access/attnum.h"

#include "policy/key.h"

/* A table, view, materialized view or foreign table. */
typedef struct McpTable
{
	Oid oid;
	Oid schema_oid;
	const char *schema;
	const char *name;
	char kind;			 /* RELKIND_* */
	const char *comment; /* COMMENT ON, or NULL */

	/* Display name, description, synonyms and metrics; NULL if none. */
	const char *description;
} McpTable;

/* A schema in which the key sees at least one table. */
typedef struct McpSchema
{
	Oid oid;
	const char *name;
	const McpTable *tables; /* sorted by name */
	int ntables;
} McpSchema;

/*
 * All that is listed to a key, sorted by strcmp().  System schemas are left
 * out, and so is a partition whose parent is listed.
 */
typedef struct McpCatalog
{
	const McpSchema *schemas;
	int nschemas;
	const McpTable *tables; /* by schema, then name */
	int ntables;
} McpCatalog;

/* A column on which the role has at least one of the three rights. */
typedef struct McpColumn
{
	const char *name;
	AttrNumber number;
	Oid type;
	int32 typmod;
	Oid collation;
	const char *type_name;
	bool readable;
	bool insertable;
	bool updatable;
	bool masked; /* the key reads something in place of its values */
	bool not_null;
	bool has_default;
	char identity;		 /* as in pg_attribute */
	char generated;		 /* likewise */
	int key_ordinal;	 /* place in the primary key, from 1; else 0 */
	const char *comment; /* COMMENT ON, or NULL */

	/* Display name, description, synonyms and enum labels; NULL if none. */
	const char *meaning;

	/* The same, followed by the relationships; never NULL. */
	const char *description;
} McpColumn;

/* A valid unique index on plain columns, all visible, with no predicate. */
typedef struct McpUniqueKey
{
	bool primary;
	bool readable; /* every column is, and none is masked */
	bool not_null; /* every column is */
	int ncolumns;
	const McpColumn **columns;
} McpUniqueKey;

typedef struct McpTableDetail
{
	McpTable table;
	const McpColumn *columns; /* in the table's order */
	int ncolumns;
	List *keys;	 /* of McpUniqueKey: the primary key, then narrowest first */
	List *links; /* of McpLink (links.h), from and to this table */

	/* It has had inheritance children, across which "keys" are not unique. */
	bool inherited;
} McpTableDetail;

/*
 * If set, this says which columns are masked for a key.  The answer may depend
 * on the role and on rules->unmasked, and is cached until policy changes.
 */
extern bool (*mcp_column_masked_hook)(const McpRules *rules, Oid relation,
									  AttrNumber column);

/* When not cached, this takes time in proportion to the number of tables. */
extern const McpCatalog *mcp_catalog(const McpKey *key);

/*
 * One table, at a cost that does not depend on how many there are.  NULL if
 * it is gone or the key cannot see it.  Partitions are served too.
 */
extern const McpTableDetail *mcp_catalog_table(const McpKey *key, Oid relation);

/*
 * The planner's idea of the number of rows; negative if there is none, or if
 * row security or missing rights keep the key from counting them.
 */
extern double mcp_catalog_row_estimate(const McpKey *key,
									   const McpTable *table);

/*
 * Find things by a name as models send it (names.h); NULL unless exactly one
 * fits.  If "hint" is not NULL, a miss sets it to a sentence that offers the
 * nearest visible names, or to NULL.
 *
 * With "schema" NULL the table's name may be qualified.  If it is not, the
 * search path is tried first and then every schema.
 */
extern const McpSchema *mcp_catalog_find_schema(const McpKey *key,
												const char *name, char **hint);
extern const McpTableDetail *mcp_catalog_find_table(const McpKey *key,
													const char *schema,
													const char *name,
													char **hint);
extern const McpColumn *mcp_catalog_find_column(const McpTableDetail *table,
												const char *name, char **hint);

#endif
