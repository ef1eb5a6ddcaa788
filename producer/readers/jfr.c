/* Java Flight Recorder files, from the JDK and from async-profiler, read one chunk at a time. */
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>

#include "base/limits.h"
#include "producer/readers/input_format.h"
#include "producer/readers/jfr_constants.h"
#include "producer/readers/scanning.h"

/* Several series may sample the same work, so each has its own sample types. */
enum series_id {
	EXECUTION,
	CPU_TIME,
	WALL,
	NATIVE,
	ALLOCATION,
	TLAB,
	MONITOR,
	PARK,
	LIVE,
	MALLOC,
	SERIES_COUNT,
	/* Events that are not samples */
	SETTING = SERIES_COUNT,
	LOST_SAMPLES,
	IGNORED
};

enum weight_source {
	FROM_PERIOD,
	FROM_DURATION,
	FROM_SIZE
};

static const struct series_format {
	const char *events[2], *count_type, *weight_type;
	enum weight_source weight_source;
} series_formats[] = {
	[EXECUTION] = { { "jdk.ExecutionSample" }, "samples", "cpu", FROM_PERIOD },
	[CPU_TIME] = { { "jdk.CPUTimeSample" }, "cpu_time_samples", "cpu-time", FROM_DURATION },
	[WALL] = { { "profiler.WallClockSample" }, "wall_samples", "wall", FROM_PERIOD },
	[NATIVE] = { { "jdk.NativeMethodSample" }, "native_samples", "native", FROM_PERIOD },
	[ALLOCATION] = { { "jdk.ObjectAllocationSample" },
			 "alloc_samples",
			 "alloc_space",
			 FROM_SIZE },
	[TLAB] = { { "jdk.ObjectAllocationInNewTLAB", "jdk.ObjectAllocationOutsideTLAB" },
		   "alloc_tlab_samples",
		   "alloc_tlab_space",
		   FROM_SIZE },
	[MONITOR] = { { "jdk.JavaMonitorEnter" }, "contentions", "delay", FROM_DURATION },
	[PARK] = { { "jdk.ThreadPark" }, "parks", "park_time", FROM_DURATION },
	[LIVE] = { { "profiler.LiveObject" }, "live_samples", "live_space", FROM_SIZE },
	[MALLOC] = { { "profiler.Malloc" }, "malloc_samples", "malloc_space", FROM_SIZE },
	[SETTING] = { { "jdk.ActiveSetting" } },
	[LOST_SAMPLES] = { { "jdk.CPUTimeSamplesLost" } },
};

/* async-profiler records an interval of 0 when it uses these. */
static constexpr int64_t DEFAULT_CPU_INTERVAL = 10 * MILLISECOND;
static constexpr int64_t DEFAULT_WALL_INTERVAL = 50 * MILLISECOND;

struct series {
	bool is_enabled, has_samples, lacks_weights;
	int64_t period; /* nanoseconds, or 0 if unknown */
	uint32_t column;
};

struct sample_key {
	uint32_t stack, labels;
	int64_t series, timestamp_nanos;
};

struct sample_sum {
	int64_t count, weight;
};

struct recording {
	struct jfr_constants constants;
	struct reader *reader;
	VECTOR(uint8_t) series_by_type;
	/* Settings outlive their chunk, since async-profiler writes them only in the first. */
	struct series series[SERIES_COUNT];
	enum {
		EVENT_OTHER,
		EVENT_CPU,
		EVENT_WALL
	} event; /* async-profiler's option */
	bool has_wall_option;
	struct row_set keys;
	VECTOR(struct sample_sum) sums; /* by key */
	int64_t start_nanos, end_nanos, duration_nanos;
	uint64_t lost_count;
};

static enum series_id find_series(text_t event)
{
	for (enum series_id id = 0; id < IGNORED; id++) {
		for (size_t i = 0; i < 2 && series_formats[id].events[i]; i++) {
			if (text_equal(event, text_from_string(series_formats[id].events[i])))
				return id;
		}
	}
	return IGNORED;
}

/* Returns the nanoseconds in a setting such as "20 ms", or 0. */
static int64_t parse_period(text_t text)
{
	int64_t nanos, unit = remove_suffix(&text, TEXT("ns"))	 ? 1
			      : remove_suffix(&text, TEXT("us")) ? MICROSECOND
			      : remove_suffix(&text, TEXT("ms")) ? MILLISECOND
			      : remove_suffix(&text, TEXT("s"))	 ? SECOND
								 : 1;
	return ckd_mul(&nanos, parse_decimal(text_trim(text)), unit) ? 0 : MAX(nanos, 0);
}

