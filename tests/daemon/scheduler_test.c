#include "daemon/scheduler.h"

#include "daemon/merge_sink.h"
#include "shm/channel.h"
#include "support/suite.h"

static struct config config;
static struct tenant_table tenants;
static struct loop loop;
static struct connection_set connection_set;
static struct connection *connections[3]; /* one for each tenant */
static struct scheduler scheduler;
static int64_t now;

static void init_scheduler(void)
{
	now = 1000 * SECOND;
	config_init(&config);
	tenant_table_init(&tenants, &config);
	ck_assert_int_eq(loop_init(&loop), 0);
	connection_set_init(&connection_set, &loop);
	scheduler_init(&scheduler, &merge_sink, 1);
	for (uid_t i = 0; i < ARRAY_SIZE(connections); i++) {
		int sockets[2];
		ck_assert_int_eq(channel_create_pair(sockets), 0);
		struct tenant *tenant = tenant_find_by_uid(&tenants, 60000 + i);
		tenant->log_suppressed_until = INT64_MAX;
		connections[i] =
			connection_create(&connection_set, tenant, (struct watch){ sockets[0] });
		ck_assert_int_eq(connection_create_ring(connections[i]), 0);
	}
}

static struct job *queue_job(size_t tenant_index, size_t size)
{
	struct job *job =
		job_create(connections[tenant_index], (struct part_header){ (uint32_t)size }, now);
	scheduler_set_job_state(&scheduler, job, JOB_QUEUED);
	return job;
}

/* Returns nullptr if no job may run. */
static struct job *start_next_job(void)
{
	scheduler_run_timers(&scheduler, now);
	struct job *job = scheduler_select_job(&scheduler, UINT64_MAX, now);
	if (job)
		scheduler_set_job_state(&scheduler, job, JOB_NORMALIZING);
	return job;
}

/* Advances the clock until a job may run. */
static struct job *wait_for_next_job(void)
{
	struct job *job;
	while (!(job = start_next_job())) {
		now = scheduler_get_deadline(&scheduler, now);
		ck_assert_int_gt(now, 0);
	}
	return job;
}

static struct job *complete_next_job(void)
{
	struct job *job = start_next_job();
	ck_assert_ptr_nonnull(job);
	scheduler_set_job_state(&scheduler, job, JOB_ENCODING);
	scheduler_set_job_state(&scheduler, job, JOB_COMPLETE);
	return job;
}

static bool replay_jobs(enum exit_cause cause)
{
	return scheduler_replay_jobs(&scheduler, 0, cause, "the worker exited", now);
}

/* Ends each attempt with `cause`. Returns the number of attempts until `job` is rejected. */
static uint32_t count_attempts(const struct job *job, enum exit_cause cause, uint32_t max_count)
{
	uint32_t count = 0;
	for (; !job->is_rejected && count < max_count; count++) {
		ck_assert_ptr_eq(wait_for_next_job(), job);
		replay_jobs(cause);
	}
	return count;
}

START_TEST(tenants_get_equal_bytes_whatever_their_profile_sizes)
{
	for (int i = 0; i < 100; i++) {
		queue_job(0, MIB);
		queue_job(1, 256 * KIB);
	}
	uint64_t bytes[2] = {};
	for (int i = 0; i < 100; i++) {
		const struct job *job = complete_next_job();
		bytes[job->connection == connections[1]] += job->part.size;
	}
	ck_assert_uint_le(MAX(bytes[0], bytes[1]) - MIN(bytes[0], bytes[1]), 2 * MIB);
}
END_TEST

START_TEST(an_idle_tenant_goes_next_but_has_earned_no_credit)
{
	for (int i = 0; i < 20; i++)
		queue_job(0, KIB);
	for (int i = 0; i < 10; i++)
		complete_next_job();
	for (int i = 0; i < 10; i++)
		queue_job(1, KIB);
	ck_assert_ptr_eq(complete_next_job()->connection, connections[1]);
	ck_assert_ptr_eq(complete_next_job()->connection, connections[0]);
}
END_TEST

static uint32_t place_job(size_t tenant_index, size_t size)
{
	const struct job *job = queue_job(tenant_index, size);
	ck_assert_ptr_eq(start_next_job(), job);
	return job->pipeline_index;
}

