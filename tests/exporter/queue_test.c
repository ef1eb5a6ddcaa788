/* Simulates a destination with a fixed latency, on a virtual clock. */
#include "exporter/queue.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/suite.h"

static constexpr int64_t START_TIME = 1000 * SECOND;
static constexpr int64_t LATENCY = 50 * MILLISECOND;
static constexpr uint32_t CONCURRENCY = 32;

struct simulation;
typedef enum outcome responder_fn(struct simulation *simulation, const struct queue_entry *entry);

struct simulation {
	struct queue *queue;
	responder_fn *respond;
	enum outcome failure; /* for `respond` */
	int64_t retry_after, now, period_seconds;
	uint64_t random_state;
	uint32_t added_count, request_count, accepted_count, discarded_count;
	uint32_t accepted_by_tenant[2]; /* "a" and "b" */
};

/* The name of a profile with invalid content starts with 'x'. */
static enum outcome fail_invalid(struct simulation *simulation, const struct queue_entry *entry)
{
	return entry->name[0] == 'x' ? simulation->failure : OUTCOME_ACCEPTED;
}

static enum outcome fail_all(struct simulation *simulation, const struct queue_entry *)
{
	return simulation->failure;
}

static enum outcome fail_tenant_a(struct simulation *simulation, const struct queue_entry *entry)
{
	return *queue_get_tenant_name(entry) == 'a' ? simulation->failure : OUTCOME_ACCEPTED;
}

static enum outcome fail_randomly(struct simulation *simulation, const struct queue_entry *)
{
	return get_random_below(&simulation->random_state, 2) ? simulation->failure
							      : OUTCOME_ACCEPTED;
}

static enum outcome fail_mostly(struct simulation *simulation, const struct queue_entry *)
{
	return get_random_below(&simulation->random_state, 10) ? simulation->failure
							       : OUTCOME_ACCEPTED;
}

static enum outcome fail_alternately(struct simulation *simulation, const struct queue_entry *)
{
	return simulation->request_count % 2 ? simulation->failure : OUTCOME_ACCEPTED;
}

/* Up for the first second of each period. */
static enum outcome fail_periodically(struct simulation *simulation, const struct queue_entry *)
{
	return simulation->now / SECOND % simulation->period_seconds ? simulation->failure
								     : OUTCOME_ACCEPTED;
}

static struct simulation start_simulation(enum outcome failure, bool is_multi_tenant, uint32_t seed)
{
	struct queue_options options = { CONCURRENCY, is_multi_tenant, seed };
	return (struct simulation){ queue_new(&options), fail_invalid, failure, .now = START_TIME,
				    .random_state = seed + 1 };
}

static void add_profiles(struct simulation *simulation, const char *tenant, char kind,
			 uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		char name[16];
		snprintf(name, sizeof(name), "%c%u", kind, simulation->added_count++);
		if (!queue_add(simulation->queue, name, text_from_string(tenant)))
			ck_abort();
	}
}

static void complete_request(struct simulation *simulation, struct queue_entry *entry)
{
	simulation->request_count++;
	struct export_result result = { simulation->respond(simulation, entry),
					.retry_after_nanos = simulation->retry_after };
	enum queue_action action =
		queue_record_result(simulation->queue, entry, &result, simulation->now);
	if (action == QUEUE_DEFERRED)
		return;
	simulation->discarded_count += action == QUEUE_DISCARD;
	simulation->accepted_count += action == QUEUE_CONTINUE;
	simulation->accepted_by_tenant[*queue_get_tenant_name(entry) - 'a'] +=
		action == QUEUE_CONTINUE;
	queue_remove(simulation->queue, entry);
}

/* Like the exporter, it wakes only for a response or for the queue's deadline. */
static void run_for(struct simulation *simulation, int64_t duration)
{
	for (int64_t end = simulation->now + duration; simulation->now < end;) {
		struct queue_entry *active[CONCURRENCY + 1];
		uint32_t count = 0;
		while ((active[count] = queue_start_next(simulation->queue, simulation->now))) {
			if (++count > CONCURRENCY)
				ck_abort();
		}
		simulation->now = count ? simulation->now + LATENCY
					: deadline_min(end, queue_get_deadline(simulation->queue,
									       simulation->now));
		for (uint32_t i = 0; i < count; i++)
			complete_request(simulation, active[i]);
	}
}

/* Adds one valid profile of tenant "a" at each interval. */
static void run_with_traffic(struct simulation *simulation, uint32_t count, int64_t interval)
{
	for (uint32_t i = 0; i < count; i++) {
		add_profiles(simulation, "a", 'v', 1);
		run_for(simulation, interval);
	}
}

static void check_drains(struct simulation *simulation, uint32_t expected_discarded_count)
{
	simulation->respond = fail_invalid;
	run_for(simulation, 120 * SECOND);
	ck_assert_uint_eq(queue_get_count(simulation->queue), 0);
	ck_assert_uint_eq(simulation->discarded_count, expected_discarded_count);
	ck_assert_uint_eq(simulation->accepted_count,
			  simulation->added_count - expected_discarded_count);
	queue_free(simulation->queue);
}

