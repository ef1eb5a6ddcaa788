#include <errno.h>

#include "base/intern.h"
#include "profile/tables.h"
#include "support/suite.h"

#define NODES 2000

static struct stackpipe_writer *writer;
static struct stackpipe_normalizer *normalizer;

/* A visitor that checks each guarantee of stackpipe_visit(). */
static struct checker {
	bool has_begun, has_frame[NODES + 3];
	uint32_t content[NODES + 3]; /* of each stack that has arrived: its id in `contents` */
	struct blob_set contents;
	uint32_t newest_stack, samples, stop_at, end_count;
	int64_t hits;
	struct stackpipe_visit_result result;
} checker;

static void create_fixture(void)
{
	writer = stackpipe_writer_new();
	normalizer = stackpipe_normalizer_new();
	ck_assert(blob_set_reset(&checker.contents));
}

static int on_begin(void *user, const struct stackpipe_profile *profile)
{
	ck_assert(user == &checker && profile->sample_count && !checker.has_begun);
	checker.has_begun = true;
	return 0;
}

static int on_frame(void *user, uint32_t id, const struct stackpipe_frame *frame)
{
	ck_assert(user && checker.has_begun && frame->line && !checker.has_frame[id]);
	checker.has_frame[id] = true;
	return 0;
}

static int on_stack(void *user, uint32_t id, uint32_t base, const uint32_t *frames, size_t count)
{
	ck_assert_msg(user && !checker.content[id], "a stack arrives once");
	ck_assert_msg(!base || checker.content[base], "its base has arrived");
	ck_assert_msg(!checker.newest_stack, "the last one came with a sample");

	struct buffer all_frames = {};
	for (size_t i = 0; i < count; i++) {
		ck_assert_msg(checker.has_frame[frames[i]], "its frames have arrived");
		buffer_append(&all_frames, &frames[i], sizeof(*frames));
	}
	buffer_append_text(&all_frames, blob_set_get(&checker.contents, checker.content[base]));
	uint32_t unused_id = blob_set_get_count(&checker.contents);
	checker.content[id] = blob_intern(&checker.contents, buffer_get_text(&all_frames));
	ck_assert_msg(checker.content[id] == unused_id, "equal stacks share an id");
	checker.newest_stack = id;
	buffer_free(&all_frames);
	return 0;
}

static int on_sample(void *user, const struct stackpipe_sample *sample, const int64_t *values)
{
	ck_assert(user && checker.content[sample->stack]);
	ck_assert(!checker.newest_stack || checker.newest_stack == sample->stack);
	checker.newest_stack = 0;
	checker.hits += values[0];
	return ++checker.samples == checker.stop_at ? 42 : 0;
}

static void on_end(void *user, const struct stackpipe_visit_result *result)
{
	((struct checker *)user)->result = *result;
	checker.end_count++;
}

static const struct stackpipe_visitor visitor = { on_begin, on_frame, on_stack, on_sample, on_end };

static const struct stackpipe_profile *
create_random_profile(int seed, const struct stackpipe_options *options)
{
	const struct stackpipe_profile *profile;
	ck_assert_int_eq(write_random_tree(writer, (uint64_t)seed, NODES), 0);
	ck_assert_int_eq(normalize_written(normalizer, writer, options, &profile), 0);
	return profile;
}

START_TEST(every_guarantee_holds_on_a_random_tree)
{
	const struct stackpipe_profile *profile = create_random_profile(_i, nullptr);
	ck_assert_int_eq(stackpipe_visit(profile, &visitor, &checker), 0);
	ck_assert(checker.end_count == 1 && checker.result.complete &&
		  !checker.result.maps_missing);
	ck_assert_uint_eq(checker.samples, profile->sample_count);
	ck_assert_int_eq(checker.hits + profile->metadata->idle_weight, profile->metadata->weight);
}
END_TEST

START_TEST(a_stopped_visit_ends_as_incomplete)
{
	checker.stop_at = 5;
	ck_assert_int_eq(stackpipe_visit(create_random_profile(1, nullptr), &visitor, &checker),
			 42);
	ck_assert(checker.samples == 5 && checker.end_count == 1 && !checker.result.complete);
}
END_TEST

START_TEST(a_heap_profile_is_visited_too)
{
	struct stackpipe_node nodes[] = { { 0 },
					  { .name = stackpipe_add_static_string(writer, "f") } };
	struct stackpipe_allocation entries[] = { { 1, 3, 96, 0, 0 }, { 1, 4, 64, 0, 0 } };
	stackpipe_add_nodes(writer, nodes, 2);
	stackpipe_add_allocations(writer, entries, 2);
	struct stackpipe_info info = { .size = sizeof(info), .kind = STACKPIPE_HEAP };
	const struct stackpipe_profile *profile;
	ck_assert(!stackpipe_commit(writer, &info) &&
		  !normalize_written(normalizer, writer, nullptr, &profile));
	ck_assert_int_eq(stackpipe_visit(profile, &visitor, &checker), 0);
	ck_assert(checker.samples == 2 && checker.hits == 7 && profile->metadata->totals[1] == 160);
}
END_TEST

/* Contexts keep nothing, and the sample that adds them up is labelled with its node's line. */
static int label_by_line(void *user, const struct stackpipe_label_query *query,
			 const struct stackpipe_text_label **labels)
{
	static struct stackpipe_text_label line = { .key = { "line", 4 },
						    .kind = STACKPIPE_LABEL_NUMBER };
	*(size_t *)user += query->label_count;
	line.number = query->node->line;
	*labels = &line;
	return !query->context;
}

START_TEST(a_label_function_decides_the_labels)
{
	size_t queried_label_count = 0;
	struct stackpipe_options options = { .size = sizeof(options),
					     .label_fn = label_by_line,
					     .user = &queried_label_count };
	const struct stackpipe_profile *profile = create_random_profile(2, &options);
	ck_assert_uint_gt(queried_label_count, 100);
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		const struct stackpipe_sample *sample = &profile->samples[i];
		const struct stackpipe_link *list = &profile->label_lists[sample->labels];
		uint32_t line = profile->frames[profile->stacks[sample->stack].item].line;
		ck_assert_str_eq(stackpipe_string(profile, profile->labels[list->item].key),
				 "line");
		ck_assert(profile->labels[list->item].number == profile->lines[line].line &&
			  !list->parent);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create_fixture, nullptr);
	tcase_add_loop_test(tests, every_guarantee_holds_on_a_random_tree, 0, 20);
	tcase_add_test(tests, a_stopped_visit_ends_as_incomplete);
	tcase_add_test(tests, a_heap_profile_is_visited_too);
	tcase_add_test(tests, a_label_function_decides_the_labels);
}
