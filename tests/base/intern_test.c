#include "base/intern.h"
#include "support/suite.h"

static constexpr uint32_t VALUE_COUNT = 2000;
/* With the narrower masks nearly every lookup collides. */
static const uint32_t hash_masks[] = { UINT32_MAX, 3, 0 };

static text_t view_bytes(const uint32_t *value)
{
	return (text_t){ (const char *)value, sizeof(*value) };
}

START_TEST(equal_blobs_share_an_id_in_insertion_order)
{
	struct blob_set set = {};
	hash_key.mask = hash_masks[_i];
	ck_assert(blob_set_reset(&set));
	ck_assert_uint_eq(blob_intern(&set, TEXT("")), 0);
	for (uint32_t value = 1; value <= VALUE_COUNT; value++) {
		ck_assert_uint_eq(blob_find(&set, view_bytes(&value)), 0);
		ck_assert_uint_eq(blob_intern(&set, view_bytes(&value)), value);
	}
	for (uint32_t value = 1; value <= VALUE_COUNT; value++) {
		ck_assert_uint_eq(blob_intern(&set, view_bytes(&value)), value);
		text_t stored = blob_set_get(&set, value);
		ck_assert(text_equal(stored, view_bytes(&value)) && !stored.data[stored.size]);
	}
	ck_assert_uint_eq(blob_set_get_count(&set), VALUE_COUNT + 1);
	blob_set_free(&set);
}
END_TEST

START_TEST(chains_match_a_lookup_table_across_resets)
{
	struct row_set set = {};
	uint64_t seed = 1;
	hash_key.mask = hash_masks[_i];
	for (int round = 0; round < 2; round++) {
		uint32_t expected_ids[VALUE_COUNT + 1][4] = {}, count = 1;
		ck_assert(chain_set_reset(&set));
		for (uint32_t i = 0; i < VALUE_COUNT; i++) {
			uint32_t parent = get_random_below(&seed, count),
				 item = get_random_below(&seed, 4);
			if (!expected_ids[parent][item] && (parent || item))
				expected_ids[parent][item] = count++;
			ck_assert_uint_eq(chain_intern(&set, parent, item),
					  expected_ids[parent][item]);
		}
		ck_assert_uint_eq(row_set_get_count(&set), count);
	}
	row_set_free(&set);
}
END_TEST

START_TEST(every_failed_allocation_is_recorded)
{
	long nth = 0;
	for (bool has_failed = true; has_failed;) {
		struct blob_set blobs = {};
		struct row_set chains = {};
		fail_allocation(++nth);
		bool is_ready = blob_set_reset(&blobs) && chain_set_reset(&chains);
		for (uint32_t value = 0; is_ready && value < VALUE_COUNT; value++) {
			blob_intern(&blobs, view_bytes(&value));
			chain_intern(&chains, value / 2, value);
		}
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_int_eq(blob_set_has_failed(&blobs) || row_set_has_failed(&chains),
				 has_failed);
		blob_set_free(&blobs);
		row_set_free(&chains);
	}
	ck_assert_int_gt(nth, 10);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, equal_blobs_share_an_id_in_insertion_order, 0,
			    ARRAY_SIZE(hash_masks));
	tcase_add_loop_test(tests, chains_match_a_lookup_table_across_resets, 0,
			    ARRAY_SIZE(hash_masks));
	tcase_add_test(tests, every_failed_allocation_is_recorded);
}