static void apply_setting(struct recording *recording, enum series_id id, text_t name, text_t value)
{
	struct series *series = recording->series;
	int64_t period = parse_period(value);
	if (TEXT_IS(name, "event")) {
		bool is_cpu = TEXT_IS(value, "cpu") || TEXT_IS(value, "cpu-clock") ||
			      TEXT_IS(value, "itimer") || TEXT_IS(value, "ctimer");
		recording->event = is_cpu		    ? EVENT_CPU
				   : TEXT_IS(value, "wall") ? EVENT_WALL
							    : EVENT_OTHER;
		recording->has_wall_option = false;
	} else if (id >= SERIES_COUNT) {
		return;
	} else if (TEXT_IS(name, "enabled")) {
		series[id].is_enabled |= TEXT_IS(value, "true");
	} else if (TEXT_IS(name, "period") && period) { /* from the JDK */
		series[id].period = period;
		recording->event = EVENT_OTHER;
		recording->has_wall_option = false;
	} else if (TEXT_IS(name, "wall") ||
		   (TEXT_IS(name, "interval") && recording->event == EVENT_WALL)) {
		series[WALL].period = period ? period : DEFAULT_WALL_INTERVAL;
		series[WALL].is_enabled = recording->has_wall_option = true;
	} else if (TEXT_IS(name, "interval")) {
		/* The interval of a hardware counter is not a time. */
		series[id].period = recording->event != EVENT_CPU ? 0
				    : period			  ? period
								  : DEFAULT_CPU_INTERVAL;
	}
}

static void read_setting(struct recording *recording, const struct jfr_record *event)
{
	struct jfr_constants *constants = &recording->constants;
	size_t name_size = jfr_get_text(constants, event, JFR_NAME).size;
	jfr_append_text(&constants->chunk, event, JFR_VALUE, &constants->text);
	text_t text = buffer_get_text(&constants->text);
	apply_setting(recording,
		      recording->series_by_type
			      .items[jfr_find_type(&constants->chunk, event->values[JFR_ID])],
		      (text_t){ text.data, name_size }, text_skip(text, name_size));
}

/* Rounds as the JDK does, and saturates. */
static int64_t convert_ticks(const struct jfr_chunk *chunk, uint64_t ticks)
{
	double nanos = (double)(int64_t)ticks / chunk->ticks_per_nanosecond;
	return (int64_t)MAX(MIN(nanos, 0x1p62), -0x1p62);
}

/* Returns false if the weight is out of range. */
static bool weigh_sample(struct recording *recording, enum series_id id, const uint64_t *values,
			 struct sample_sum *sample)
{
	struct series *series = &recording->series[id];
	series->is_enabled = series->has_samples = true;
	/* async-profiler writes one event for consecutive samples of a sleeping thread. */
	sample->count = values[JFR_SAMPLE_COUNT] ? (uint32_t)values[JFR_SAMPLE_COUNT] : 1;
	if (series_formats[id].weight_source == FROM_PERIOD) {
		series->lacks_weights |= !series->period;
		return !ckd_mul(&sample->weight, sample->count, series->period);
	}
	/* An allocation in a new TLAB stands for the whole buffer. */
	sample->weight =
		series_formats[id].weight_source == FROM_DURATION
			? convert_ticks(&recording->constants.chunk, values[JFR_DURATION])
			: (int64_t)values[values[JFR_TLAB_SIZE] ? JFR_TLAB_SIZE : JFR_SIZE];
	return true;
}

/* Without batching, async-profiler writes wall samples as execution samples with a thread state. */
static bool is_wall_sample(struct recording *recording, const struct jfr_record *event)
{
	if (!recording->has_wall_option || recording->event == EVENT_WALL)
		return recording->has_wall_option;
	return !TEXT_IS(jfr_get_text(&recording->constants, event, JFR_STATE), "STATE_DEFAULT");
}

