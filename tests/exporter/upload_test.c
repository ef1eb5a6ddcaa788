/* Splits real spool files, with a function in place of the destination. */
#include "exporter/upload.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/suite.h"

#define PROFILE_NAME "0000000001@@"

struct fixture {
	char directory[40];
	struct arena arena;
	struct destination destination;
	struct encoding encoding;
	struct spool spool;
	struct upload_context context;
	struct upload upload;
	struct splitter *decoder;
	int64_t expected_total, received_total;
	uint32_t accepted_count;
	int64_t last_time_nanos;
};

static void write_spool_file(struct fixture *fixture, const char *name, text_t content)
{
	char path[PATH_MAX];
	spool_format_path(&fixture->spool, name, path);
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	ck_assert_int_eq(write_all(fd, content.data, content.size), 0);
	close_fd(&fd);
}

static void spool_random_profile(struct fixture *fixture)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct stackpipe_normalizer *normalizer = stackpipe_normalizer_new();
	const struct stackpipe_profile *profile;
	struct buffer bytes = {}, scratch = {};
	ck_assert_int_eq(write_random_tree(writer, 1, 3000), 0);
	ck_assert_int_eq(normalize_written(normalizer, writer, nullptr, &profile), 0);
	ck_assert_int_eq(encode_profile_as(&fixture->encoding, profile, GIB, &bytes, &scratch), 0);
	write_spool_file(fixture, PROFILE_NAME, buffer_get_text(&bytes));
	fixture->expected_total = profile->metadata->totals[0];
	buffer_free(&bytes);
	buffer_free(&scratch);
	stackpipe_normalizer_free(normalizer);
	stackpipe_writer_free(writer);
}

static void set_up(struct fixture *fixture, const char *url)
{
	struct error error = {};
	*fixture = (struct fixture){ .directory = "/tmp/stackpipe-spool-XXXXXX" };
	fixture->spool.path = mkdtemp(fixture->directory);
	ck_assert_int_eq(destination_parse(&fixture->destination, url, &fixture->arena, &error), 0);
	text_t format = text_from_string(fixture->destination.backend->format);
	fixture->encoding = (struct encoding){ &format_find_by_name(format)->encoder };
	fixture->context = (struct upload_context){ &fixture->destination, &fixture->encoding,
						    &fixture->spool };
	fixture->decoder = splitter_new(&fixture->encoding);
	spool_random_profile(fixture);
}

static void tear_down(struct fixture *fixture)
{
	struct error error = {};
	upload_close(&fixture->upload);
	upload_context_free(&fixture->context);
	splitter_free(fixture->decoder);
	destination_free(&fixture->destination);
	arena_free(&fixture->arena);
	ck_assert_int_eq(spool_remove(&fixture->spool, PROFILE_NAME, &error), 0);
	ck_assert_int_eq(spool_remove(&fixture->spool, "received", &error), 0);
	ck_assert_int_eq(rmdir(fixture->directory), 0);
}

static void reopen_upload(struct fixture *fixture)
{
	struct error error = {};
	upload_close(&fixture->upload);
	ck_assert_int_eq(upload_open(&fixture->upload, &fixture->context, PROFILE_NAME, "", &error),
			 0);
}

/* Returns whether there is a request. */
static bool prepare_request(struct fixture *fixture)
{
	struct error error = {};
	ck_assert_msg(!upload_prepare_request(&fixture->upload, &error), "%s", error.message);
	return fixture->upload.state != UPLOAD_COMPLETE;
}

static void accept_request(struct fixture *fixture)
{
	char path[PATH_MAX];
	struct error error = {};
	struct decoded_profile *chunk;
	write_spool_file(fixture, "received", fixture->upload.request.body);
	spool_format_path(&fixture->spool, "received", path);
	ck_assert_int_eq(splitter_load(fixture->decoder, path, &chunk, &error), 0);
	ck_assert_uint_le(chunk->profile->sample_count, fixture->destination.max_samples);
	ck_assert_uint_le(fixture->upload.request.body.size, fixture->destination.max_size);
	if (fixture->destination.backend->deduplicates_by_time && fixture->accepted_count)
		ck_assert_int_ge(chunk->start_nanos, fixture->last_time_nanos + MILLISECOND);
	fixture->last_time_nanos = chunk->start_nanos;
	fixture->received_total += chunk->profile->metadata->totals[0];
	fixture->accepted_count++;
	upload_apply_result(&fixture->upload, &(struct export_result){ OUTCOME_ACCEPTED });
}

static void check_complete(struct fixture *fixture)
{
	ck_assert_int_eq(fixture->upload.result.outcome, OUTCOME_ACCEPTED);
	ck_assert_int_eq(fixture->received_total, fixture->expected_total);
	ck_assert_uint_gt(fixture->accepted_count, 2);
	tear_down(fixture);
}

static const char *const limited_urls[] = { "http://host#max_size=6K",
					    "http://host#max_samples=200",
					    "pyroscope+http://host#max_size=6K",
					    "pyroscope+http://host#max_samples=200" };

