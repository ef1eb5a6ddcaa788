#include "daemon/merge_sink.h"

#include "shm/raw.h"

static int add_tenant(struct sink *, struct tenant *, struct error *)
{
	return 0;
}

static bool poll_job(struct sink *, struct job *)
{
	return true;
}

static void prepare_job(struct sink *, struct job *job, struct job_request *request, int64_t)
{
	request->action = JOB_MERGE;
	bool is_memory = job->kind != STACKPIPE_TIME && job->kind != STACKPIPE_STACKS;
	request->merge = is_memory ? MERGE_HEAP : MERGE_OTHERS;
	if (job->connection->handshake_request.request == REQUEST_RECORDER_RING)
		request->merge = MERGE_NATIVE;
}

static const struct sink_operations operations = {
	.pipeline_sink = &pipeline_named_file_sink,
	.add_tenant = add_tenant,
	.poll_job = poll_job,
	.prepare_job = prepare_job,
};

struct sink merge_sink = { &operations };
