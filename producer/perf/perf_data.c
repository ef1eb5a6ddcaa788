#include "producer/perf/perf_data.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/values.h"
#include "producer/perf/perf_file.h"
#include "producer/perf/profile_writer.h"
#include "producer/readers/perf_events.h"
#include "symbolizer/text_symbols.h"

struct import {
	struct process_table table;
	struct reader *reader;
	struct perf_file file;
	struct file_access *access;
	struct collector collector;
	struct stack_table stacks; /* unused, but `events` needs one */
	struct perf_events events;
	uint32_t changed_count; /* of binaries that differ from the recorded ones */
	int64_t first_time, last_time;
};

static struct process *inspect_process(struct process_table *table, struct process *process,
				       int64_t)
{
	if (!process->access)
		process->access =
			file_access_retain(container_of(table, struct import, table)->access);
	return process;
}

/* Without a build id, the file must have the recorded inode and be older than the recording. */
static bool is_recorded_file(const struct import *import, int fd, const struct build_id *expected,
			     uint64_t inode)
{
	int64_t recorded_nanos = import->reader->input.modified_nanos;
	struct file_identity identity = file_get_identity(fd);
	if (!*expected->digits)
		return (!inode || inode == identity.inode) &&
		       (!recorded_nanos || identity.modified_nanos <= recorded_nanos);
	Elf *elf = elf_open_copied(fd, &(size_t){});
	struct build_id actual = elf_get_build_id(elf);
	elf_end(elf);
	/* Older versions of perf pad a short id with zeros, and all cut a long one. */
	return *actual.digits && strncmp(actual.digits, expected->digits,
					 MIN(strlen(actual.digits), strlen(expected->digits))) == 0;
}

static struct binary *open_binary(struct process_table *table, const struct process *,
				  const struct mapping *mapping)
{
	struct import *import = container_of(table, struct import, table);
	const char *path = mapping->file->path, *home = getenv("HOME");
	struct build_id id =
		build_id_encode(perf_file_find_build_id(&import->file, text_from_string(path)));
	int fd = file_access_open(import->access, path, 0);
	if (fd >= 0 && !is_recorded_file(import, fd, &id, mapping->file->inode))
		close_fd(&fd);
	if (fd < 0 && *id.digits && home) {
		char copy[PATH_MAX]; /* in perf's cache of the binaries that it recorded */
		snprintf(copy, sizeof(copy), "%s/.debug/.build-id/%.2s/%s/elf", home, id.digits,
			 id.digits + 2);
		fd = file_access_open(import->access, copy, 0);
	}
	uint32_t count = table->binaries.count;
	struct binary *binary = binary_open_elf(&table->binaries, fd, path, import->access);
	if (binary && fd < 0) {
		binary->build_id = id;
		import->changed_count += table->binaries.count - count;
	}
	return binary;
}

static struct task_name get_thread_name(const struct process *process, uint32_t)
{
	return process->name;
}

/* The running kernel's symbols are right only for the same release at the same address. */
static bool is_running_kernel(const struct perf_file *file, const struct utsname *host)
{
	FILE *symbols = text_equal(file->release, text_from_string(host->release))
				? fopen("/proc/kallsyms", "re")
				: nullptr;
	uint64_t address = 0;
	for (char line[KIB]; symbols && !address && fgets(line, sizeof(line), symbols);) {
		text_t text = text_from_string(line);
		if (text_ends_with(text, TEXT(" _text\n")) && text_take_hex(&text, &address))
			break;
	}
	if (symbols)
		fclose(symbols);
	return address && address == file->kernel_address;
}

static int check_host(struct import *import)
{
	const struct perf_file *file = &import->file;
	struct utsname host = {};
	uname(&host);
	if (!is_running_kernel(file, &host))
		*import->collector.kernel->path = '\0';
	if (!text_equal(file->release, text_from_string(host.release)))
		import->table.vdso =
			binary_open_elf(&import->table.binaries, -1, "[vdso]", nullptr);
	VECTOR_FOR_EACH(event, &file->events) {
		if (event->attributes.sample_type & PERF_SAMPLE_STACK_USER &&
		    file->architecture.size &&
		    !text_equal(file->architecture, text_from_string(host.machine)))
			return error_set(
				file->error, ENOTSUP,
				"stacks that were recorded on %.*s cannot be unwound on %s",
				TEXT_ARGS(file->architecture), host.machine);
		if (event->attributes.sample_type & PERF_SAMPLE_READ &&
		    event->attributes.read_format & PERF_FORMAT_GROUP)
			return error_set(
				file->error, ENOTSUP,
				"the event %.*s samples a group (:S), which is not supported: pipe `perf script` in instead",
				TEXT_ARGS(event->name));
	}
	return 0;
}

