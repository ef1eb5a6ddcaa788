#include "producer/readers/perf_syntax.h"

#include "producer/readers/scanning.h"

static constexpr size_t MAX_HEADER_WORDS = 20;

/* The minimum widths in perf's format strings. */
static constexpr size_t PID_WIDTH = 5;
static constexpr size_t MISC_WIDTH = 5;
static constexpr size_t PERIOD_WIDTH = 10;
static constexpr size_t COMMAND_WIDTH = 16;
static constexpr size_t ADDRESS_WIDTH = 16;

struct word {
	text_t text;
	size_t width; /* including the blanks before it */
};

/* The word is empty at the end of the line. */
ALWAYS_INLINE struct word take_word(text_t *rest)
{
	size_t start = 0, end;
	while (start < rest->size && is_blank(rest->data[start]))
		start++;
	for (end = start; end < rest->size && !is_blank(rest->data[end]);)
		end++;
	struct word word = { { rest->data + start, end - start }, end };
	*rest = text_skip(*rest, end);
	return word;
}

static struct word peek_word(text_t rest)
{
	return take_word(&rest);
}

size_t get_first_field_width(text_t line)
{
	return peek_word(line).width;
}

static struct word take_last_word(text_t *rest)
{
	size_t end = rest->size;
	while (end && is_blank(rest->data[end - 1]))
		end--;
	size_t start = end;
	while (start && !is_blank(rest->data[start - 1]))
		start--;
	for (rest->size = start; rest->size && is_blank(rest->data[rest->size - 1]);)
		rest->size--;
	return (struct word){ { rest->data + start, end - start }, end - rest->size };
}

static bool parse_hex(text_t digits, uint64_t *value)
{
	*value = 0;
	for (size_t i = 0; i < digits.size; i++) {
		char c = digits.data[i], lower = (char)(c | 0x20);
		if (!is_digit(c) && (lower < 'a' || lower > 'f'))
			return false;
		*value = *value << 4 | (uint64_t)(is_digit(c) ? c - '0' : lower - 'a' + 10);
	}
	return digits.size;
}

/* IP, ADDR, DATA_SRC, WEIGHT, INS_LAT and PHYS_ADDR all have this form. */
static bool is_address(struct word word)
{
	uint64_t value;
	return word.width >= ADDRESS_WIDTH && parse_hex(word.text, &value);
}

static bool ends_with_colon(text_t word)
{
	return word.size && word.data[word.size - 1] == ':';
}

/* Parses "SECONDS.FRACTION". */
static bool parse_time(text_t word, int64_t *nanos)
{
	int64_t seconds = parse_decimal(text_cut(&word, '.')), fraction = parse_decimal(word);
	if (seconds < 0 || fraction < 0 || word.size > 9 || seconds >= INT64_MAX / SECOND)
		return false;
	for (size_t digit_count = word.size; digit_count < 9; digit_count++)
		fraction *= 10;
	*nanos = seconds * SECOND + fraction;
	return true;
}

static bool is_pid(text_t word)
{
	if (!is_digit(word.data[0]) && word.data[0] != '-')
		return false;
	text_t pid = text_cut(&word, '/');
	return parse_decimal(pid) >= 0 || TEXT_IS(pid, "-1");
}

static bool is_cpu(text_t word)
{
	return word.size > 2 && word.data[0] == '[' &&
	       parse_decimal((text_t){ word.data + 1, word.size - 2 }) >= 0;
}

/* `rest` follows `word`, and starts with its padding. */
static bool is_misc(text_t word, text_t rest)
{
	if (word.size > MISC_WIDTH)
		return false;
	for (size_t i = 0; i < word.size; i++) {
		if (is_digit(word.data[i]) || !strchr("KUHGgMESp", word.data[i]))
			return false;
	}
	struct word next = peek_word(rest);
	return word.size + next.width - next.text.size > MISC_WIDTH;
}

/* "2027-01-06 22:00:06.080701" */
static bool is_time_of_day(text_t date, text_t time)
{
	return date.size == 10 && date.data[4] == '-' && date.data[7] == '-' && time.size >= 8 &&
	       time.data[2] == ':' && time.data[5] == ':';
}

/* The words of a header before its time or event. */
struct leading_words {
	struct word items[MAX_HEADER_WORDS];
	size_t count;
	text_t line;
};

static text_t get_last_text(const struct leading_words *words)
{
	return words->items[words->count - 1].text;
}

static bool ends_with_misc(const struct leading_words *words)
{
	text_t last = get_last_text(words);
	return words->items[words->count - 1].width < COMMAND_WIDTH &&
	       is_misc(last,
		       text_skip(words->line, (size_t)(last.data + last.size - words->line.data)));
}

/* PID/TID and MISC are padded on the right, which is not part of the next word's width. */
static size_t get_right_padding(const struct leading_words *words)
{
	text_t last = get_last_text(words), tid;
	if (ends_with_misc(words))
		return MISC_WIDTH - last.size;
	return is_pid(last) && cut_last(&last, '/', &tid) && tid.size < PID_WIDTH
		       ? PID_WIDTH - tid.size
		       : 0;
}