static void add_sample(struct recording *recording, enum series_id id,
		       const struct jfr_record *event, const uint8_t *position)
{
	struct jfr_constants *constants = &recording->constants;
	struct jfr_chunk *chunk = &constants->chunk;
	struct sample_key key = { .series = id == EXECUTION && is_wall_sample(recording, event)
						    ? WALL
						    : id };
	key.stack = jfr_intern_stack(constants, event);
	key.labels = jfr_intern_labels(constants, event);
	bool overflows =
		recording->reader->keeps_timeline &&
		ckd_add(&key.timestamp_nanos, chunk->start_nanos,
			convert_ticks(chunk, event->values[JFR_START_TIME] - chunk->start_ticks));
	uint32_t index = ROW_INTERN(&recording->keys, &key);
	if (index >= vector_get_count(&recording->sums) &&
	    !vector_push(&recording->sums, (struct sample_sum){})) {
		reader_set_no_memory(recording->reader);
		return;
	}
	struct sample_sum sample, *sum = &recording->sums.items[index];
	if (overflows ||
	    !weigh_sample(recording, (enum series_id)key.series, event->values, &sample) ||
	    ckd_add(&sum->count, sum->count, sample.count) ||
	    ckd_add(&sum->weight, sum->weight, sample.weight))
		jfr_set_error(chunk, position,
			      "the JFR event's time or total does not fit in 64 bits");
	if (index > MAX_NODES)
		jfr_set_error(chunk, position, "the distinct samples exceed the limit of %zu",
			      MAX_NODES);
}

/* A setting may follow the samples that it applies to, so the settings are read in a first pass. */
static void read_events(struct recording *recording, bool reads_settings)
{
	struct jfr_chunk *chunk = &recording->constants.chunk;
	struct jfr_cursor body, events = jfr_get_cursor(chunk, JFR_HEADER_SIZE);
	uint32_t type = 0;
	for (uint64_t type_id, last_id = UINT64_MAX;
	     jfr_next_event(chunk, &events, &type_id, &body); last_id = type_id) {
		type = type_id == last_id ? type : jfr_find_type(chunk, type_id);
		enum series_id id = recording->series_by_type.items[type];
		if (id == IGNORED || (id == SETTING) != reads_settings)
			continue;
		struct jfr_record event = { type };
		const uint8_t *position = body.position;
		jfr_read_record(chunk, &body, &event);
		if (id == SETTING)
			read_setting(recording, &event);
		else if (id == LOST_SAMPLES)
			recording->lost_count += (uint32_t)event.values[JFR_SAMPLE_COUNT];
		else
			add_sample(recording, id, &event, position);
	}
}

static int read_chunk(struct recording *recording, text_t data)
{
	struct jfr_chunk *chunk = &recording->constants.chunk;
	struct error *error = &recording->reader->result.error;
	if (jfr_open_chunk(chunk, data))
		return error->code;
	vector_clear(&recording->series_by_type);
	VECTOR_FOR_EACH(type, &chunk->types)
		vector_push(&recording->series_by_type,
			    (uint8_t)find_series(blob_set_get(&chunk->strings, type->name)));
	if (vector_has_failed(&recording->series_by_type))
		return error_set_no_memory(error);
	read_events(recording, true);
	read_events(recording, false);
	if (row_set_has_failed(&chunk->constant_keys))
		reader_set_no_memory(recording->reader);

	/* Chunks have gaps in concatenated files, and overlap with async-profiler's jfrsync. */
	recording->start_nanos = MIN(recording->start_nanos, chunk->start_nanos);
	recording->end_nanos =
		MAX(recording->end_nanos, chunk->start_nanos + chunk->duration_nanos);
	int64_t uncovered =
		recording->end_nanos - recording->start_nanos - recording->duration_nanos;
	recording->duration_nanos += MIN(chunk->duration_nanos, uncovered);
	return error->code;
}

static int read_chunks(struct recording *recording)
{
	struct jfr_chunk *chunk = &recording->constants.chunk;
	struct input *input = &recording->reader->input;
	struct buffer *data = &input->data;
	for (size_t offset = 0;
	     !input_fill(input, offset + JFR_HEADER_SIZE) && offset < data->size;) {
		size_t size = jfr_read_header(chunk, text_skip(buffer_get_text(data), offset));
		if (!size || input_fill(input, offset + size))
			break;
		if (data->size - offset < size)
			return error_set(
				&recording->reader->result.error, EINVAL,
				"byte %" PRIu64
				": the JFR chunk has %zu of its %zu bytes: the file is truncated",
				chunk->file_offset, data->size - offset, size);
		if (read_chunk(recording, (text_t){ data->data + offset, size }))
			break;
		chunk->file_offset += size;
		offset += size;
		if (offset >= data->size - offset) {
			data->size -= offset;
			memmove(data->data, data->data + offset, data->size);
			offset = 0;
		}
	}
	return recording->reader->result.error.code;
}

