/* The JFR syntax, on a chunk that is built by hand. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "producer/readers/jfr_chunk.h"
#include "producer/readers/reader.h"
#include "profile/tables.h"
#include "support/suite.h"

/* A letter is the index of a metadata string, from 'A'. See build_chunk(). */
static const char *const metadata_strings[] = {
	"class",
	"field",
	"name",
	"id",
	"constantPool",
	"true",
	"2",
	"3",
	"4",
	"5",
	"long",
	"java.lang.String",
	"Thread",
	"javaName",
	"jdk.ObjectAllocationSample",
	"weight",
	"eventThread",
	"contextId",
	"spanId",
};

/* Each element is its tag, its attributes and its children, both after their count. */
static const char metadata_tree[] = "D\0\4"
				    "A\2CKDG\0" /* long is type 2 */
				    "A\2CLDH\0" /* String is 3 */
				    "A\2CMDI\1"
				    "B\2CNAH\0" /* Thread is 4 */
				    "A\2CODJ\4"
				    "B\2CPAG\0"
				    "B\3CQAIEF\0"
				    "B\2CRAG\0"
				    "B\2CSAG\0";

static void append_event(struct buffer *chunk, text_t prefix, text_t content)
{
	size_t size = 2 + prefix.size + content.size;
	buffer_append(chunk, (uint8_t[]){ (uint8_t)(size | 0x80), (uint8_t)(size >> 7) }, 2);
	buffer_append_text(chunk, prefix);
	buffer_append_text(chunk, content);
}

/* One event of `weight`, in context 1 and span 42, on a thread whose name is encoded as `name`. */
static struct buffer build_chunk(text_t name, text_t weight)
{
	struct buffer chunk = {}, body = {};
	buffer_reset_zeroed(&chunk, JFR_HEADER_SIZE, 1);
	buffer_printf(&body, "%c", (int)ARRAY_SIZE(metadata_strings));
	for (size_t i = 0; i < ARRAY_SIZE(metadata_strings); i++)
		buffer_printf(&body, "\3%c%s", (int)strlen(metadata_strings[i]),
			      metadata_strings[i]);
	for (size_t i = 0; i + 1 < sizeof(metadata_tree); i++)
		buffer_append(&body,
			      &(char){ metadata_tree[i] >= 'A' ? (char)(metadata_tree[i] - 'A')
							       : metadata_tree[i] },
			      1);
	append_event(&chunk, TEXT("\0\0\0\0"), buffer_get_text(&body));
	body.size = 0;
	buffer_append_text(&body, weight);
	buffer_puts(&body, "\1\1\52");
	append_event(&chunk, TEXT("\5"), buffer_get_text(&body));
	/* String 9 is "pooled", and thread 1 has the name. */
	append_event(&chunk,
		     TEXT("\1\0\0\0\0\2"
			  "\3\1\11\3\6pooled"
			  "\4\1\1"),
		     name);
	buffer_free(&body);

	uint64_t fields[] = { chunk.size, 1, JFR_HEADER_SIZE, SECOND, SECOND, 0, SECOND };
	memcpy(chunk.data, JFR_MAGIC "\0\2", 7);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		memcpy(chunk.data + 8 + 8 * i, &(uint64_t){ htobe64(fields[i]) }, 8);
	return chunk;
}

struct outcome {
	int err;
	int64_t weight;
	char text[ERROR_MESSAGE_SIZE]; /* the values of three labels, or the error message */
};

static void describe_profile(const struct stackpipe_writer *writer, struct outcome *outcome)
{
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	const struct stackpipe_profile *profile;
	ck_assert_int_eq(normalize_written(normalizer, writer, nullptr, &profile), 0);
	outcome->weight = profile->metadata->totals[profile->metadata->default_sample_type];
	const char *const keys[] = { "thread.name", "span_id", "route" };
	for (size_t i = 0; profile->sample_count && i < ARRAY_SIZE(keys); i++) {
		const struct stackpipe_label *label =
			find_label(profile, profile->samples[0].labels, text_from_string(keys[i]));
		size_t size = strlen(outcome->text);
		snprintf(outcome->text + size, sizeof(outcome->text) - size, "%s;",
			 stackpipe_string(profile, label ? label->text : 0));
	}
	stackpipe_normalizer_free(normalizer);
}

