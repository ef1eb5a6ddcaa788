/* The limits that real input would take gigabytes to reach. */
#include <stdio.h>
#include <stdlib.h>

#include "base/limits.h"
#include "normalizer/builder.h"
#include "normalizer/sourcemap/cache.h"
#include "support/suite.h"

START_TEST(a_table_past_4_gib_is_refused)
{
	struct builder builder = {};
	struct error error = {};
	ck_assert_int_eq(builder_reset(&builder, &error), 0);
	builder.samples.bytes.size = MAX_TABLE_BYTES;
	ck_assert_int_eq(builder_finish(&builder, &error), 0);
	if (_i) {
		builder.strings.bytes.size = MAX_TABLE_BYTES - 1;
		builder_intern_string(&builder, TEXT("x"));
	} else {
		builder.samples.bytes.size++;
	}
	ck_assert_int_eq(builder_finish(&builder, &error), -E2BIG);
	ck_assert_ptr_nonnull(strstr(error.message, "limit of 4 GiB"));
	builder_free(&builder);
}
END_TEST

#define SCRIPT_SIZE (16 * MIB)

/* A script's cache entry is slightly larger than its name. */
static struct script *get_large_script(struct map_cache *cache, size_t number)
{
	static char name[SCRIPT_SIZE];
	char path[32];
	snprintf(path, sizeof(path), "%zu", number);
	return cache_get(cache, &(struct roots){}, (text_t){ name, sizeof(name) }, path);
}

START_TEST(the_map_cache_stays_within_its_limits)
{
	struct map_cache cache = {};
	size_t count = 0;
	ck_assert(cache_begin(&cache, TEXT("a")));
	while (count < 100 && get_large_script(&cache, count))
		count++;
	ck_assert_uint_eq(count, MAX_MAP_CACHE / SCRIPT_SIZE);

	for (const char *tenant = "bcdef"; *tenant; tenant++) {
		ck_assert(cache_begin(&cache, (text_t){ tenant, 1 }));
		ck_assert_uint_le(cache.size,
				  *tenant == 'b' ? MAX_TENANT_MAP_CACHE : MAX_MAP_CACHE);
		for (size_t i = 0; i < MAX_TENANT_MAP_CACHE / SCRIPT_SIZE; i++)
			ck_assert_ptr_nonnull(get_large_script(&cache, i));
	}
	ck_assert_uint_gt(cache.size, MAX_MAP_CACHE);
	cache_free(&cache);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_table_past_4_gib_is_refused, 0, 2);
	tcase_add_test(tests, the_map_cache_stays_within_its_limits);
}
