#include "daemon/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "shm/raw.h"

static const int rejection_codes[REJECTION_COUNT] = {
	[REJECTED_INVALID] = EINVAL, [REJECTED_OVER_LIMIT] = E2BIG, [REJECTED_RING_MEMORY] = EAGAIN,
	[REJECTED_SERVICES] = EPERM, [REJECTED_DISK] = EAGAIN,	    [REJECTED_CRASH] = EINVAL,
};

struct job *job_create(struct connection *connection, struct part_header part, int64_t now)
{
	struct tenant *tenant = connection->tenant;
	struct job *job = malloc(sizeof(*job));
	if (!job)
		return nullptr;
	*job = (struct job){ .connection = connection,
			     .tenant = tenant,
			     .position = connection->ring.position,
			     .part = part,
			     .created_at = now };
	connection->ring.position += part.size;
	STAILQ_INSERT_TAIL(&connection->jobs, job, in_connection);
	connection->job_count++;

	TAILQ_INSERT_TAIL(&tenant->jobs, job, in_tenant);
	tenant->job_count++;
	tenant->table->job_count++;
	tenant->stats.committed++;
	tenant->stats.committed_bytes += part.size;
	tenant_acquire(tenant, RESOURCE_RING_BYTES, part.size);
	return job;
}

/* These fields name the profile's files. The normalizer validates the rest. */
int job_read_identity(struct job *job, struct error *error)
{
	struct stackpipe_info info;
	if (job->part.size < PART_OVERHEAD + sizeof(info))
		return error_set(error, EINVAL,
				 "a profile of %u bytes is too short for its metadata",
				 job->part.size);
	const char *end = ring_get_pointer(&job->connection->ring, job->position) + job->part.size;
	memcpy(&info, end - sizeof(info), sizeof(info));
	job->kind = info.kind;
	job->time_nanos = info.time_nanos;
	memcpy(job->id, info.id, sizeof(job->id));
	atomic_signal_fence(memory_order_seq_cst); /* so that the checks read the copies */
	if (!kind_get_name(job->kind))
		return error_set(error, EINVAL, "the profile's kind %u is not valid", job->kind);
	if (job->time_nanos <= 0)
		return error_set(error, EINVAL, "the profile's time %" PRId64 " is not positive",
				 job->time_nanos);
	return 0;
}

void job_reject(struct job *job, enum rejection cause, const char *format, ...)
{
	if (job->is_rejected)
		return;
	char reason[ERROR_MESSAGE_SIZE];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);

	job->is_rejected = true;
	job->rejection = cause;
	atomic_store(&job->connection->ring.header->rejection_code, rejection_codes[cause]);
	ring_reject(&job->connection->ring, reason);
	tenant_log(job->tenant, "rejected a profile of \"%s\": %s",
		   job->connection->handshake_request.service, reason);
}

void job_reject_for_error(struct job *job, enum rejection other_cause, const struct error *error)
{
	bool is_size_error = error->code == -E2BIG || error->code == -ENOMEM;
	job_reject(job, is_size_error ? REJECTED_OVER_LIMIT : other_cause, "%s", error->message);
}

void job_record_completion(struct job *job)
{
	struct tenant *tenant = job->tenant;
	if (job->is_rejected)
		tenant->stats.rejected[job->rejection]++;
	else
		tenant->stats.stored++;
	TAILQ_REMOVE(&tenant->jobs, job, in_tenant);
	tenant->job_count--;
	tenant->table->job_count--;
	tenant_release(tenant, RESOURCE_RING_BYTES, job->part.size);
	connection_mark_ready(job->connection);
}

void job_discard_pages(const struct job *job)
{
	/* The header stays, since a producer that resends uses it to skip the profile. */
	ring_discard(&job->connection->ring, job->connection->ring_fd,
		     job->position + sizeof(job->part), job->part.size - sizeof(job->part));
}

enum output_state *job_find_output_state(struct job *job, uint32_t output)
{
	const struct output_list *outputs = &job->tenant->outputs;
	for (uint32_t i = 0; i < outputs->count; i++) {
		if (outputs->indexes[i] == output)
			return &job->output_states[i];
	}
	return nullptr;
}

uint32_t job_count_outputs(const struct job *job, enum output_state state)
{
	uint32_t count = 0;
	for (uint32_t i = 0; i < job->tenant->outputs.count; i++)
		count += job->output_states[i] == state;
	return count;
}
