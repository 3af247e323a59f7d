/*
 * describe.c
 *		describe_entities.
 *
 * Tables come in the catalog's order, by schema and name, and then routines by
 * name.  A page costs as much as it holds, however many tables there are.
 */
#include "postgres.h"

#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "encode/cursor.h"
#include "tools/arguments.h"
#include "tools/records/cursor.h"
#include "tools/records/input.h"
#include "tools/records/modify.h"
#include "tools/records/records.h"
#include "tools/records/result.h"
#include "tools/records/routine.h"

/* Where an entity stands in the order. */
typedef struct Place
{
	const char *schema; /* NULL for a routine */
	const char *name;
} Place;

typedef struct Listing
{
	McpCall *call;
	bool name_only;
	Place start;  /* the name is NULL on the first page */
	List *usable; /* the McpTools that the key can call */
	Place last;	  /* of the last entity written */
	bool full;	  /* an entity was left out */
} Listing;

static const McpTool *const tools[] = {
	&mcp_read_records_tool,	 &mcp_aggregate_records_tool,
	&mcp_create_record_tool, &mcp_update_record_tool,
	&mcp_delete_record_tool, &mcp_execute_entity_tool};

static Place
place_of(const McpEntity *entity)
{
	if (entity->detail == NULL)
		return (Place) {NULL, entity->settings->name};
	return (Place) {entity->detail->table.schema, entity->detail->table.name};
}

static int
compare_places(Place a, Place b)
{
	int order = (a.schema == NULL) - (b.schema == NULL);

	if (order == 0 && a.schema != NULL)
		order = strcmp(a.schema, b.schema);
	return order != 0 ? order : strcmp(a.name, b.name);
}

static bool
is_ahead(const Listing *listing, Place place)
{
	return listing->start.name == NULL ||
		   compare_places(place, listing->start) > 0;
}

static bool
table_allows(const McpKey *key, const McpEntity *entity, const McpTool *tool)
{
	if (tool == &mcp_create_record_tool)
		return mcp_entity_allows(key, entity, CMD_INSERT);
	if (tool == &mcp_update_record_tool)
		return mcp_entity_allows(key, entity, CMD_UPDATE);
	if (tool == &mcp_delete_record_tool)
		return mcp_entity_allows(key, entity, CMD_DELETE);
	return tool != &mcp_execute_entity_tool &&
		   mcp_readable_fields(entity) != NIL;
}

/* The McpTools that work on a table or view. */
static List *
table_operations(const Listing *listing, const McpEntity *entity)
{
	List *operations = NIL;
	ListCell *cell;

	foreach(cell, listing->usable)
		if (table_allows(listing->call->key, entity, lfirst(cell)))
			operations = lappend(operations, lfirst(cell));
	return operations;
}

static List *
routine_operations(const Listing *listing, const McpRoutine *routine)
{
	const McpKey *key = listing->call->key;
	const McpTool *tool = &mcp_execute_entity_tool;

	if (list_member_ptr(listing->usable, tool) &&
		(!routine->writes || mcp_tool_may_write(tool, key)))
		return list_make1(unconstify(McpTool *, tool));
	return NIL;
}

static void
write_operations(McpOut *out, const List *operations)
{
	ListCell *cell;

	mcp_out_text(out, ",\"operations\":[");
	foreach(cell, operations)
		mcp_out_printf(out,
					   foreach_current_index(cell) > 0 ? ",\"%s\"" : "\"%s\"",
					   ((const McpTool *) lfirst(cell))->name);
	mcp_out_literal(out, "]");
}

/* Begin a field or parameter, after a comma unless it opens its array. */
static void
open_item(McpOut *out, const char *name, const char *type)
{
	if (out->buf.data[out->buf.len - 1] != '[')
		mcp_out_literal(out, ",");
	mcp_out_text(out, "{\"name\":");
	mcp_out_string(out, name);
	mcp_out_text(out, ",\"type\":");
	mcp_out_string(out, type);
}

static void
write_field(McpOut *out, const McpField *field, const List *operations)
{
	const McpColumn *column = field->column;
	bool creates = column->insertable &&
				   list_member_ptr(operations, &mcp_create_record_tool);
	bool updates = column->updatable &&
				   list_member_ptr(operations, &mcp_update_record_tool);

	if (!column->readable && !creates && !updates)
		return;
	open_item(out, field->name, column->type_name);
	mcp_out_text(out, ",\"description\":");
	mcp_out_string(out, column->description);
	if (!column->readable)
		mcp_out_text(out, ",\"readable\":false");
	if (column->generated || column->identity == ATTRIBUTE_IDENTITY_ALWAYS)
		mcp_out_text(out, creates || updates ? ",\"generated\":true" : "");
	else if (creates && column->not_null && !column->has_default &&
			 !column->identity && !get_typdefault(column->type))
		mcp_out_text(out, ",\"required\":true");
	mcp_out_literal(out, "}");
}