static const enum outcome failures[] = { OUTCOME_CLIENT_ERROR, OUTCOME_SERVER_ERROR,
					 OUTCOME_MISCONFIGURED, OUTCOME_UNAVAILABLE,
					 OUTCOME_UNREACHABLE };
static constexpr int AMBIGUOUS_FAILURE_COUNT = 2;

START_TEST(a_long_outage_discards_nothing_and_is_probed_rarely)
{
	struct simulation simulation = start_simulation(failures[_i], false, 1);
	add_profiles(&simulation, "a", 'v', 1000);
	run_for(&simulation, SECOND);
	simulation.respond = fail_all;
	simulation.request_count = 0;
	run_with_traffic(&simulation, 720, 10 * SECOND);
	ck_assert_uint_lt(simulation.request_count, 720);
	check_drains(&simulation, 0);
}
END_TEST

START_TEST(an_outage_with_one_profile_discards_nothing)
{
	struct simulation simulation = start_simulation(failures[_i], false, 1);
	run_with_traffic(&simulation, 3, SECOND);
	simulation.respond = fail_all;
	run_with_traffic(&simulation, 1, 3600 * SECOND);
	check_drains(&simulation, 0);
}
END_TEST

START_TEST(intermittent_errors_discard_nothing)
{
	responder_fn *const patterns[] = { fail_randomly, fail_alternately, fail_periodically };
	for (uint32_t seed = 0; seed < 400; seed++) {
		struct simulation simulation = start_simulation(failures[_i / 3], false, seed);
		simulation.respond = patterns[_i % 3];
		simulation.period_seconds = 2 + seed % 97;
		add_profiles(&simulation, "a", 'v', seed % 2 * 200);
		run_with_traffic(&simulation, 200, seed % 4 < 2 ? 10 * SECOND : 100 * MILLISECOND);
		check_drains(&simulation, 0);
	}
}
END_TEST

