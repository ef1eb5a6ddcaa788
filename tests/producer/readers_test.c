/* Each input format on a small file: its result, failed allocations and truncation. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/gzip.h"
#include "producer/readers/input_format.h"
#include "producer/readers/reader.h"
#include "profile/tables.h"
#include "support/suite.h"

#define BYTES(literal) { literal, sizeof(literal) - 1 }
#define NODES                                                                                      \
	"\"nodes\":[{\"id\":1,\"callFrame\":{\"functionName\":\"(root)\"},\"children\":[2]},"      \
	"{\"id\":2,\"parent\":1,\"callFrame\":{\"functionName\":\"parse\"}}]"

static const struct example {
	const char *format;
	text_t content;
	int64_t total; /* of the first sample type */
} examples[] = {
	{ "pprof",
	  BYTES("\x0a\x02\x08\x01"		   /* sample type */
		"\x12\x04\x08\x07\x10\x05"	   /* sample */
		"\x22\x06\x08\x07\x22\x02\x08\x09" /* location 7 */
		"\x2a\x04\x08\x09\x10\x02"	   /* function 9 */
		"\x32\x00\x32\x03hit\x32\x05parse\x32\x0cresource:a=b\x68\x03"),
	  5 },
	{ "otlp",
	  BYTES("\x0a\x0e\x12\x0c\x12\x0a"			   /* resource, scope and Profile */
		"\x0a\x02\x08\x01\x12\x04\x08\x01\x20\x05"	   /* sample type and sample */
		"\x12\x22\x12\x00\x12\x04\x1a\x02\x08\x01"	   /* dictionary and locations */
		"\x1a\x00\x1a\x02\x08\x02\x3a\x00\x3a\x02\x08\x01" /* functions and stacks */
		"\x2a\x00\x2a\x01n\x2a\x03run\x22\x00\x32\x00"),
	  5 },
	{ "raw_time",
	  BYTES("{\"topDownRoot\":{\"children\":[{\"name\":\"p\\u00e9\",\"hitCount\":3,"
		"\"contexts\":[{\"context\":{\"a\":\"b\"}}]}]},\"startTime\":1,\"endTime\":9}"),
	  3 },
	{ "raw_heap",
	  BYTES("{\"allocations\":[],\"children\":[{\"name\":\"parse\","
		"\"allocations\":[{\"count\":2,\"sizeBytes\":8}]}]}"),
	  2 },
	{ "devtools", BYTES("{" NODES ",\"samples\":[2,2],\"timeDeltas\":[5,-1],\"endTime\":9}"),
	  2 },
	{ "devtools",
	  BYTES("{\"head\":{\"functionName\":\"\",\"id\":1,"
		"\"children\":[{\"functionName\":\"parse\",\"id\":2,\"selfSize\":64}]}}"),
	  64 },
	{ "chrome_trace",
	  BYTES("{\"traceEvents\":[{\"name\":\"CpuProfile\",\"args\":{\"data\":"
		"{\"cpuProfile\":{" NODES ",\"samples\":[2],\"timeDeltas\":[5]}}}}]}"),
	  1 },
	{ "chrome_trace",
	  BYTES("{\"stackFrames\":{\"1\":{\"name\":\"parse(a.js:1:2)\"}},"
		"\"samples\":[{\"sf\":1,\"ts\":1},{\"sf\":1,\"ts\":2,\"tid\":3}]}"),
	  2 },
	{ "speedscope",
	  BYTES("{\"profiles\":[{\"weights\":[2.0,3],\"samples\":[[0,0],[]],\"unit\":\"none\","
		"\"type\":\"sampled\",\"name\":\"a\"}],\"shared\":{\"frames\":[{\"name\":\"f\"}]}}"),
	  5 },
	{ "speedscope",
	  BYTES("{\"shared\":{\"frames\":[{\"name\":\"f\",\"file\":\"a.rb\",\"col\":null}]},"
		"\"profiles\":[{\"type\":\"evented\",\"unit\":\"microseconds\",\"events\":["
		"{\"type\":\"O\",\"frame\":0,\"at\":1},{\"at\":2.5,\"frame\":0,\"type\":\"C\"}]}]}"),
	  1500 },
	{ "perf_script",
	  BYTES("app 1 1.000000: 7 cpu_core/cycles/:\n\t10 mix\n  mix.h:3 (inlined)\n"
		"\t10 parse (/app)\n  parse.c:4\n\t20 JS:* /a.js:1:2 (/tmp/perf-1.map)\n\n"
		"app 1 2.000000: 2 cpu_atom/cycles/:\n\t30 [unknown] (/lib/libc.so)\n"),
	  9 },
	{ "perf_script",
	  BYTES("app cycles:\n\t10 parse (/app)\n\napp cycles:\n\t10 parse (/app)\n"), 2 },
	{ "folded", BYTES("main (a.py:1);parse_[j] 1 2\nmain (a.py:2) 3 4\n"), 4 },
	{ "folded",
	  BYTES("\xff\xfe"
		"a\0;\0b\0 \0"
		"7\0"),
	  7 },
};

