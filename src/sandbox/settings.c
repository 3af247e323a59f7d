/*
 * settings.c
 *		The settings that a call runs under.
 *
 * They are those of a session of the key's role, with the key's own on top.
 */
#include "postgres.h"

#include <sys/resource.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_db_role_setting.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "sandbox/settings.h"

typedef struct Setting
{
	const char *name;
	const char *value;
} Setting;

typedef struct RoleSettings
{
	Oid role;
	List *settings; /* later ones win */
} RoleSettings;

static int max_memory_kb = 1024 * 1024;

/* What the sandbox depends on.  A trailing * stands for any ending. */
static const char *const protected_names[] = {"client_encoding",
											  "default_transaction_isolation",
											  "exit_on_error",
											  "mcpsql.*",
											  "role",
											  "session_authorization",
											  "session_replication_role",
											  "transaction_*"};

static bool
is_protected(const char *name)
{
	for (size_t i = 0; i < lengthof(protected_names); i++)
	{
		const char *pattern = protected_names[i];
		const char *star = strchr(pattern, '*');

		if (star ? pg_strncasecmp(name, pattern, star - pattern) == 0
				 : pg_strcasecmp(name, pattern) == 0)
			return true;
	}
	return false;
}

static char *
scalar_text(const JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	return JsonbToCString(NULL, &JsonbValueToJsonb((JsonbValue *) value)->root,
						  0);
}

static List *
key_settings(const McpKey *key)
{
	List *settings = NIL;
	JsonbIterator *iterator;
	JsonbIteratorToken token;
	JsonbValue value;

	if (key->settings == NULL)
		return NIL;
	iterator = JsonbIteratorInit(&key->settings->root);
	while ((token = JsonbIteratorNext(&iterator, &value, true)) != WJB_DONE)
		if (token == WJB_KEY)
		{
			Setting *setting = palloc(sizeof(Setting));

			setting->name = scalar_text(&value);
			(void) JsonbIteratorNext(&iterator, &value, true);
			setting->value = scalar_text(&value);
			settings = lappend(settings, setting);
		}
	return settings;
}

static List *
append_assignments(List *settings, ArrayType *assignments)
{
	ArrayIterator iterator = array_create_iterator(assignments, 0, NULL);
	Datum element;
	bool isnull;

	while (array_iterate(iterator, &element, &isnull))
	{
		char *name = isnull ? NULL : TextDatumGetCString(element);
		char *equals = isnull ? NULL : strchr(name, '=');
		Setting *setting;

		if (equals == NULL)
			continue;
		*equals = '\0';
		if (is_protected(name))
			continue;
		setting = palloc(sizeof(Setting));
		*setting = (Setting) {name, equals + 1};
		settings = lappend(settings, setting);
	}
	return settings;
}

static List *
append_stored(List *settings, Relation catalog, Oid database, Oid role)
{
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_db_role_setting_setdatabase,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(database));
	ScanKeyInit(&keys[1], Anum_pg_db_role_setting_setrole,
				BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(role));
	scan = systable_beginscan(catalog, DbRoleSettingDatidRolidIndexId, true,
							  NULL, lengthof(keys), keys);
	while ((tuple = systable_getnext(scan)) != NULL)
	{
		bool isnull;
		Datum array = heap_getattr(tuple, Anum_pg_db_role_setting_setconfig,
								   catalog->rd_att, &isnull);

		if (!isnull)
			settings = append_assignments(settings, DatumGetArrayTypeP(array));
	}
	systable_endscan(scan);
	return settings;
}

static List *
read_role_settings(Oid role)
{
	Relation catalog = table_open(DbRoleSettingRelationId, AccessShareLock);
	List *settings = append_stored(NIL, catalog, InvalidOid, InvalidOid);

	settings = append_stored(settings, catalog, MyDatabaseId, InvalidOid);
	settings = append_stored(settings, catalog, InvalidOid, role);
	settings = append_stored(settings, catalog, MyDatabaseId, role);
	table_close(catalog, AccessShareLock);
	return settings;
}

/*
 * What ALTER ROLE and ALTER DATABASE have set.  That catalog has no cache of
 * its own to follow, so any invalidation message at all discards ours.
 */
static List *
role_settings(Oid role)
{
	static MemoryContext context;
	static HTAB *roles;
	static uint64 read_at;
	RoleSettings *entry;

	if (context == NULL)
		context = AllocSetContextCreate(TopMemoryContext, "mcpsql settings",
										ALLOCSET_SMALL_SIZES);
	if (roles == NULL || read_at != SharedInvalidMessageCounter)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(RoleSettings),
						   .hcxt = context};

		roles = NULL;
		MemoryContextReset(context);
		read_at = SharedInvalidMessageCounter;
		roles = hash_create("mcpsql settings", 16, &control,
							HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	}
	entry = hash_search(roles, &role, HASH_FIND, NULL);
	if (entry == NULL)
	{
		MemoryContext previous = MemoryContextSwitchTo(context);
		List *settings = read_role_settings(role);

		MemoryContextSwitchTo(previous);
		entry = hash_search(roles, &role, HASH_ENTER, NULL);
		entry->settings = settings;
	}
	return entry->settings;
}

