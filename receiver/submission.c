#include "receiver/submission.h"

#include <inttypes.h>
#include <stdlib.h>

#include "producer/readers/reader.h"
#include "receiver/status.h"

static constexpr uint32_t MAX_LEASES_PER_REQUEST = 16;
/* After a larger request, a decoder's memory goes back to the system. */
static constexpr size_t MAX_RETAINED_SIZE = 4 * MIB;
/* What a profile costs of its tenant's rate besides its bytes: a block on disk. */
static constexpr uint64_t PROFILE_COST = 4 * KIB;

struct profile_ids {
	uint8_t declared[STACKPIPE_ID_SIZE], computed[STACKPIPE_ID_SIZE];
};

/* The state of one request, from its first commit to its last flush. */
struct transaction {
	struct submitter *submitter;
	const struct submission *submission;
	struct lease *leases[MAX_LEASES_PER_REQUEST];
	uint32_t lease_count;
	int64_t remaining_wait; /* for rings and for storage */
	/* An invalid profile does not keep the others of its request from being stored. */
	struct error error;
};

struct decoder {
	SLIST_ENTRY(decoder) in_submitter;
	struct request_parser parser;
	struct upload_reader reader;
	VECTOR(struct profile_ids) ids; /* of the current request's profiles that declare one */
	struct transaction *transaction;
};

void submitter_init(struct submitter *submitter, int control)
{
	*submitter = (struct submitter){ .accounts.lock = PTHREAD_MUTEX_INITIALIZER,
					 .lock = PTHREAD_MUTEX_INITIALIZER };
	lease_pool_init(&submitter->leases, control);
}

static bool is_retryable(const struct error *error)
{
	return error->code && status_is_retryable(status_from_error(error));
}

/* A retryable error takes precedence, because only a retry can store its profile. */
static void record_error(struct transaction *transaction, const struct error *error)
{
	if (!transaction->error.code || (is_retryable(error) && !is_retryable(&transaction->error)))
		transaction->error = *error;
}

static int64_t begin_wait(const struct transaction *transaction)
{
	return clock_get_nanos(CLOCK_MONOTONIC) + transaction->remaining_wait;
}

static void end_wait(struct transaction *transaction, int64_t deadline)
{
	transaction->remaining_wait = MAX(deadline - clock_get_nanos(CLOCK_MONOTONIC), 0);
}

static void flush_leases(struct transaction *transaction)
{
	int64_t deadline = begin_wait(transaction);
	for (uint32_t i = 0; i < transaction->lease_count; i++) {
		struct error error = {};
		if (lease_flush(transaction->leases[i], deadline, &error))
			record_error(transaction, &error);
		lease_release(&transaction->submitter->leases, transaction->leases[i]);
	}
	transaction->lease_count = 0;
	end_wait(transaction, deadline);
}

static struct lease *get_lease(struct transaction *transaction, text_t service, struct error *error)
{
	bool needs_flush = transaction->lease_count == MAX_LEASES_PER_REQUEST;
	for (uint32_t i = 0; i < transaction->lease_count; i++) {
		struct lease *lease = transaction->leases[i];
		if (!lease_is_for_service(lease, service))
			continue;
		if (lease_has_capacity(lease))
			return lease;
		needs_flush = true;
	}
	if (needs_flush)
		flush_leases(transaction);
	if (is_retryable(&transaction->error))
		return nullptr;

	int64_t deadline = begin_wait(transaction);
	struct lease *lease =
		lease_acquire(&transaction->submitter->leases,
			      transaction->submission->account->tenant, service, deadline, error);
	end_wait(transaction, deadline);
	if (lease)
		transaction->leases[transaction->lease_count++] = lease;
	return lease;
}

/* A profile keeps its own id, unless a different profile of the request has it too. */
static void assign_id(struct decoder *decoder, const struct upload *upload)
{
	struct stackpipe_info *info = &decoder->reader.reader.info;
	struct profile_ids ids;
	memcpy(ids.declared, info->id, STACKPIPE_ID_SIZE);
	upload_compute_id(upload, info->time_nanos, ids.computed);
	bool is_usable = !is_all_zero(ids.declared, STACKPIPE_ID_SIZE);
	VECTOR_FOR_EACH(other, &decoder->ids) {
		if (memcmp(other->declared, ids.declared, STACKPIPE_ID_SIZE) == 0)
			is_usable &= memcmp(other->computed, ids.computed, STACKPIPE_ID_SIZE) == 0;
	}
	if (!is_usable || !vector_push(&decoder->ids, ids))
		memcpy(info->id, ids.computed, STACKPIPE_ID_SIZE);
}