static int read_content(struct reader *reader, struct stackpipe_writer *writer, text_t content)
{
	char path[32];
	int fd = memfd_create("input", 0), err = write_all(fd, content.data, content.size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (!err)
		err = read_profile(reader, path, writer, SECOND);
	close(fd);
	if (!err)
		return stackpipe_commit(writer, &reader->info);
	/* A passing ck_assert() allocates, which would be the allocation that fails. */
	if (err != reader->result.error.code || !*reader->result.error.message)
		ck_abort_msg("error %d has no message", err);
	stackpipe_abort(writer);
	return err;
}

static void assert_total(const struct stackpipe_writer *writer, int64_t expected)
{
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	const struct stackpipe_profile *profile;
	ck_assert_int_eq(normalize_written(normalizer, writer, nullptr, &profile), 0);
	ck_assert_int_eq(profile->metadata->totals[0], expected);
	stackpipe_normalizer_free(normalizer);
}

/* Compares the normalized tables. */
static bool have_equal_profiles(const struct stackpipe_writer *a, const struct stackpipe_writer *b)
{
	const struct stackpipe_writer *writers[] = { a, b };
	struct stackpipe_normalizer *normalizers[2];
	text_t tables[2][TABLE_COUNT];
	for (int i = 0; i < 2; i++) {
		const struct stackpipe_profile *profile;
		normalizers[i] = stackpipe_normalizer_new();
		ck_assert_int_eq(normalize_written(normalizers[i], writers[i], nullptr, &profile),
				 0);
		profile_get_tables(profile, tables[i]);
	}
	bool are_equal = true;
	for (int table = 0; table < TABLE_COUNT; table++)
		are_equal &= text_equal(tables[0][table], tables[1][table]);
	for (int i = 0; i < 2; i++)
		stackpipe_normalizer_free(normalizers[i]);
	return are_equal;
}

START_TEST(plain_and_gzipped_files_have_the_expected_format_and_total)
{
	const struct example *example = &examples[_i];
	struct reader reader = {};
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct buffer gzipped = {};
	ck_assert_int_eq(gzip_compress(&gzipped, example->content), 0);
	for (int is_gzipped = 0; is_gzipped < 2; is_gzipped++) {
		int err = read_content(&reader, writer,
				       is_gzipped ? buffer_get_text(&gzipped) : example->content);
		ck_assert_msg(!err, "%s", reader.result.error.message);
		ck_assert_str_eq(reader.format->name, example->format);
		ck_assert_uint_eq(reader.result.unreadable_lines, 0);
		assert_total(writer, example->total);
	}
	buffer_free(&gzipped);
	stackpipe_writer_free(writer);
	reader_free(&reader);
}
END_TEST

START_TEST(a_failed_allocation_gives_enomem_or_the_same_profile)
{
	text_t content = examples[_i].content;
	struct reader reader = {};
	struct stackpipe_writer *expected = stackpipe_writer_new();
	ck_assert_int_eq(read_content(&reader, expected, content), 0);
	reader_free(&reader);

	long nth = 0;
	for (bool has_failed = true; has_failed;) {
		reader = (struct reader){};
		struct stackpipe_writer *writer = stackpipe_writer_new();
		fail_allocation(++nth);
		int err = read_content(&reader, writer, content);
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(!err || err == -ENOMEM, "allocation %ld: %s", nth,
			      reader.result.error.message);
		/* The reader must also be usable after the failure. */
		if (err)
			ck_assert_int_eq(read_content(&reader, writer, content), 0);
		ck_assert_msg(have_equal_profiles(writer, expected),
			      "allocation %ld changed the profile", nth);
		stackpipe_writer_free(writer);
		reader_free(&reader);
	}
	ck_assert_int_gt(nth, 5);
	stackpipe_writer_free(expected);
}
END_TEST

START_TEST(truncated_json_is_an_error_and_no_prefix_crashes)
{
	text_t content = examples[_i].content;
	struct reader reader = {};
	struct stackpipe_writer *writer = stackpipe_writer_new();
	while (content.size--) {
		int err = read_content(&reader, writer, content);
		ck_assert_msg(err || content.data[0] != '{', "%zu bytes were accepted",
			      content.size);
	}
	stackpipe_writer_free(writer);
	reader_free(&reader);
}
END_TEST

void add_tests(TCase *tests)
{
	int count = ARRAY_SIZE(examples);
	tcase_add_loop_test(tests, plain_and_gzipped_files_have_the_expected_format_and_total, 0,
			    count);
	tcase_add_loop_test(tests, a_failed_allocation_gives_enomem_or_the_same_profile, 0, count);
	tcase_add_loop_test(tests, truncated_json_is_an_error_and_no_prefix_crashes, 0, count);
}