START_TEST(small_jobs_share_the_first_pipeline)
{
	scheduler.placement.pipeline_count = 4;
	for (size_t i = 0; i < ARRAY_SIZE(connections); i++)
		ck_assert_uint_eq(place_job(i, KIB), 0);
}
END_TEST

START_TEST(a_backlog_uses_every_pipeline_but_the_spares)
{
	scheduler.placement.pipeline_count = 3 + SPARE_PIPELINE_COUNT;
	for (int i = 0; i < 100; i++)
		queue_job(0, KIB);
	while (start_next_job())
		continue;
	for (uint32_t i = 0; i < scheduler.placement.pipeline_count; i++)
		ck_assert_uint_eq(scheduler.placement.loads[i].job_count,
				  i < 3 ? MAX_NORMALIZING_JOBS : 0);
	ck_assert_uint_eq(place_job(1, KIB), 3);
}
END_TEST

START_TEST(large_profiles_leave_a_pipeline_for_a_quiet_tenant)
{
	scheduler.placement.pipeline_count = 1 + SPARE_PIPELINE_COUNT;
	ck_assert_uint_eq(place_job(0, 64 * MIB), 0);
	ck_assert_uint_eq(place_job(1, 64 * MIB), 1);
	queue_job(0, 64 * MIB);
	queue_job(1, 64 * MIB);
	ck_assert_ptr_null(start_next_job());
	ck_assert_uint_eq(place_job(2, KIB), 2);
}
END_TEST

START_TEST(a_tenant_with_deep_stacks_shares_no_pipeline)
{
	scheduler.placement.pipeline_count = 4;
	struct job *deep = queue_job(0, KIB);
	scheduler_charge_job(start_next_job(), 100 * MIB);
	scheduler_set_job_state(&scheduler, deep, JOB_ENCODING);
	scheduler_set_job_state(&scheduler, deep, JOB_COMPLETE);
	ck_assert_uint_eq(place_job(0, KIB), 0);
	ck_assert_uint_eq(place_job(1, KIB), 1);
}
END_TEST

START_TEST(an_exit_replays_only_the_jobs_of_its_pipeline)
{
	scheduler.placement.pipeline_count = 4;
	struct job *first = queue_job(0, 2 * MIB), *second = queue_job(1, 2 * MIB);
	while (start_next_job())
		continue;
	ck_assert(
		!scheduler_replay_jobs(&scheduler, 1, EXIT_CAUSE_CRASH, "the worker exited", now));
	ck_assert_int_eq(first->state, JOB_NORMALIZING);
	ck_assert_ptr_null(start_next_job());
	scheduler_set_job_state(&scheduler, first, JOB_COMPLETE);
	ck_assert_ptr_eq(start_next_job(), second);
	ck_assert_uint_eq(second->pipeline_index, 0);
}
END_TEST

START_TEST(replayed_jobs_run_in_order_and_in_isolation)
{
	struct job *first = queue_job(0, KIB), *second = queue_job(0, KIB);
	start_next_job();
	start_next_job();
	struct job *third = queue_job(0, KIB);
	ck_assert(!replay_jobs(EXIT_CAUSE_CRASH));
	ck_assert_uint_eq(first->tenant->running_cost, 0);

	ck_assert_ptr_eq(start_next_job(), first);
	ck_assert_ptr_null(start_next_job());
	ck_assert(replay_jobs(EXIT_CAUSE_CRASH));
	ck_assert_ptr_eq(complete_next_job(), second);
	ck_assert_ptr_eq(complete_next_job(), third);
	ck_assert_uint_eq(first->tenant->stats.rejected[REJECTED_CRASH], 1);
	ck_assert_uint_eq(first->tenant->stats.stored, 2);
}
END_TEST

START_TEST(the_number_of_attempts_depends_on_the_cause)
{
	ck_assert_uint_eq(count_attempts(queue_job(0, KIB), EXIT_CAUSE_CRASH, 100), 2);
	ck_assert_uint_eq(count_attempts(queue_job(0, KIB), EXIT_CAUSE_STALL, 100), 3);
	ck_assert_uint_eq(count_attempts(queue_job(0, KIB), EXIT_CAUSE_KILL, 100), 1 + MAX_STRIKES);
	ck_assert_uint_eq(count_attempts(queue_job(0, KIB), EXIT_CAUSE_IO_STALL, 100), 100);
}
END_TEST

