/* The library gives the right bytes or a clear error, whatever hashes, memory or producers do. */
#include <stdlib.h>

#include "base/intern.h"
#include "base/limits.h"
#include "encoders/formats.h"
#include "normalizer/merge/merge.h"
#include "support/suite.h"

/* The bytes of every format, of a random tree and of that tree merged with itself. */
static int encode_everything(uint64_t seed, struct buffer *all)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	struct stackpipe_options options = { sizeof(options),
					     seed % 2 ? STACKPIPE_SAMPLE_PER_CONTEXT : 0 };
	const struct stackpipe_profile *profile = nullptr;
	struct merge merge = {};
	struct error error = {};

	int err = write_random_tree(writer, seed, 300);
	err = err ? err : normalize_written(normalizer, writer, &options, &profile);
	for (int i = 0; !err && i < 2; i++)
		err = merge_add(&merge, profile, &error);
	err = err ? err : merge_finish(&merge, false, &error);
	for (size_t i = 0; !err && formats[i / 2].encoder.name; i++) {
		struct stackpipe_encode_options encoding = { sizeof(encoding),
							     formats[i / 2].encoder.name,
							     .gzip = i % 2 };
		void *bytes;
		size_t size;
		err = stackpipe_encode(i % 2 ? &merge.builder.profile : profile, &encoding, &bytes,
				       &size);
		if (!err && !buffer_append(all, bytes, size))
			err = -ENOMEM;
		free(bytes);
	}
	merge_free(&merge);
	stackpipe_normalizer_free(normalizer);
	stackpipe_writer_free(writer);
	return err;
}

START_TEST(colliding_hashes_change_nothing)
{
	struct buffer expected = {}, actual = { 0 };
	ck_assert_int_eq(encode_everything((uint64_t)_i, &expected), 0);
	hash_key.mask = (uint32_t)_i % 4;
	ck_assert_int_eq(encode_everything((uint64_t)_i, &actual), 0);
	ck_assert(expected.size > 1000 &&
		  text_equal(buffer_get_text(&expected), buffer_get_text(&actual)));
	buffer_free(&expected);
	buffer_free(&actual);
}
END_TEST

START_TEST(uninitialized_heap_contents_change_nothing)
{
	struct buffer expected = {}, actual = { 0 };
	ck_assert_int_eq(encode_everything(1, &expected), 0);
	fill_allocations((uint16_t)_i);
	ck_assert_int_eq(encode_everything(1, &actual), 0);
	ck_assert(text_equal(buffer_get_text(&expected), buffer_get_text(&actual)));
	buffer_free(&expected);
	buffer_free(&actual);
}
END_TEST

START_TEST(each_failed_allocation_is_an_error_or_harmless)
{
	struct buffer expected = {}, actual = { 0 };
	ck_assert_int_eq(encode_everything(1, &expected), 0);
	long nth = 1;
	for (bool reached = true; reached; nth++) {
		fail_allocation(nth);
		int err = encode_everything(1, &actual);
		reached = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(err == -ENOMEM || (!err && text_equal(buffer_get_text(&expected),
								    buffer_get_text(&actual))),
			      "allocation %ld gave %d, or other bytes", nth, err);
		buffer_clear(&actual);
	}
	ck_assert_int_gt(nth, 100);
	buffer_free(&expected);
	buffer_free(&actual);
}
END_TEST

START_TEST(a_corrupt_raw_profile_is_refused_with_a_reason_or_encodes)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	uint64_t seed = 7;
	int refused_count = 0;
	for (int round = 0; round < 3000; round++) {
		size_t size, encoded_size;
		ck_assert_int_eq(write_random_tree(writer, 3, 20), 0);
		char *raw = (char *)stackpipe_writer_bytes(writer, &size);
		uint32_t offset = get_random_below(&seed, (uint32_t)size);
		raw[offset] = (char)get_random_below(&seed, 256);

		const struct stackpipe_profile *profile;
		void *bytes = nullptr;
		if (stackpipe_normalize(normalizer, raw, size, nullptr, &profile))
			refused_count += !!*stackpipe_normalizer_error(normalizer);
		else
			ck_assert_int_eq(stackpipe_encode(profile, nullptr, &bytes, &encoded_size),
					 0);
		free(bytes);
	}
	ck_assert_int_gt(refused_count, 500);
	stackpipe_normalizer_free(normalizer);
	stackpipe_writer_free(writer);
}
END_TEST

START_TEST(the_depth_limit_is_exact)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	for (uint32_t id = 0; id <= MAX_DEPTH + (uint32_t)_i; id++)
		stackpipe_add_nodes(writer, &(struct stackpipe_node){ .parent = id - 1 }, 1);
	struct stackpipe_info info = { .size = sizeof(info), .kind = STACKPIPE_TIME };
	const struct stackpipe_profile *profile;
	ck_assert_int_eq(stackpipe_commit(writer, &info), 0);
	ck_assert_int_eq(normalize_written(normalizer, writer, nullptr, &profile), _i ? -E2BIG : 0);
	stackpipe_normalizer_free(normalizer);
	stackpipe_writer_free(writer);
}
END_TEST

START_TEST(options_from_a_later_version_are_refused_only_if_they_are_used)
{
	struct {
		struct stackpipe_info info;
		uint64_t later;
	} longer = { { .size = sizeof(longer), .kind = STACKPIPE_TIME }, (uint64_t)_i };
	struct stackpipe_writer *writer = stackpipe_writer_new();
	ck_assert_int_eq(stackpipe_commit(writer, &longer.info), _i ? -EINVAL : 0);
	stackpipe_writer_free(writer);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, colliding_hashes_change_nothing, 0, 8);
	tcase_add_loop_test(tests, uninitialized_heap_contents_change_nothing, 1, 3);
	tcase_add_test(tests, each_failed_allocation_is_an_error_or_harmless);
	tcase_add_test(tests, a_corrupt_raw_profile_is_refused_with_a_reason_or_encodes);
	tcase_add_loop_test(tests, the_depth_limit_is_exact, 0, 2);
	tcase_add_loop_test(tests, options_from_a_later_version_are_refused_only_if_they_are_used,
			    0, 2);
}
