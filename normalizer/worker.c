#include "normalizer/worker.h"

#include "base/vector.h"
#include "normalizer/merge/iterations.h"
#include "normalizer/merge/members.h"
#include "normalizer/merge/merge.h"
#include "normalizer/normalizer.h"
#include "normalizer/selection/selector.h"
#include "profile/kind.h"
#include "profile/memfd.h"
#include "profile/units.h"
#include "shm/channel.h"
#include "storage/layout.h"

/* After a larger profile, memory goes back to the system instead of waiting for the next. */
#define KEEP_WARM_BYTES (32 * MIB)

struct encoder_stream {
	uint64_t last_profile; /* the `profile_count` at the last attempt to send */
	bool has_last_profile;
	struct part_writer parts;
	struct part_stream stream;
};

/* What the normalizer holds of one producer. */
struct slot {
	struct ring ring;
	int map_archive_fd; /* or -1 */
};

struct worker {
	const struct normalizer_setup *setup;
	struct stackpipe_normalizer normalizer;
	struct merge merges[MERGE_COUNT];
	struct selector selectors[2]; /* by `is_new_side` */
	VECTOR(struct slot) slots;
	VECTOR(struct encoder_stream) streams; /* by encoder */
	uint64_t profile_count;
	int profile_memfd; /* for the report, or -1 */
	union job_report_space space;
};

static int refill_stream(struct part_writer *parts, [[maybe_unused]] size_t required_size)
{
	return part_stream_refill(&container_of(parts, struct encoder_stream, parts)->stream);
}

static bool fits_without_waiting(struct ring *ring, const text_t tables[TABLE_COUNT])
{
	size_t size = MIB; /* ample for the framing, and for the minimum size of a part */
	for (int table = 0; table < TABLE_COUNT; table++)
		size += tables[table].size;
	ring_begin(ring);
	bool fits = size <= ring_get_free_size(ring);
	ring_end(ring, 0);
	return fits;
}

static int send_tables(struct encoder_stream *encoder_stream, const struct builder *builder,
		       const struct output_spec *output_spec)
{
	parts_begin(&encoder_stream->parts);
	for (uint32_t table = 0; table < TABLE_COUNT; table++)
		parts_append(&encoder_stream->parts, table, builder->tables[table].data,
			     builder->tables[table].size);
	parts_append(&encoder_stream->parts, TABLE_OUTPUT_SPEC, output_spec, sizeof(*output_spec));
	return part_stream_finish(&encoder_stream->stream);
}

static bool set_default_sample_type(struct builder *builder, const char *name, struct error *error)
{
	struct stackpipe_metadata *metadata = &builder->metadata;
	uint32_t type = profile_find_sample_type(&builder->profile, name);
	if (type < metadata->sample_type_count) {
		metadata->default_sample_type = type;
		return true;
	}
	struct buffer names = {};
	profile_append_sample_types(&names, &builder->profile);
	error_record(error, EINVAL, "the profile has no sample type %s, only %.*s", name,
		     TEXT_ARGS(buffer_get_text(&names)));
	buffer_free(&names);
	return false;
}

/* Returns whether the encoder has the profile. One that serves several outputs receives it once. */
static bool send_to_encoder(struct worker *worker, uint32_t encoder, const struct builder *builder,
			    const struct output_spec *output_spec)
{
	struct encoder_stream *encoder_stream = &worker->streams.items[encoder];
	if (encoder_stream->last_profile == worker->profile_count)
		return encoder_stream->has_last_profile;
	bool is_skipped = worker->setup->encoders[encoder].skip_when_full &&
			  !fits_without_waiting(&encoder_stream->stream.ring, builder->tables);
	encoder_stream->last_profile = worker->profile_count;
	encoder_stream->has_last_profile =
		!is_skipped && !send_tables(encoder_stream, builder, output_spec);
	return encoder_stream->has_last_profile;
}