START_TEST(other_jobs_run_during_a_back_off)
{
	struct job *delayed = queue_job(0, KIB);
	count_attempts(delayed, EXIT_CAUSE_KILL, 3);
	ck_assert_int_eq(scheduler_get_deadline(&scheduler, now), now + 2 * STRIKE_DELAY);
	struct job *other = queue_job(0, KIB);
	ck_assert_ptr_eq(complete_next_job(), other);
	ck_assert_ptr_null(start_next_job());
	now += 2 * STRIKE_DELAY;
	ck_assert_ptr_eq(start_next_job(), delayed);
}
END_TEST

START_TEST(kills_at_a_fixed_interval_reject_nothing)
{
	struct job *job = queue_job(0, KIB);
	for (int i = 0; i < 1000; i++) {
		start_next_job();
		now += IDLE_PROBE_TIME - 1;
		ck_assert(!replay_jobs(EXIT_CAUSE_KILL));
	}
	ck_assert(!job->is_rejected);
}
END_TEST

START_TEST(a_job_that_succeeds_after_a_strike_clears_all_strikes)
{
	struct job *first = queue_job(0, KIB);
	count_attempts(first, EXIT_CAUSE_KILL, MAX_STRIKES - 1);
	struct job *second = queue_job(1, KIB);
	count_attempts(second, EXIT_CAUSE_KILL, 2);
	now += STRIKE_DELAY;
	ck_assert_ptr_eq(complete_next_job(), second);
	ck_assert_uint_eq(count_attempts(first, EXIT_CAUSE_KILL, 100), MAX_STRIKES);
}
END_TEST

START_TEST(two_fatal_profiles_are_both_rejected)
{
	struct job *first = queue_job(0, KIB), *second = queue_job(1, KIB);
	for (uint32_t i = 0; i < 2 * (1 + MAX_STRIKES); i++) {
		wait_for_next_job();
		replay_jobs(EXIT_CAUSE_KILL);
	}
	ck_assert(first->is_rejected && second->is_rejected);
}
END_TEST

START_TEST(eviction_rejects_the_newest_queued_jobs)
{
	struct job *jobs[4];
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		jobs[i] = queue_job(0, 10 * KIB);
	struct tenant *tenant = start_next_job()->tenant;
	scheduler_evict_jobs(&scheduler, tenant, 11 * KIB);
	ck_assert(!jobs[1]->is_rejected && jobs[2]->is_rejected && jobs[3]->is_rejected);
	scheduler_evict_jobs(&scheduler, tenant, GIB);
	ck_assert_int_eq(jobs[0]->state, JOB_NORMALIZING);
	ck_assert_uint_eq(tenant->usage[RESOURCE_RING_BYTES], 10 * KIB);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, init_scheduler, nullptr);
	tcase_add_test(tests, tenants_get_equal_bytes_whatever_their_profile_sizes);
	tcase_add_test(tests, an_idle_tenant_goes_next_but_has_earned_no_credit);
	tcase_add_test(tests, small_jobs_share_the_first_pipeline);
	tcase_add_test(tests, a_backlog_uses_every_pipeline_but_the_spares);
	tcase_add_test(tests, large_profiles_leave_a_pipeline_for_a_quiet_tenant);
	tcase_add_test(tests, a_tenant_with_deep_stacks_shares_no_pipeline);
	tcase_add_test(tests, an_exit_replays_only_the_jobs_of_its_pipeline);
	tcase_add_test(tests, replayed_jobs_run_in_order_and_in_isolation);
	tcase_add_test(tests, the_number_of_attempts_depends_on_the_cause);
	tcase_add_test(tests, other_jobs_run_during_a_back_off);
	tcase_add_test(tests, kills_at_a_fixed_interval_reject_nothing);
	tcase_add_test(tests, a_job_that_succeeds_after_a_strike_clears_all_strikes);
	tcase_add_test(tests, two_fatal_profiles_are_both_rejected);
	tcase_add_test(tests, eviction_rejects_the_newest_queued_jobs);
}
