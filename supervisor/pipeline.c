#include "supervisor/pipeline.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "base/heap.h"
#include "shm/channel.h"

typedef VECTOR(int) fd_vector;

/* An encoder for each format of a profile, and one for each encoding of the spools. */
static constexpr uint32_t MAX_ENCODERS = 2 * MAX_OUTPUTS;

const struct pipeline_sink pipeline_store_sink = {
	.encoder_sink = &encoder_store_sink,
	/* Half of the ring holds a typical profile as one part. */
	.ring_capacity = 8 * MIB,
	/* The daemon never waits for a plug-in, so this is how far one may lag. */
	.plugin_ring_capacity = 128 * MIB,
	.skips_lagging_plugins = true,
	.shares_spool_encoders = true,
};

/* The rings are small, since a short run pays for each page that it touches. */
const struct pipeline_sink pipeline_named_file_sink = {
	.encoder_sink = &encoder_named_file_sink,
	.ring_capacity = 512 * KIB,
	.plugin_ring_capacity = 512 * KIB,
};

/* An encoder's targets all have the encoding of the first. */
static const struct output *get_first_output(const struct stage *stage)
{
	return &stage->pipeline->outputs->items[stage->targets.items->output];
}

static void handle_exit(struct stage *stage)
{
	stage->pipeline->events->worker_died(stage->pipeline, stage, worker_stop(&stage->worker));
}

static void on_normalizer_message(struct watch *control)
{
	static union job_report_space space;
	struct stage *stage = container_of(control, struct stage, worker.control);
	struct pipeline *pipeline = stage->pipeline;
	int received = worker_receive_within(&stage->worker, &space, sizeof(space.report),
					     sizeof(space), &pipeline->profile_memfd);
	if (received < 0) {
		handle_exit(stage);
	} else if (received) {
		pipeline->queued--;
		pipeline->events->job_done(pipeline, &space.report);
		close_fd(&pipeline->profile_memfd);
	}
}

static void on_encoder_message(struct watch *control)
{
	struct stage *stage = container_of(control, struct stage, worker.control);
	struct output_report report;
	int received = worker_receive(&stage->worker, &report, sizeof(report));
	if (received < 0)
		handle_exit(stage);
	if (received <= 0)
		return;
	if (stage->kind == STAGE_PLUGIN_ENCODER) { /* its code may have corrupted the report */
		report.output = stage->targets.items->output;
		report.error.message[ERROR_MESSAGE_SIZE - 1] = '\0';
	}
	stage->pipeline->events->output_done(stage->pipeline, report.output, &report);
}

/* Workers are idle until the first file is read, so they take their page faults meanwhile. */
static void prepare_heap(const struct pipeline *pipeline)
{
	constexpr uint64_t MIN_INPUT_SIZE = 48 * KIB;
	if (pipeline->input_size >= MIN_INPUT_SIZE)
		populate_huge_heap(64 * MIB, pipeline->input_size >= 2 * MIB ? 4 * MIB : 2 * MIB);
}

static int run_normalizer(int control, void *argument)
{
	const struct pipeline *pipeline = argument;
	static VECTOR(struct encoder_link) links;
	vector_clear(&links); /* a merge worker's normalizer may inherit some */
	VECTOR_FOR_EACH(encoder, &pipeline->encoders) {
		bool is_skipped = encoder->kind == STAGE_PLUGIN_ENCODER &&
				  pipeline->sink->skips_lagging_plugins;
		if (!vector_push(&links, { encoder->ring, encoder->notify_fds[0], is_skipped }))
			return -ENOMEM;
	}
	prepare_heap(pipeline);
	return normalizer_main(&(struct normalizer_setup){
		.control = control,
		.encoders = links.items,
		.encoder_count = vector_get_count(&links),
		.encoder_of_output = pipeline->encoder_of_output.items,
		.options = pipeline->options,
		.adjust = pipeline->adjust,
		.owner = pipeline,
		.sample_type = pipeline->sample_type,
		.selections = { pipeline->selections[0], pipeline->selections[1] },
	});
}

static int run_encoder(int control, void *argument)
{
	const struct stage *stage = argument;
	const struct output *output = get_first_output(stage);
	prepare_heap(stage->pipeline);
	return encoder_main(&(struct encoder_setup){
		.control = control,
		.ring = stage->ring,
		.notify_fd = stage->notify_fds[1],
		.sink = stage->pipeline->sink->encoder_sink,
		.targets = &stage->targets,
		.encoding = output->encoding,
		.plugin = output->plugin,
		.extension = output->extension,
	});
}

