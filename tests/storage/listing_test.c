#include "scratch.h"
#include "storage/listing.h"
#include "storage/segment_index.h"

#define SOURCE_NAME "20240102T100000.000000001Z-000000000000000000000000000000ab.pb.gz"

/* On its first call, replaces the source with a segment, as a concurrent compaction would. */
static bool compact_while_listing(void *context, const char *)
{
	char *segment_name = context;
	if (*segment_name)
		return true;
	struct segment_member member = {};
	segment_index index = {};
	struct buffer file = {};
	ck_assert(segment_member_parse_name(&member, SOURCE_NAME) && vector_push(&index, member));
	segment_index_encode(&index, &file, segment_name);
	int fd = open(segment_name, O_WRONLY | O_CREAT, 0600);
	ck_assert(fd >= 0 && !write_all(fd, file.data, file.size) && !unlink(SOURCE_NAME));
	close_fd(&fd);
	vector_free(&index);
	buffer_free(&file);
	return true;
}

START_TEST(lists_a_segment_that_is_linked_during_the_listing)
{
	create_file(SOURCE_NAME, SECOND);
	char segment_name[NAME_MAX + 1] = "", segment_path[PATH_MAX];
	struct arena arena = {};
	struct listing listing = { &arena, compact_while_listing, segment_name };
	ck_assert_int_eq(listing_push_directory(&listing, ".", &(struct error){}), 0);

	ck_assert_uint_eq(vector_get_count(&listing.entries), 2);
	struct listing_entry file = vector_pop(&listing.entries),
			     member = vector_pop(&listing.entries);
	ck_assert_ptr_null(file.segment_path);
	ck_assert_str_eq(member.path, "./" SOURCE_NAME);
	ck_assert_int_eq(segment_locate(file.path, segment_path), 0);
	ck_assert_str_eq(member.segment_path, segment_path);

	struct layout_time_range range;
	ck_assert(layout_parse_time_range(segment_name, &range));
	ck_assert_int_eq(range.first, 1704189600 * SECOND + 1);
	ck_assert_int_eq(range.last, range.first);
	vector_free(&listing.entries);
	arena_free(&arena);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_directory, remove_scratch_directory);
	tcase_add_test(tests, lists_a_segment_that_is_linked_during_the_listing);
}
