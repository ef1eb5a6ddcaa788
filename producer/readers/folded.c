/* Folded stacks: "root;caller;leaf COUNT" on each line, or two counts from difffolded.pl. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "producer/readers/input_format.h"
#include "producer/readers/line_reader.h"
#include "producer/readers/scanning.h"
#include "producer/readers/stack_table.h"

static constexpr int64_t BILLION = 1'000'000'000;

/*
 * "thread 7 5" may be a name and one count. It has two counts only if every line does, so both
 * interpretations are accumulated until a line has just one.
 */
enum series {
	ONLY_COUNT,
	FIRST_COUNT,
	SECOND_COUNT,
	SERIES_COUNT,
};

struct count {
	sum_t billionths;
	int64_t resolution; /* the largest power of 1000 that divides it, up to a billion */
};

struct folded {
	struct reader *reader;
	struct line_reader lines;
	struct stack_table table;
	u32_vector locations; /* by the string id of a frame's text; 0 if not yet parsed */
	uint32_t roots[SERIES_COUNT];
	int64_t resolutions[SERIES_COUNT];
	uint64_t stack_line_count, two_count_line_count;
};

static bool parse_count(text_t text, struct count *count)
{
	int64_t integer = parse_decimal(text);
	*count = (struct count){ (sum_t)integer * BILLION, BILLION };
	if (integer >= 0)
		return true;

	char digits[40], *end;
	if (!text.size || text.size >= sizeof(digits) || isalpha((uint8_t)text.data[0]))
		return false;
	*(char *)mempcpy(digits, text.data, text.size) = '\0';
	long double real = strtold(digits, &end), whole = truncl(real);
	if (end != digits + text.size || digits[strspn(digits, "0123456789.eE+-")] ||
	    fabsl(real) > 1e20L)
		return false;
	int64_t fraction = llroundl((real - whole) * BILLION);
	count->billionths = (sum_t)whole * BILLION + fraction;
	while (fraction % count->resolution)
		count->resolution /= 1000;
	return true;
}

static text_t trim_end(text_t text)
{
	while (text.size && is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

/* Removes the last word from `line` if it is a count that follows a blank. */
static bool remove_count(text_t *line, struct count *count)
{
	text_t text = trim_end(*line);
	size_t start = text.size;
	while (start && !is_blank(text.data[start - 1]))
		start--;
	if (!start || !parse_count(text_skip(text, start), count))
		return false;
	line->size = start;
	return true;
}

static bool is_comment_or_blank(text_t line)
{
	line = text_trim(line);
	return !line.size || text_starts_with(line, TEXT("# ")) || TEXT_IS(line, "#") ||
	       text_starts_with(line, TEXT("// "));
}

static bool recognize_folded(struct reader *reader, text_t prefix)
{
	/* A list of names and numbers is not enough: it needs the extension, a pipe or a ';'. */
	bool has_evidence = reader->expected_format == &folded_format || !reader->input.file_size;
	size_t valid_count = 0, invalid_count = 0;
	for (struct count count; prefix.size;) {
		text_t line = text_cut(&prefix, '\n');
		if (is_comment_or_blank(line))
			continue;
		bool is_valid = remove_count(&line, &count);
		++*(is_valid ? &valid_count : &invalid_count);
		/* The prefix may end in the middle of a line. */
		has_evidence |= (is_valid || !prefix.size) && text_contains(line, TEXT(";"));
	}
	return has_evidence && valid_count && valid_count >= invalid_count;
}

/* Returns 0 for an empty frame. */
static uint32_t intern_frame(struct folded *folded, text_t text)
{
	uint32_t string = reader_intern(folded->reader, text);
	while (unlikely(string >= vector_get_count(&folded->locations))) {
		if (!vector_push(&folded->locations, 0))
			return 0;
	}
	uint32_t *id = &folded->locations.items[string];
	if (unlikely(!*id && string)) {
		struct symbol symbol = parse_folded_symbol(text);
		struct text_location location = { .name = string };
		if (symbol.name.size != text.size)
			location = stack_table_make_location(&folded->table, &symbol);
		*id = stack_table_intern_location(&folded->table, &location);
	}
	return *id;
}

static void add_stack(struct folded *folded, enum series series, text_t frames, struct count count)
{
	uint32_t stack = folded->roots[series];
	for (frames = text_trim(frames); frames.size;) {
		uint32_t location = intern_frame(folded, text_cut(&frames, ';'));
		if (location)
			stack = stack_table_push(&folded->table, stack, location);
	}
	stack_table_add_value(&folded->table, stack, count.billionths);
	folded->resolutions[series] = MIN(folded->resolutions[series], count.resolution);
}

static void read_line(struct folded *folded, text_t line)
{
	struct count last, first;
	if (is_comment_or_blank(line))
		return;
	if (!remove_count(&line, &last)) {
		line_reader_count_unreadable(&folded->lines, folded->lines.line_number);
		return;
	}
	add_stack(folded, ONLY_COUNT, line, last);
	if (folded->stack_line_count++ == folded->two_count_line_count &&
	    remove_count(&line, &first)) {
		folded->two_count_line_count++;
		add_stack(folded, FIRST_COUNT, line, first);
		add_stack(folded, SECOND_COUNT, line, last);
	}
}

/* Fractions are kept exactly in a smaller unit, which merging and the reports convert. */
static text_t get_unit_name(int64_t resolution)
{
	return text_from_string(resolution == BILLION	       ? "count"
				: resolution == BILLION / 1000 ? "millicount"
				: resolution == 1000	       ? "microcount"
							       : "nanocount");
}

static void write_samples(struct folded *folded)
{
	struct reader *reader = folded->reader;
	const int64_t *resolutions = folded->resolutions;
	bool has_two_counts = folded->stack_line_count > 1 &&
			      folded->two_count_line_count == folded->stack_line_count;
	int64_t resolution = has_two_counts
				     ? MIN(resolutions[FIRST_COUNT], resolutions[SECOND_COUNT])
				     : resolutions[ONLY_COUNT];
	uint32_t unit = reader_intern(reader, get_unit_name(resolution));
	if (has_two_counts)
		reader_add_sample_type(reader, reader_intern(reader, TEXT("baseline")), unit);
	reader_add_sample_type(reader, 0, unit);

	static const uint32_t one_type[SERIES_COUNT] = { [ONLY_COUNT] = 0b1 };
	static const uint32_t two_types[SERIES_COUNT] = { [FIRST_COUNT] = 0b01,
							  [SECOND_COUNT] = 0b10 };
	stack_table_write(&folded->table, has_two_counts ? two_types : one_type,
			  has_two_counts ? 2 : 1, resolution);
}

static int read_folded(struct reader *reader)
{
	struct folded folded = { reader, line_reader_create(reader) };
	if (!stack_table_init(&folded.table, reader)) {
		for (uint32_t series = 0; series < SERIES_COUNT; series++) {
			folded.roots[series] = stack_table_get_root(&folded.table, series, 0);
			folded.resolutions[series] = BILLION;
		}
		for (text_t line; line_reader_next(&folded.lines, &line);)
			read_line(&folded, line);
		write_samples(&folded);
	}
	stack_table_free(&folded.table);
	reader_free_vector(reader, &folded.locations);
	return reader->result.error.code;
}

const struct input_format folded_format = {
	.name = "folded",
	.description = "folded stacks",
	.extensions = { ".folded", ".collapsed" },
	.allows_empty_file = true,
	.recognize = recognize_folded,
	.read = read_folded,
};