static void emit_profile(struct worker *worker, struct builder *builder,
			 const struct job_request *request, struct job_report *report)
{
	if (request->iterations &&
	    builder_set_iterations(builder, request->iterations, &report->error))
		return;
	if (worker->setup->sample_type &&
	    !set_default_sample_type(builder, worker->setup->sample_type, &report->error))
		return;
	if (request->returns_memfd &&
	    (worker->profile_memfd = profile_memfd_create(&builder->profile)) < 0)
		error_record(&report->error, -worker->profile_memfd,
			     "cannot copy the profile to shared memory: %s",
			     strerror(-worker->profile_memfd));
	struct output_spec output_spec = request->output_spec;
	layout_replace_kind(output_spec.path, profile_infer_kind(&builder->profile));
	worker->profile_count++;
	for (uint32_t i = 0; i < request->output_spec.outputs.count; i++) {
		uint32_t output = request->output_spec.outputs.indexes[i];
		if (send_to_encoder(worker, worker->setup->encoder_of_output[output], builder,
				    &output_spec))
			output_list_append(&report->outputs, output);
	}
}

static void set_script_name(struct script_report *script, text_t name)
{
	name = text_skip(name, name.size - MIN(name.size, sizeof(script->name) - 1));
	while (name.size && (name.data[0] & 0xc0) == 0x80) /* the middle of a character */
		name = text_skip(name, 1);
	*(char *)mempcpy(script->name, name.data, name.size) = '\0';
}

static void report_scripts(const struct stackpipe_profile *profile, struct job_report *report)
{
	struct script_report *others[STACKPIPE_VERDICT_COUNT] = {};
	for (uint32_t i = 0; i < profile->script_count; i++) {
		const struct stackpipe_script *script = &profile->scripts[i];
		bool is_full = report->script_count >= MAX_SCRIPT_REPORTS - STACKPIPE_VERDICT_COUNT;
		struct script_report *entry = is_full ? others[script->verdict] : nullptr;
		if (!entry) {
			entry = &report->scripts[report->script_count++];
			*entry = (struct script_report){ .verdict = script->verdict };
			set_script_name(entry, is_full ? TEXT(OTHER_SCRIPTS)
						       : profile_get_text(profile, script->name));
			others[script->verdict] = is_full ? entry : nullptr;
		}
		entry->weight += script->weight;
	}
}

static bool lacks_sample_type(const struct worker *worker, const struct stackpipe_profile *profile)
{
	const char *name = worker->setup->sample_type;
	return name &&
	       profile_find_sample_type(profile, name) == profile->metadata->sample_type_count;
}

/* Ends a group of inputs. Returns an error if nothing matched and the request needs a match. */
[[nodiscard]] static int finish_selection(struct worker *worker, const struct job_request *request,
					  bool has_profile, struct job_report *report)
{
	if (selector_finish(&worker->selectors[request->is_new_side], &report->selection_error) &&
	    !(has_profile && request->allows_no_match))
		report->error = report->selection_error;
	return report->error.code;
}

static int add_to_merge(struct worker *worker, const struct job_request *request,
			const struct stackpipe_profile *profile, struct job_report *report)
{
	struct merge *merge = &worker->merges[request->merge];
	report->lacks_type = lacks_sample_type(worker, profile);
	int result = (report->lacks_type ? merge_skip : merge_add)(merge, profile, &report->error);
	report->is_repeat = result > 0;
	report->depends_on_order = merge->depends_on_order;
	return report->error.code;
}

/* A bundle or a view of a profile needs a merge, which gives it tables of its own. */
static void emit_through_merge(struct worker *worker, const struct stackpipe_profile *profile,
			       const struct job_request *request, struct job_report *report)
{
	struct merge merge = {};
	if (!merge_add(&merge, profile, &report->error) &&
	    !merge_finish(&merge, false, &report->error)) {
		memcpy(merge.builder.metadata.id, profile->metadata->id, STACKPIPE_ID_SIZE);
		report->merge_notes = merge.notes;
		emit_profile(worker, &merge.builder, request, report);
	}
	merge_free(&merge);
}

