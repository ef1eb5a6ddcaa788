/* The settings of one command, which cli/options.c fills from the command line. */
#pragma once

#include <stackpipe/normalizer.h>

#include "base/error.h"
#include "base/usage.h"
#include "base/vector.h"
#include "normalizer/selection/selection.h"

/* These two are in the order of the choices of --sort and --per. */
enum sort_order {
	SORT_BY_SELF,
	SORT_BY_TOTAL,
};

/* In the order of the choices of --by. */
enum granularity {
	BY_FUNCTION,
	BY_LINE,
	BY_FILE,
};

enum basis {
	BASIS_AUTO,
	BASIS_RUN,
	BASIS_SECOND,
	BASIS_ITERATION,
	BASIS_TOTAL,
};

/* In the order of the choices of --sampler. */
enum sampler {
	SAMPLER_AUTO,
	SAMPLER_V8,
	SAMPLER_NATIVE,
};

typedef VECTOR(struct stackpipe_text_label) text_label_vector;

struct options {
	string_vector inputs;
	string_vector output_files, formats, plugins, exports;
	const char *out_dir, *spool_dir;
	int dialect, columns;

	int64_t time_nanos, interval_nanos;
	bool sample_per_context, keep_idle;
	string_vector ignore_paths, trim_paths, source_maps;
	text_label_vector labels;
	const char *service;
	text_label_vector resource; /* if not empty, includes `service` */

	const char *sample_type;
	const char *pattern; /* the REGEX of `callers` and `list` */
	struct selection selection;
	struct selection against; /* only the --against-* options; see options_get_selection() */
	enum granularity by;
	bool markdown;
	uint64_t rows;
	enum sort_order sort;
	enum basis per;
	uint64_t iterations;
	bool fail_inconclusive;
	uint32_t base_count; /* of the inputs, those before --against */
	struct percentage {
		bool is_set;
		double value;
	} fail_above;

	enum sampler sampler;
	uint64_t pid;
	const char *cgroup;
	bool all;
	int64_t duration_nanos;

	const char *older_than;
	const char *socket, *config, *metrics, *listen;
	int64_t timeout_nanos, period_nanos;
	bool check, detail;
	bool json, quiet, heap, alloc, lines;
};

/* Whether the DIR of a [FROM=]DIR exists, or has a placeholder. */
bool is_valid_source_map_root(const char *spec);

/* Whether the input at index `argument` follows --against. */
static inline bool options_is_new_side(const struct options *options, uint32_t argument)
{
	return options->base_count && argument >= options->base_count;
}

/* The selection of one side of a comparison. It points into `options`. */
struct selection options_get_selection(const struct options *options, bool is_new_side);

/* Compiles every filter and regular expression. Returns -EINVAL if one is invalid. */
[[nodiscard]] int options_check_selection(const struct options *options, struct error *error);

/* The options for a normalizer. They point into `options`. */
struct stackpipe_options options_to_normalizer_options(const struct options *options);