/* Of its fields, only the first "nfields". */
static void
write_table(const Listing *listing, const McpEntity *entity, int nfields)
{
	McpOut *out = &listing->call->out;
	List *operations = table_operations(listing, entity);
	List *keys = mcp_entity_keys(entity, false);
	ListCell *cell;

	mcp_out_text(out, ",\"fields\":[");
	for (int i = 0; i < nfields; i++)
		write_field(out, &entity->fields[i], operations);
	mcp_out_text(out, "],\"keys\":[");
	foreach(cell, keys ? linitial(keys) : NIL)
	{
		mcp_out_text(out, foreach_current_index(cell) > 0 ? "," : "");
		mcp_out_string(out, ((const McpField *) lfirst(cell))->name);
	}
	mcp_out_text(out, "],\"parameters\":[]");
	write_operations(out, operations);
}

static void
write_output(McpOut *out, const char *name, Oid type)
{
	open_item(out, name, format_type_be(type));
	mcp_out_text(out, ",\"description\":\"\"}");
}

/* The columns of its result. */
static void
write_outputs(const Listing *listing, const McpRoutine *routine)
{
	McpOut *out = &listing->call->out;
	Oid relation = get_typ_typrelid(getBaseType(routine->result));
	const McpTableDetail *table;
	const char *name = get_func_name(routine->settings->oid);
	TupleDesc desc;

	/* Of a table's row type, tell only what the key can see of the table. */
	if (OidIsValid(relation) &&
		get_rel_relkind(relation) != RELKIND_COMPOSITE_TYPE)
	{
		table = mcp_catalog_table(listing->call->key, relation);
		for (int i = 0; table != NULL && i < table->ncolumns; i++)
			write_output(out, table->columns[i].name, table->columns[i].type);
		return;
	}

	if (get_func_result_type(routine->settings->oid, NULL, &desc) ==
		TYPEFUNC_SCALAR)
	{
		if (routine->result == VOIDOID)
			return;
		for (int i = 0; i < routine->nparameters; i++)
			if (routine->parameters[i].output &&
				routine->parameters[i].sql_name)
				name = routine->parameters[i].sql_name;
		write_output(out, name, routine->result);
	}
	for (int i = 0; desc != NULL && i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			write_output(out, NameStr(TupleDescAttr(desc, i)->attname),
						 TupleDescAttr(desc, i)->atttypid);
}

static void
write_routine(const Listing *listing, const McpRoutine *routine)
{
	McpOut *out = &listing->call->out;

	mcp_out_text(out, ",\"fields\":[");
	write_outputs(listing, routine);
	mcp_out_text(out, "],\"keys\":[],\"parameters\":[");
	for (int i = 0; i < routine->nparameters; i++)
	{
		const McpParameter *parameter = &routine->parameters[i];

		if (!parameter->input)
			continue;
		open_item(out, parameter->name, format_type_be(parameter->type));
		mcp_out_printf(out, ",\"required\":%s}",
					   parameter->has_default ? "false" : "true");
	}
	mcp_out_literal(out, "]");
	write_operations(out, routine_operations(listing, routine));
}

static const char *
describe_table(const McpEntity *entity)
{
	const char *description = entity->detail->table.description;

	if (entity->settings != NULL && entity->settings->description != NULL)
		return entity->settings->description;
	return description ? description : "";
}

static void
write_entity(const Listing *listing, const McpEntity *entity, int nfields)
{
	McpOut *out = &listing->call->out;

	mcp_out_text(out, listing->last.name ? ",{\"name\":" : "{\"name\":");
	mcp_out_string(out, mcp_entity_name(listing->call->key, entity));
	mcp_out_text(out, ",\"description\":");
	mcp_out_string(out, entity->detail
							? describe_table(entity)
							: mcp_routine_description(entity->settings));
	if (!listing->name_only && entity->detail != NULL)
		write_table(listing, entity, nfields);
	else if (!listing->name_only)
	{
		const McpRoutine *routine = mcp_routine(entity->settings);

		if (routine != NULL)
			write_routine(listing, routine);
	}
	mcp_out_literal(out, "}");
}

/* Close the array, with a cursor for what follows "last". */
static void
write_cursor(const Listing *listing, Place last)
{
	McpCall *call = listing->call;
	McpPosition position = {list_make2(unconstify(char *, last.schema),
									   unconstify(char *, last.name))};

	mcp_out_text(&call->out, "],\"after\":");
	mcp_out_string(
		&call->out,
		mcp_position_encode(&position, &call->key->principal, call->tool_name));
}

static Place
read_cursor(const McpCall *call)
{
	const char *after = mcp_input_text(call, "after");
	McpPosition position;

	if (after == NULL)
		return (Place) {NULL};
	position =
		mcp_position_decode(after, &call->key->principal, call->tool_name);
	if (list_length(position.values) != 2 || lsecond(position.values) == NULL)
		elog(ERROR, "cursor does not name an entity");
	return (Place) {linitial(position.values), lsecond(position.values)};
}

/* Write an entity, and keep it if a cursor would still fit behind it. */
static bool
try_entity(Listing *listing, const McpEntity *entity, int nfields)
{
	McpOut *out = &listing->call->out;
	McpOutMark start = mcp_out_mark(out);
	Place place = place_of(entity);
	size_t names =
		strlen(place.name) + (place.schema ? strlen(place.schema) : 0);

	write_entity(listing, entity, nfields);
	if (out->size + strlen("],\"after\":\"\"") + mcp_position_length(2, names) >
		mcp_result_room(listing->call))
	{
		mcp_out_rewind(out, start);
		return false;
	}
	listing->last = place;
	return true;
}

/* "entity" may be NULL, for one that the key cannot see. */
static void
add_entity(Listing *listing, const McpEntity *entity)
{
	McpCall *call = listing->call;
	int nfields;

	CHECK_FOR_INTERRUPTS();
	if (entity == NULL || try_entity(listing, entity, entity->nfields))
		return;
	if (listing->last.name != NULL)
	{
		listing->full = true;
		return;
	}

	/* No page could hold it whole. */
	nfields = entity->nfields;
	do
	{
		if (nfields == 0)
			ereport(
				ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				 errmsg(
					 "entity \"%s\" alone is over the limit of %d bytes (max_result_size)",
					 mcp_entity_name(call->key, entity),
					 call->key->max_result_size)));
		nfields = nfields * 7 / 8;
	} while (!try_entity(listing, entity, nfields));
	call->notice = psprintf(
		"Truncated: not all fields of \"%s\" fit within the limit of %d bytes (max_result_size). "
		"get_columns lists them all.",
		mcp_entity_name(call->key, entity), call->key->max_result_size);
}

