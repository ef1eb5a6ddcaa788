#include "daemon/services.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/channel.h"
#include "storage/layout.h"
#include "storage/root.h"
#include "storage/store.h"

struct directory_request {
	char path[LAYOUT_PATH_SIZE];
	uint32_t group;
	bool may_create;
};

enum directory_result : uint32_t {
	DIRECTORY_FOUND,
	DIRECTORY_CREATED,
	DIRECTORY_MISSING, /* and it may not be created */
	DIRECTORY_FAILED,  /* the encoder will report the cause */
};

struct service_lookup {
	STAILQ_ENTRY(service_lookup) in_queue;
	struct tenant *tenant;
	uint64_t connection_id; /* the connection may close during the lookup */
	struct directory_request request;
};

static enum directory_result find_or_create_directory(int store,
						      const struct directory_request *request)
{
	if (root_restore(store))
		return DIRECTORY_FAILED;
	if (!faccessat(store, request->path, F_OK, 0))
		return DIRECTORY_FOUND;
	if (!request->may_create)
		return DIRECTORY_MISSING;
	return store_make_directories(store, request->path, request->group) ? DIRECTORY_FAILED
									    : DIRECTORY_CREATED;
}

static int run_worker(int control, void *store)
{
	for (;;) {
		struct directory_request request;
		ssize_t size = channel_receive(control, &request, sizeof(request), nullptr, 0);
		if (size < 0)
			return (int)size;
		enum directory_result result = find_or_create_directory(*(int *)store, &request);
		int err = channel_send(control, &result, sizeof(result), -1, 0);
		if (err)
			return err;
	}
}

static bool is_tenant_at_limit(const struct tenant *tenant)
{
	return tenant->disk.services >= tenant->config.max_services;
}

/* A tenant below an equal share is exempt, so that other tenants cannot lock it out. */
static bool is_host_at_limit(const struct services *services, const struct tenant *tenant)
{
	uint64_t max_services = tenant->table->config->max_services;
	return services->retention->total.services >= max_services &&
	       tenant->disk.services >= max_services / tenant->table->count;
}

bool services_poll_job(struct services *services, struct job *job)
{
	struct connection *connection = job->connection;
	if (job->is_rejected || connection->service_state != SERVICE_UNKNOWN)
		return job->is_rejected || connection->service_state == SERVICE_READY;

	struct service_lookup *lookup = calloc(1, sizeof(*lookup));
	if (!lookup) {
		job_reject(job, REJECTED_OVER_LIMIT, "the daemon is out of memory");
		return true;
	}
	lookup->tenant = job->tenant;
	lookup->connection_id = connection->id;
	lookup->request.group = (uint32_t)job->tenant->config.group;
	layout_format_service_directory(lookup->request.path, job->tenant->config.name,
					connection->handshake_request.service);
	connection->service_state = SERVICE_REQUESTED;
	STAILQ_INSERT_TAIL(&services->lookups, lookup, in_queue);
	return false;
}

static void reject_first_job(struct connection *connection)
{
	const struct tenant *tenant = connection->tenant;
	struct job *job = TAILQ_FIRST(&tenant->queued_jobs);
	if (!job || job->connection != connection)
		return;
	if (is_tenant_at_limit(tenant))
		job_reject(job, REJECTED_SERVICES,
			   "the tenant %s is at its max_services of %" PRIu64, tenant->config.name,
			   tenant->config.max_services);
	else
		job_reject(job, REJECTED_SERVICES, "the host is at its max_services of %" PRIu64,
			   tenant->table->config->max_services);
}

static void complete_first_lookup(struct services *services, enum directory_result result)
{
	struct service_lookup *lookup = STAILQ_FIRST(&services->lookups);
	if (result == DIRECTORY_CREATED)
		retention_add_service(services->retention, lookup->tenant);

	struct connection *connection = LIST_FIRST(&lookup->tenant->connections);
	while (connection && connection->id != lookup->connection_id)
		connection = LIST_NEXT(connection, in_tenant);
	if (connection)
		connection->service_state =
			result == DIRECTORY_MISSING ? SERVICE_UNKNOWN : SERVICE_READY;
	if (connection && result == DIRECTORY_MISSING)
		reject_first_job(connection);

	STAILQ_REMOVE_HEAD(&services->lookups, in_queue);
	free(lookup);
	request_worker_complete(&services->worker);
}

/* Call with the worker's earlier `is_busy`, after anything that may end its process. */
static void count_interruption(struct services *services, bool was_busy)
{
	if (was_busy && !services->worker.is_busy)
		STAILQ_FIRST(&services->lookups)->tenant->stats.restarts++;
}

static void on_worker_message(struct watch *control)
{
	struct services *services = container_of(control, struct services, worker.process.control);
	bool was_busy = services->worker.is_busy;
	enum directory_result result;
	if (request_worker_receive(&services->worker, &result, sizeof(result),
				   clock_get_nanos(CLOCK_MONOTONIC)))
		complete_first_lookup(services, result);
	else
		count_interruption(services, was_busy);
}

static int send_first_lookup(struct services *services, int64_t now)
{
	struct service_lookup *lookup = STAILQ_FIRST(&services->lookups);
	lookup->request.may_create =
		!is_tenant_at_limit(lookup->tenant) && !is_host_at_limit(services, lookup->tenant);
	return request_worker_send(&services->worker, &lookup->request, sizeof(lookup->request),
				   now);
}

int64_t services_run_timers(struct services *services, int64_t now)
{
	if (STAILQ_EMPTY(&services->lookups))
		return 0;
	bool was_busy = services->worker.is_busy;
	request_worker_run_timers(&services->worker, now);
	count_interruption(services, was_busy);
	if (!services->worker.is_busy && send_first_lookup(services, now))
		return restart_policy_get_deadline(&services->worker.restart_policy);
	return request_worker_get_deadline(&services->worker, now);
}

void services_init(struct services *services, struct pipeline *pipeline,
		   struct retention *retention)
{
	*services = (struct services){ .retention = retention };
	services->worker = (struct request_worker){
		.plan = { .name = "sp-services",
			  .main = run_worker,
			  .argument = &pipeline->store_directory,
			  .keep = &pipeline->store_directory,
			  .keep_count = 1,
			  .memory_limit = pipeline->memory_limit },
		.loop = pipeline->loop,
		.timeout = retention->tenants->config->worker_timeout,
		.on_message = on_worker_message,
	};
	STAILQ_INIT(&services->lookups);
}

void services_stop(struct services *services)
{
	worker_stop(&services->worker.process);
}
