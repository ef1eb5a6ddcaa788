#include <stdio.h>

#include "analysis/comparison.h"
#include "analysis/diff_graph.h"
#include "support/profiles.h"

static void finish_run(struct run *run, struct builder *builder)
{
	*run = (struct run){ "run" };
	ck_assert_int_eq(run_initialize(run, finish_profile(builder), nullptr, BY_FUNCTION,
					&(struct error){}),
			 0);
	builder_free(builder);
}

/* `functions` is "NAME@FILE NAME@FILE...". */
static void create_run(struct run *run, const char *functions)
{
	struct builder builder;
	begin_profile(&builder, "samples", "count");
	char name[64], file[64];
	for (int size; sscanf(functions, " %63[^@]@%63s%n", name, file, &size) == 2;
	     functions += size)
		add_sample(&builder, name, file, 10);
	finish_run(run, &builder);
}

static const struct {
	const char *base, *next;
	const char *expected; /* for each new function, the index of its base function, or '-' */
} cases[] = {
	{ "f@a.c g@b.c", "g@b.c f@moved.c", "10" },
	{ "f@a.c f@b.c", "f@b.c f@a.c f@c.c", "10-" },
	{ "f@a.c", "f@b.c f@a.c", "-0" },
	/* A unique name shows where its file, or the directory of its file, went. */
	{ "main@a.1.js f@a.1.js f@b.js", "f@b.js f@a.2.js main@a.2.js", "210" },
	{ "main@/x/a f@/x/b/i f@/x/c/i", "f@/y/c/i f@/y/b/i main@/y/a", "210" },
	/* A function that moves between files that both remain does not take its file along. */
	{ "g@a f@a f@b", "g@c f@c f@a", "0-1" },
	{ "(anonymous:L#5:C#9)@/x/a.js", "(anonymous:L#5:C#9)@/y/a.js", "0" },
	{ "(anonymous:L#5:C#9)@a.js", "(anonymous:L#5:C#9)@b.js", "-" },
	{ "(anonymous:L#5:C#9)@a (anonymous:L#8:C#3)@a", "(anonymous:L#9:C#3)@a", "1" },
};

START_TEST(functions_match_by_name_and_file)
{
	struct run runs[2];
	create_run(&runs[0], cases[_i].base);
	create_run(&runs[1], cases[_i].next);
	struct matching matching = {};
	ck_assert_int_eq(matching_build(&matching, runs, 2, 1), 0);

	char actual[8] = "";
	for (uint32_t next = 1; next < call_tree_get_function_count(&runs[1].tree); next++) {
		actual[next - 1] = '-';
		for (uint32_t base = 1; base < call_tree_get_function_count(&runs[0].tree);
		     base++) {
			if (matching.ids[0][base] == matching.ids[1][next])
				actual[next - 1] = (char)('0' + base - 1);
		}
	}
	ck_assert_str_eq(actual, cases[_i].expected);
	matching_free(&matching);
	run_free(&runs[0]);
	run_free(&runs[1]);
}

struct bundle_version {
	uint32_t function_count;
	uint32_t inserted_count; /* new functions at the top of the file */
	uint32_t missed_percent; /* functions that this run did not sample */
	uint64_t seed;
};

/* Each function's value identifies it, and the inserted ones have the value 1. */
static void create_bundle_run(struct run *run, struct bundle_version version)
{
	struct builder builder;
	begin_profile(&builder, "samples", "count");
	uint64_t layout = 7;
	for (uint32_t i = 0, line = 0; i < version.inserted_count + version.function_count; i++) {
		bool is_inserted = i < version.inserted_count;
		uint64_t *state = is_inserted ? &version.seed : &layout;
		line += 1 + get_random_below(state, 20);
		char name[64];
		snprintf(name, sizeof(name), "(anonymous:L#%u:C#%u)", line,
			 1 + get_random_below(state, 40));
		if (get_random_below(&version.seed, 100) >= version.missed_percent)
			add_sample(&builder, name, "bundle.js",
				   is_inserted ? 1 : 1000 + i - version.inserted_count);
	}
	finish_run(run, &builder);
}

START_TEST(anonymous_functions_match_across_a_large_insertion_and_missed_samples)
{
	struct run runs[2];
	create_bundle_run(&runs[0], (struct bundle_version){ 5000, 0, (uint32_t)_i * 10, 1 });
	create_bundle_run(&runs[1], (struct bundle_version){ 5000, 1000, (uint32_t)_i * 10, 2 });
	struct comparison comparison = { runs, { 1, 1 }, BASIS_RUN };
	ck_assert_int_eq(comparison_compute(&comparison, &(struct error){}), 0);

	uint32_t unchanged_count = 0;
	for (uint32_t i = 1; i < comparison.change_count; i++) {
		const struct side_statistics *sides = comparison.changes[i].sides;
		unchanged_count += sides[SIDE_BASE].mean == sides[SIDE_NEW].mean;
	}
	/* With 10% missed on each side, about 81% are on both. */
	ck_assert_uint_ge(unchanged_count, _i ? 3950 : 5000);
	comparison_free(&comparison);
	run_free(&runs[0]);
	run_free(&runs[1]);
}

static int compare_and_encode(const struct run *runs, uint32_t *change_count)
{
	struct comparison comparison = { runs, { 1, 1 }, BASIS_RUN };
	struct buffer page = {};
	struct error error = {};
	int err = comparison_compute(&comparison, &error);
	if (!err)
		err = diff_encode_graph(&comparison, &page, &error);
	*change_count = comparison.change_count;
	buffer_free(&page);
	comparison_free(&comparison);
	return err;
}

START_TEST(a_comparison_reports_every_failed_allocation)
{
	struct run runs[2];
	create_bundle_run(&runs[0], (struct bundle_version){ 300, 0, 20, 1 });
	create_bundle_run(&runs[1], (struct bundle_version){ 300, 80, 20, 2 });
	uint32_t expected_count, actual_count;
	ck_assert_int_eq(compare_and_encode(runs, &expected_count), 0);
	bool has_failed = true;
	for (long nth = 1; has_failed; nth++) {
		fail_allocation(nth);
		int err = compare_and_encode(runs, &actual_count);
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(err == (has_failed ? -ENOMEM : 0), "allocation %ld gave %d", nth,
			      err);
	}
	ck_assert_uint_eq(actual_count, expected_count);
	run_free(&runs[0]);
	run_free(&runs[1]);
}

START_TEST(a_run_reports_every_failed_allocation)
{
	struct builder builder;
	begin_profile(&builder, "samples", "count");
	add_sample(&builder, "Main$$Lambda/0x1.run", "Main.java", 1);
	const struct stackpipe_profile *profile = finish_profile(&builder);
	bool has_failed = true;
	for (long nth = 1; has_failed; nth++) {
		struct run run = {};
		fail_allocation(nth);
		int err = run_initialize(&run, profile, nullptr, BY_FUNCTION, &(struct error){});
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(err == (has_failed ? -ENOMEM : 0), "allocation %ld gave %d", nth,
			      err);
		run_free(&run);
	}
	builder_free(&builder);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, functions_match_by_name_and_file, 0, ARRAY_SIZE(cases));
	tcase_add_loop_test(
		tests, anonymous_functions_match_across_a_large_insertion_and_missed_samples, 0, 2);
	tcase_add_test(tests, a_comparison_reports_every_failed_allocation);
	tcase_add_test(tests, a_run_reports_every_failed_allocation);
}