/* With the rights of the current user. */
static void
pin(const char *name, const char *value, bool change)
{
	if (is_protected(name))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("a key cannot set \"%s\"", name),
						errdetail("The sandbox depends on that setting.")));
	(void) set_config_option(name, value, PGC_USERSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, change, ERROR, false);
}

static uint64
hash_on(uint64 hash, const char *text)
{
	return hash_bytes_extended((const unsigned char *) text,
							   (int) strlen(text) + 1, hash);
}

uint64
mcp_settings_apply(const McpKey *key)
{
	uint64 hash = 0;
	ListCell *cell;

	/* As at a login: rights were checked when stored, and bad values pass. */
	foreach(cell, role_settings(key->rules.role))
	{
		const Setting *setting = lfirst(cell);

		(void) set_config_option(setting->name, setting->value, PGC_SUSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, DEBUG1,
								 false);
		hash = hash_on(hash_on(hash, setting->name), setting->value);
	}
	foreach(cell, key_settings(key))
	{
		const Setting *setting = lfirst(cell);

		pin(setting->name, setting->value, true);
	}
	return hash;
}

static bool
has_setting(List *settings, const char *name)
{
	ListCell *cell;

	foreach(cell, settings)
		if (pg_strcasecmp(((Setting *) lfirst(cell))->name, name) == 0)
			return true;
	return false;
}

bool
mcp_setting_is_fixed(const McpKey *key, const char *name)
{
	return name == NULL || is_protected(name) ||
		   (key != NULL && has_setting(key_settings(key), name));
}

PG_FUNCTION_INFO_V1(mcp_sql_check_setting);

Datum
mcp_sql_check_setting(PG_FUNCTION_ARGS)
{
	Oid user;
	int security;

	GetUserIdAndSecContext(&user, &security);
	SetUserIdAndSecContext(PG_GETARG_OID(2),
						   security | SECURITY_LOCAL_USERID_CHANGE);
	pin(text_to_cstring(PG_GETARG_TEXT_PP(0)),
		text_to_cstring(PG_GETARG_TEXT_PP(1)), false);
	SetUserIdAndSecContext(user, security);
	PG_RETURN_VOID();
}

/* Past this limit malloc() fails, which is a plain "out of memory" error. */
void
mcp_settings_limit_memory(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_DATA, &limit) == 0)
	{
		limit.rlim_cur = limit.rlim_max;
		if (max_memory_kb > 0)
			limit.rlim_cur = Min(limit.rlim_max, (rlim_t) max_memory_kb * 1024);
		if (setrlimit(RLIMIT_DATA, &limit) == 0)
			return;
	}
	ereport(FATAL, (errcode(ERRCODE_SYSTEM_ERROR),
					errmsg("could not limit the memory of an executor: %m")));
}

/* The defaults yield to the configuration file, and to roles and keys. */
void
mcp_settings_impose(void)
{
	SetConfigOption("lock_timeout", "5s", PGC_SUSET, PGC_S_DYNAMIC_DEFAULT);
	SetConfigOption("temp_file_limit", "1GB", PGC_SUSET, PGC_S_DYNAMIC_DEFAULT);
	mcp_settings_limit_memory();
}

void
mcp_settings_start_process(void (*connect)(void))
{
	Size size = EstimateGUCStateSpace();
	char *state = MemoryContextAlloc(TopMemoryContext, size);

	SerializeGUCState(size, state);
	connect();
	RestoreGUCState(state);
	pfree(state);

	SetConfigOption("exit_on_error", "off", PGC_SUSET, PGC_S_OVERRIDE);
	SetConfigOption("session_replication_role", "origin", PGC_SUSET,
					PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	mcp_settings_impose();

	/* From here on, converting to and from UTF-8 needs no transaction. */
	StartTransactionCommand();
	SetConfigOption("client_encoding", "UTF8", PGC_SUSET, PGC_S_OVERRIDE);
	CommitTransactionCommand();
}

static bool
check_max_memory(int *value, void **extra, GucSource source)
{
	if (*value == 0 || *value >= 64 * 1024)
		return true;
	GUC_check_errdetail("The limit must be 0 or at least 64MB.");
	return false;
}

void
mcp_settings_init(void)
{
	DefineCustomIntVariable(
		"mcpsql.max_memory", "Sets the most private memory of an executor.",
		"0 turns the limit off.", &max_memory_kb, max_memory_kb, 0,
		MAX_KILOBYTES, PGC_SIGHUP, GUC_UNIT_KB, check_max_memory, NULL, NULL);
}
