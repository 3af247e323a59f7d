/*
 * entity.c
 *		Tables, views and routines as the record tools show them to a key.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "policy/access.h"
#include "tools/discovery/names.h"
#include "tools/records/entity.h"
#include "tools/records/result.h"
#include "tools/records/routine.h"

#define SPACES " \t\r\n\f\v"

static McpField *
field_of_column(const McpEntity *entity, const char *column)
{
	for (int i = 0; i < entity->nfields; i++)
		if (strcmp(entity->fields[i].column->name, column) == 0)
			return &entity->fields[i];
	return NULL;
}

static void
apply_aliases(McpEntity *entity)
{
	ListCell *column;
	ListCell *alias;

	forboth(column, entity->settings->aliased_columns, alias,
			entity->settings->aliases)
	{
		McpField *field = field_of_column(entity, lfirst(column));
		const McpField *namesake = field_of_column(entity, lfirst(alias));

		/* A column added or renamed since keeps its own name to itself. */
		if (namesake != NULL)
		{
			ListCell *other;

			foreach(other, entity->settings->aliased_columns)
				if (strcmp(lfirst(other), lfirst(alias)) == 0)
					namesake = NULL;
		}
		if (field != NULL && namesake == NULL)
			field->name = lfirst(alias);
	}
}

static void
init_field(McpField *field, const McpColumn *column)
{
	field->name = column->name;
	field->sql = quote_identifier(column->name);
	field->type = getBaseType(column->type);
	field->compared = field->sql;
	field->column = column;

	/* What is declared for anyenum does not take a domain over one. */
	if (field->type != column->type && type_is_enum(field->type))
		field->compared = psprintf("%s::%s", field->sql,
								   format_type_be_qualified(field->type));
}

static McpEntity *
make_table_entity(const McpTableDetail *detail)
{
	McpEntity *entity;

	if (detail == NULL)
		return NULL;
	entity = palloc(sizeof(McpEntity));
	entity->detail = detail;
	entity->settings = mcp_relation_settings(detail->table.oid);
	entity->nfields = detail->ncolumns;
	entity->fields = palloc(detail->ncolumns * sizeof(McpField));
	for (int i = 0; i < detail->ncolumns; i++)
		init_field(&entity->fields[i], &detail->columns[i]);
	if (entity->settings != NULL)
		apply_aliases(entity);
	return entity;
}

McpEntity *
mcp_entity_of_table(const McpKey *key, Oid relation)
{
	return make_table_entity(mcp_catalog_table(key, relation));
}

static bool
is_visible(const McpKey *key, const McpEntitySettings *settings)
{
	if (settings->is_routine)
		return settings->exposed && mcp_routine_permitted(key, settings);
	return mcp_table_visible(&key->rules, settings->oid);
}

McpEntity *
mcp_entity_of_settings(const McpKey *key, const McpEntitySettings *settings)
{
	McpEntity *entity;

	if (!settings->is_routine)
		return mcp_entity_of_table(key, settings->oid);
	if (!is_visible(key, settings))
		return NULL;
	entity = palloc0(sizeof(McpEntity));
	entity->settings = settings;
	return entity;
}

/* Unlike in SQL, capitals and keywords need no quotes. */
static const char *
name_part(const char *name)
{
	if (strpbrk(name, ".,\"") != NULL || strchr(SPACES, name[0]) != NULL ||
		strchr(SPACES, name[strlen(name) - 1]) != NULL)
		return quote_identifier(name);
	return name;
}

const char *
mcp_entity_name(const McpKey *key, const McpEntity *entity)
{
	const McpTable *table;
	const McpEntitySettings *namesake;
	const char *name;

	if (entity->settings != NULL && entity->settings->name != NULL)
		return entity->settings->name;

	table = &entity->detail->table;
	name = name_part(table->name);
	namesake = mcp_settings_by_name(name);
	if (RelnameGetRelid(table->name) == table->oid &&
		(namesake == NULL || !is_visible(key, namesake)))
		return name;
	return psprintf("%s.%s", name_part(table->schema), name);
}

/* A name as mcp_entity_name() gives it, found without listing any table. */
static McpEntity *
find_exactly(const McpKey *key, const char *name)
{
	const McpEntitySettings *settings = mcp_settings_by_name(name);
	McpEntity *entity = settings ? mcp_entity_of_settings(key, settings) : NULL;
	Oid relation = InvalidOid;
	List *parts;

	if (entity != NULL)
		return entity;
	parts = mcp_name_split(name);
	if (parts == NIL || strlen(linitial(parts)) >= NAMEDATALEN ||
		strlen(llast(parts)) >= NAMEDATALEN)
		return NULL;
	if (list_length(parts) == 1)
		relation = RelnameGetRelid(linitial(parts));
	else if (list_length(parts) == 2)
		relation = get_relname_relid(lsecond(parts),
									 get_namespace_oid(linitial(parts), true));
	return OidIsValid(relation) ? mcp_entity_of_table(key, relation) : NULL;
}