static void add_sample(struct import *import, const struct perf_record *record,
		       const struct record_position *position)
{
	const struct recorded_event *recorded =
		&import->file.events.items[perf_file_find_event(&import->file, record)];
	struct perf_sample sample;
	if (!perf_sample_parse(&sample, record, &recorded->attributes)) {
		perf_file_set_error(&import->file, position->offset, EBADMSG,
				    "a sample is shorter than its fields");
		return;
	}
	/* `--user-regs` records registers without the stack copy that unwinding needs. */
	if (!(recorded->attributes.sample_type & PERF_SAMPLE_STACK_USER))
		sample.register_mask = sample.registers.size = 0;
	struct perf_event *event = perf_events_get(&import->events, recorded->name);
	struct process *process = process_table_get(&import->table, sample.pid);
	if (!event || !process) {
		reader_set_no_memory(import->reader);
		return;
	}
	event->has_period = true;
	event->sample_count++;
	if ((event->total += sample.period) > INT64_MAX)
		perf_file_set_error(&import->file, position->offset, EOVERFLOW,
				    "the sum of the periods does not fit in 64 bits");
	int64_t time = (int64_t)MIN(position->time, (uint64_t)INT64_MAX / 2);
	import->first_time = import->first_time ? import->first_time : time;
	import->last_time = time;
	collector_add_sample(&import->collector, inspect_process(&import->table, process, time),
			     &sample, (uint32_t)(event - import->events.list.items), time + 1);
}

static void write_samples(struct import *import)
{
	struct collector *collector = &import->collector;
	struct profile_writer profile = { collector, &import->reader->strings, true };
	u32_vector masks = {};
	if (profile_writer_begin(&profile, import->reader->writer))
		reader_set_no_memory(import->reader);
	bool is_ready =
		perf_events_write_types(&import->events, &masks) && !import->file.error->code;
	for (uint32_t id = 1; is_ready && id < vector_get_count(&collector->totals); id++)
		profile_writer_add_program_mapping(&profile, id);
	for (uint32_t id = 1; is_ready && id < vector_get_count(&collector->totals); id++) {
		uint32_t mask =
			masks.items[ROW_SET_ROWS(&collector->samples, struct sample_key)[id].event];
		int64_t values[STACKPIPE_MAX_SAMPLE_TYPES] = {};
		for (uint32_t rest = mask; rest; rest &= rest - 1)
			values[__builtin_ctz(rest)] = collector->totals.items[id].period_sum;
		if (mask)
			profile_writer_add_sample(&profile, id, values);
	}
	if (profile_writer_has_failed(&profile))
		reader_set_no_memory(import->reader);
	profile_writer_free(&profile);
	reader_free_vector(import->reader, &masks);
}

static void describe_omissions(const struct import *import)
{
	char *warning = import->reader->result.warning;
	struct buffer text = {};
	buffer_puts(&text, warning);
	if (import->file.lost_count)
		buffer_printf(&text, "%sperf lost %s records while recording",
			      text.size ? "; " : "", format_count(import->file.lost_count).text);
	if (import->changed_count)
		buffer_printf(
			&text,
			"%s%u of the sampled binaries cannot be read or changed since the recording, so their frames have no names",
			text.size ? "; " : "", import->changed_count);
	snprintf(warning, ERROR_MESSAGE_SIZE, "%.*s", (int)text.size, buffer_get_text(&text).data);
	buffer_free(&text);
}

static void import_records(struct import *import)
{
	/* The first event of the command line, not of the first sample, is the default type. */
	VECTOR_FOR_EACH(event, &import->file.events) {
		if (event->has_samples && !perf_events_get(&import->events, event->name))
			return;
	}
	VECTOR_FOR_EACH(position, &import->file.positions) {
		struct perf_record record = perf_file_get_record(&import->file, position->offset);
		if (record.type == PERF_RECORD_SAMPLE)
			add_sample(import, &record, position);
		else
			process_table_apply(&import->table, &record,
					    1); /* perf's clock has no known epoch */
		if (import->file.error->code)
			return;
	}
	collector_resolve_frames(&import->collector, nullptr);
	write_samples(import);
	describe_omissions(import);
	import->reader->info.kind = STACKPIPE_STACKS;
	import->reader->info.duration_nanos = import->last_time - import->first_time;
	if (collector_reset(&import->collector))
		reader_set_no_memory(import->reader);
}

int perf_data_read(struct reader *reader, text_t bytes, const struct hash_key *key)
{
	static const struct process_source source = { inspect_process, open_binary,
						      get_thread_name };
	struct error *error = &reader->result.error;
	struct import *import = calloc(1, sizeof(*import));
	if (!import)
		return error_set_no_memory(error);
	hash_key = *key;
	import->reader = reader;
	import->file = (struct perf_file){ bytes, error };
	import->collector = (struct collector){ .table = &import->table, .keeps_thread_ids = true };
	process_table_init(&import->table, &source);
	struct credentials own;
	credentials_get_own(&own);
	import->access = file_access_intern(&import->table.accesses, "/", &own);

	if (collector_init(&import->collector))
		reader_set_no_memory(reader);
	else if (!import->access)
		error_record(error, EIO, "cannot open the root directory: %s", strerror(errno));
	else if (!stack_table_init(&import->stacks, reader) &&
		 !perf_events_init(&import->events, &import->stacks) &&
		 !perf_file_parse(&import->file) && !check_host(import))
		import_records(import);

	perf_events_free(&import->events);
	if (import->stacks.reader)
		stack_table_free(&import->stacks);
	collector_free(&import->collector);
	file_access_release(import->access);
	process_table_free(&import->table);
	perf_file_free(&import->file);
	free(import);
	return error->code;
}
