#include "daemon/ingest.h"

#include <inttypes.h>
#include <stdlib.h>

#include "daemon/admission.h"
#include "shm/channel.h"

/* Further profiles wait in the ring. */
static constexpr uint32_t MAX_JOBS_PER_CONNECTION = 256;
/* After this, an idle ring's pages are returned to the system. */
static constexpr int64_t IDLE_TIMEOUT = 2 * SECOND;
/* The start of a ring keeps its pages while the ring is busy. */
static constexpr uint64_t RETAINED_BYTES = 8 * MIB;

static void admit_job(struct scheduler *scheduler, struct job *job)
{
	/* The job's bytes are in the tenant's usage already. */
	struct admission_request request = { job->tenant, RESOURCE_RING_BYTES };
	uint64_t max_size = job->tenant->config.max_profile_size;
	struct tenant *victim = nullptr;
	struct error error;
	error_clear(&error);
	if (job_read_identity(job, &error))
		job_reject(job, REJECTED_INVALID, "%s", error.message);
	else if (job->part.size > max_size)
		job_reject(job, REJECTED_OVER_LIMIT,
			   "the profile's %u bytes exceed the max_profile_size of %" PRIu64,
			   job->part.size, max_size);
	else if (admission_check(&request, &victim, &error))
		job_reject(job, REJECTED_RING_MEMORY, "%s", error.message);

	if (victim)
		scheduler_evict_jobs(scheduler, victim, job->part.size);
	if (job->is_rejected)
		job_discard_pages(job);
	scheduler_set_job_state(scheduler, job, job->is_rejected ? JOB_COMPLETE : JOB_QUEUED);
}

static void count_drops(struct connection *connection)
{
	for (int cause = 0; cause < RING_DROP_COUNT; cause++) {
		uint64_t count = atomic_load(&connection->ring.header->dropped[cause]);
		if (count <= connection->counted_drops[cause])
			continue;
		connection->tenant->stats.dropped[cause] +=
			MIN(count - connection->counted_drops[cause], INT32_MAX);
		connection->counted_drops[cause] = count;
	}
}

static void close_damaged_ring(struct connection *connection)
{
	connection->tenant->stats.committed++;
	connection->tenant->stats.rejected[REJECTED_INVALID]++;
	tenant_log(connection->tenant, "closed the ring of \"%s\", whose framing is damaged",
		   connection->handshake_request.service);
	connection_advance(connection, CONNECTION_DRAINING);
	connection->end_position = 0;
}

static bool can_read_more(const struct connection *connection)
{
	return connection->job_count < MAX_JOBS_PER_CONNECTION &&
	       (connection->state == CONNECTION_OPEN ||
		connection->ring.position < connection->end_position);
}

static void scan_ring(struct connection *connection, struct scheduler *scheduler, int64_t now)
{
	count_drops(connection);
	while (can_read_more(connection)) {
		struct part_header part;
		int found = part_peek_header(&connection->ring, &part);
		if (!found)
			return;
		if (found < 0 || part.flags != (PART_FIRST | PART_LAST)) {
			close_damaged_ring(connection);
			return;
		}
		struct job *job = job_create(connection, part, now);
		if (!job) {
			connection_mark_ready(connection);
			return;
		}
		admit_job(scheduler, job);
	}
}

/* Jobs complete in any order, but their space is released in the ring's order. */
static void release_completed_jobs(struct connection *connection)
{
	uint64_t end_position = 0;
	struct job *job;
	while ((job = STAILQ_FIRST(&connection->jobs)) && job->state == JOB_COMPLETE) {
		if ((job->position & (connection->ring.capacity - 1)) >= RETAINED_BYTES)
			job_discard_pages(job);
		end_position = job->position + job->part.size;
		STAILQ_REMOVE_HEAD(&connection->jobs, in_connection);
		connection->job_count--;
		free(job);
	}
	if (end_position && ring_release(&connection->ring, end_position))
		notification_send(connection->socket.fd);
}

static void poll_connection(struct connection *connection, struct scheduler *scheduler, int64_t now)
{
	if (connection->ring.header) {
		release_completed_jobs(connection);
		scan_ring(connection, scheduler, now);
	}
	connection_clear_idle(connection);
	if (connection->job_count || connection->is_in_ready_list)
		return;
	if (connection->state == CONNECTION_DRAINING)
		connection_close(connection);
	else if (connection->ring.header)
		connection_mark_idle(connection, now);
}

static int64_t trim_idle_rings(struct connection_set *connections, int64_t now)
{
	struct connection *connection;
	while ((connection = TAILQ_FIRST(&connections->idle_list)) &&
	       now - connection->idle_since >= IDLE_TIMEOUT) {
		connection_clear_idle(connection);
		ring_trim(&connection->ring, connection->ring_fd);
	}
	return connection ? connection->idle_since + IDLE_TIMEOUT : 0;
}

int64_t ingest_poll(struct connection_set *connections, struct scheduler *scheduler, int64_t now)
{
	/* A connection that becomes ready again waits for the next call, so it starves no other. */
	size_t ready_count = 0;
	struct connection *connection;
	TAILQ_FOREACH(connection, &connections->ready_list, in_ready_list)
		ready_count++;
	while (ready_count-- && (connection = TAILQ_FIRST(&connections->ready_list))) {
		TAILQ_REMOVE(&connections->ready_list, connection, in_ready_list);
		connection->is_in_ready_list = false;
		poll_connection(connection, scheduler, now);
	}
	return trim_idle_rings(connections, now);
}