static List *
named_candidates(const McpKey *key)
{
	List *candidates = NIL;
	ListCell *cell;

	foreach(cell, mcp_named_settings())
	{
		const McpEntitySettings *settings = lfirst(cell);

		if (is_visible(key, settings))
			candidates =
				mcp_candidate(candidates, settings->name, NULL, settings);
	}
	return candidates;
}

McpEntity *
mcp_entity_find(const McpKey *key, const char *name)
{
	McpEntity *entity = find_exactly(key, name);
	const McpEntitySettings *named;
	List *candidates;
	char *table_hint = NULL;
	char *hint;

	if (entity != NULL)
		return entity;

	candidates = named_candidates(key);
	named = mcp_name_resolve(candidates, name);
	entity =
		make_table_entity(mcp_catalog_find_table(key, NULL, name, &table_hint));
	if (named != NULL && entity == NULL)
		entity = mcp_entity_of_settings(key, named);
	else if (named != NULL && entity->settings != named)
		ereport(ERROR, (errcode(ERRCODE_MCP_ENTITY_NOT_FOUND),
						errmsg("entity \"%s\" is ambiguous", name),
						errhint("Did you mean %s or %s?", named->name,
								mcp_entity_name(key, entity))));
	if (entity != NULL)
		return entity;

	hint = mcp_name_hint(candidates, name);
	if (hint == NULL)
		hint = table_hint;
	ereport(
		ERROR,
		(errcode(ERRCODE_MCP_ENTITY_NOT_FOUND),
		 errmsg("there is no entity \"%s\"", mcp_shown(name)),
		 errhint("%s", hint ? hint : "Call describe_entities for the names.")));
}

static List *
declared_key(const McpEntity *entity)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, entity->settings ? entity->settings->key_columns : NIL)
	{
		McpField *field = field_of_column(entity, lfirst(cell));

		if (field == NULL || !field->column->readable || field->column->masked)
			return NIL;
		fields = lappend(fields, field);
	}
	return fields;
}

List *
mcp_entity_keys(const McpEntity *entity, bool total)
{
	const McpTableDetail *detail = entity->detail;
	List *declared = declared_key(entity);
	List *keys = declared ? list_make1(declared) : NIL;
	ListCell *cell;

	if (total && detail->inherited)
		return keys;
	foreach(cell, detail->keys)
	{
		const McpUniqueKey *key = lfirst(cell);
		List *fields = NIL;

		if (!key->readable || (total && !key->not_null))
			continue;
		for (int i = 0; i < key->ncolumns; i++)
			fields = list_append_unique_ptr(
				fields, &entity->fields[key->columns[i] - detail->columns]);
		keys = lappend(keys, fields);
	}
	return keys;
}

McpField *
mcp_field_named(const McpEntity *entity, const char *name)
{
	for (int i = 0; i < entity->nfields; i++)
		if (strcmp(entity->fields[i].name, name) == 0)
			return &entity->fields[i];
	return NULL;
}

McpField *
mcp_field_find(const McpEntity *entity, const char *name)
{
	McpField *field = mcp_field_named(entity, name);
	List *candidates = NIL;
	char *hint;

	CHECK_FOR_INTERRUPTS();
	if (field != NULL)
		return field;

	for (int i = 0; i < entity->nfields; i++)
		candidates = mcp_candidate(candidates, entity->fields[i].name, NULL,
								   &entity->fields[i]);
	field = unconstify(void *, mcp_name_resolve(candidates, name));

	/* The other tools print a column's own name. */
	if (field == NULL)
		field = field_of_column(entity, name);
	if (field != NULL)
	{
		list_free_deep(candidates);
		return field;
	}

	hint = mcp_name_hint(candidates, name);
	ereport(ERROR,
			(errcode(ERRCODE_MCP_FIELD_NOT_FOUND),
			 errmsg("there is no field \"%s\"", mcp_shown(name)),
			 errhint("%s",
					 hint ? hint : "Call describe_entities for the fields.")));
}

McpField *
mcp_field_find_readable(const McpEntity *entity, const char *name)
{
	McpField *field = mcp_field_find(entity, name);

	if (!field->column->readable)
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to read field \"%s\"",
							   field->name)));
	return field;
}

List *
mcp_readable_fields(const McpEntity *entity)
{
	List *fields = NIL;

	for (int i = 0; i < entity->nfields; i++)
		if (entity->fields[i].column->readable)
			fields = lappend(fields, &entity->fields[i]);
	return fields;
}

char *
mcp_field_names(const List *fields)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach(cell, fields)
		appendStringInfo(&names, names.len > 0 ? ", %s" : "%s",
						 ((const McpField *) lfirst(cell))->name);
	return names.data;
}