static void
add_all(Listing *listing)
{
	const McpKey *key = listing->call->key;
	const McpCatalog *catalog = mcp_catalog(key);
	ListCell *cell;

	for (int i = 0; i < catalog->ntables && !listing->full; i++)
	{
		const McpTable *table = &catalog->tables[i];

		if (!is_ahead(listing, (Place) {table->schema, table->name}))
			continue;

		/* A list of names has no need of the columns. */
		if (listing->name_only)
			add_entity(listing,
					   &(McpEntity) {&(McpTableDetail) {*table},
									 mcp_relation_settings(table->oid)});
		else
			add_entity(listing, mcp_entity_of_table(key, table->oid));
	}
	foreach(cell, mcp_named_settings())
	{
		const McpEntitySettings *settings = lfirst(cell);

		if (!listing->full && settings->is_routine &&
			is_ahead(listing, (Place) {NULL, settings->name}))
			add_entity(listing, mcp_entity_of_settings(key, settings));
	}
}

static int
compare_entities(const ListCell *a, const ListCell *b)
{
	return compare_places(place_of(lfirst(a)), place_of(lfirst(b)));
}

static void
add_named(Listing *listing, const List *names)
{
	List *entities = NIL;
	ListCell *cell;

	foreach(cell, names)
		entities = lappend(entities,
						   mcp_entity_find(listing->call->key, lfirst(cell)));
	list_sort(entities, compare_entities);
	foreach(cell, entities)
	{
		if (listing->full || !is_ahead(listing, place_of(lfirst(cell))))
			continue;
		add_entity(listing, lfirst(cell));

		/* So that an entity named twice is listed once. */
		listing->start = listing->last;
	}
}

static void
describe_entities(McpCall *call)
{
	static const char *const arguments[] = {"entities", "nameOnly", "after",
											NULL};
	Listing listing = {call};
	List *names;

	mcp_expect_arguments(call, arguments);
	names = mcp_input_list(call, "entities", NULL);
	listing.name_only = mcp_argument_bool(call, "nameOnly");
	listing.start = read_cursor(call);
	for (size_t i = 0; i < lengthof(tools); i++)
		if (mcp_tool_usable(tools[i], call->key))
			listing.usable =
				lappend(listing.usable, unconstify(McpTool *, tools[i]));

	mcp_out_text(&call->out, "{\"entities\":[");
	if (names != NIL)
		add_named(&listing, names);
	else
		add_all(&listing);
	if (listing.full)
		write_cursor(&listing, listing.last);
	else
		mcp_out_literal(&call->out, "]");
	mcp_out_text(&call->out, MCP_RESULT_END);

	if (listing.full && call->notice == NULL)
		call->notice = psprintf(
			"Truncated: there are more entities than fit within the limit of %d bytes (max_result_size). "
			"Send \"after\" for the next page.",
			call->key->max_result_size);
}

const McpTool mcp_describe_entities_tool = {
	.name = "describe_entities",
	.description =
		"List the tables, views and routines that the record tools can use, with their fields, keys, parameters and allowed operations. Start with nameOnly, then ask for those you need.",
	.input_schema =
		"{\"type\":\"object\",\"properties\":{"
		"\"entities\":{\"type\":\"array\",\"items\":{\"type\":\"string\"},\"description\":\"Default: all\"},"
		"\"nameOnly\":{\"type\":\"boolean\"},"
		"\"after\":{\"type\":\"string\",\"description\":\"From the previous page\"}}}",
	.access = MCP_TOOL_READS,
	.record_tool = true,
	.run = describe_entities,
	.fail = mcp_result_of_error,
};