/* A long run of failures next to two successes looks exactly like invalid content. */
START_TEST(random_errors_for_nine_requests_in_ten_discard_under_one_profile_in_10000)
{
	uint32_t added_count = 0, discarded_count = 0;
	for (uint32_t seed = 0; seed < 400; seed++) {
		struct simulation simulation = start_simulation(OUTCOME_SERVER_ERROR, false, seed);
		simulation.respond = fail_mostly;
		run_with_traffic(&simulation, 200, 10 * SECOND);
		added_count += simulation.added_count;
		discarded_count += simulation.discarded_count;
		queue_free(simulation.queue);
	}
	ck_assert_uint_lt(discarded_count, added_count / 10'000);
}
END_TEST

START_TEST(invalid_profiles_are_discarded_and_delay_no_other)
{
	struct simulation simulation = start_simulation(failures[_i], false, 1);
	add_profiles(&simulation, "a", 'x', 10);
	run_for(&simulation, 3600 * SECOND);
	ck_assert_uint_eq(simulation.discarded_count, 0);
	for (uint32_t i = 1; i <= 5; i++) {
		run_with_traffic(&simulation, 1, 4 * LATENCY);
		ck_assert_uint_eq(simulation.accepted_count, i);
		run_for(&simulation, 10 * SECOND);
	}
	check_drains(&simulation, 10);
}
END_TEST

START_TEST(valid_profiles_pass_a_long_run_of_invalid_ones)
{
	struct simulation simulation = start_simulation(OUTCOME_SERVER_ERROR, false, 1);
	add_profiles(&simulation, "a", 'x', 500);
	add_profiles(&simulation, "a", 'v', 5);
	run_for(&simulation, 5 * SECOND);
	ck_assert_uint_eq(simulation.accepted_count, 5);
	queue_free(simulation.queue);
}
END_TEST

START_TEST(a_profile_that_always_times_out_blocks_no_other)
{
	struct simulation simulation = start_simulation(OUTCOME_UNREACHABLE, false, 1);
	add_profiles(&simulation, "a", 'x', 1);
	add_profiles(&simulation, "a", 'v', 500);
	run_for(&simulation, 10 * SECOND);
	ck_assert_uint_eq(simulation.accepted_count, 500);
	ck_assert_uint_eq(queue_get_count(simulation.queue), 1);
	queue_free(simulation.queue);
}
END_TEST

START_TEST(a_failing_tenant_of_a_multi_tenant_destination_loses_nothing_and_delays_no_other)
{
	struct simulation simulation = start_simulation(failures[_i], true, 1);
	simulation.respond = fail_tenant_a;
	add_profiles(&simulation, "a", 'v', 100);
	for (uint32_t i = 1; i <= 100; i++) {
		add_profiles(&simulation, "b", 'v', 1);
		run_for(&simulation, LATENCY);
		ck_assert_uint_eq(simulation.accepted_count, i);
		run_for(&simulation, SECOND);
	}
	check_drains(&simulation, 0);
}
END_TEST

START_TEST(retry_after_is_honoured_up_to_five_minutes)
{
	struct simulation simulation = start_simulation(OUTCOME_UNAVAILABLE, false, 1);
	simulation.respond = fail_all;
	simulation.retry_after = 86'400 * SECOND;
	run_with_traffic(&simulation, 1, SECOND);
	simulation.respond = fail_invalid;
	run_with_traffic(&simulation, 1, 298 * SECOND);
	ck_assert_uint_eq(simulation.request_count, 1);
	run_for(&simulation, 2 * SECOND);
	ck_assert_uint_eq(simulation.accepted_count, 2);
	queue_free(simulation.queue);
}
END_TEST

START_TEST(tenants_share_the_concurrency_equally)
{
	struct simulation simulation = start_simulation(OUTCOME_ACCEPTED, false, 1);
	add_profiles(&simulation, "a", 'v', 10'000);
	run_for(&simulation, 2 * SECOND);
	ck_assert_uint_gt(simulation.accepted_count, 2 * 400);

	add_profiles(&simulation, "b", 'v', 1000);
	run_for(&simulation, SECOND);
	simulation.accepted_by_tenant[0] = simulation.accepted_by_tenant[1] = 0;
	run_for(&simulation, SECOND);
	ck_assert_uint_eq(simulation.accepted_by_tenant[0], 240);
	ck_assert_uint_eq(simulation.accepted_by_tenant[1], 240);
	queue_free(simulation.queue);
}
END_TEST

START_TEST(a_local_error_always_delays_the_retry)
{
	struct simulation simulation = start_simulation(OUTCOME_SERVER_ERROR, false, 1);
	add_profiles(&simulation, "a", 'x', 1);
	run_for(&simulation, LATENCY);
	run_with_traffic(&simulation, 1, LATENCY);
	struct queue_entry *entry = queue_start_next(simulation.queue, simulation.now);
	ck_assert_str_eq(entry->name, "x0");
	queue_defer(simulation.queue, entry, simulation.now);
	ck_assert_ptr_null(queue_start_next(simulation.queue, simulation.now));
	queue_free(simulation.queue);
}
END_TEST

START_TEST(a_large_upload_limits_only_its_tenant)
{
	struct simulation simulation = start_simulation(OUTCOME_ACCEPTED, false, 1);
	add_profiles(&simulation, "a", 'v', 2);
	struct queue_entry *large = queue_start_next(simulation.queue, START_TIME);
	ck_assert_str_eq(large->name, "v0");
	queue_set_active_size(large, 100 * MIB);
	add_profiles(&simulation, "b", 'v', 1);
	ck_assert_str_eq(queue_start_next(simulation.queue, START_TIME)->name, "v2");
	ck_assert_ptr_null(queue_start_next(simulation.queue, START_TIME));
	queue_remove(simulation.queue, large);
	ck_assert_str_eq(queue_start_next(simulation.queue, START_TIME)->name, "v1");
	queue_free(simulation.queue);
}
END_TEST

START_TEST(a_scan_removes_missing_entries_that_are_not_active)
{
	struct simulation simulation = start_simulation(OUTCOME_ACCEPTED, false, 1);
	add_profiles(&simulation, "a", 'v', 3);
	queue_start_next(simulation.queue, START_TIME);
	queue_find(simulation.queue, "v2")->scan_number = 1;
	queue_remove_missing(simulation.queue, 1);
	ck_assert_uint_eq(queue_get_count(simulation.queue), 2);
	ck_assert_ptr_null(queue_find(simulation.queue, "v1"));
	queue_free(simulation.queue);
}
END_TEST

void add_tests(TCase *tests)
{
	constexpr int failure_count = ARRAY_SIZE(failures);
	tcase_add_loop_test(tests, a_long_outage_discards_nothing_and_is_probed_rarely, 0,
			    failure_count);
	tcase_add_loop_test(tests, an_outage_with_one_profile_discards_nothing, 0, failure_count);
	tcase_add_loop_test(tests, intermittent_errors_discard_nothing, 0,
			    3 * AMBIGUOUS_FAILURE_COUNT);
	tcase_add_loop_test(tests, invalid_profiles_are_discarded_and_delay_no_other, 0,
			    AMBIGUOUS_FAILURE_COUNT);
	tcase_add_test(tests,
		       random_errors_for_nine_requests_in_ten_discard_under_one_profile_in_10000);
	tcase_add_test(tests, valid_profiles_pass_a_long_run_of_invalid_ones);
	tcase_add_test(tests, a_profile_that_always_times_out_blocks_no_other);
	/* An unreachable destination is down for every tenant. */
	tcase_add_loop_test(
		tests,
		a_failing_tenant_of_a_multi_tenant_destination_loses_nothing_and_delays_no_other, 0,
		failure_count - 1);
	tcase_add_test(tests, retry_after_is_honoured_up_to_five_minutes);
	tcase_add_test(tests, tenants_share_the_concurrency_equally);
	tcase_add_test(tests, a_local_error_always_delays_the_retry);
	tcase_add_test(tests, a_large_upload_limits_only_its_tenant);
	tcase_add_test(tests, a_scan_removes_missing_entries_that_are_not_active);
}
