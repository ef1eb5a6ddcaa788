#include "daemon/receiver.h"

#include <poll.h>
#include <sys/mman.h>

#include "base/intern.h"
#include "base/log.h"
#include "daemon/tcp_listener.h"
#include "receiver/worker.h"
#include "shm/channel.h"

static constexpr int TRIAL_TIMEOUT_MS = 10000;
static constexpr int MAX_EVENTS_PER_TURN = 64;

static struct receiver_setup get_setup(const struct config *config, int socket)
{
	return (struct receiver_setup){ socket, config->max_http_connections,
					config->tls_certificate, config->tls_key };
}

static uint64_t hash_setup(const struct config *config)
{
	uint64_t hash = config->max_http_connections;
	if (!config->tls_key)
		return hash;
	hash = XXH3_64bits_withSeed(config->tls_key, strlen(config->tls_key), hash);
	return XXH3_64bits_withSeed(config->tls_certificate, strlen(config->tls_certificate), hash);
}

/* Only libmicrohttpd can validate the TLS files, and the daemon's own process does not load it. */
static int try_setup(const struct config *config, struct error *error)
{
	struct receiver_setup setup = get_setup(config, -1);
	struct worker_spec plan = { "sp-receiver", receiver_try_setup, &setup, &setup.socket };
	struct worker worker = {};
	int err = worker_start(&worker, nullptr, &plan, nullptr);
	if (err)
		return error_set(error, -err, "cannot start a process: %s", strerror(-err));
	poll(&(struct pollfd){ worker.control.fd, POLLIN }, 1, TRIAL_TIMEOUT_MS);
	bool has_result = worker_receive(&worker, error, sizeof(*error)) > 0;
	int status = worker_stop(&worker);
	return has_result ? error->code
			  : error_set(error, EIO, "the receiver %s", describe_exit(status));
}

static int check_exposure(const struct config *config, const char *address, struct error *error)
{
	bool is_loopback;
	int err = tcp_check_loopback(address, &is_loopback, error);
	if (err)
		return err;
	if (!config->tls_key != !config->tls_certificate)
		return error_set(error, EINVAL, "set both tls_certificate and tls_key, or neither");
	if (!config_has_tokens(config) && (!is_loopback || config->tls_key))
		return error_set(error, EPERM, "%s needs a token_file in some tenant's section",
				 is_loopback ? "TLS" : "an address other than loopback");
	if (!is_loopback && !config->tls_key)
		log_line(
			"--listen %s has no tls_certificate, so tokens and profiles are not encrypted",
			address);
	return 0;
}

static int set_listen_error(struct error *error, const char *address, const struct error *cause)
{
	return error_set(error, -cause->code, "cannot receive on %s: %s", address, cause->message);
}

int receiver_check(const struct config *config, const char *address, struct error *error)
{
	struct error cause = {};
	if (address && (check_exposure(config, address, &cause) || try_setup(config, &cause)))
		return set_listen_error(error, address, &cause);
	return 0;
}

int receiver_listen(struct receiver *receiver, const char *address, struct error *error)
{
	struct error cause = {};
	receiver->socket = tcp_listen(address, &cause);
	if (receiver->socket < 0)
		return set_listen_error(error, address, &cause);
	receiver->state = RECEIVER_SERVING;
	tcp_log_url(receiver->socket, "receiving",
		    receiver->tenants->config->tls_key ? "https" : "http", "");
	return 0;
}

static void append_credential(struct buffer *settings, const struct tenant_config *tenant,
			      const char *token)
{
	struct receiver_credential credential = { .max_ingest_rate = tenant->max_ingest_rate };
	memcpy(credential.tenant, tenant->name, sizeof(credential.tenant));
	memcpy(credential.token, token, strnlen(token, MAX_TOKEN_LENGTH));
	if (buffer_append(settings, &credential, sizeof(credential)) && !settings->failed)
		((struct receiver_settings *)settings->data)->credential_count++;
}

static void serialize_settings(struct buffer *settings, const struct config *config)
{
	struct receiver_settings header = {
		{ config->max_http_connections, config->max_request_size,
		  config->max_decompressed_size, config->max_request_wait,
		  config->request_timeout },
		.requires_token = config_has_tokens(config),
	};
	buffer_append(settings, &header, sizeof(header));
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		VECTOR_FOR_EACH(token, &tenant->tokens)
			append_credential(settings, tenant, *token);
		if (!header.requires_token && strcmp(tenant->name, LOCAL_TENANT) == 0)
			append_credential(settings, tenant, "");
	}
}

static int send_command(struct receiver *receiver, enum receiver_command command, int fd)
{
	return channel_send(receiver->worker.control.fd, &command, sizeof(command), fd,
			    MSG_DONTWAIT);
}

static int send_settings(struct receiver *receiver)
{
	struct buffer settings = {};
	serialize_settings(&settings, receiver->tenants->config);
	int fd = memfd_create("stackpipe-receiver", MFD_CLOEXEC);
	int err = fd < 0 ? -errno : settings.failed ? -ENOMEM : 0;
	if (!err)
		err = write_all(fd, settings.data, settings.size);
	if (!err)
		err = send_command(receiver, RECEIVER_CONFIGURE, fd);
	close_fd(&fd);
	buffer_free(&settings);
	return err;
}

