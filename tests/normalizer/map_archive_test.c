/* Profiles with line hits, whose source maps are in a producer's archive. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shm/map_archive.h"
#include "support/suite.h"

/* Maps column 4 of line 1 to the arrow on line 2 of a.ts, and line 2 to line 3. */
static const char entry[] =
	"data:application/json,{\"version\":3,\"sources\":[\"a.ts\"],\"mappings\":\"IACU;AACV\"}\n"
	"\nconst f = (a) =>\n  a + 1;";
static constexpr uint64_t ENTRY_SIZE = sizeof(entry) - 1;

static struct stackpipe_writer *writer;
static struct stackpipe_normalizer *normalizer;
static struct stackpipe_options options;
static const struct stackpipe_profile *profile;

static void write_profile(struct stackpipe_script_map range, struct stackpipe_line_hits line)
{
	uint32_t script = stackpipe_add_static_string(writer, "/app/a.ts");
	struct stackpipe_node nodes[] = { {},
					  { .script = script, .line = 1, .column = 5, .hits = 2 } };
	range.script = range.script ? range.script : script;
	stackpipe_add_nodes(writer, nodes, ARRAY_SIZE(nodes));
	stackpipe_add_script_maps(writer, &range, 1);
	stackpipe_add_line_hits(writer, &line, 1);
	stackpipe_add_contexts(writer, &(struct stackpipe_context){ .node = 1 }, 1);
	struct stackpipe_info info = { .size = sizeof(info), .kind = STACKPIPE_TIME };
	ck_assert_int_eq(stackpipe_commit(writer, &info), 0);
}

static int normalize_rows(struct stackpipe_script_map range, struct stackpipe_line_hits line)
{
	write_profile(range, line);
	return normalize_written(normalizer, writer, &options, &profile);
}

static void set_up(void)
{
	int fd = map_archive_create();
	ck_assert_int_eq(write(fd, entry, ENTRY_SIZE), ENTRY_SIZE);
	options = (struct stackpipe_options){ .size = sizeof(options), .source_map_fd = fd };
	writer = stackpipe_writer_new();
	normalizer = stackpipe_normalizer_new();
}

static void tear_down(void)
{
	close((int)options.source_map_fd);
	stackpipe_writer_free(writer);
	stackpipe_normalizer_free(normalizer);
}

static const struct stackpipe_script_map valid_range = { .size = ENTRY_SIZE, .hash = 1 };
static const struct stackpipe_line_hits valid_line = { .node = 1, .line = 2, .hits = 2 };

static void check_mapped_leaf(void)
{
	ck_assert_uint_eq(profile->sample_count, 1);
	uint32_t frame = profile->stacks[profile->samples[0].stack].item;
	const struct stackpipe_line *line = &profile->lines[profile->frames[frame].line];
	ck_assert_str_eq(stackpipe_string(profile, profile->functions[line->function].name), "f");
	ck_assert_uint_eq(line->line, 3);
}

START_TEST(a_failed_allocation_gives_an_error_or_the_right_result)
{
	write_profile(valid_range, valid_line);
	for (long nth = 1, has_failed = true; has_failed; nth++) {
		stackpipe_normalizer_free(normalizer);
		normalizer = stackpipe_normalizer_new();
		fail_allocation(nth);
		int err = normalize_written(normalizer, writer, &options, &profile);
		has_failed = allocation_has_failed();
		fail_allocation(0);
		if (has_failed &&
		    (err == -ENOMEM || (!err && profile->scripts[0].verdict == STACKPIPE_INVALID)))
			err = normalize_written(normalizer, writer, &options, &profile);
		ck_assert_int_eq(err, 0);
		check_mapped_leaf();
	}
}
END_TEST

START_TEST(a_range_that_holds_no_map_leaves_the_script_unmapped)
{
	static const struct stackpipe_script_map ranges[] = {
		{ .offset = 30, .size = 20 },
		{ .offset = MAP_ARCHIVE_SIZE - 1, .size = 2 },
		{ .offset = UINT64_MAX, .size = 2 },
		{ .offset = 1, .size = UINT64_MAX },
	};
	ck_assert_int_eq(normalize_rows(ranges[_i], valid_line), 0);
	ck_assert_int_eq(profile->scripts[0].verdict, STACKPIPE_INVALID);
}
END_TEST

START_TEST(rows_with_unknown_ids_or_negative_hits_are_refused)
{
	ck_assert_int_eq(normalize_rows((struct stackpipe_script_map){ .script = 9 }, valid_line),
			 -EINVAL);
	ck_assert_int_eq(normalize_rows(valid_range, (struct stackpipe_line_hits){ .node = 2 }),
			 -EINVAL);
	ck_assert_int_eq(normalize_rows(valid_range, (struct stackpipe_line_hits){ .hits = -1 }),
			 -EINVAL);
}
END_TEST

START_TEST(only_a_sealed_memfd_is_an_archive)
{
	int fds[3] = { memfd_create("unsealed", MFD_ALLOW_SEALING) };
	ck_assert_int_eq(pipe(fds + 1), 0);
	ck_assert(map_archive_is_valid((int)options.source_map_fd));
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		ck_assert(!map_archive_is_valid(fds[i]));
		close(fds[i]);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, a_failed_allocation_gives_an_error_or_the_right_result);
	tcase_add_loop_test(tests, a_range_that_holds_no_map_leaves_the_script_unmapped, 0, 4);
	tcase_add_test(tests, rows_with_unknown_ids_or_negative_hits_are_refused);
	tcase_add_test(tests, only_a_sealed_memfd_is_an_archive);
}