static int process_profile(struct worker *worker, struct builder *builder,
			   const struct job_request *request, struct job_report *report)
{
	const struct stackpipe_profile *profile = &builder->profile;
	if (!lacks_sample_type(worker, profile) &&
	    selector_apply(&worker->selectors[request->is_new_side], profile,
			   request->is_time_selected, &profile, &report->error))
		return report->error.code;
	report->is_unselected = !profile;
	if (request->action == JOB_MERGE)
		return profile ? add_to_merge(worker, request, profile, report) : 0;

	if (finish_selection(worker, request, profile, report) || !profile) {
		report->is_unselected = true;
		return report->error.code;
	}
	if (profile != &builder->profile || profile_is_bundle(profile))
		emit_through_merge(worker, profile, request, report);
	else
		emit_profile(worker, builder, request, report);
	return 0;
}

static int normalize_profile(struct worker *worker, const struct job_request *request,
			     struct job_report *report)
{
	struct stackpipe_normalizer *normalizer = &worker->normalizer;
	struct stackpipe_text_label tenant = { .key = TEXT(ATTRIBUTE_TENANT),
					       .text = text_from_string(request->tenant) };
	normalizer->mapper.origin =
		(struct origin){ .tenant = tenant.text,
				 .started_nanos = request->handshake_request.started_nanos };
	if (worker->setup->adjust)
		worker->setup->adjust(worker->setup->owner, request->tenant, &normalizer->options);
	int err = normalizer_run(normalizer, &tenant, *request->tenant ? 1 : 0);
	if (err)
		return err;

	struct builder *builder = &normalizer->builder;
	report->node_count = normalizer->raw[RAW_NODES].size / sizeof(struct stackpipe_node);
	report->stack_frames = normalizer->stack_frames;
	report->sample_count = builder->profile.sample_count;
	report->recorded_sample_count = profile_count_recorded_samples(&builder->profile);
	report->weight = builder->metadata.weight;
	report->idle_weight = builder->metadata.idle_weight;
	report->ignored_weight = builder->metadata.ignored_weight;
	report_scripts(&builder->profile, report);
	memcpy(report->id, builder->metadata.id, sizeof(report->id));
	return process_profile(worker, builder, request, report);
}

static void merge_profile_memfd(struct worker *worker, const struct job_request *request, int fd,
				struct job_report *report)
{
	struct profile_memfd profile_memfd;
	int err = profile_memfd_map(&profile_memfd, fd);
	if (err) {
		error_record(&report->error, -err, "cannot map a partial merge: %s",
			     strerror(-err));
		return;
	}
	report->weight = profile_memfd.profile.metadata->weight;
	report->idle_weight = profile_memfd.profile.metadata->idle_weight;
	report->ignored_weight = profile_memfd.profile.metadata->ignored_weight;
	report_scripts(&profile_memfd.profile, report);
	/* The merge worker has applied the selection, and fails if nothing matches. */
	worker->selectors[request->is_new_side].progress = SELECTION_MATCHED;
	if (!add_to_merge(worker, request, &profile_memfd.profile, report) && !report->lacks_type)
		(void)merge_add_ids(&worker->merges[request->merge], profile_memfd.rest,
				    &report->error);
	profile_memfd_unmap(&profile_memfd);
}

static void finish_merge(struct worker *worker, const struct job_request *request,
			 struct job_report *report)
{
	struct merge *merge = &worker->merges[request->merge];
	struct error *error = &report->error;
	char skipped_types[sizeof(report->dropped_types)];
	merge_format_skipped_types(merge, skipped_types, sizeof(skipped_types));
	if (finish_selection(worker, request, merge->profile_count, report)) {
		merge_free(merge);
		return;
	}
	if (!merge->profile_count && *skipped_types)
		error_record(error, ENODATA, "no profile has the sample type %s, only %s",
			     worker->setup->sample_type, skipped_types);
	else if (!merge->profile_count)
		error_record(error, ENODATA, "there is no profile to merge");
	else if (!merge_finish(merge, request->returns_memfd, error))
		emit_profile(worker, &merge->builder, request, report);
	report->merge_notes = merge->notes;
	merge_format_dropped_types(merge, report->dropped_types, sizeof(report->dropped_types));
	merge_free(merge);
}

static struct slot *get_slot(struct worker *worker, uint32_t index)
{
	while (index >= vector_get_count(&worker->slots)) {
		if (!vector_push(&worker->slots, (struct slot){ .map_archive_fd = -1 }))
			return nullptr;
	}
	return &worker->slots.items[index];
}

