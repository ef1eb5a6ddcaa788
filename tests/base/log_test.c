#include "base/log.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/suite.h"

START_TEST(a_full_stderr_drops_lines_and_reports_their_count)
{
	int fds[2], original_stderr = dup(STDERR_FILENO);
	char page[4096] = {};
	ck_assert_int_eq(pipe(fds), 0);
	int capacity = fcntl(fds[1], F_SETPIPE_SZ, sizeof(page));
	for (int size = 0; size < capacity; size += (int)sizeof(page))
		ck_assert_int_eq(write(fds[1], page, sizeof(page)), sizeof(page));
	dup2(fds[1], STDERR_FILENO);
	log_disable_blocking();
	log_line("first");
	log_line("second");
	for (int size = 0; size < capacity; size += (int)sizeof(page))
		ck_assert_int_eq(read(fds[0], page, sizeof(page)), sizeof(page));
	log_line("third");
	ck_assert_int_ge(original_stderr, 0);
	dup2(original_stderr, STDERR_FILENO);
	ck_assert_int_gt(read(fds[0], page, sizeof(page) - 1), 0);
	ck_assert_str_eq(page,
			 "stackpipe: third (stderr was full, and 2 earlier lines were dropped)\n");
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_full_stderr_drops_lines_and_reports_their_count);
}
