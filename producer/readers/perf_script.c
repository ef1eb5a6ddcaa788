/* `perf script` text, read as a stream. See perf_syntax.h for its lines. */
#include "base/limits.h"
#include "producer/readers/input_format.h"
#include "producer/readers/line_reader.h"
#include "producer/readers/perf_events.h"
#include "producer/readers/perf_locations.h"
#include "producer/readers/perf_threads.h"
#include "producer/readers/scanning.h"

static constexpr size_t MAX_CACHE_BYTES = 32 * MIB;

/* An IP with no field before it has this width if it follows a header, and not a tab. */
static constexpr size_t HEADER_IP_WIDTH = 17;

struct cached_frame {
	uint32_t location; /* 0 if the line is not a frame */
	uint32_t next;	   /* the line that followed it last time */
};

/* Most frame lines repeat exactly, and are parsed only once. */
struct frame_cache {
	struct blob_set lines;
	VECTOR(struct cached_frame) frames; /* by line */
	uint32_t last_line;
};

enum sample_state {
	NO_SAMPLE,
	/* The header has so few fields that it may be any text, unless a frame follows. */
	UNCONFIRMED_HEADER,
	IN_SAMPLE,
};

struct sample {
	enum sample_state state;
	uint64_t header_line_number;
	bool is_header_indented;
	struct perf_event *event;
	int64_t period;
	uint32_t command; /* a location, or 0 */
	struct perf_thread thread;
	uint32_t header_frame; /* the location on the header's line, or 0 */
	u32_vector call_chain; /* locations, leaf first */
	/* The event of an unconfirmed header, which is not added to `events` yet. */
	struct buffer event_name;
	bool has_period;
};

struct perf_script {
	struct reader *reader;
	struct line_reader lines;
	struct stack_table table;
	struct perf_events events;
	struct perf_locations locations;
	struct perf_threads threads;
	struct frame_cache cache;
	struct sample sample;
	int64_t first_time, last_time;

	/* What the file has shown of its layout so far. */
	bool has_delimited_headers; /* with a time or an event, so they cannot be taken for frames
				     */
	bool has_headers, has_tab_indented_frames;
};

static int reset_cache(struct perf_script *perf)
{
	perf->cache.last_line = 0;
	if (!blob_set_reset(&perf->cache.lines) || !vector_reset_zeroed(&perf->cache.frames, 1))
		return error_set_no_memory(&perf->reader->result.error);
	return 0;
}

/* Returns the location, or 0 if `line` is not a frame. */
static uint32_t parse_frame(struct perf_script *perf, text_t line)
{
	struct perf_frame frame;
	bool is_frame = line.data[0] == '\t'
				? !is_perf_code_listing(line) && parse_perf_frame(line, &frame)
				: parse_perf_header_frame(line, &frame);
	return is_frame ? perf_locations_add_frame(&perf->locations, &frame) : 0;
}

/* Like parse_frame(), through the cache. */
ALWAYS_INLINE uint32_t look_up_frame(struct perf_script *perf, text_t line)
{
	struct frame_cache *cache = &perf->cache;
	uint32_t id = blob_intern(&cache->lines, line);
	if (unlikely(id >= vector_get_count(&cache->frames) || !id)) {
		uint32_t location = parse_frame(perf, line);
		if (!id || !vector_push(&cache->frames, (struct cached_frame){ location }) ||
		    cache->lines.bytes.size > MAX_CACHE_BYTES)
			return reset_cache(perf) ? 0 : location;
	}
	cache->frames.items[cache->last_line].next = id;
	cache->last_line = id;
	return cache->frames.items[id].location;
}

/* A function usually has the same caller as last time, and comparing is cheaper than hashing. */
static void read_predicted_callers(struct perf_script *perf)
{
	struct frame_cache *cache = &perf->cache;
	const struct cached_frame *frames = cache->frames.items;
	for (uint32_t id; frames[id = frames[cache->last_line].next].location;
	     cache->last_line = id) {
		text_t line = blob_set_get(&cache->lines, id);
		if (line.data[0] != '\t' || !line_reader_skip_if_equal(&perf->lines, line))
			return;
		vector_push(&perf->sample.call_chain, frames[id].location);
	}
}

static void add_sample(struct perf_script *perf)
{
	struct sample *sample = &perf->sample;
	uint32_t depth = vector_get_count(&sample->call_chain);
	uint32_t stack =
		perf_threads_get_root(&perf->threads, sample->thread, sample->event->series);
	if (sample->command)
		stack = stack_table_push(&perf->table, stack, sample->command);
	if (!depth && sample->header_frame)
		stack = stack_table_push(&perf->table, stack, sample->header_frame);
	while (depth--)
		stack = stack_table_push(&perf->table, stack, sample->call_chain.items[depth]);
	stack_table_add_value(&perf->table, stack, sample->period);
	sample->event->has_period |= sample->has_period;
	sample->event->sample_count++;
	sample->event->total += sample->period;
}