/* Applies the part of `request` that concerns its slot. May take ownership of `*fd`. */
[[nodiscard]] static int update_slot(struct slot *slot, const struct job_request *request, int *fd)
{
	bool is_part = request->action == JOB_NORMALIZE || request->action == JOB_MERGE;
	if (request->action == JOB_ATTACH_MAPS) {
		slot->map_archive_fd = *fd;
		*fd = -1;
	} else if (request->action == JOB_DETACH) {
		ring_unmap(&slot->ring);
		close_fd(&slot->map_archive_fd);
	} else if (is_part && *fd >= 0) {
		ring_unmap(&slot->ring);
		return ring_map(&slot->ring, *fd, RING_READER);
	}
	return 0;
}

static void receive_part(struct worker *worker, const struct slot *slot,
			 const struct job_request *request, struct job_report *report)
{
	struct stackpipe_normalizer *normalizer = &worker->normalizer;
	int err = normalizer_add_part(normalizer, ring_get_pointer(&slot->ring, request->position),
				      request->part);
	if (!(request->part.flags & PART_LAST))
		return;

	normalizer->options.source_map_fd = MAX(slot->map_archive_fd, 0);
	if ((err || normalize_profile(worker, request, report)) && !report->error.code)
		report->error = normalizer->error;
	if (normalizer->raw_size > KEEP_WARM_BYTES || report->error.code == -ENOMEM)
		normalizer_release(normalizer);
}

static int run_job(struct worker *worker, const struct job_request *request, int *fd)
{
	struct job_report *report = &worker->space.report;
	*report =
		(struct job_report){ request->output_spec.serial, request->action, request->merge };
	/* Only the supervisor can send the ring again, and it does so after a restart. */
	struct slot *slot = get_slot(worker, request->slot);
	int err = slot ? update_slot(slot, request, fd) : -ENOMEM;
	if (err)
		return err;

	if (request->output_spec.cpu_budget_nanos)
		set_cpu_budget(request->output_spec.cpu_budget_nanos);
	if (request->action == JOB_FINISH)
		finish_merge(worker, request, report);
	else if (request->action == JOB_MERGE_MEMFD)
		merge_profile_memfd(worker, request, *fd, report);
	else if (request->action == JOB_NORMALIZE || request->action == JOB_MERGE)
		receive_part(worker, slot, request, report);
	size_t size = sizeof(*report) + report->script_count * sizeof(*report->scripts);
	err = channel_send(worker->setup->control, report, size, worker->profile_memfd, 0);
	close_fd(&worker->profile_memfd);
	return err;
}

static int map_encoder_rings(struct worker *worker)
{
	const struct normalizer_setup *setup = worker->setup;
	if (setup->encoder_count && !vector_reset_zeroed(&worker->streams, setup->encoder_count))
		return -ENOMEM;
	int err = 0;
	for (uint32_t i = 0; !err && i < setup->encoder_count; i++) {
		struct encoder_stream *encoder_stream = &worker->streams.items[i];
		encoder_stream->parts.refill = refill_stream;
		encoder_stream->stream.parts = &encoder_stream->parts;
		encoder_stream->stream.notify_fd = setup->encoders[i].notify_fd;
		err = ring_map(&encoder_stream->stream.ring, setup->encoders[i].ring, RING_WRITER);
	}
	return err;
}

int normalizer_main(const struct normalizer_setup *setup)
{
	static struct worker worker;
	worker.setup = setup;
	worker.profile_memfd = -1;
	worker.normalizer.options = setup->options;

	int err = map_encoder_rings(&worker);
	for (size_t i = 0; !err && i < ARRAY_SIZE(worker.selectors); i++)
		err = selector_init(&worker.selectors[i], &setup->selections[i], &(struct error){});
	while (!err) {
		int fd;
		struct job_request request;
		ssize_t size = channel_receive(setup->control, &request, sizeof(request), &fd, 0);
		err = size < 0 ? (int)size : run_job(&worker, &request, &fd);
		close_fd(&fd);
	}
	return err == -EPIPE ? 0 : err;
}