/* The readable part is stored, but a success would hide the loss of the rest. */
static int report_omissions(const struct read_result *result, struct error *error)
{
	if (result->unreadable_lines)
		return error_set(error, EINVAL,
				 "left out %" PRIu64 " unreadable line%s, first line %" PRIu64,
				 result->unreadable_lines,
				 get_plural_suffix(result->unreadable_lines),
				 result->first_unreadable_line);
	if (result->unreadable)
		return error_set(error, EINVAL, "left out %" PRIu64 " unreadable sample%s",
				 result->unreadable, get_plural_suffix(result->unreadable));
	return 0;
}

static int commit_upload(struct decoder *decoder, const struct upload *upload, struct lease *lease,
			 struct error *error)
{
	int err = upload_read(&decoder->reader, upload, &lease->writer,
			      clock_get_nanos(CLOCK_REALTIME), error);
	if (err) {
		stackpipe_abort(&lease->writer);
		return err;
	}
	assign_id(decoder, upload);
	err = stackpipe_commit(&lease->writer, &decoder->reader.reader.info);
	if (err == -EMSGSIZE)
		return error_set(
			error, E2BIG,
			"the decoded profile exceeds the max_profile_size of the tenant %s",
			lease->tenant);
	if (err)
		return error_set(error, -err, "cannot commit the profile: %s", strerror(-err));
	return report_omissions(&decoder->reader.reader.result, error);
}

static int submit_upload(struct request_parser *parser, const struct upload *upload,
			 struct error *error)
{
	struct decoder *decoder = container_of(parser, struct decoder, parser);
	struct transaction *transaction = decoder->transaction;
	struct error cause = {};
	struct lease *lease = get_lease(transaction, upload->service, &cause);
	if (!lease || commit_upload(decoder, upload, lease, &cause))
		record_error(transaction, &cause);
	if (is_retryable(&transaction->error))
		*error = transaction->error;
	return error->code;
}

static struct decoder *acquire_decoder(struct submitter *submitter)
{
	pthread_mutex_lock(&submitter->lock);
	struct decoder *decoder = SLIST_FIRST(&submitter->idle_decoders);
	if (decoder)
		SLIST_REMOVE_HEAD(&submitter->idle_decoders, in_submitter);
	pthread_mutex_unlock(&submitter->lock);
	return decoder ? decoder : calloc(1, sizeof(*decoder));
}

static void release_decoder(struct submitter *submitter, struct decoder *decoder)
{
	if (decoder->parser.decompressed_size > MAX_RETAINED_SIZE) {
		request_parser_free(&decoder->parser);
		reader_free(&decoder->reader.reader);
		vector_free(&decoder->ids);
		free(decoder);
		return;
	}
	pthread_mutex_lock(&submitter->lock);
	SLIST_INSERT_HEAD(&submitter->idle_decoders, decoder, in_submitter);
	pthread_mutex_unlock(&submitter->lock);
}

static void decode_request(struct transaction *transaction)
{
	const struct submission *submission = transaction->submission;
	struct decoder *decoder = acquire_decoder(transaction->submitter);
	if (!decoder) {
		error_record(&transaction->error, ENOMEM, "out of memory");
		return;
	}
	struct request_parser *parser = &decoder->parser;
	parser->submit = submit_upload;
	parser->max_decompressed_size = submission->limits.max_decompressed_size;
	decoder->transaction = transaction;
	vector_clear(&decoder->ids);
	struct error error = {};
	if (request_parse(parser, &submission->request, submission->split, &error))
		record_error(transaction, &error);

	uint64_t charged_size = MIN(submission->request.body.size, parser->decompressed_size);
	accounts_charge(&transaction->submitter->accounts, submission->account,
			parser->decompressed_size - charged_size +
				PROFILE_COST * parser->upload_count);
	release_decoder(transaction->submitter, decoder);
}

int submit_request(struct submitter *submitter, struct submission *submission, struct error *error)
{
	struct account *account = submission->account;
	int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + submission->remaining_wait;
	int err =
		accounts_wait_for_rate(&submitter->accounts, account, submission->request.body.size,
				       deadline, &submission->retry_delay, error);
	if (err)
		return err;
	if (!semaphore_wait_until(&account->decoder_slots, deadline))
		return error_set(error, EAGAIN,
				 "earlier requests of the tenant %s took all of max_request_wait",
				 account->tenant);

	struct transaction transaction = { submitter, submission,
					   .remaining_wait = submission->limits.max_request_wait };
	decode_request(&transaction);
	sem_post(&account->decoder_slots);
	flush_leases(&transaction);
	*error = transaction.error;
	return error->code;
}