/* Completes `plan` and starts the worker. Frees `kept_fds`. */
static int start_worker(struct stage *stage, struct worker_spec plan, fd_vector *kept_fds,
			void (*on_message)(struct watch *control))
{
	char name[2 * ENCODER_NAME_SIZE];
	uint32_t index = stage->pipeline->index;
	snprintf(name, sizeof(name), index ? "sp-%s.%u" : "sp-%s", stage->name, index + 1);
	vector_push(kept_fds, STDERR_FILENO); /* an empty list would keep every descriptor */
	plan.name = name;
	plan.keep = kept_fds->items;
	plan.keep_count = vector_get_count(kept_fds);
	plan.memory_limit = stage->pipeline->memory_limit;
	int err = vector_has_failed(kept_fds)
			  ? -ENOMEM
			  : worker_start(&stage->worker, stage->pipeline->loop, &plan, on_message);
	vector_free(kept_fds);
	return err;
}

static int start_normalizer(struct pipeline *pipeline)
{
	fd_vector kept_fds = {};
	VECTOR_FOR_EACH(encoder, &pipeline->encoders) {
		vector_push(&kept_fds, encoder->ring);
		vector_push(&kept_fds, encoder->notify_fds[0]);
	}
	pipeline->queued = 0;
	struct worker_spec plan = { .main = run_normalizer, .argument = pipeline };
	return start_worker(&pipeline->normalizer, plan, &kept_fds, on_normalizer_message);
}

static int start_encoder(struct stage *stage)
{
	fd_vector kept_fds = {};
	vector_push(&kept_fds, stage->ring);
	vector_push(&kept_fds, stage->notify_fds[1]);
	VECTOR_FOR_EACH(target, &stage->targets)
		vector_push(&kept_fds, target->directory);
	struct worker_spec plan = { .main = run_encoder, .argument = stage };
	return start_worker(stage, plan, &kept_fds, on_encoder_message);
}

int stage_start(struct stage *stage)
{
	if (stage->worker.pid)
		return 0;
	return stage->kind == STAGE_NORMALIZER ? start_normalizer(stage->pipeline)
					       : start_encoder(stage);
}

bool stage_has_unread_input(const struct stage *stage)
{
	struct ring ring;
	if (ring_map(&ring, stage->ring, RING_READER))
		return false;
	bool has_input = ring_get_available_size(&ring) > 0;
	ring_unmap(&ring);
	return has_input;
}

static bool is_same_encoding(const struct encoding *a, const struct encoding *b)
{
	return a->encoder == b->encoder && a->dialect == b->dialect && a->columns == b->columns &&
	       a->gzip == b->gzip;
}

/* Returns an existing encoder that can also serve `output`, or nullptr. */
static struct stage *find_shared_encoder(const struct pipeline *pipeline,
					 const struct output *output)
{
	if (!output->is_spool || !pipeline->sink->shares_spool_encoders)
		return nullptr;
	VECTOR_FOR_EACH(encoder, &pipeline->encoders) {
		if (encoder->writes_spools &&
		    is_same_encoding(&get_first_output(encoder)->encoding, &output->encoding))
			return encoder;
	}
	return nullptr;
}

static struct stage *add_encoder(struct pipeline *pipeline, const struct output *output)
{
	/* The loop points into the vector, so it must never move. */
	if (vector_is_empty(&pipeline->encoders) &&
	    !vector_reserve(&pipeline->encoders, MAX_ENCODERS))
		return nullptr;
	struct stage *stage = vector_extend(&pipeline->encoders, 1);
	if (!stage)
		return nullptr;
	*stage = (struct stage){
		.kind = output->plugin ? STAGE_PLUGIN_ENCODER : STAGE_BUILT_IN_ENCODER,
		.pipeline = pipeline,
		.writes_spools = output->is_spool,
		.ring = -1,
		.notify_fds = { -1, -1 },
	};
	memcpy(stage->name, output->name, sizeof(stage->name));
	snprintf(stage->description, sizeof(stage->description), "the %s encoder", output->name);
	return stage;
}

static int assign_encoder(struct pipeline *pipeline, uint32_t index)
{
	const struct output *output = &pipeline->outputs->items[index];
	struct stage *stage = find_shared_encoder(pipeline, output);
	if (!stage && !(stage = add_encoder(pipeline, output)))
		return -ENOMEM;
	int directory = output->is_spool ? output->spool : pipeline->store_directory;
	bool is_added = vector_push(&stage->targets, { index, directory, output->is_spool }) &&
			vector_push(&pipeline->encoder_of_output,
				    (uint32_t)(stage - pipeline->encoders.items));
	return is_added ? 0 : -ENOMEM;
}

static int create_encoder_ring(struct stage *stage)
{
	const struct pipeline_sink *sink = stage->pipeline->sink;
	bool is_plugin = stage->kind == STAGE_PLUGIN_ENCODER;
	stage->ring = ring_create(is_plugin ? sink->plugin_ring_capacity : sink->ring_capacity);
	return stage->ring < 0 ? stage->ring : channel_create_pair(stage->notify_fds);
}