/* Makes the allocation `nth` of the reading fail, or none for 0. */
static struct outcome read_chunk(text_t chunk, text_t labels, long nth, bool *has_failed)
{
	char path[32];
	int fd = memfd_create("input", 0);
	ck_assert_int_eq(write_all(fd, chunk.data, chunk.size), 0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	struct reader reader = { .jfr_labels = labels };
	struct stackpipe_writer *writer = stackpipe_writer_new();
	fail_allocation(nth);
	struct outcome outcome = { read_profile(&reader, path, writer, 0) };
	outcome.err = outcome.err ? outcome.err : stackpipe_commit(writer, &reader.info);
	if (has_failed)
		*has_failed = allocation_has_failed();
	fail_allocation(0);
	if (outcome.err)
		memcpy(outcome.text, reader.result.error.message, sizeof(outcome.text));
	else
		describe_profile(writer, &outcome);
	stackpipe_writer_free(writer);
	reader_free(&reader);
	close(fd);
	return outcome;
}

#define BYTES(literal) { literal, sizeof(literal) - 1 }

static const struct {
	text_t name, weight;
	const char *expected_text;
	int64_t expected_weight; /* 0 for an error */
} examples[] = {
	{ BYTES("\0"), BYTES("\x7f"), ";000000000000002a;;", 127 },
	{ BYTES("\1"), BYTES("\x80\x01"), ";000000000000002a;;", 128 },
	{ BYTES("\2\11"), BYTES("\x81\x80\x80\x00"), "pooled;", 1 },
	{ BYTES("\3\2\xc3\xb6"), BYTES("\x80\x80\x80\x80\x80\x80\x80\x80\x7f"), "ö;", 127LL << 56 },
	{ BYTES("\4\4\x61\xac\x41\xbd\xb0\x03\x80\xbc\x03"), BYTES("\1"), "a€😀;", 1 },
	{ BYTES("\5\2a\xf6"), BYTES("\1"), "aö;", 1 },
	{ BYTES("\6"), BYTES("\1"), "JFR string encoding 6 is unknown" },
	{ BYTES("\3\5abc"), BYTES("\1"), "extends past the end of its event" },
	{ BYTES("\0"), BYTES(""), "extends past the end of its event" },
};

START_TEST(strings_and_integers_are_decoded)
{
	struct buffer chunk = build_chunk(examples[_i].name, examples[_i].weight);
	struct outcome outcome = read_chunk(buffer_get_text(&chunk), TEXT(""), 0, nullptr);
	ck_assert_msg(strstr(outcome.text, examples[_i].expected_text), "%s", outcome.text);
	ck_assert_int_eq(outcome.weight, examples[_i].expected_weight);
	buffer_free(&chunk);
}
END_TEST

/* Context 1 maps string 1 to string 2. */
static const text_t snapshot = BYTES("\x0a\x0a\x08\x01\x12\x06\x0a\x04\x08\x01\x10\x02"
				     "\x12\x09\x08\x01\x12\x05route\x12\x06\x08\x02\x12\x02/a");

START_TEST(a_failed_allocation_gives_enomem_or_all_labels)
{
	struct buffer chunk = build_chunk(TEXT("\2\11"), TEXT("\5"));
	long nth = 0;
	for (bool has_failed = true; has_failed;) {
		struct outcome outcome =
			read_chunk(buffer_get_text(&chunk), snapshot, ++nth, &has_failed);
		if (has_failed && outcome.err == -ENOMEM)
			continue;
		ck_assert_str_eq(outcome.text, "pooled;000000000000002a;/a;");
		ck_assert_int_eq(outcome.weight, 5);
	}
	ck_assert_int_gt(nth, 20);
	buffer_free(&chunk);
}
END_TEST

START_TEST(every_truncation_is_an_error)
{
	struct buffer chunk = build_chunk(TEXT("\1"), TEXT("\5"));
	struct outcome outcome = read_chunk(
		buffer_get_text(&chunk), (text_t){ snapshot.data, snapshot.size - 1 }, 0, nullptr);
	ck_assert_ptr_nonnull(strstr(outcome.text, "of the JFR labels"));
	while (--chunk.size >= sizeof(JFR_MAGIC) - 1) {
		outcome = read_chunk(buffer_get_text(&chunk), TEXT(""), 0, nullptr);
		ck_assert_msg(strstr(outcome.text, "truncated"), "%zu bytes: %s", chunk.size,
			      outcome.text);
	}
	buffer_free(&chunk);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, strings_and_integers_are_decoded, 0, ARRAY_SIZE(examples));
	tcase_add_test(tests, a_failed_allocation_gives_enomem_or_all_labels);
	tcase_add_test(tests, every_truncation_is_an_error);
}
