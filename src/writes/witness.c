/*
 * witness.c
 *		A fingerprint of what a write did, equal for two runs that did the same.
 *
 * It covers the SQL, the role, the tables' definitions, the counts of other
 * tables, and for each changed row its identity and its assigned values.
 *
 * A row's identity is its key and its xmin, so any change by another session
 * shows.  A row that the write itself made or changed has other keys and
 * another xmin in each run.  It goes by an alias instead: the identity under
 * which an earlier statement met it, which for an INSERT is its position.
 * Generated values that later statements copy get aliases in the same way.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "lib/qunique.h"
#include "nodes/nodeFuncs.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "writes/tally.h"
#include "writes/witness.h"

typedef struct AliasEntry
{
	McpDigest actual;
	McpDigest alias;
} AliasEntry;

struct McpWitness
{
	const McpWrite *write;
	StringInfoData facts;
	CommandId first_command;
	List *varying; /* of McpColumnRef */
	HTAB *aliases;

	/* The statement at hand. */
	const McpChange *change;
	int number;
	bool last;
	McpOrigin *origins;
	FmgrInfo *outputs;
	List *members;		  /* the partitions and children that held its rows */
	bool *varies;		  /* by column, in any row so far */
	StringInfoData rows;  /* of McpDigest */
	StringInfoData added; /* of AliasEntry, for the statements that follow */
};

static void
append_bytes(StringInfo out, const void *data, size_t size)
{
	appendBinaryStringInfo(out, data, (int) size);
}

/* With its terminator, so that no two lists of texts run together alike. */
static void
append_text(StringInfo out, const char *text)
{
	appendStringInfoChar(out, text == NULL ? 'n' : 't');
	if (text != NULL)
		append_bytes(out, text, strlen(text) + 1);
}

/* As text, which is the same across TOAST and across a widening cast. */
static void
append_value(McpWitness *witness, StringInfo out, const NullableDatum *row,
			 int i)
{
	append_text(out, row[i].isnull ? NULL
								   : OutputFunctionCall(&witness->outputs[i],
														row[i].value));
}

static McpDigest
digest_of(const StringInfoData *bytes)
{
	McpDigest digest;

	mcp_digest(bytes->data, bytes->len, &digest);
	return digest;
}

static McpDigest
row_name(McpWitness *witness, Oid table, const NullableDatum *row)
{
	const McpTarget *target = &witness->change->target;
	StringInfoData bytes;

	initStringInfo(&bytes);
	appendStringInfo(&bytes, "row %u;",
					 target->is_view ? target->relation : table);
	for (int i = 0; i < target->desc->natts; i++)
		if (!target->unique || bms_is_member(i + 1, target->key))
			append_value(witness, &bytes, row, i);
	return digest_of(&bytes);
}

static McpDigest
value_name(McpWitness *witness, McpColumnRef source, const NullableDatum *row,
		   int i)
{
	StringInfoData bytes;

	initStringInfo(&bytes);
	appendStringInfo(&bytes, "value %u %d;", source.relation, source.column);
	append_value(witness, &bytes, row, i);
	return digest_of(&bytes);
}

static McpDigest
numbered(McpDigest base, int64 number)
{
	McpDigest digest;

	mcp_sign(&base, &number, sizeof(number), &digest);
	return digest;
}

static void
add_alias(McpWitness *witness, McpDigest actual, McpDigest alias)
{
	append_bytes(&witness->added, &(AliasEntry) {actual, alias},
				 sizeof(AliasEntry));
}

static const AliasEntry *
find_alias(const McpWitness *witness, McpDigest actual)
{
	return hash_search(witness->aliases, &actual, HASH_FIND, NULL);
}

/* False if the row lacks a column of the index. */
static bool
fill_scan_keys(const McpTarget *target, const NullableDatum *row,
			   Relation index, ScanKey keys)
{
	for (int i = 0; i < IndexRelationGetNumberOfKeyAttributes(index); i++)
	{
		AttrNumber own = index->rd_index->indkey.values[i];
		AttrNumber column =
			get_attnum(target->relation,
					   get_attname(index->rd_index->indrelid, own, false));
		Oid type = index->rd_opcintype[i];

		if (column == InvalidAttrNumber)
			return false;
		ScanKeyEntryInitialize(
			&keys[i], 0, own, BTEqualStrategyNumber, InvalidOid,
			index->rd_indcollation[i],
			get_opcode(get_opfamily_member(index->rd_opfamily[i], type, type,
										   BTEqualStrategyNumber)),
			row[column - 1].value);
	}
	return true;
}