static void end_sample(struct perf_script *perf)
{
	struct sample *sample = &perf->sample;
	if (sample->state == UNCONFIRMED_HEADER)
		line_reader_count_unreadable(&perf->lines, sample->header_line_number);
	else if (sample->state == IN_SAMPLE && sample->event)
		add_sample(perf);
	sample->state = NO_SAMPLE;
	vector_truncate(&sample->call_chain, 0);
}

static void confirm_sample(struct perf_script *perf, text_t event_name)
{
	perf->sample.state = IN_SAMPLE;
	perf->sample.event = perf_events_get(&perf->events, event_name);
}

static bool is_delimited(const struct perf_header *header)
{
	return header->has_time || header->event.size;
}

static void begin_sample(struct perf_script *perf, const struct perf_header *header,
			 bool is_indented)
{
	struct sample *sample = &perf->sample;
	end_sample(perf);
	if (!header->is_sample)
		return;
	sample->header_line_number = perf->lines.line_number;
	sample->is_header_indented = is_indented;
	sample->has_period = header->has_period;
	sample->period = header->has_period ? header->period : 1;
	sample->thread = (struct perf_thread){ reader_intern(perf->reader, header->command),
					       header->has_pid ? header->pid : -1,
					       header->has_pid ? header->tid : -1 };
	sample->command = stack_table_intern_location(
		&perf->table, &(struct text_location){ .name = (uint32_t)sample->thread.name });
	sample->header_frame = text_trim(header->rest).size ? look_up_frame(perf, header->rest) : 0;
	if (header->has_time) {
		perf->first_time = MIN(perf->first_time, header->time_nanos);
		perf->last_time = MAX(perf->last_time, header->time_nanos);
	}

	if (header->has_time || header->has_pid || header->has_period || sample->header_frame) {
		perf->has_headers = true;
		perf->has_delimited_headers |= is_delimited(header);
		confirm_sample(perf, header->event);
	} else {
		sample->state = UNCONFIRMED_HEADER;
		sample->event_name.size = 0;
		buffer_append_text(&sample->event_name, header->event);
	}
}

/* Returns whether a frame can be added. With only frame fields selected, a header is blank. */
static bool begin_call_chain(struct perf_script *perf)
{
	struct sample *sample = &perf->sample;
	if (sample->state == UNCONFIRMED_HEADER)
		perf->has_headers = true;
	else if (perf->has_headers)
		return false;
	else
		begin_sample(
			perf,
			&(struct perf_header){ TEXT(""), TEXT(""), TEXT(""), .is_sample = true },
			false);
	confirm_sample(perf, buffer_get_text(&sample->event_name));
	return true;
}

static void handle_invalid_frame(struct perf_script *perf, text_t line)
{
	if (!text_trim(line).size)
		end_sample(perf);
	else if (!is_perf_code_listing(line))
		line_reader_count_unreadable(&perf->lines, perf->lines.line_number);
}

static void read_frame(struct perf_script *perf, text_t line)
{
	struct sample *sample = &perf->sample;
	uint32_t location = look_up_frame(perf, line);
	if (unlikely(!location || (sample->state != IN_SAMPLE && !begin_call_chain(perf)))) {
		handle_invalid_frame(perf, line);
		return;
	}
	vector_push(&sample->call_chain, location);
	if (likely(perf->cache.last_line))
		read_predicted_callers(perf);
	if (unlikely(vector_get_count(&sample->call_chain) > MAX_DEPTH))
		error_record(&perf->reader->result.error, E2BIG,
			     "line %llu: the stack is deeper than the limit of %d",
			     (unsigned long long)perf->lines.line_number, MAX_DEPTH);
}

/* Returns whether `line` is the source line of the previous frame. */
static bool read_source_line(struct perf_script *perf, text_t line)
{
	struct sample *sample = &perf->sample;
	uint32_t *location = vector_is_empty(&sample->call_chain)
				     ? &sample->header_frame
				     : vector_get_end(&sample->call_chain) - 1;
	text_t file;
	uint32_t line_number;
	if (sample->state != IN_SAMPLE || !*location ||
	    !parse_perf_source_line(line, &file, &line_number))
		return false;
	*location = perf_locations_add_source_line(&perf->locations, *location, file, line_number);
	return true;
}

/* Frames are indented with spaces if an editor has expanded their tabs. */
static bool is_space_indented_frame(const struct perf_script *perf, text_t line,
				    const struct perf_header *header)
{
	const struct sample *sample = &perf->sample;
	if (perf->has_delimited_headers ||
	    (sample->state != NO_SAMPLE && !sample->is_header_indented && !sample->header_frame))
		return true;
	/* FLAGS, which is blank for most samples, indents a header's IP further than a tab does. */
	size_t width = get_first_field_width(line);
	return header->rest.size == line.size && width > HEADER_IP_WIDTH &&
	       width < 2 * HEADER_IP_WIDTH;
}

