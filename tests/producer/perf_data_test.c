/* The guard of the perf.data reader. perf/perf_data.test.js tests it on real recordings. */
#include "producer/readers/reader.h"
#include "support/suite.h"

START_TEST(content_in_memory_is_refused)
{
	struct reader reader = {};
	struct stackpipe_writer *writer = stackpipe_writer_new();
	text_t content = TEXT("PERFILE2\x10\0\0\0\0\0\0\0");
	ck_assert_int_eq(read_profile_from_memory(&reader, content, writer, 0), -ENOTSUP);
	ck_assert_ptr_nonnull(strstr(reader.result.error.message, "refers to local binaries"));
	stackpipe_writer_free(writer);
	reader_free(&reader);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, content_in_memory_is_refused);
}
