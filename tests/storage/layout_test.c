/* The names are those of store version 1 and spool version 1, so the expected values are fixed. */
#include <errno.h>

#include "storage/layout.h"
#include "support/suite.h"

#define STEM "20270115T080000.000000123Z-ab000000000000000000000000000001"

START_TEST(formats_and_parses_the_names_of_a_profile)
{
	const uint8_t id[STACKPIPE_ID_SIZE] = { 0xab, [15] = 1 };
	char path[LAYOUT_PATH_SIZE], name[LAYOUT_PATH_SIZE];
	layout_format_profile_stem(path,
				   &(struct layout_profile){ "shop", "cart", STACKPIPE_HEAP_STATS,
							     1800000000 * SECOND + 123, id });
	ck_assert_str_eq(path, "shop/cart/heap/" STEM);
	ck_assert_str_eq(layout_get_extension(STEM ".pb.gz"), ".pb.gz");
	ck_assert_ptr_null(layout_get_extension("20270115T080000.000000123Z-ab.pb.gz"));

	text_t tenant;
	layout_format_spool_stem(name, path);
	ck_assert_str_eq(name, STEM "@shop@");
	ck_assert(layout_parse_spool_name(name, &tenant) && TEXT_IS(tenant, "shop"));
	layout_format_progress_name(path, name);
	ck_assert_str_eq(path, ".sent-" STEM "@shop@");
	ck_assert(!layout_parse_spool_name(path, &tenant));
	ck_assert(!layout_parse_spool_name("me@example.txt", &tenant));

	layout_format_batch_spool_stem(name, 7);
	ck_assert(layout_parse_spool_name(name, &tenant) && !tenant.size);
}
END_TEST

START_TEST(any_service_name_becomes_one_visible_component)
{
	char path[LAYOUT_PATH_SIZE], other_path[LAYOUT_PATH_SIZE], service[300] = {};
	layout_format_service_directory(path, "a", "../x y");
	ck_assert_str_eq(path, "a/%2E.%2Fx%20y/");
	layout_format_service_directory(path, "a", "");
	ck_assert_str_eq(path, "a/unknown_service/");

	memset(service, '/', sizeof(service) - 1);
	layout_format_service_directory(path, "a", service);
	service[sizeof(service) - 2] = 'x';
	layout_format_service_directory(other_path, "a", service);
	ck_assert_str_ne(path, other_path);
	ck_assert_uint_le(strlen(path), NAME_MAX);
}
END_TEST

START_TEST(recognizes_directory_names)
{
	ck_assert(layout_is_tenant_name(TEXT("shop-1.eu_west")));
	ck_assert(!layout_is_tenant_name(TEXT(".spool")) && !layout_is_tenant_name(TEXT("")));
	ck_assert(!layout_is_tenant_name(TEXT("lost+found")));
	ck_assert(layout_is_kind_name("stacks") && !layout_is_kind_name("notes"));
	ck_assert(layout_is_destination_id("9f955ec59a71759d"));
	ck_assert(!layout_is_destination_id("9f955ec59a71759d.old"));
}
END_TEST

START_TEST(formats_the_spool_directory)
{
	char root[PATH_MAX], path[PATH_MAX];
	ck_assert_int_eq(layout_format_spool_root(root, "out", nullptr), 0);
	ck_assert_int_eq(layout_format_spool_directory(path, root, "9f955ec59a71759d"), 0);
	ck_assert_str_eq(path, "out/.spool/v1/9f955ec59a71759d");
	memset(root, 'x', sizeof(root) - 1);
	root[sizeof(root) - 1] = '\0';
	ck_assert_int_eq(layout_format_spool_directory(path, root, ""), -ENAMETOOLONG);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, formats_and_parses_the_names_of_a_profile);
	tcase_add_test(tests, any_service_name_becomes_one_visible_component);
	tcase_add_test(tests, recognizes_directory_names);
	tcase_add_test(tests, formats_the_spool_directory);
}