static TransactionId
scan_for_original(const McpWitness *witness, Relation table, Relation index,
				  const NullableDatum *row)
{
	ScanKeyData keys[INDEX_MAX_KEYS];
	TransactionId version = InvalidTransactionId;
	SysScanDesc scan;
	HeapTuple tuple;

	if (index->rd_rel->relam != BTREE_AM_OID ||
		!fill_scan_keys(&witness->change->target, row, index, keys))
		return version;

	/* This snapshot sees all that others have committed, and nothing of ours.
	 */
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = witness->first_command;
	scan = systable_beginscan(
		table, RelationGetRelid(index), true, GetActiveSnapshot(),
		IndexRelationGetNumberOfKeyAttributes(index), keys);
	tuple = systable_getnext(scan);
	if (tuple != NULL)
		version = HeapTupleHeaderGetRawXmin(tuple->t_data);
	systable_endscan(scan);
	PopActiveSnapshot();
	return version;
}

/*
 * The xmin that a row had before one of our triggers or cascades changed it;
 * invalid if they made it.
 */
static TransactionId
original_version(const McpWitness *witness, const McpChangedRow *row)
{
	Relation table = table_open(row->old_table, NoLock);
	TransactionId version = InvalidTransactionId;
	Bitmapset *columns;
	Oid key = mcp_key_index(table, &columns);

	if (OidIsValid(key))
	{
		Relation index = index_open(key, AccessShareLock);

		version = scan_for_original(witness, table, index, row->before);
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return version;
}

static McpDigest
identify(McpWitness *witness, const McpChangedRow *row)
{
	McpDigest statement = numbered((McpDigest) {}, witness->number);
	bool is_view = witness->change->target.is_view;
	TransactionId version;
	const AliasEntry *known;
	McpDigest name;

	if (witness->change->query->commandType == CMD_INSERT)
		return numbered(statement, witness->rows.len);

	name = row_name(witness, row->old_table, row->before);
	if (!is_view && !TransactionIdIsCurrentTransactionId(row->old_version))
		return numbered(name, row->old_version);

	known = find_alias(witness, name);
	if (known != NULL)
		return known->alias;
	if (is_view)
		return name;
	version = original_version(witness, row);
	return TransactionIdIsValid(version) ? numbered(name, version) : statement;
}

static void
witness_column(McpWitness *witness, const McpChangedRow *row, int i,
			   McpDigest identity, StringInfo facts)
{
	const McpTarget *target = &witness->change->target;
	McpOrigin origin = witness->origins[i];
	bool overridden = mcp_row_overridden(row, target->desc, i);
	bool varies = overridden || origin.kind == MCP_ORIGIN_VARYING;
	const AliasEntry *copied = NULL;

	if (origin.kind == MCP_ORIGIN_COPIED)
		copied = find_alias(
			witness, value_name(witness, origin.source, row->assigned, i));
	if (copied != NULL)
		append_bytes(facts, &copied->alias, sizeof(McpDigest));
	else if (origin.kind == MCP_ORIGIN_COPIED ||
			 origin.kind == MCP_ORIGIN_FIXED)
	{
		append_value(witness, facts, row->assigned, i);
		appendStringInfoChar(facts, overridden ? 'o' : 'k');
	}

	if (witness->last || !(varies || copied != NULL))
		return;
	witness->varies[i] = true;
	if (!row->after[i].isnull)
		add_alias(
			witness,
			value_name(witness,
					   (McpColumnRef) {target->relation, (AttrNumber) (i + 1)},
					   row->after, i),
			numbered(identity, i));
}

static void
note_member(McpWitness *witness, Oid table)
{
	MemoryContext caller;

	if (!OidIsValid(table) || table == witness->change->target.relation)
		return;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(witness));
	witness->members = list_append_unique_oid(witness->members, table);
	MemoryContextSwitchTo(caller);
}

void
mcp_witness_row(McpWitness *witness, const McpChangedRow *row)
{
	McpDigest identity = identify(witness, row);
	McpDigest digest;
	StringInfoData facts;

	note_member(witness, row->old_table);
	note_member(witness, row->new_table);
	initStringInfo(&facts);
	append_bytes(&facts, &identity, sizeof(identity));
	appendStringInfoChar(&facts, row->diverted ? 'd' : 'c');
	if (witness->change->query->commandType != CMD_DELETE)
	{
		for (int i = 0; i < witness->change->target.desc->natts; i++)
			witness_column(witness, row, i, identity, &facts);
		if (!witness->last)
			add_alias(witness, row_name(witness, row->new_table, row->after),
					  identity);
	}
	digest = digest_of(&facts);
	append_bytes(&witness->rows, &digest, sizeof(digest));
}

