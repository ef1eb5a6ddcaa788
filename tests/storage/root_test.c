/* Root directories that are removed, and their locks. */
#include "storage/root.h"

#include <sys/wait.h>

#include "scratch.h"
#include "storage/directory_lock.h"

START_TEST(a_removed_root_is_created_again_with_its_modes)
{
	struct error error = {};
	umask(0);
	int store = root_open("out", 0711, &error),
	    spool = root_open("out/.spool/v1/x", 0700, &error);
	remove_tree("out");
	ck_assert_int_eq(root_restore(spool), 0);
	ck_assert(is_open_at_path(spool, AT_FDCWD, "out/.spool/v1/x"));
	ck_assert_int_eq(root_restore(store), 0);

	struct stat status;
	ck_assert(!fstat(store, &status) && (status.st_mode & 0777) == 0711 && status.st_nlink);
	ck_assert(!fstat(spool, &status) && (status.st_mode & 0777) == 0700);
	root_close(&store);
	ck_assert(store == -1 && root_get_path(spool));
}
END_TEST

START_TEST(a_second_process_is_refused_with_the_pid_of_the_first)
{
	struct error error = {};
	struct directory_lock lock = { root_open("out", 0700, &error), -1, 4242 };
	ck_assert_int_eq(directory_lock_acquire(&lock, &error), 0);
	remove_tree("out");
	ck_assert(!root_restore(lock.directory) && !directory_lock_is_held(&lock));
	ck_assert_int_eq(directory_lock_acquire(&lock, &error), 0);

	pid_t child = fork();
	if (!child) {
		struct directory_lock second = { lock.directory, -1, 7 };
		_exit(directory_lock_acquire(&second, &error) != -EBUSY ||
		      !strstr(error.message, "/out is in use by another daemon, with pid 4242"));
	}
	int status;
	ck_assert(waitpid(child, &status, 0) == child && !status);
}
END_TEST

START_TEST(a_root_works_below_a_directory_that_cannot_be_traversed)
{
	struct error error = {};
	umask(0);
	ck_assert(!mkdir("open", 0777) && !chdir("open"));
	uid_t uid = geteuid();
	ck_assert(!chmod(scratch_path, 0) && (uid || !seteuid(65534)));
	int root = root_open("out", 0700, &error);
	bool is_restored = !rmdir("out") && !root_restore(root) && file_exists("out");
	ck_assert(!seteuid(uid) && !chmod(scratch_path, 0700));
	ck_assert_msg(is_restored, "%s", error.message);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_directory, remove_scratch_directory);
	tcase_add_test(tests, a_removed_root_is_created_again_with_its_modes);
	tcase_add_test(tests, a_root_works_below_a_directory_that_cannot_be_traversed);
	tcase_add_test(tests, a_second_process_is_refused_with_the_pid_of_the_first);
}
