#include "encoders/worker.h"

#include <malloc.h>
#include <stdio.h>

#include "base/log.h"
#include "encoders/plugin.h"
#include "shm/channel.h"
#include "storage/layout.h"
#include "storage/store.h"

/* A larger buffer is freed after use, instead of being kept for the next profile. */
static constexpr size_t MAX_RETAINED_BYTES = 16 * MIB;
/* A batch ends at this size, so that a small file does not wait behind many large ones. */
static constexpr size_t MAX_BATCH_BYTES = MIB;

struct worker {
	const struct encoder_setup *setup;
	struct encoding encoding;
	struct ring ring;
	struct buffer tables[TABLE_OUTPUT_SPEC + 1];
	bool is_receiving; /* between the first and the last part of a profile */
	struct buffer scratch;
	struct disk disk;
	VECTOR(struct store) batches; /* by target */
	size_t batch_profile_count, batch_bytes;
};

struct encoder_sink {
	void (*init)(struct worker *worker); /* may be nullptr */
	/* Writes the files of `batch`, and completes their reports. */
	int (*write)(struct worker *worker, struct store *batch);
	size_t max_batch_profiles;
	int empty_profile_error; /* the errno for a profile that a spool does not take */
};

static void init_store(struct worker *worker)
{
	disk_init(&worker->disk);
}

static int write_to_store(struct worker *worker, struct store *batch)
{
	store_flush(batch, &worker->disk);
	return 0;
}

const struct encoder_sink encoder_store_sink = {
	.init = init_store,
	.write = write_to_store,
	.max_batch_profiles = STORE_BATCH,
	.empty_profile_error = ENODATA,
};

/* The supervisor has opened the file, and names it once every output is written. */
static int write_named_file(struct worker *worker, struct store *batch)
{
	struct stored_file *file = batch->files;
	int fd;
	uint64_t serial;
	ssize_t size = channel_receive(worker->setup->control, &serial, sizeof(serial), &fd, 0);
	if (size < 0)
		return (int)size;
	int err = file->report.error.code ? 0 : write_all(fd, file->bytes.data, file->bytes.size);
	if (err)
		error_record(&file->report.error, -err, "%s", strerror(-err));
	close_fd(&fd);
	return 0;
}

/* The spool file of an empty profile stays empty, and the exporter skips it. */
const struct encoder_sink encoder_named_file_sink = {
	.write = write_named_file,
	.max_batch_profiles = 1,
};

static void free_if_larger(struct buffer *buffer, size_t max_capacity)
{
	if (buffer->capacity > max_capacity)
		buffer_free(buffer);
}

static int flush_batch(struct worker *worker, struct store *batch)
{
	int err = worker->setup->sink->write(worker, batch);
	for (size_t i = 0; !err && i < batch->count; i++) {
		struct stored_file *file = &batch->files[i];
		err = channel_send(worker->setup->control, &file->report, sizeof(file->report), -1,
				   0);
		size_t max_capacity = i ? MAX_BATCH_BYTES / 4 : MAX_RETAINED_BYTES;
		free_if_larger(&file->bytes, max_capacity / vector_get_count(&worker->batches));
	}
	batch->count = 0;
	return err;
}

static int flush_batches(struct worker *worker)
{
	worker->batch_profile_count = worker->batch_bytes = 0;
	VECTOR_FOR_EACH(batch, &worker->batches) {
		int err = batch->count ? flush_batch(worker, batch) : 0;
		if (err)
			return err;
	}
	return 0;
}

static void encode_file(struct worker *worker, const struct encoder_target *target,
			struct stored_file *file)
{
	text_t tables[TABLE_COUNT];
	for (int table = 0; table < TABLE_COUNT; table++)
		tables[table] = (text_t){ worker->tables[table].data, worker->tables[table].size };
	struct stackpipe_profile profile = profile_from_tables(tables);
	struct error *error = &file->report.error;

	if (target->is_spool && !profile.sample_count) {
		int code = worker->setup->sink->empty_profile_error;
		buffer_clear(&file->bytes);
		if (code)
			error_record(error, code, "the profile has no samples");
		return;
	}
	const char *format = worker->encoding.encoder->name;
	int err = encode_profile_as(&worker->encoding, &profile, file->output_spec.output_limit,
				    &file->bytes, &worker->scratch);
	if (err == -EFBIG)
		error_record(error, E2BIG, "as %s the profile expands past the limit of %zu KiB",
			     format, (size_t)file->output_spec.output_limit / KIB);
	else if (err)
		error_record(error, err == -ENOMEM ? ENOMEM : EINVAL,
			     "cannot encode the profile as %s: %s", format, strerror(-err));
	file->report.size = file->bytes.size;
}

static void copy_file(struct stored_file *file, const struct stored_file *encoded)
{
	file->report.error = encoded->report.error;
	file->report.size = encoded->report.size;
	buffer_clear(&file->bytes);
	if (!file->report.error.code &&
	    !buffer_append_text(&file->bytes, buffer_get_text(&encoded->bytes)))
		error_record(&file->report.error, ENOMEM, "out of memory for a file of %zu bytes",
			     encoded->bytes.size);
}

