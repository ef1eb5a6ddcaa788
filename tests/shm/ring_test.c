#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shm/parts.h"
#include "support/suite.h"

#define CAPACITY RING_MIN_CAPACITY
#define STRESS_RECORDS 30000

static int fd;
static struct ring writer, reader;

static void create_ring(void)
{
	fd = ring_create(CAPACITY);
	ck_assert_int_eq(ring_map(&writer, fd, RING_WRITER), 0);
	/* One mapping for both sides, as ThreadSanitizer knows memory by its address. */
	reader = writer;
}

static bool write_record(uint64_t size, int fill)
{
	ring_begin(&writer);
	bool fits = size <= ring_get_free_size(&writer);
	if (fits)
		memset(ring_get_pointer(&writer, writer.position), fill, size);
	ring_end(&writer, fits ? size : 0);
	return fits;
}

static bool read_record(uint64_t size, int fill)
{
	if (ring_get_available_size(&reader) < (int64_t)size)
		return false;
	const char *bytes = ring_get_pointer(&reader, reader.position);
	bool matches = bytes[0] == (char)fill && memcmp(bytes, bytes + 1, size - 1) == 0;
	reader.position += size;
	ring_release(&reader, reader.position);
	return matches;
}

START_TEST(a_record_that_wraps_is_contiguous)
{
	ck_assert(write_record(CAPACITY - 200, 1) && write_record(100, 2) &&
		  read_record(CAPACITY - 200, 1));
	ck_assert(write_record(5000, 3));
	ck_assert_int_eq(writer.data[0], 3);
	ck_assert(read_record(100, 2) && read_record(5000, 3));
}
END_TEST

START_TEST(a_full_ring_refuses_until_space_is_released)
{
	ck_assert(write_record(CAPACITY / 2, 1) && write_record(CAPACITY / 2, 2));
	ck_assert(!write_record(1, 3));
	ck_assert(read_record(CAPACITY / 2, 1));
	ck_assert(!write_record(CAPACITY / 2 + 1, 3));
	ck_assert(write_record(CAPACITY / 2, 3) && read_record(CAPACITY / 2, 2) &&
		  read_record(CAPACITY / 2, 3));
}
END_TEST

START_TEST(a_half_written_record_is_invisible_and_is_overwritten)
{
	ck_assert(write_record(10, 1));
	ring_begin(&writer);
	memset(ring_get_pointer(&writer, writer.position), 9, 1000);
	ck_assert_int_eq(ring_get_available_size(&reader), 10);

	/* The writer dies, and another takes the ring. */
	ck_assert_int_eq(ring_map(&writer, fd, RING_WRITER), 0);
	ck_assert(write_record(20, 2) && read_record(10, 1) && read_record(20, 2));
	ck_assert_int_eq(ring_get_available_size(&reader), 0);
}
END_TEST

START_TEST(a_new_reader_starts_at_what_was_not_released)
{
	ck_assert(write_record(10, 1) && write_record(20, 2) && read_record(10, 1));
	reader.position += 20;
	ck_assert_int_eq(ring_map(&reader, fd, RING_READER), 0);
	ck_assert(read_record(20, 2));
}
END_TEST

static int64_t get_resident_bytes(void)
{
	struct stat status;
	ck_assert_int_eq(fstat(fd, &status), 0);
	return status.st_blocks * 512;
}

START_TEST(a_steady_writer_keeps_to_a_few_pages_and_an_idle_one_to_none)
{
	int64_t page = sysconf(_SC_PAGESIZE);
	for (int i = 0; i < 1000; i++)
		ck_assert(write_record(4000, i) && read_record(4000, i));
	ck_assert_int_eq(get_resident_bytes(), 2 * page);

	ck_assert(write_record(10, 1) && !ring_trim(&reader, fd) && read_record(10, 1));
	ck_assert(ring_trim(&reader, fd));
	ck_assert_int_eq(get_resident_bytes(), page);
}
END_TEST

START_TEST(invalid_cursors_and_sizes_are_refused)
{
	struct part_header part = { 101, PART_FIRST };
	ck_assert(write_record(100, 0));
	memcpy(writer.data, &part, sizeof(part));
	ck_assert_int_eq(part_peek_header(&reader, &part), -EPROTO);
	writer.header->committed = CAPACITY + 1;
	ck_assert_int_eq(ring_get_available_size(&reader), -EPROTO);
	writer.header->committed = 100;
	writer.header->origin = 200;
	ck_assert_int_eq(ring_get_available_size(&reader), -EPROTO);
}
END_TEST

START_TEST(a_ring_cannot_be_resized)
{
	ck_assert_int_eq(ftruncate(fd, 0), -1);
	ck_assert_int_eq(errno, EPERM);
}
END_TEST

static void *write_stress_records(void *unused)
{
	uint64_t seed = 1;
	for (int i = 0; i < STRESS_RECORDS; i++) {
		for (uint32_t size = 1 + get_random_below(&seed, 9000); !write_record(size, i);)
			sched_yield();
	}
	return unused;
}

START_TEST(records_pass_between_threads_whole_and_in_order_while_it_is_trimmed)
{
	pthread_t thread;
	uint64_t seed = 1;
	int damaged = 0;
	ck_assert_int_eq(pthread_create(&thread, nullptr, write_stress_records, nullptr), 0);
	for (int i = 0; i < STRESS_RECORDS; i++) {
		while (!ring_get_available_size(&reader))
			ring_trim(&reader, fd);
		damaged += !read_record(1 + get_random_below(&seed, 9000), i);
	}
	pthread_join(thread, nullptr);
	ck_assert_int_eq(damaged, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create_ring, nullptr);
	tcase_add_test(tests, a_record_that_wraps_is_contiguous);
	tcase_add_test(tests, a_full_ring_refuses_until_space_is_released);
	tcase_add_test(tests, a_half_written_record_is_invisible_and_is_overwritten);
	tcase_add_test(tests, a_new_reader_starts_at_what_was_not_released);
	tcase_add_test(tests, a_steady_writer_keeps_to_a_few_pages_and_an_idle_one_to_none);
	tcase_add_test(tests, invalid_cursors_and_sizes_are_refused);
	tcase_add_test(tests, a_ring_cannot_be_resized);
	tcase_add_test(tests, records_pass_between_threads_whole_and_in_order_while_it_is_trimmed);
}