static struct stackpipe_value_type add_sample_type(struct reader *reader, const char *type,
						   const char *unit)
{
	struct stackpipe_value_type ids = { reader_intern(reader, text_from_string(type)) };
	ids.unit = reader_intern(reader, text_from_string(unit));
	reader_add_sample_type(reader, ids.type, ids.unit);
	return ids;
}

/* An enabled series has types even with no samples, so that a program's recordings can merge. */
static void write_sample_types(struct recording *recording)
{
	struct reader *reader = recording->reader;
	uint32_t column_count = 0;
	for (enum series_id id = 0; id < SERIES_COUNT; id++) {
		struct series *series = &recording->series[id];
		const struct series_format *format =
			&series_formats[id == TLAB && !recording->series[ALLOCATION].is_enabled
						? ALLOCATION
						: id];
		if (!series->is_enabled)
			continue;
		series->column = column_count;
		series->lacks_weights |= format->weight_source == FROM_PERIOD && !series->period;
		column_count += series->lacks_weights ? 1 : 2;
		struct stackpipe_value_type type =
			add_sample_type(reader, format->count_type, "count");
		if (!series->lacks_weights)
			type = add_sample_type(reader, format->weight_type,
					       format->weight_source == FROM_SIZE ? "bytes"
										  : "nanoseconds");
		if (series->has_samples && !reader->info.default_sample_type) {
			reader->info.default_sample_type = type.type;
			reader->info.period_type = type;
			reader->info.interval = series->lacks_weights ? 0 : series->period;
		}
	}
	if (!column_count)
		reader_add_sample_type(reader, 0, 0);
}

static void write_samples(struct recording *recording)
{
	struct reader *reader = recording->reader;
	struct blob_set *stacks = &recording->constants.stacks;
	u32_vector *frames = &recording->constants.frames;
	/* With a time override, the recording ends at that time. */
	int64_t shift = reader->has_time_override && reader->keeps_timeline
				? reader->info.time_nanos - recording->end_nanos
				: 0;
	for (uint32_t i = 0; i < vector_get_count(&recording->sums); i++) {
		struct sample_key key = ROW_SET_ROWS(&recording->keys, struct sample_key)[i];
		struct sample_sum sum = recording->sums.items[i];
		const struct series *series = &recording->series[key.series];
		int64_t values[2 * SERIES_COUNT] = {};
		values[series->column] = sum.count;
		values[series->column + 1] = series->lacks_weights ? 0 : sum.weight;
		vector_truncate(frames, 0); /* a blob is not aligned */
		buffer_append_text(&frames->bytes, blob_set_get(stacks, key.stack));
		struct stackpipe_stack_sample sample = { vector_get_count(frames), key.labels };
		if (ckd_add(&sample.timestamp_nanos, key.timestamp_nanos, shift) ||
		    sample.timestamp_nanos < 0)
			sample.timestamp_nanos = 0;
		if (sum.count)
			stackpipe_add_sample(reader->writer, &sample, frames->items, values);
	}
}

static int read_jfr(struct reader *reader)
{
	struct recording recording = { .reader = reader, .start_nanos = INT64_MAX };
	int err = jfr_constants_init(&recording.constants, reader);
	if (!row_set_reset(&recording.keys, sizeof(struct sample_key)) ||
	    !vector_reset_zeroed(&recording.sums, 1))
		err = error_set_no_memory(&reader->result.error);
	if (!err && !read_chunks(&recording)) {
		reader->info.kind = STACKPIPE_STACKS;
		reader_set_time_range(reader, recording.start_nanos, recording.duration_nanos);
		write_sample_types(&recording);
		write_samples(&recording);
	}
	if (recording.lost_count)
		snprintf(reader->result.warning, sizeof(reader->result.warning),
			 "the JVM lost %" PRIu64 " of its CPU-time samples while recording",
			 recording.lost_count);
	jfr_constants_free(&recording.constants);
	reader_free_vector(reader, &recording.series_by_type);
	reader_free_row_set(reader, &recording.keys);
	reader_free_vector(reader, &recording.sums);
	return reader->result.error.code;
}

static bool recognize_jfr(struct reader *, text_t prefix)
{
	return text_starts_with(prefix, TEXT(JFR_MAGIC));
}

const struct input_format jfr_format = {
	.name = "jfr",
	.description = "JFR",
	.extensions = { ".jfr" },
	.recognize = recognize_jfr,
	.is_binary = true,
	.read = read_jfr,
};
