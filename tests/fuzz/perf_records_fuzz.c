/* The kernel's records, through the process table and the unwinder, to a raw profile. */
#include "fuzz/consume.h"
#include "producer/perf/profile_writer.h"

static struct process *inspect_process(struct process_table *, struct process *process, int64_t)
{
	return process;
}

static struct binary *open_binary(struct process_table *table, const struct process *,
				  const struct mapping *mapping)
{
	return binary_open_elf(&table->binaries, -1, mapping->file->path, nullptr);
}

static struct task_name get_thread_name(const struct process *process, uint32_t)
{
	return process->name;
}

static void check_mappings(const struct process *process)
{
	uint64_t end = 0;
	VECTOR_FOR_EACH(mapping, &process->mappings) {
		REQUIRE(end <= mapping->start && mapping->start < mapping->end);
		REQUIRE(process_find_mapping(process, mapping->end - 1) == mapping);
		end = mapping->end;
	}
}

/* Each record is a byte of type, a byte of size in words, two bytes of flags, and its body. */
static void apply_records(struct collector *collector, struct field_reader *input)
{
	struct perf_event_attr event = { .sample_type = fields_take_u32(input),
					 .sample_regs_user = SAMPLED_REGISTERS };
	event.read_format = fields_take_u32(input);
	for (int64_t time = 1; input->rest.size; time++) {
		uint32_t header = fields_take_u32(input);
		struct perf_record record = { header & 0xff, (uint16_t)(header >> 16),
					      fields_take_array(input, header >> 8 & 0xff, 8) };
		perf_record_get_time(&record, &event);
		struct perf_sample sample;
		struct process *process = process_table_apply(collector->table, &record, time);
		if (process)
			check_mappings(process);
		if (record.type == PERF_RECORD_SAMPLE &&
		    perf_sample_parse(&sample, &record, &event))
			collector_add_sample(collector,
					     process_table_get(collector->table, sample.pid),
					     &sample, 0, time);
	}
}

static void write_profile(const struct collector *collector)
{
	struct blob_set strings = {};
	struct profile_writer profile = { collector, &strings, true };
	struct stackpipe_writer *writer = stackpipe_writer_new();
	REQUIRE(blob_set_reset(&strings) && !profile_writer_begin(&profile, writer));
	stackpipe_add_sample_type(writer, profile_writer_add_string(&profile, TEXT("samples")), 0);
	for (uint32_t id = 1; id < vector_get_count(&collector->totals); id++)
		profile_writer_add_sample(&profile, id, &collector->totals.items[id].count);
	REQUIRE(!stackpipe_commit(writer, &(struct stackpipe_info){ sizeof(struct stackpipe_info),
								    STACKPIPE_STACKS }));

	size_t size;
	const void *raw = stackpipe_writer_bytes(writer, &size);
	const struct stackpipe_profile *normalized;
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	REQUIRE(!stackpipe_normalize(normalizer, raw, size, nullptr, &normalized));
	stackpipe_normalizer_free(normalizer);
	stackpipe_writer_free(writer);
	profile_writer_free(&profile);
	blob_set_free(&strings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct process_source source = { inspect_process, open_binary,
						      get_thread_name };
	static struct process_table table;
	struct collector collector = { &table, .keeps_thread_ids = true };
	table.vdso = nullptr;
	process_table_init(&table, &source);
	REQUIRE(!collector_init(&collector));
	apply_records(&collector, &(struct field_reader){ { (const char *)data, size } });
	write_profile(&collector);
	collector_free(&collector);
	process_table_free(&table);
	REQUIRE(!table.binaries.count);
	return 0;
}