/* Whether `word`, in a header with no time or event, starts the fields that follow the event. */
static bool is_first_address(const struct leading_words *words, struct word word)
{
	if (!is_address(word))
		return false;
	if (words->count)
		return word.width - get_right_padding(words) >= ADDRESS_WIDTH;
	/* A command such as "dd" or "cc1" is padded to the same width. */
	return is_digit(word.text.data[0]) || word.text.size >= 8;
}

/* A command may also have a word that ends with a colon, as "postgres: writer" does. */
static bool is_event(const struct leading_words *words, text_t word, text_t rest)
{
	struct word next = peek_word(rest);
	if (!next.text.size || is_address(next) || memchr(word.data, ':', word.size - 1))
		return true;
	return words->count && (is_pid(get_last_text(words)) || is_cpu(get_last_text(words)));
}

static void set_event(struct perf_header *header, text_t word, text_t rest)
{
	header->event = (text_t){ word.data, word.size - 1 };
	header->rest = rest;
}

static bool is_side_band_record(text_t word)
{
	return text_starts_with(word, TEXT("PERF_RECORD_"));
}

static void parse_fields_after_time(struct perf_header *header, text_t rest)
{
	header->rest = rest;
	struct word word = take_word(&rest);
	int64_t period = word.width < ADDRESS_WIDTH ? parse_decimal(word.text) : -1;
	if (period >= 0) {
		text_t after_period = rest;
		struct word next = take_word(&rest);
		if (word.width < PERIOD_WIDTH && next.text.size && !ends_with_colon(next.text))
			return;
		header->period = period;
		header->has_period = true;
		header->rest = after_period;
		word = next;
	}
	if (is_side_band_record(word.text))
		header->is_sample = false;
	else if (ends_with_colon(word.text))
		set_event(header, word.text, rest);
}

/* Collects the words before the time, the event or the first address, and parses what follows. */
static bool split_header(struct leading_words *words, struct perf_header *header)
{
	for (text_t rest = words->line; words->count < MAX_HEADER_WORDS;) {
		header->rest = rest;
		struct word word = take_word(&rest);
		if (!word.text.size || is_first_address(words, word))
			return true;
		if (is_side_band_record(word.text)) {
			header->is_sample = false;
			return true;
		}
		if (ends_with_colon(word.text)) {
			header->has_time =
				parse_time((text_t){ word.text.data, word.text.size - 1 },
					   &header->time_nanos);
			if (header->has_time)
				parse_fields_after_time(header, rest);
			else if (is_event(words, word.text, rest))
				set_event(header, word.text, rest);
			if (header->has_time || header->event.size)
				return true;
		}
		words->items[words->count++] = word;
	}
	return false;
}

static void remove_period(struct leading_words *words, struct perf_header *header)
{
	struct word last = words->items[words->count - 1];
	int64_t period = last.width >= PERIOD_WIDTH ? parse_decimal(last.text) : -1;
	if (period < 0)
		return;
	header->period = period;
	header->has_period = true;
	words->count--;
}

static void remove_cpu_and_pid(struct leading_words *words, struct perf_header *header)
{
	const struct word *last = &words->items[words->count - 1];
	/* With --Latency the CPU is a bare number. */
	bool has_cpu = is_cpu(last->text) || (words->count > 1 && last[-1].width > PID_WIDTH &&
					      is_pid(last[-1].text) && is_pid(last->text));
	words->count -= has_cpu;
	if (!words->count)
		return;
	last = &words->items[words->count - 1];
	/* Otherwise a number that is not padded is part of the command, as in "V8 Worker 1". */
	bool is_delimited = has_cpu || header->has_time || header->event.size || words->count == 1;
	header->has_pid = is_pid(last->text) && (is_delimited || last->width >= PID_WIDTH);
	if (!header->has_pid)
		return;
	words->count--;
	text_t tid = last->text, first = text_cut(&tid, '/');
	header->pid = tid.size ? parse_decimal(first) : -1;
	header->tid = parse_decimal(tid.size ? tid : first);
}

/* A command may contain spaces and digits, so the other fields are removed from the right. */
bool parse_perf_header(text_t line, struct perf_header *header)
{
	*header = (struct perf_header){ TEXT(""), TEXT(""), .is_sample = true };
	struct leading_words words;
	words.count = 0;
	words.line = line;
	if (!split_header(&words, header))
		return false;
	header->is_sample &= !TEXT_IS(header->event, "metric");

	if (words.count && !header->has_time)
		remove_period(&words, header);
	if (words.count > 1 &&
	    is_time_of_day(words.items[words.count - 2].text, get_last_text(&words)))
		words.count -= 2;
	if (words.count && ends_with_misc(&words))
		words.count--;
	if (words.count)
		remove_cpu_and_pid(&words, header);
	if (words.count) {
		const char *start = words.items[0].text.data;
		text_t last = get_last_text(&words);
		header->command = (text_t){ start, (size_t)(last.data + last.size - start) };
	}
	return true;
}

