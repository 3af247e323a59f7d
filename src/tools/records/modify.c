/*
 * modify.c
 *		create_record, update_record and delete_record.
 */
#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"

#include "tools/arguments.h"
#include "tools/records/builder.h"
#include "tools/records/input.h"
#include "tools/records/modify.h"
#include "tools/records/records.h"
#include "tools/records/result.h"
#include "tools/value.h"

static const char *const actions[] = {
	[CMD_INSERT] = "create", [CMD_UPDATE] = "update", [CMD_DELETE] = "delete"};

static bool
may_assign(const McpField *field, CmdType command)
{
	return command == CMD_INSERT ? field->column->insertable
								 : field->column->updatable;
}

static bool
has_privilege(const McpKey *key, const McpEntity *entity, CmdType command)
{
	if (command == CMD_DELETE)
		return pg_class_aclcheck(entity->detail->table.oid, key->rules.role,
								 ACL_DELETE) == ACLCHECK_OK;
	for (int i = 0; i < entity->nfields; i++)
		if (may_assign(&entity->fields[i], command))
			return true;
	return false;
}

/* Why no role could run the command, or NULL. */
static const char *
find_obstacle(const McpEntity *entity, CmdType command)
{
	const McpTable *table = &entity->detail->table;

	if (table->kind == RELKIND_FOREIGN_TABLE)
		return "It is a foreign table.";
	if (table->kind == RELKIND_MATVIEW)
		return "It is a materialized view.";
	if (table->kind == RELKIND_VIEW &&
		(relation_is_updatable(table->oid, NIL, true, NULL) & (1 << command)) ==
			0)
		return "It is a view that is not updatable.";
	if (command != CMD_INSERT && mcp_entity_keys(entity, false) == NIL)
		return "It has no readable key. An administrator can add a primary key, or name key_fields with set_entity().";
	return NULL;
}

bool
mcp_entity_allows(const McpKey *key, const McpEntity *entity, CmdType command)
{
	return has_privilege(key, entity, command) &&
		   find_obstacle(entity, command) == NULL;
}

static McpEntity *
find_target(McpCall *call, CmdType command)
{
	McpEntity *entity = mcp_input_entity(call, false);
	const char *obstacle;

	if (!has_privilege(call->key, entity, command))
		mcp_refuse_action(psprintf("%s records of", actions[command]),
						  mcp_entity_name(call->key, entity));
	obstacle = find_obstacle(entity, command);
	if (obstacle != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_MCP_INVALID_ENTITY),
				 errmsg("cannot %s records of entity \"%s\"", actions[command],
						mcp_entity_name(call->key, entity)),
				 errdetail("%s", obstacle)));
	return entity;
}

/* The McpField for each of an object's members. */
static List *
fields_of(const McpEntity *entity, const McpJson *object)
{
	List *fields = NIL;
	ListCell *cell;

	foreach(cell, object->items)
	{
		McpField *field =
			mcp_field_find(entity, ((McpJson *) lfirst(cell))->name);

		if (list_member_ptr(fields, field))
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("field \"%s\" is given twice", field->name)));
		fields = lappend(fields, field);
	}
	return fields;
}

static void
append_assigned(McpBuilder *sql, const McpField *field, const McpJson *value,
				CmdType command)
{
	const McpColumn *column = field->column;

	if (!may_assign(field, command))
		ereport(ERROR,
				(errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				 errmsg("permission denied to set field \"%s\"", field->name)));
	if (column->generated || column->identity == ATTRIBUTE_IDENTITY_ALWAYS)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("cannot set field \"%s\", which is generated",
							   field->name),
						errhint("Leave it out.")));
	mcp_build_param(sql, mcp_value_from_json(value, column->type,
											 column->typmod, field->name));
}

static bool
is_key(const McpEntity *entity, const List *fields)
{
	ListCell *cell;

	foreach(cell, mcp_entity_keys(entity, false))
		if (list_length(lfirst(cell)) == list_length(fields) &&
			list_difference_ptr(fields, lfirst(cell)) == NIL)
			return true;
	return false;
}

/* Append WHERE for the argument "keys", and return its McpFields. */
static List *
append_where(McpBuilder *sql, const McpCall *call, const McpEntity *entity)
{
	const McpJson *keys = mcp_input_object(call, "keys", true);
	List *fields = fields_of(entity, keys);
	ListCell *cell;

	if (!is_key(entity, fields))
		ereport(
			ERROR,
			(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			 errmsg("argument \"keys\" must hold exactly the fields of a key"),
			 errhint(
				 "Give a value for: %s.",
				 mcp_field_names(linitial(mcp_entity_keys(entity, false))))));
	foreach(cell, fields)
	{
		const McpField *field = lfirst(cell);
		int i = foreach_current_index(cell);
		ParamExternData value = mcp_value_from_json(
			list_nth(keys->items, i), field->type, -1, field->name);

		if (value.isnull)
			ereport(ERROR,
					(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					 errmsg("key field \"%s\" cannot be null", field->name)));
		mcp_build_text(sql, i == 0 ? " WHERE " : " AND ");
		mcp_build_text(sql, field->compared);
		mcp_build_text(sql,
					   mcp_comparison(field->type, MCP_FILTER_EQ, field->name));
		mcp_build_param(sql, value);
	}
	return fields;
}