McpWitness *
mcp_witness_create(const McpKey *key, const McpWrite *write)
{
	McpWitness *witness = palloc0(sizeof(McpWitness));
	HASHCTL control = {.keysize = sizeof(McpDigest),
					   .entrysize = sizeof(AliasEntry),
					   .hcxt = CurrentMemoryContext};

	CommandCounterIncrement();
	witness->first_command = GetCurrentCommandId(false);
	witness->write = write;
	witness->aliases = hash_create("mcpsql aliases", 16, &control,
								   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	initStringInfo(&witness->rows);
	initStringInfo(&witness->added);
	initStringInfo(&witness->facts);
	appendStringInfo(&witness->facts, "role %u;", key->rules.role);
	append_text(&witness->facts, write->sql);
	append_text(&witness->facts, write->version);
	return witness;
}

const McpOrigin *
mcp_witness_begin(McpWitness *witness, const McpChange *change, bool last)
{
	TupleDesc desc = change->target.desc;

	witness->change = change;
	witness->number++;
	witness->last = last;
	witness->members = NIL;
	witness->origins = mcp_origins(change, witness->write, witness->varying);
	witness->varies = palloc0(desc->natts * sizeof(bool));
	witness->outputs = palloc0(desc->natts * sizeof(FmgrInfo));
	for (int i = 0; i < desc->natts; i++)
	{
		Oid output;
		bool is_varlena;

		if (TupleDescAttr(desc, i)->attisdropped)
			continue;
		getTypeOutputInfo(TupleDescAttr(desc, i)->atttypid, &output,
						  &is_varlena);
		fmgr_info(output, &witness->outputs[i]);
	}
	mcp_target_definition(&change->target, &witness->facts);
	return witness->origins;
}

static int
compare_digests(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(McpDigest));
}

static int
by_alias(const void *a, const void *b)
{
	return compare_digests(&((const AliasEntry *) a)->alias,
						   &((const AliasEntry *) b)->alias);
}

static void
add_varying(McpWitness *witness, McpColumnRef column)
{
	McpColumnRef *ref;
	ListCell *cell;

	foreach(cell, witness->varying)
	{
		ref = lfirst(cell);
		if (ref->relation == column.relation && ref->column == column.column)
			return;
	}
	ref = palloc(sizeof(McpColumnRef));
	*ref = column;
	witness->varying = lappend(witness->varying, ref);
}

/* As a set, since a generated key may send a row to another partition. */
static void
witness_members(McpWitness *witness)
{
	McpDigest *digests =
		palloc(list_length(witness->members) * sizeof(McpDigest));
	size_t count = 0;
	ListCell *cell;

	foreach(cell, witness->members)
	{
		StringInfoData definition;

		initStringInfo(&definition);
		mcp_member_definition(lfirst_oid(cell), &definition);
		if (definition.len > 0)
			digests[count++] = digest_of(&definition);
	}
	qsort(digests, count, sizeof(McpDigest), compare_digests);
	count = qunique(digests, count, sizeof(McpDigest), compare_digests);
	append_bytes(&witness->facts, digests, count * sizeof(McpDigest));
}

/* Sorting makes the result the same in whatever order a plan met the rows. */
void
mcp_witness_end(McpWitness *witness)
{
	const McpTarget *target = &witness->change->target;
	AliasEntry *added = (AliasEntry *) witness->added.data;
	size_t nadded = witness->added.len / sizeof(AliasEntry);
	McpDigest rows;

	qsort(witness->rows.data, witness->rows.len / sizeof(McpDigest),
		  sizeof(McpDigest), compare_digests);
	rows = digest_of(&witness->rows);
	append_bytes(&witness->facts, &rows, sizeof(rows));
	witness_members(witness);

	qsort(added, nadded, sizeof(AliasEntry), by_alias);
	for (size_t i = 0; i < nadded; i++)
		*(AliasEntry *) hash_search(witness->aliases, &added[i].actual,
									HASH_ENTER, NULL) = added[i];
	for (int i = 0; i < target->desc->natts; i++)
		if (witness->varies[i])
			add_varying(witness, (McpColumnRef) {target->relation,
												 (AttrNumber) (i + 1)});
	resetStringInfo(&witness->rows);
	resetStringInfo(&witness->added);
}

static bool
note_routines(Node *node, void *facts)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, note_routines, facts, 0);
	if (IsA(node, FuncExpr))
		mcp_routine_definition(castNode(FuncExpr, node)->funcid, facts);
	return expression_tree_walker(node, note_routines, facts);
}

void
mcp_witness_routine(McpWitness *witness, Query *query)
{
	ParamListInfo params = witness->write->params;

	/* The same text can give another value, as "today" does. */
	for (int i = 0; params != NULL && i < params->numParams; i++)
	{
		const ParamExternData *param = &params->params[i];
		Oid output;
		bool is_varlena;

		if (param->isnull || (param->pflags & MCP_PARAM_NOW) != 0)
			continue;
		getTypeOutputInfo(param->ptype, &output, &is_varlena);
		append_text(&witness->facts,
					OidOutputFunctionCall(output, param->value));
	}
	note_routines(
		query->commandType == CMD_UTILITY
			? (Node *) castNode(CallStmt, query->utilityStmt)->funcexpr
			: (Node *) query,
		&witness->facts);
}

McpDigest
mcp_witness_finish(McpWitness *witness, List *indirect)
{
	ListCell *cell;

	foreach(cell, indirect)
	{
		const McpTally *tally = lfirst(cell);

		appendStringInfo(&witness->facts, "also %u %lld %lld %lld;",
						 tally->relation, (long long) tally->inserted,
						 (long long) tally->updated,
						 (long long) tally->deleted);
	}
	return digest_of(&witness->facts);
}