bool parse_perf_frame(text_t line, struct perf_frame *frame)
{
	if (!parse_hex(take_word(&line).text, &frame->address))
		return false;
	text_t symbol = text_trim(line), prefix = symbol, binary, offset;
	frame->binary = TEXT("");
	if (cut_parenthesized(&prefix, &binary) &&
	    (!prefix.size || is_blank(prefix.data[prefix.size - 1]))) {
		symbol = text_trim(prefix);
		frame->binary = TEXT_IS(binary, "inlined") ? TEXT("") : binary;
	}
	prefix = symbol;
	bool has_offset = cut_last(&prefix, '+', &offset) && text_starts_with(offset, TEXT("0x"));
	frame->symbol = has_offset ? prefix : symbol;
	return true;
}

/* "FROM/TO/P/X/A/CYCLES": predicted or mispredicted, in a transaction, aborted. */
static bool is_branch(text_t word)
{
	const char *end = word.data + word.size;
	for (const char *c = word.data; end - c >= 7; c++) {
		if (c[0] == '/' && c[2] == '/' && c[4] == '/' && c[6] == '/' &&
		    strchr("PM-", c[1]) && strchr("X-", c[3]) && strchr("A-", c[5]))
			return true;
	}
	return false;
}

static bool starts_trailer(text_t word)
{
	return text_starts_with(word, TEXT("ABI:")) || TEXT_IS(word, "ilen:") ||
	       TEXT_IS(word, "insn:") || TEXT_IS(word, "IPC:") ||
	       (!text_ends_with(word, TEXT(")")) && is_branch(word));
}

static bool is_page_size(text_t word)
{
	return TEXT_IS(word, "N/A") ||
	       (word.size > 1 && parse_decimal((text_t){ word.data, word.size - 1 }) >= 0 &&
		strchr("BKMG", word.data[word.size - 1]));
}

/* This also removes an IP that is last on the line, as it looks like a PHYS_ADDR. */
static text_t remove_trailer(text_t text)
{
	for (text_t rest = text; rest.size;) {
		size_t prefix_size = text.size - rest.size;
		if (starts_trailer(take_word(&rest).text)) {
			text.size = prefix_size;
			break;
		}
	}
	text_t prefix = text;
	struct word last = take_last_word(&prefix);
	for (; is_page_size(last.text); last = take_last_word(&prefix))
		text = prefix;
	return is_address(last) ? prefix : text;
}

bool is_perf_trailer(text_t line)
{
	return !text_trim(remove_trailer(line)).size;
}

/* ADDR may also be followed by a symbol, so the frame starts at the last address that is. */
bool parse_perf_header_frame(text_t rest, struct perf_frame *frame)
{
	text_t fields = remove_trailer(rest), frame_text = {};
	bool has_address = is_address(peek_word(text_skip(rest, fields.size)));
	text_t after_previous = fields, at_previous = {};
	for (struct word word; after_previous.size;) {
		text_t at_word = after_previous;
		word = take_word(&after_previous);
		bool is_word_address = is_address(word);
		/* DATA_SRC is followed by its description. */
		if (at_previous.size && !is_word_address && word.text.size)
			frame_text = word.text.data[0] == '|' ? (text_t){} : at_previous;
		at_previous = is_word_address ? at_word : (text_t){};
		has_address |= is_word_address;
	}
	if (frame_text.size || !has_address)
		return parse_perf_frame(frame_text.size ? frame_text : fields, frame);
	*frame = (struct perf_frame){ 0, TEXT(""), TEXT("") };
	return true;
}

/* "  file:line", "  binary[address]" or "  symbol+offset" */
bool parse_perf_source_line(text_t line, text_t *file, uint32_t *line_number)
{
	if (line.size < 3 || !text_starts_with(line, TEXT("  ")) || is_blank(line.data[2]))
		return false;
	line = remove_trailer(line);
	for (text_t rest = line; rest.size;) {
		if (is_address(take_word(&rest)))
			return false;
	}
	line = text_trim(line);
	text_t suffix;
	for (text_t prefix = line; cut_parenthesized(&prefix, &suffix); prefix = line)
		line = text_trim(prefix); /* "(inlined)" or "(discriminator 2)" */

	*file = TEXT("");
	*line_number = 0;
	if (remove_position(&line, line_number)) {
		*file = TEXT_IS(line, "??") ? TEXT("") : line;
		return true;
	}
	uint64_t address;
	if (remove_suffix(&line, TEXT("]")))
		return cut_last(&line, '[', &suffix) && parse_hex(suffix, &address) && line.size &&
		       !is_blank(line.data[line.size - 1]);
	return text_ends_with(line, TEXT(":?")) ||
	       (cut_last(&line, '+', &suffix) && parse_decimal(suffix) >= 0);
}

bool is_perf_code_listing(text_t line)
{
	if (line.size > 1 && line.data[0] == '|')
		return is_digit(line.data[1]);
	if (!text_starts_with(line, TEXT("\t")))
		return false;
	/* An instruction is "\tADDRESS\tTEXT", and a label is "\tSYMBOL+OFFSET:". */
	text_t rest = line;
	struct word first = take_word(&rest);
	return first.width == first.text.size + 1 &&
	       (is_address(first) ? text_starts_with(rest, TEXT("\t"))
				  : ends_with_colon(text_trim(line)));
}