static void
write_record(McpCall *call, McpBuilder *sql, const List *returned,
			 bool must_match)
{
	if (returned != NIL)
		mcp_build_text(sql, " RETURNING ");
	mcp_build_outputs(sql, returned);
	mcp_result_of_write(call,
						&(McpWrite) {.sql = sql->text.data,
									 .params = mcp_build_params(sql),
									 .must_match = must_match},
						true);
}

static void
create_record(McpCall *call)
{
	static const char *const arguments[] = {"entity", "data", NULL};
	const McpEntity *entity;
	const McpJson *data;
	List *fields;
	McpBuilder sql;

	mcp_expect_arguments(call, arguments);
	entity = find_target(call, CMD_INSERT);
	data = mcp_input_object(call, "data", true);
	fields = fields_of(entity, data);

	mcp_build_init(&sql, "INSERT INTO ");
	mcp_build_table(&sql, entity);
	for (int i = 0; i < list_length(fields); i++)
	{
		mcp_build_text(&sql, i == 0 ? " (" : ", ");
		mcp_build_text(&sql, ((McpField *) list_nth(fields, i))->sql);
	}
	for (int i = 0; i < list_length(fields); i++)
	{
		mcp_build_text(&sql, i == 0 ? ") VALUES (" : ", ");
		append_assigned(&sql, list_nth(fields, i), list_nth(data->items, i),
						CMD_INSERT);
	}
	mcp_build_text(&sql, fields ? ")" : " DEFAULT VALUES");
	write_record(call, &sql, mcp_readable_fields(entity), false);
}

static void
update_record(McpCall *call)
{
	static const char *const arguments[] = {"entity", "keys", "fields", NULL};
	const McpEntity *entity;
	const McpJson *values;
	McpBuilder sql;
	ListCell *cell;

	mcp_expect_arguments(call, arguments);
	entity = find_target(call, CMD_UPDATE);
	values = mcp_input_object(call, "fields", true);
	if (values->items == NIL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("argument \"fields\" must set at least one field")));

	mcp_build_init(&sql, "UPDATE ");
	mcp_build_table(&sql, entity);
	foreach(cell, fields_of(entity, values))
	{
		const McpField *field = lfirst(cell);
		int i = foreach_current_index(cell);

		appendStringInfo(&sql.text,
						 i == 0 ? " SET %s = " : ", %s = ", field->sql);
		append_assigned(&sql, field, list_nth(values->items, i), CMD_UPDATE);
	}
	(void) append_where(&sql, call, entity);
	write_record(call, &sql, mcp_readable_fields(entity), true);
}

static void
delete_record(McpCall *call)
{
	static const char *const arguments[] = {"entity", "keys", NULL};
	const McpEntity *entity;
	McpBuilder sql;

	mcp_expect_arguments(call, arguments);
	entity = find_target(call, CMD_DELETE);
	mcp_build_init(&sql, "DELETE FROM ");
	mcp_build_table(&sql, entity);
	write_record(call, &sql, append_where(&sql, call, entity), true);
}

#define SCHEMA(properties, required)                                                    \
	"{\"type\":\"object\",\"properties\":{\"entity\":{\"type\":\"string\"}," properties \
	"},\"required\":[\"entity\"," required "]}"
#define KEYS                                                                   \
	"\"keys\":{\"type\":\"object\",\"description\":\"Each key field's value\"}"

const McpTool mcp_create_record_tool = {
	.name = "create_record",
	.description =
		"Insert one record and return it. May need a person's approval.",
	.input_schema = SCHEMA(
		"\"data\":{\"type\":\"object\",\"description\":\"Values by field; omit those with defaults\"}",
		"\"data\""),
	.access = MCP_TOOL_WRITES,
	.additive = true,
	.record_tool = true,
	.run = create_record,
	.fail = mcp_result_of_error,
};

const McpTool mcp_update_record_tool = {
	.name = "update_record",
	.description =
		"Change fields of one record and return it. May need a person's approval.",
	.input_schema = SCHEMA(
		KEYS
		",\"fields\":{\"type\":\"object\",\"description\":\"New values by field\"}",
		"\"keys\",\"fields\""),
	.access = MCP_TOOL_WRITES,
	.record_tool = true,
	.run = update_record,
	.fail = mcp_result_of_error,
};

const McpTool mcp_delete_record_tool = {
	.name = "delete_record",
	.description = "Delete one record. May need a person's approval.",
	.input_schema = SCHEMA(KEYS, "\"keys\""),
	.access = MCP_TOOL_WRITES,
	.record_tool = true,
	.run = delete_record,
	.fail = mcp_result_of_error,
};