static void move_to_spool(struct output_spec *output_spec)
{
	char name[LAYOUT_PATH_SIZE];
	layout_format_spool_stem(name, output_spec->path);
	snprintf(output_spec->path, sizeof(output_spec->path), "./%.*s", NAME_MAX, name);
	output_spec->group = NO_GROUP;
}

/* Encodes the profile once, and adds a file to the batch of each target that `output_spec` lists.
 */
static void add_files(struct worker *worker, const struct output_spec *output_spec)
{
	const struct stored_file *encoded = nullptr;
	for (uint32_t i = 0; i < vector_get_count(&worker->batches); i++) {
		const struct encoder_target *target = &worker->setup->targets->items[i];
		if (!output_list_contains(&output_spec->outputs, target->output))
			continue;
		struct store *batch = &worker->batches.items[i];
		struct stored_file *file = &batch->files[batch->count++];
		file->output_spec = *output_spec;
		if (target->is_spool && *output_spec->path)
			move_to_spool(&file->output_spec);
		file->report = (struct output_report){ output_spec->serial, target->output };
		if (encoded)
			copy_file(file, encoded);
		else
			encode_file(worker, target, file);
		encoded = file;
		worker->batch_bytes += file->bytes.size;
	}
}

static int process_profile(struct worker *worker)
{
	struct output_spec output_spec;
	memcpy(&output_spec, worker->tables[TABLE_OUTPUT_SPEC].data, sizeof(output_spec));
	int err = output_spec.is_expensive ? flush_batches(worker) : 0;
	if (err)
		return err;
	/*
	 * A batch shares one budget. If it exceeds that, each profile is replayed alone. A plug-in
	 * has a timeout instead.
	 */
	if (output_spec.cpu_budget_nanos && !worker->batch_profile_count && !worker->setup->plugin)
		set_cpu_budget(output_spec.cpu_budget_nanos);
	add_files(worker, &output_spec);
	for (int table = 0; table < TABLE_COUNT; table++)
		free_if_larger(&worker->tables[table], MAX_RETAINED_BYTES);
	free_if_larger(&worker->scratch, MAX_RETAINED_BYTES);

	/* A plug-in does not batch, as its crash would lose the files that it has completed. */
	size_t max_profiles = worker->setup->plugin ? 1 : worker->setup->sink->max_batch_profiles;
	if (++worker->batch_profile_count < max_profiles && worker->batch_bytes < MAX_BATCH_BYTES)
		return 0;
	return flush_batches(worker);
}

static int receive_part(struct worker *worker, struct part_header part)
{
	struct ring *ring = &worker->ring;
	for (int table = 0; part.flags & PART_FIRST && table <= TABLE_OUTPUT_SPEC; table++)
		buffer_clear(&worker->tables[table]);
	worker->is_receiving |= part.flags & PART_FIRST;

	int err = 0;
	if (worker->is_receiving)
		err = part_read(ring_get_pointer(ring, ring->position), part.size, worker->tables,
				TABLE_OUTPUT_SPEC + 1);
	ring->position += part.size;
	if (ring_release(ring, ring->position))
		notification_send(worker->setup->notify_fd);
	if (err || !worker->is_receiving || !(part.flags & PART_LAST))
		return err;

	worker->is_receiving = false;
	return process_profile(worker);
}

static int init_worker(struct worker *worker, const struct encoder_setup *setup)
{
	worker->setup = setup;
	worker->encoding = setup->encoding;
	uint32_t target_count = vector_get_count(setup->targets);
	if (!vector_reset_zeroed(&worker->batches, target_count))
		return -ENOMEM;
	for (uint32_t i = 0; i < target_count; i++) {
		worker->batches.items[i].root = setup->targets->items[i].directory;
		worker->batches.items[i].extension = setup->extension;
	}

	struct error error = {};
	if (setup->plugin && !(worker->encoding.encoder = plugin_load(setup->plugin, &error))) {
		log_line("%s: %s", setup->plugin, error.message);
		return error_get_code(&error);
	}
	if (setup->sink->init)
		setup->sink->init(worker);
	return ring_map(&worker->ring, setup->ring, RING_READER);
}

int encoder_main(const struct encoder_setup *setup)
{
	/* Encoders allocate afresh for each profile. This keeps those pages mapped in between. */
	mallopt(M_MMAP_THRESHOLD, MAX_RETAINED_BYTES);
	mallopt(M_TRIM_THRESHOLD, 2 * MAX_RETAINED_BYTES);

	static struct worker worker;
	int err = init_worker(&worker, setup);
	while (!err) {
		struct part_header part;
		int found = part_peek_header(&worker.ring, &part);
		if (found)
			err = found < 0 ? found : receive_part(&worker, part);
		else if (worker.batch_profile_count)
			err = flush_batches(&worker);
		else if (!notification_wait(setup->notify_fd))
			err = -EPIPE;
	}
	return err == -EPIPE ? 0 : err;
}
