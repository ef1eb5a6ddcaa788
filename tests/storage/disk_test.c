/* A batch has the same results through io_uring as through system calls. */
#include <errno.h>

#include "scratch.h"
#include "storage/disk.h"

static void check_batch(struct disk *disk)
{
	char stored[8] = "";
	int file = open("staged", O_RDWR | O_CREAT, 0600), full = open("/dev/full", O_WRONLY);
	struct disk_operation operations[] = {
		{ DISK_WRITE, full, "lost", 4 },
		{ DISK_LINK, AT_FDCWD, "staged", .name = "unreached", .is_chained = true },
		{ DISK_WRITE, file, "kept", 4 },
		{ DISK_SYNC, file, .is_chained = true },
		{ DISK_LINK, AT_FDCWD, "staged", .name = "named", .is_chained = true },
	};
	disk_run(disk, operations, ARRAY_SIZE(operations));

	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		ck_assert_int_eq(operations[i].result, i < 2 ? -ENOSPC : 0);
	ck_assert_int_eq(read(open("named", O_RDONLY), stored, sizeof(stored)), 4);
	ck_assert_str_eq(stored, "kept");
	ck_assert(!file_exists("unreached"));
}

START_TEST(a_failed_system_call_stops_only_its_own_chain)
{
	check_batch(&(struct disk){});
}
END_TEST

START_TEST(a_failed_submission_stops_only_its_own_chain)
{
	struct disk disk;
	disk_init(&disk);
	check_batch(&disk);
	ck_assert(disk.has_ring);
	ck_assert_uint_eq(*disk.ring.cq.khead, 5); /* the number of completions consumed */
}
END_TEST

START_TEST(a_full_batch_completes_in_the_ring)
{
	struct disk disk;
	struct disk_operation operations[DISK_MAX_OPERATIONS];
	char names[DISK_MAX_OPERATIONS][8];
	create_file("source", SECOND);
	for (size_t i = 0; i < DISK_MAX_OPERATIONS; i++) {
		snprintf(names[i], sizeof(names[i]), "%zu", i);
		operations[i] =
			(struct disk_operation){ DISK_LINK, AT_FDCWD, "source", .name = names[i] };
	}
	disk_init(&disk);
	disk_run(&disk, operations, DISK_MAX_OPERATIONS);
	ck_assert_uint_eq(*disk.ring.cq.khead, DISK_MAX_OPERATIONS);
	for (size_t i = 0; i < DISK_MAX_OPERATIONS; i++)
		ck_assert(!operations[i].result && file_exists(names[i]));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, enter_scratch_directory, remove_scratch_directory);
	tcase_add_test(tests, a_failed_system_call_stops_only_its_own_chain);

	struct io_uring ring;
	int err = io_uring_queue_init(1, &ring, 0);
	if (err) {
		printf("SKIPPED: the io_uring tests, because io_uring_setup() failed: %s\n",
		       strerror(-err));
		fflush(stdout);
		return;
	}
	io_uring_queue_exit(&ring);
	tcase_add_test(tests, a_failed_submission_stops_only_its_own_chain);
	tcase_add_test(tests, a_full_batch_completes_in_the_ring);
}