START_TEST(a_retry_after_a_restart_repeats_its_chunk_and_keeps_the_total)
{
	struct fixture fixture;
	struct buffer first_attempt = {};
	set_up(&fixture, limited_urls[_i]);
	for (reopen_upload(&fixture); prepare_request(&fixture); accept_request(&fixture)) {
		buffer_clear(&first_attempt);
		buffer_append_text(&first_attempt, fixture.upload.request.body);
		series_times_free(&fixture.context.series_times);
		reopen_upload(&fixture);
		ck_assert(prepare_request(&fixture));
		ck_assert(text_equal(fixture.upload.request.body, buffer_get_text(&first_attempt)));
	}
	buffer_free(&first_attempt);
	check_complete(&fixture);
}
END_TEST

START_TEST(chunks_shrink_to_a_limit_that_only_the_destination_knows)
{
	struct fixture fixture;
	uint32_t refusal_count = 0;
	set_up(&fixture, _i ? "pyroscope+http://host" : "http://host");
	for (reopen_upload(&fixture); prepare_request(&fixture);) {
		bool fits = fixture.upload.request.body.size <= 6 * KIB;
		if (fits)
			accept_request(&fixture);
		else
			upload_apply_result(&fixture.upload,
					    &(struct export_result){ OUTCOME_TOO_LARGE });
		ck_assert_uint_lt(refusal_count += !fits, 20);
	}
	check_complete(&fixture);
}
END_TEST

START_TEST(a_rejected_chunk_is_remembered_and_the_others_are_sent)
{
	struct fixture fixture;
	set_up(&fixture, "http://host#max_samples=200");
	reopen_upload(&fixture);
	ck_assert(prepare_request(&fixture));
	upload_apply_result(&fixture.upload, &(struct export_result){ OUTCOME_REJECTED });
	ck_assert(prepare_request(&fixture));
	for (reopen_upload(&fixture); prepare_request(&fixture);)
		accept_request(&fixture);
	ck_assert_int_eq(fixture.upload.result.outcome, OUTCOME_REJECTED);
	ck_assert_uint_eq(fixture.accepted_count, (fixture.upload.total_sample_count - 1) / 200);
	tear_down(&fixture);
}
END_TEST

START_TEST(a_progress_file_without_a_time_offset_resumes)
{
	struct fixture fixture;
	const uint32_t fields[] = { 200, 100, 0 };
	set_up(&fixture, "pyroscope+http://host");
	write_spool_file(&fixture, ".sent-" PROFILE_NAME,
			 (text_t){ (const char *)fields, sizeof(fields) });
	reopen_upload(&fixture);
	ck_assert(prepare_request(&fixture));
	ck_assert_uint_eq(fixture.upload.progress.first_sample, 200);
	ck_assert_uint_eq(fixture.upload.progress.time_offset_millis, 1);
	tear_down(&fixture);
}
END_TEST

START_TEST(a_failed_allocation_never_discards_the_profile)
{
	struct fixture fixture;
	set_up(&fixture, _i ? "pyroscope+http://host" : "http://host#max_samples=200");
	for (long nth = 1, has_failed = true; has_failed; nth++) {
		struct error error = {};
		reopen_upload(&fixture);
		upload_context_free(&fixture.context);
		fixture.context.spare_splitter = nullptr;
		fail_allocation(nth);
		int err = upload_prepare_request(&fixture.upload, &error);
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(!err || (has_failed && err == -ENOMEM), "%s", error.message);
		ck_assert_msg(fixture.upload.state != UPLOAD_COMPLETE, "%s",
			      fixture.upload.result.message);
	}
	tear_down(&fixture);
}
END_TEST

START_TEST(a_series_time_belongs_to_its_first_owner)
{
	static const int64_t cases[][3] = {
		/* series, owner, expected time */
		{ 1, 1, 100 }, { 1, 2, 101 }, { 2, 2, 100 },
		{ 1, 1, 100 }, { 1, 2, 101 }, { 1, 3, 102 },
	};
	struct series_times times = {};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		int64_t millis = 100;
		ck_assert_int_eq(series_times_reserve(&times, (uint64_t)cases[i][0],
						      (uint64_t)cases[i][1], &millis),
				 0);
		ck_assert_int_eq(millis, cases[i][2]);
	}
	series_times_free(&times);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_retry_after_a_restart_repeats_its_chunk_and_keeps_the_total, 0,
			    ARRAY_SIZE(limited_urls));
	tcase_add_loop_test(tests, chunks_shrink_to_a_limit_that_only_the_destination_knows, 0, 2);
	tcase_add_test(tests, a_rejected_chunk_is_remembered_and_the_others_are_sent);
	tcase_add_test(tests, a_progress_file_without_a_time_offset_resumes);
	tcase_add_loop_test(tests, a_failed_allocation_never_discards_the_profile, 0, 2);
	tcase_add_test(tests, a_series_time_belongs_to_its_first_owner);
}