/* Reads a line that is neither a frame after a tab nor a header with a time or an event. */
static void read_ambiguous_line(struct perf_script *perf, text_t line,
				const struct perf_header *header)
{
	struct sample *sample = &perf->sample;
	bool is_indented = line.data[0] == ' ';
	bool may_be_header = header->has_pid || !perf->has_delimited_headers;
	if (is_indented && perf->has_tab_indented_frames && sample->state != NO_SAMPLE &&
	    is_perf_trailer(line)) {
		end_sample(perf);
	} else if (is_indented ? is_space_indented_frame(perf, line, header)
			       : !may_be_header && sample->state == IN_SAMPLE &&
					 look_up_frame(perf, line)) {
		read_frame(perf, line);
	} else if (may_be_header) {
		begin_sample(perf, header, is_indented);
	} else {
		line_reader_count_unreadable(&perf->lines, perf->lines.line_number);
		/* The frames that follow may belong to another sample. */
		if (!vector_is_empty(&sample->call_chain))
			end_sample(perf);
	}
}

static void read_line(struct perf_script *perf, text_t line)
{
	if (likely(line.size && line.data[0] == '\t')) {
		perf->has_tab_indented_frames = true;
		read_frame(perf, line);
		return;
	}
	if (!text_trim(line).size) {
		end_sample(perf);
		return;
	}
	if (line.data[0] == '#' || is_perf_code_listing(line) || read_source_line(perf, line))
		return;

	struct perf_header header;
	if (!parse_perf_header(line, &header))
		header = (struct perf_header){ TEXT(""), TEXT(""), TEXT(""), .is_sample = true };
	/* A trailer may start with "ilen:" or "insn:", which look like events. */
	bool is_header = header.has_time || (header.event.size && !is_perf_trailer(line));
	if (is_header || !header.is_sample)
		begin_sample(perf, &header, line.data[0] == ' ');
	else
		read_ambiguous_line(perf, line, &header);
}

static bool is_call_chain_frame(text_t line)
{
	struct perf_frame frame;
	bool is_indented = text_starts_with(line, TEXT("\t")) || text_starts_with(line, TEXT(" "));
	return parse_perf_frame(line, &frame) &&
	       (frame.binary.size || (frame.symbol.size && is_indented));
}

/* Whether `line`, followed by `next_line`, starts a sample. Other text must not pass for one. */
static bool is_sample_start(text_t line, text_t next_line)
{
	struct perf_header header;
	struct perf_frame frame;
	if (line.data[0] == '\t')
		return get_first_field_width(line) == HEADER_IP_WIDTH &&
		       parse_perf_frame(line, &frame);
	if (!parse_perf_header(line, &header))
		return false;
	if ((is_delimited(&header) || header.has_pid) && is_call_chain_frame(next_line))
		return true;
	if (header.event.size && (header.has_time || header.has_period))
		return true;
	text_t fields = text_trim(header.rest);
	if (!fields.size)
		return header.has_time && (header.has_pid || header.has_period);
	if (!parse_perf_header_frame(header.rest, &frame))
		return false;
	/* A folded line whose only frame is a long address has a count where the symbol would be.
	 */
	if (!frame.binary.size && parse_decimal(frame.symbol) >= 0)
		return false;
	/* A table of small right-aligned numbers has padded fields too. */
	bool is_padded = get_first_field_width(header.rest) >= HEADER_IP_WIDTH - 1;
	return (header.has_time && frame.binary.size) ||
	       (is_padded && (frame.symbol.size || frame.binary.size ? frame.address > UINT16_MAX
								     : fields.size >= 6));
}

static bool recognize_perf_script(struct reader *, text_t prefix)
{
	for (int line_count = 0; prefix.size && line_count < 20;) {
		text_t line = text_cut(&prefix, '\n'), rest = prefix;
		if (!text_trim(line).size || line.data[0] == '#')
			continue;
		line_count++;
		if (is_sample_start(line, text_cut(&rest, '\n')))
			return true;
	}
	return false;
}

static void read_lines(struct perf_script *perf)
{
	struct reader *reader = perf->reader;
	for (text_t line; !reader->result.error.code && line_reader_next(&perf->lines, &line);)
		read_line(perf, line);
	if (reader->result.error.code)
		return;
	end_sample(perf);
	reader->info.duration_nanos = MAX(perf->last_time - perf->first_time, 0);
	perf_locations_finish(&perf->locations);
	perf_events_write(&perf->events);
}

static int read_perf_script(struct reader *reader)
{
	struct perf_script perf = { reader, line_reader_create(reader),
				    .locations.table = &perf.table, .threads.table = &perf.table,
				    .first_time = INT64_MAX };
	if (!stack_table_init(&perf.table, reader) &&
	    !perf_events_init(&perf.events, &perf.table) && !reset_cache(&perf))
		read_lines(&perf);

	blob_set_free(&perf.cache.lines);
	vector_free(&perf.cache.frames);
	reader_free_vector(reader, &perf.sample.call_chain);
	reader_free_buffer(reader, &perf.sample.event_name);
	perf_locations_free(&perf.locations);
	perf_threads_free(&perf.threads);
	perf_events_free(&perf.events);
	stack_table_free(&perf.table);
	return reader->result.error.code;
}

const struct input_format perf_script_format = {
	.name = "perf_script",
	.description = "perf script text",
	.recognize = recognize_perf_script,
	.read = read_perf_script,
};