static void schedule_restart(struct receiver *receiver, const char *event)
{
	if (receiver->state == RECEIVER_STOPPING)
		return;
	if (event) {
		log_line("the receiver %s; restarting it", event);
		receiver->tenants->receiver_restart_count++;
	} else {
		restart_policy_record_progress(&receiver->restart_policy);
	}
	receiver->state = RECEIVER_SERVING;
	restart_policy_record_exit(&receiver->restart_policy, clock_get_nanos(CLOCK_MONOTONIC));
}

static void record_refusal(struct receiver *receiver, struct tenant *tenant,
			   const struct receiver_event *event)
{
	if (tenant) {
		tenant->stats.refused_requests[event->failure]++;
		tenant_log(tenant, "refused a request: %s", event->message);
		return;
	}
	receiver->tenants->anonymous_refusals[event->failure]++;
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (now < receiver->log_suppressed_until)
		return;
	receiver->log_suppressed_until = now + SECOND;
	log_line("refused a request: %s", event->message);
}

/* Takes ownership of `fd`. The receiver parses untrusted input, so its events are validated. */
static void handle_event(struct receiver *receiver, struct receiver_event *event, int fd)
{
	event->tenant[TENANT_NAME_SIZE - 1] = event->message[ERROR_MESSAGE_SIZE - 1] = '\0';
	struct tenant *tenant = tenant_find_by_name(receiver->tenants, event->tenant);
	if (event->type == RECEIVER_CONNECT && tenant && fd >= 0) {
		handshake_accept(receiver->acceptor, tenant, fd, false);
		return;
	}
	close_fd(&fd);
	if (event->type == RECEIVER_REFUSED && event->failure < FAILURE_COUNT) {
		record_refusal(receiver, tenant, event);
	} else if (event->type == RECEIVER_ACCEPTED && tenant) {
		tenant->stats.accepted_requests++;
		restart_policy_record_progress(&receiver->restart_policy);
	}
}

static void on_control_readable(struct watch *control)
{
	struct receiver *receiver = container_of(control, struct receiver, worker.control);
	int received = 1;
	for (int i = 0; i < MAX_EVENTS_PER_TURN && received > 0; i++) {
		struct receiver_event event;
		int fd = -1;
		received = worker_receive_within(&receiver->worker, &event, sizeof(event),
						 sizeof(event), &fd);
		if (received > 0)
			handle_event(receiver, &event, fd);
		else
			close_fd(&fd);
	}
	if (received >= 0)
		return;
	int status = worker_stop(&receiver->worker);
	bool is_expected = !status && receiver->state == RECEIVER_REPLACING;
	schedule_restart(receiver, is_expected ? nullptr : describe_exit(status));
}

static void start_process(struct receiver *receiver, int64_t now)
{
	const struct config *config = receiver->tenants->config;
	struct receiver_setup setup = get_setup(config, receiver->socket);
	struct worker_spec plan = {
		.name = "sp-receiver",
		.main = receiver_main,
		.argument = &setup,
		.keep = &receiver->socket,
		.keep_count = 1,
		.memory_limit = config->max_worker_memory + receiver_get_stack_memory(&setup),
	};
	receiver->setup_hash = hash_setup(config);
	int err = worker_start(&receiver->worker, receiver->loop, &plan, on_control_readable);
	if (!err)
		err = send_settings(receiver);
	if (err)
		worker_stop(&receiver->worker);
	restart_policy_record_start(&receiver->restart_policy, err, now);
}

void receiver_reload(struct receiver *receiver)
{
	if (!receiver_is_running(receiver))
		return;
	int err = send_settings(receiver);
	if (!err && receiver->state == RECEIVER_SERVING &&
	    receiver->setup_hash != hash_setup(receiver->tenants->config)) {
		receiver->state = RECEIVER_REPLACING;
		err = send_command(receiver, RECEIVER_DRAIN, -1);
	}
	if (!err)
		return;
	/* Otherwise it would go on accepting revoked tokens. */
	worker_kill(&receiver->worker);
	schedule_restart(receiver, "did not receive its new settings");
}

/* The process runs its timers several times a second, which counts as progress. */
static void replace_if_stalled(struct receiver *receiver, int64_t now)
{
	int64_t timeout = MAX(receiver->tenants->config->worker_timeout, SECOND);
	if (!watchdog_check(&receiver->watchdog, true, worker_get_progress(&receiver->worker), now,
			    timeout))
		return;
	worker_kill(&receiver->worker);
	schedule_restart(receiver, "made no progress within worker_timeout");
}

int64_t receiver_run_timers(struct receiver *receiver, int64_t now)
{
	if (receiver_is_running(receiver) && watchdog_is_due(&receiver->watchdog, now))
		replace_if_stalled(receiver, now);
	bool is_serving = receiver->state == RECEIVER_SERVING;
	if (is_serving && restart_policy_is_due(&receiver->restart_policy, now))
		start_process(receiver, now);
	if (receiver_is_running(receiver))
		return MAX(receiver->watchdog.next_check, now);
	return is_serving ? restart_policy_get_deadline(&receiver->restart_policy) : 0;
}

void receiver_drain(struct receiver *receiver)
{
	if (receiver->state == RECEIVER_DISABLED)
		return;
	receiver->state = RECEIVER_STOPPING;
	close_fd(&receiver->socket);
	if (receiver_is_running(receiver) && send_command(receiver, RECEIVER_DRAIN, -1))
		worker_kill(&receiver->worker);
}

void receiver_stop(struct receiver *receiver)
{
	worker_stop(&receiver->worker);
}
