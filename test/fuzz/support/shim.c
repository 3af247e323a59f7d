/*
 * shim.c
 *		Memory contexts and error handling for server code under libFuzzer.
 *
 * Every chunk comes from malloc, so that AddressSanitizer sees its bounds.
 * Contexts are only names: all chunks live until the input is done.
 */
#include "postgres.h"

#include "fuzz.h"
#include "lib/ilist.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/memutils.h"

/* A target may bring its own version of these. */
#define REPLACEABLE [[gnu::weak]]

extern int LLVMFuzzerTestOneInput(const uint8 *data, size_t size);

MemoryContext CurrentMemoryContext;
MemoryContext TopMemoryContext;
sigjmp_buf *PG_exception_stack;
ErrorContextCallback *error_context_stack;
volatile sig_atomic_t InterruptPending;

static dlist_head chunks = DLIST_STATIC_INIT(chunks);
static ErrorData error;
static char *stack_base;

void
fuzz_fail(const char *what, const char *file, int line)
{
	fprintf(stderr, "%s:%d: check failed: %s\n", file, line, what);
	abort();
}

void *
palloc(Size size)
{
	dlist_node *chunk;

	if (!AllocSizeIsValid(size))
		elog(ERROR, "invalid memory alloc request size %zu", size);
	chunk = malloc(sizeof(dlist_node) + size);
	dlist_push_head(&chunks, chunk);
	return chunk + 1;
}

void *
palloc0(Size size)
{
	return memset(palloc(size), 0, size);
}

void *
palloc_extended(Size size, int flags)
{
	return (flags & MCXT_ALLOC_ZERO) ? palloc0(size) : palloc(size);
}

void *
repalloc(void *pointer, Size size)
{
	dlist_node *old = (dlist_node *) pointer - 1;
	dlist_node *chunk;

	dlist_delete(old);
	chunk = realloc(old, sizeof(dlist_node) + size);
	dlist_push_head(&chunks, chunk);
	return chunk + 1;
}

void
pfree(void *pointer)
{
	dlist_node *chunk = (dlist_node *) pointer - 1;

	dlist_delete(chunk);
	free(chunk);
}

char *
pnstrdup(const char *in, Size len)
{
	len = strnlen(in, len);
	return memcpy(palloc0(len + 1), in, len);
}

char *
pstrdup(const char *in)
{
	return pnstrdup(in, strlen(in));
}

void *
MemoryContextAlloc(MemoryContext context, Size size)
{
	return palloc(size);
}

void *
MemoryContextAllocZero(MemoryContext context, Size size)
{
	return palloc0(size);
}

#if PG_VERSION_NUM < 170000
void *
MemoryContextAllocZeroAligned(MemoryContext context, Size size)
{
	return palloc0(size);
}
#endif

char *
MemoryContextStrdup(MemoryContext context, const char *string)
{
	return pstrdup(string);
}

bool
errstart(int elevel, const char *domain)
{
	error =
		(ErrorData) {.elevel = elevel, .sqlerrcode = ERRCODE_INTERNAL_ERROR};
	return elevel >= ERROR;
}

bool
errstart_cold(int elevel, const char *domain)
{
	return errstart(elevel, domain);
}

int
errcode(int sqlerrcode)
{
	error.sqlerrcode = sqlerrcode;
	return 0;
}

/* Really formats, so that a bad argument is noticed. */
#define MESSAGE_FUNCTION(name, field)                                          \
	int name(const char *fmt, ...)                                             \
	{                                                                          \
		char text[1024];                                                       \
		va_list arguments;                                                     \
                                                                               \
		va_start(arguments, fmt);                                              \
		vsnprintf(text, sizeof(text), fmt, arguments);                         \
		va_end(arguments);                                                     \
		error.field = pstrdup(text);                                           \
		return 0;                                                              \
	}

MESSAGE_FUNCTION(errmsg, message)
MESSAGE_FUNCTION(errmsg_internal, message)
MESSAGE_FUNCTION(errdetail, detail)
MESSAGE_FUNCTION(errdetail_internal, detail)
MESSAGE_FUNCTION(errhint, hint)

/* An error without a SQLSTATE is an "impossible state", which is a finding. */
void
errfinish(const char *filename, int lineno, const char *funcname)
{
	if (error.elevel > ERROR || error.sqlerrcode == ERRCODE_INTERNAL_ERROR)
		fuzz_fail(error.message, filename, lineno);
	pg_re_throw();
}

void
pg_re_throw(void)
{
	siglongjmp(*PG_exception_stack, 1);
}

ErrorData *
CopyErrorData(void)
{
	return memcpy(palloc(sizeof(error)), &error, sizeof(error));
}

void
FlushErrorState(void)
{
}

/* As with the default max_stack_depth. */
REPLACEABLE void
check_stack_depth(void)
{
	if (stack_base - (char *) __builtin_frame_address(0) > 2048L * 1024)
		ereport(ERROR, (errcode(ERRCODE_STATEMENT_TOO_COMPLEX),
						errmsg("stack depth limit exceeded")));
}

REPLACEABLE int
GetDatabaseEncoding(void)
{
	return PG_UTF8;
}

REPLACEABLE int
pg_mblen(const char *mbstr)
{
	return pg_encoding_mblen(PG_UTF8, mbstr);
}

int
LLVMFuzzerTestOneInput(const uint8 *data, size_t size)
{
	sigjmp_buf refused;
	dlist_mutable_iter chunk;

	stack_base = __builtin_frame_address(0);
	PG_exception_stack = &refused;
	if (sigsetjmp(refused, 0) == 0)
		fuzz_one(memcpy(palloc0(size + 1), data, size), size);
	PG_exception_stack = NULL;

	dlist_foreach_modify(chunk, &chunks)
		free(chunk.cur);
	dlist_init(&chunks);
	return 0;
}
