#include "daemon/admission.h"

#include "support/suite.h"

static struct config config;
static struct tenant_table table;
static struct error error;

static void init_table(void)
{
	config_init(&config);
	tenant_table_init(&table, &config);
}

static struct tenant *get_tenant(uid_t uid)
{
	struct tenant *tenant = tenant_find_by_uid(&table, 60000 + uid);
	ck_assert_ptr_nonnull(tenant);
	return tenant;
}

/* Applies the decision as the daemon does, and returns whether the request was admitted. */
static bool try_acquire(struct tenant *tenant, enum resource resource, uint64_t amount)
{
	struct tenant *victim;
	error_clear(&error);
	if (admission_check(&(struct admission_request){ tenant, resource, amount }, &victim,
			    &error))
		return false;
	if (victim)
		tenant_release(victim, resource, amount);
	tenant_acquire(tenant, resource, amount);
	return true;
}

static uint64_t acquire_all(struct tenant *tenant, enum resource resource, uint64_t step)
{
	while (try_acquire(tenant, resource, step))
		continue;
	return tenant->usage[resource];
}

START_TEST(one_tenant_gets_its_whole_quota)
{
	ck_assert_uint_eq(acquire_all(get_tenant(0), RESOURCE_RINGS, 1), 2048);
	ck_assert_str_eq(error.message, "the tenant uid-60000 is at its max_connections of 2048");
	ck_assert_uint_eq(acquire_all(get_tenant(0), RESOURCE_SOCKETS, 1),
			  2048 + SPARE_SOCKET_COUNT);
	ck_assert_uint_eq(acquire_all(get_tenant(0), RESOURCE_RING_BYTES, MIB), 4 * GIB);
}
END_TEST

START_TEST(each_new_tenant_gets_an_equal_share_within_the_host_limit)
{
	for (uid_t count = 1; count <= 50; count++) {
		struct tenant *tenant = get_tenant(count);
		ck_assert_uint_ge(acquire_all(tenant, RESOURCE_RINGS, 1), MIN(8192 / count, 2048));
		ck_assert_uint_gt(acquire_all(tenant, RESOURCE_RING_BYTES, MIB) + MIB,
				  MIN(8 * GIB / count, 4 * GIB));
		ck_assert_uint_le(table.usage[RESOURCE_RINGS], config.max_connections);
		ck_assert_uint_le(table.usage[RESOURCE_RING_BYTES], config.max_ring_memory);
	}
}
END_TEST

START_TEST(competing_tenants_converge_and_stop_evicting)
{
	config.max_connections = 10;
	for (uid_t uid = 0; uid < 3; uid++)
		acquire_all(get_tenant(uid), RESOURCE_RINGS, 1);
	for (uid_t uid = 0; uid < 3; uid++) {
		ck_assert_uint_ge(get_tenant(uid)->usage[RESOURCE_RINGS], 3);
		ck_assert(!try_acquire(get_tenant(uid), RESOURCE_RINGS, 1));
		ck_assert_ptr_nonnull(strstr(error.message, "its equal share of 3"));
	}
}
END_TEST

START_TEST(an_operator_has_spare_sockets_without_evicting)
{
	config.max_connections = 4;
	acquire_all(get_tenant(0), RESOURCE_SOCKETS, 1);
	struct tenant *victim;
	struct admission_request request = { get_tenant(1), RESOURCE_SOCKETS, 1, true };
	ck_assert_int_eq(admission_check(&request, &victim, &error), 0);
	ck_assert_ptr_null(victim);
	request.is_operator = false;
	ck_assert_int_eq(admission_check(&request, &victim, &error), 0);
	ck_assert_ptr_eq(victim, get_tenant(0));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, init_table, nullptr);
	tcase_add_test(tests, one_tenant_gets_its_whole_quota);
	tcase_add_test(tests, each_new_tenant_gets_an_equal_share_within_the_host_limit);
	tcase_add_test(tests, competing_tenants_converge_and_stop_evicting);
	tcase_add_test(tests, an_operator_has_spare_sockets_without_evicting);
}