static void release_encoder(struct stage *stage)
{
	worker_stop(&stage->worker);
	close_fd(&stage->ring);
	close_fd(&stage->notify_fds[0]);
	close_fd(&stage->notify_fds[1]);
	vector_free(&stage->targets);
}

void pipeline_remove_spool_encoders(struct pipeline *pipeline)
{
	uint32_t count = vector_get_count(&pipeline->encoders);
	while (count && pipeline->encoders.items[count - 1].writes_spools)
		release_encoder(&pipeline->encoders.items[--count]);
	vector_truncate(&pipeline->encoders, count);
	/* Each of the other outputs has its own encoder. */
	vector_truncate(&pipeline->encoder_of_output,
			MIN(count, vector_get_count(&pipeline->encoder_of_output)));
}

static int add_missing_encoders(struct pipeline *pipeline)
{
	int err = 0;
	for (uint32_t i = vector_get_count(&pipeline->encoder_of_output);
	     !err && i < pipeline->outputs->count; i++)
		err = assign_encoder(pipeline, i);
	VECTOR_FOR_EACH(encoder, &pipeline->encoders) {
		if (!err && encoder->ring < 0)
			err = create_encoder_ring(encoder);
	}
	if (err)
		pipeline_remove_spool_encoders(pipeline);
	return err;
}

void pipeline_copy_settings(struct pipeline *pipeline, const struct pipeline *source)
{
	memcpy(pipeline, source, offsetof(struct pipeline, owner));
}

int pipeline_start(struct pipeline *pipeline)
{
	pipeline->normalizer = (struct stage){ STAGE_NORMALIZER, "normalizer", "the normalizer",
					       .pipeline = pipeline };
	int err = add_missing_encoders(pipeline);
	if (!err)
		err = stage_start(&pipeline->normalizer);
	VECTOR_FOR_EACH(encoder, &pipeline->encoders)
		err = err ? err : stage_start(encoder);
	return err;
}

static void signal_kill(const struct stage *stage)
{
	if (stage->worker.pid)
		kill(stage->worker.pid, SIGKILL);
}

void pipeline_stop(struct pipeline *pipeline)
{
	/* All are signalled first, so that they release their memory in parallel. */
	signal_kill(&pipeline->normalizer);
	VECTOR_FOR_EACH(encoder, &pipeline->encoders)
		signal_kill(encoder);
	VECTOR_FOR_EACH(encoder, &pipeline->encoders)
		release_encoder(encoder);
	worker_stop(&pipeline->normalizer.worker);
	vector_free(&pipeline->encoders);
	vector_free(&pipeline->encoder_of_output);
}

int pipeline_start_built_ins(struct pipeline *pipeline)
{
	int err = add_missing_encoders(pipeline);
	VECTOR_FOR_EACH(encoder, &pipeline->encoders) {
		if (!err && encoder->kind == STAGE_BUILT_IN_ENCODER)
			err = stage_start(encoder);
	}
	/* Last, since the owner sends requests as soon as the normalizer runs. */
	return err ? err : stage_start(&pipeline->normalizer);
}

void pipeline_kill_built_ins(struct pipeline *pipeline)
{
	worker_kill(&pipeline->normalizer.worker);
	VECTOR_FOR_EACH(encoder, &pipeline->encoders) {
		if (encoder->kind != STAGE_BUILT_IN_ENCODER)
			continue;
		worker_kill(&encoder->worker);

		struct ring ring;
		if (!ring_map(&ring, encoder->ring, RING_WRITER)) {
			ring_release(&ring, ring.position);
			ring_unmap(&ring);
		}
	}
}

struct output_list pipeline_list_outputs(const struct pipeline *pipeline)
{
	struct output_list list = {};
	for (uint32_t i = 0; i < MIN(pipeline->outputs->count, MAX_OUTPUTS); i++)
		output_list_append(&list, i);
	return list;
}

void pipeline_send(struct pipeline *pipeline, const struct job_request *request, int fd)
{
	pipeline->queued++;
	/* A request must not be lost, so a failure to send it is handled as the worker's exit. */
	if (channel_send(pipeline->normalizer.worker.control.fd, request, sizeof(*request), fd, 0))
		signal_kill(&pipeline->normalizer);
}

int pipeline_send_file(struct pipeline *pipeline, uint32_t output, uint64_t serial, int fd)
{
	int control = pipeline_get_encoder(pipeline, output)->worker.control.fd;
	int err = channel_send(control, &serial, sizeof(serial), fd, 0);
	/* The loop reports a dead encoder, with its exit status. */
	return err == -EPIPE || err == -ECONNRESET ? 0 : err;
}
