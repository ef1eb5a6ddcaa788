#include "receiver/worker.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>

#include "receiver/exchange.h"
#include "shm/channel.h"

static constexpr size_t THREAD_STACK_SIZE = MIB;
/* For a request's headers, and then for each chunk of its body. */
static constexpr size_t CONNECTION_BUFFER_SIZE = 64 * KIB;
static constexpr int TIMER_INTERVAL_MS = 250;
static constexpr int DRAIN_INTERVAL_MS = 5;
/* A stalled daemon must not block the threads that report to it. */
static constexpr struct timeval CONTROL_SEND_TIMEOUT = { .tv_usec = 250000 };

static unsigned get_thread_limit(const struct receiver_setup *setup)
{
	return (unsigned)setup->max_http_connections + SPARE_CLIENT_COUNT;
}

uint64_t receiver_get_stack_memory(const struct receiver_setup *setup)
{
	return get_thread_limit(setup) * THREAD_STACK_SIZE;
}

static void on_connection_event(void *argument, struct MHD_Connection *connection, void **client,
				enum MHD_ConnectionNotificationCode code)
{
	struct http_server *server = argument;
	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*client = clients_add(
			&server->clients,
			http_library
				.MHD_get_connection_info(connection,
							 MHD_CONNECTION_INFO_CONNECTION_FD)
				->connect_fd,
			accounts_get_limits(&server->submitter.accounts).max_http_connections);
	else if (*client)
		clients_remove(&server->clients, *client);
}

/* Keeps the first message. A null `error` discards them, since any client can cause some. */
static void record_library_message(void *error, const char *format, va_list arguments)
{
	if (!error)
		return;
	char message[ERROR_MESSAGE_SIZE];
	vsnprintf(message, sizeof(message), format, arguments);
	error_record(error, EINVAL, "%.*s", TEXT_ARGS(text_trim(text_from_string(message))));
}

static struct MHD_Daemon *start_http_server(struct http_server *server,
					    const struct receiver_setup *setup,
					    struct error *library_error)
{
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_CONNECTION_LIMIT, get_thread_limit(setup) },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BUFFER_SIZE },
		{ MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE },
		{ setup->tls_key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0,
		  (void *)setup->tls_key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, (void *)setup->tls_certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END },
	};
	bool has_socket = setup->socket >= 0;
	unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION |
			 MHD_USE_ITC | MHD_USE_ERROR_LOG | (setup->tls_key ? MHD_USE_TLS : 0) |
			 (has_socket ? 0 : MHD_USE_NO_LISTEN_SOCKET);
	return http_library.MHD_start_daemon(
		flags, 0, nullptr, nullptr, exchange_on_request, server, MHD_OPTION_EXTERNAL_LOGGER,
		record_library_message, library_error, MHD_OPTION_NOTIFY_CONNECTION,
		on_connection_event, server, MHD_OPTION_NOTIFY_COMPLETED, exchange_on_completion,
		server, MHD_OPTION_ARRAY, options,
		has_socket ? MHD_OPTION_LISTEN_SOCKET : MHD_OPTION_END, setup->socket,
		MHD_OPTION_END);
}

int receiver_try_setup(int control, void *argument)
{
	struct receiver_setup setup = *(struct receiver_setup *)argument;
	struct error error = {}, cause = {};
	setup.socket = -1;
	if (!http_library_load(&error) && !start_http_server(nullptr, &setup, &cause))
		error_record(&error, EINVAL, "%s: %.200s",
			     setup.tls_key ? "tls_certificate and tls_key are not a PEM "
					     "certificate and its unencrypted key"
					   : "cannot start the HTTP server",
			     cause.message);
	return channel_send(control, &error, sizeof(error), -1, 0);
}

/* Blocks until a command arrives, and applies it. */
static int receive_command(struct http_server *server)
{
	enum receiver_command command;
	int fd;
	ssize_t size = channel_receive(server->control, &command, sizeof(command), &fd, 0);
	if (size < 0)
		return (int)size;
	int err = 0;
	if (command == RECEIVER_CONFIGURE)
		err = accounts_configure(&server->submitter.accounts, fd);
	else
		atomic_store(&server->is_draining, true);
	close_fd(&fd);
	return err;
}

static int run_once(struct http_server *server, int timeout_ms)
{
	bool has_command = poll(&(struct pollfd){ server->control, POLLIN }, 1, timeout_ms) > 0;
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	clients_run_timers(&server->clients,
			   accounts_get_limits(&server->submitter.accounts).request_timeout, now);
	lease_pool_run_timers(&server->submitter.leases, now);
	return has_command ? receive_command(server) : 0;
}

/* The listening socket stays open in the daemon, so new clients wait for the next process. */
static int drain_requests(struct http_server *server, struct MHD_Daemon *daemon)
{
	http_library.MHD_quiesce_daemon(daemon);
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) +
			   2 * accounts_get_limits(&server->submitter.accounts).max_request_wait;
	int err;
	do {
		err = run_once(server, DRAIN_INTERVAL_MS);
	} while (!err && deadline_to_timeout_ms(deadline) &&
		 clients_are_busy(&server->clients, clock_get_nanos(CLOCK_MONOTONIC)));
	return err;
}

int receiver_main(int control, void *argument)
{
	static struct http_server server;
	const struct receiver_setup *setup = argument;
	signal(SIGPIPE, SIG_IGN);
	/* With an arena for each thread, each would keep the memory of its largest request. */
	mallopt(M_ARENA_MAX, 1);
	setsockopt(control, SOL_SOCKET, SO_SNDTIMEO, &CONTROL_SEND_TIMEOUT,
		   sizeof(CONTROL_SEND_TIMEOUT));
	server.control = control;
	clients_init(&server.clients, control, setup->tls_key);
	submitter_init(&server.submitter, control);

	int err = receive_command(&server);
	if (!err)
		err = http_library_load(&(struct error){});
	if (err)
		return err;
	struct MHD_Daemon *daemon = start_http_server(&server, setup, nullptr);
	if (!daemon)
		return -EIO;
	while (!err && !atomic_load(&server.is_draining))
		err = run_once(&server, TIMER_INTERVAL_MS);
	return err ? err : drain_requests(&server, daemon);
}
