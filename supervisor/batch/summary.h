/* The summary line of a command: what was read, removed and written. */
#pragma once

#include "supervisor/batch/output_set.h"
#include "supervisor/exports.h"
#include "supervisor/script_verdicts.h"

static constexpr size_t MAX_SCRIPTS = 100000;

struct tally {
	uint64_t profiles, skipped_files, failed_files, repeats, lacking_type, unselected;
	uint64_t nodes, samples, empty_profiles, unreadable, unreadable_lines;
	/* Samples, for profiles that have a count of them, and stacks for the others. */
	uint64_t recorded_samples, uncounted_stacks;
	double idle_shares, ignored_shares; /* summed over the profiles, whose units may differ */
	bool depends_on_order;
};

struct summary {
	struct tally tally;
	struct buffer ids; /* of the profiles that have one */
	bool writes_no_file;
	bool has_warnings; /* log_input_warnings() has logged something */
	char dropped_types[sizeof(((struct job_report *)0)->dropped_types)];
	uint32_t merge_notes; /* enum merge_note */
	struct verdicts verdicts;
	bool lists_only_bad_maps;

	uint64_t files, bytes;
	struct buffer file_list; /* of the first output set */
	uint32_t output_set_count;
	struct buffer destinations; /* those that received every profile */
};

void summary_add_profile(struct summary *summary, const struct job_report *report);
void summary_add_tally(struct summary *summary, const struct tally *tally);
void summary_add_output_set(struct summary *summary, const struct output_set *output_set,
			    const struct outputs *outputs);
void summary_add_exports(struct summary *summary, struct exports *exports);

/*
 * Logs the summary and frees it. `directory`, which may be nullptr, replaces a long list of files.
 */
void summary_finish(struct summary *summary, const char *directory, bool quiet);
