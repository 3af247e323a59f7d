/*
 * gateway.c
 *		The gateway process: one loop over sockets, answers and alarms.
 */
#include "postgres.h"

#include <time.h>

#include "access/xact.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "compat.h"
#include "gateway/gateway.h"
#include "gateway/listener.h"
#include "gateway/route.h"
#include "gateway/settings.h"
#include "gateway/status.h"
#include "gateway/subscription.h"
#include "pool/pool.h"

constexpr int LISTEN_RETRY_MS = 1000;

/* A set latch hides other events, so under load we look for them unasked. */
constexpr int POLL_MS = 1;

/* Enough turns for a reply to be written and its stream to be ended. */
constexpr int FAREWELL_TURNS = 8;

constexpr int WAIT_EVENTS = 4;

PGDLLEXPORT void mcp_gateway_main(Datum arg);

McpInstant mcp_now;

static MemoryContext turn_context;
static WaitEventSet *wait_set;
static int connections_fd;
static bool configured;
static McpInstant listen_at;
static McpInstant poll_at;

void
mcp_gateway_init(void)
{
	BackgroundWorker worker = {.bgw_name = "mcpsql gateway",
							   .bgw_type = "mcpsql gateway",
							   .bgw_flags =
								   BGWORKER_SHMEM_ACCESS |
								   BGWORKER_BACKEND_DATABASE_CONNECTION,
							   .bgw_start_time = BgWorkerStart_ConsistentState,
							   .bgw_restart_time = 1,
							   .bgw_library_name = "mcpsql",
							   .bgw_function_name = "mcp_gateway_main"};

	mcp_define_gateway_settings();
	mcp_status_init();
	if (!IsBinaryUpgrade)
		RegisterBackgroundWorker(&worker);
}

static void
read_clock(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	mcp_now = (int64) time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void
build_wait_set(void)
{
	List *descriptors = lappend_int(mcp_http_descriptors(), connections_fd);
	WaitEventSet *set = CreateWaitEventSet(NULL, list_length(descriptors) + 2);
	ListCell *cell;

	AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	foreach(cell, descriptors)
		AddWaitEventToSet(set, WL_SOCKET_READABLE, lfirst_int(cell), NULL,
						  NULL);
	if (wait_set != NULL)
		FreeWaitEventSet(wait_set);
	wait_set = set;
}

static void
take_request(McpRequest *request)
{
	if (request->task != NULL)
		mcp_task_abandon(request->task);
	else if (request->connection != NULL)
		mcp_route(request);
	else
		mcp_http_end_stream(request);
}

static void
serve_sockets(void)
{
	McpRequest *request;

	mcp_http_run();
	while ((request = mcp_http_next()) != NULL)
		mcp_request_run(request, take_request);
}

/* Give every client its answer or a refusal, as far as that needs no waiting.
 */
static void
dismiss_clients(void)
{
	mcp_listeners_close();
	mcp_tasks_collect();
	for (int i = 0; i < FAREWELL_TURNS; i++)
	{
		mcp_tasks_close();
		serve_sockets();
	}
	mcp_connections_drop_timed();
}

static void
configure(void)
{
	mcp_route_configure();
	mcp_listeners_load_certificate();
	build_wait_set();
	if (!mcp_enabled)
		dismiss_clients();
	listen_at = mcp_now;
	configured = true;
}

static void
sleep_until(McpInstant due, long pool_timeout)
{
	WaitEvent events[WAIT_EVENTS];
	long timeout = pool_timeout;
	int count;

	if (due != MCP_NEVER)
	{
		long left = (long) ((due - mcp_now + 999) / 1000);

		timeout = timeout < 0 ? left : Min(timeout, left);
	}
	count = WaitEventSetWait(wait_set, timeout, events, WAIT_EVENTS,
							 PG_WAIT_EXTENSION);
	for (int i = 0; i < count; i++)
		if (events[i].fd == connections_fd)
			poll_at = mcp_now;
}

static inline McpInstant
earlier(McpInstant a, McpInstant b)
{
	return Min(a, b);
}

static void
run_turn(void)
{
	McpInstant due;
	long pool_timeout;

	if (ConfigReloadPending)
	{
		ConfigReloadPending = false;
		ProcessConfigFile(PGC_SIGHUP);
		configured = false;
	}
	if (!configured)
		configure();
	if (mcp_now >= listen_at)
		listen_at = mcp_listeners_update()
						? MCP_NEVER
						: mcp_after(mcp_now, LISTEN_RETRY_MS);
	if (mcp_now >= poll_at)
	{
		poll_at = mcp_after(mcp_now, POLL_MS);
		if (mcp_connections_poll(mcp_http_hung_up))
			mcp_listeners_accept();
	}

	mcp_tasks_collect();
	serve_sockets();
	due = earlier(listen_at, mcp_subscriptions_check());
	due = earlier(due, mcp_tasks_ring());
	due = earlier(due, mcp_connections_expire());
	pool_timeout = mcp_pool_dispatch();
	due = earlier(due, mcp_http_due());
	if (due > mcp_now)
		sleep_until(due, pool_timeout);
}

static void
clean_up(int code, Datum arg)
{
	LWLockReleaseAll();
	mcp_listeners_close();
	mcp_status_withdraw();
}

static void
recover(void)
{
	error_context_stack = NULL;
	HOLD_INTERRUPTS();
	EmitErrorReport();
	AbortOutOfAnyTransaction();
	LWLockReleaseAll();
	MemoryContextSwitchTo(turn_context);
	FlushErrorState();

	/* An error that no request caused may well come again. */
	if (!mcp_tasks_recover())
		pg_usleep(10000);
	RESUME_INTERRUPTS();
}

void
mcp_gateway_main(Datum arg)
{
	sigjmp_buf recovery;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);

	turn_context = AllocSetContextCreate(TopMemoryContext, "mcpsql turn",
										 ALLOCSET_DEFAULT_SIZES);
	mcp_pool_supervise();
	connections_fd = mcp_connections_start();
	mcp_http_start();
	before_shmem_exit(clean_up, 0);

	if (sigsetjmp(recovery, 1) != 0)
		recover();
	PG_exception_stack = &recovery;

	for (;;)
	{
		MemoryContextSwitchTo(turn_context);
		MemoryContextReset(turn_context);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
		read_clock();
		if (ShutdownRequestPending)
			break;
		run_turn();
	}
	dismiss_clients();

	/* With status 0 we would not be restarted after pg_terminate_backend(). */
	proc_exit(1);
}
