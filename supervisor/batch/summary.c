#include "supervisor/batch/summary.h"

#include "base/log.h"
#include "base/values.h"
#include "profile/merge_notes.h"

static constexpr size_t MAX_SCRIPT_LINES = 30;

void summary_add_tally(struct summary *summary, const struct tally *tally)
{
	struct tally *sum = &summary->tally;
	sum->profiles += tally->profiles;
	sum->skipped_files += tally->skipped_files;
	sum->repeats += tally->repeats;
	sum->lacking_type += tally->lacking_type;
	sum->unselected += tally->unselected;
	sum->nodes += tally->nodes;
	sum->samples += tally->samples;
	sum->recorded_samples += tally->recorded_samples;
	sum->uncounted_stacks += tally->uncounted_stacks;
	sum->empty_profiles += tally->empty_profiles;
	sum->unreadable += tally->unreadable;
	sum->idle_shares += tally->idle_shares;
	sum->ignored_shares += tally->ignored_shares;
	sum->depends_on_order |= tally->depends_on_order;
}

void summary_add_profile(struct summary *summary, const struct job_report *report)
{
	struct tally tally = { .repeats = report->is_repeat,
			       .lacking_type = report->lacks_type,
			       .unselected = report->is_unselected };
	if (!report->is_repeat && !report->lacks_type && !report->is_unselected) {
		double weight = (double)MAX(report->weight, 1);
		tally = (struct tally){ .profiles = 1,
					.nodes = report->node_count,
					.samples = report->sample_count,
					.recorded_samples = report->recorded_sample_count,
					.uncounted_stacks = report->recorded_sample_count
								    ? 0
								    : report->sample_count,
					.empty_profiles = !report->sample_count,
					.idle_shares = (double)report->idle_weight / weight,
					.ignored_shares = (double)report->ignored_weight / weight,
					.depends_on_order = report->depends_on_order };
		verdicts_add(&summary->verdicts, report, MAX_SCRIPTS);
		if (!is_all_zero(report->id, sizeof(report->id)))
			buffer_append(&summary->ids, report->id, sizeof(report->id));
	}
	summary_add_tally(summary, &tally);
}

void summary_add_exports(struct summary *summary, struct exports *exports)
{
	FOR_EACH_ROUTE(route, exports) {
		if (route_is_delivered(route) && summary->tally.samples)
			buffer_printf(&summary->destinations, "%s%s",
				      summary->destinations.size ? ", " : "; exported to ",
				      route->setup.destination.name);
	}
}

void summary_add_output_set(struct summary *summary, const struct output_set *output_set,
			    const struct outputs *outputs)
{
	for (uint32_t i = 0; i < output_set->count && !outputs->items[i].is_spool; i++) {
		const struct output_file *file = &output_set->files[i];
		summary->files++;
		summary->bytes += file->size;
		if (!summary->output_set_count)
			buffer_printf(&summary->file_list, "%s%s (%s)", i ? ", " : "",
				      strcmp(file->path, "-") == 0 ? "stdout" : file->path,
				      format_size(file->size).text);
	}
	summary->output_set_count++;
}

static void add_count(struct buffer *line, const char *prefix, uint64_t count, const char *noun,
		      const char *suffix)
{
	if (count)
		buffer_printf(line, "%s%s %s%s%s", prefix, format_count(count).text, noun,
			      get_plural_suffix(count), suffix);
}

static void add_share(struct buffer *line, double shares, uint64_t profiles, const char *reason)
{
	double percent = 100 * shares / (double)profiles;
	if (percent > 0)
		buffer_printf(line, "; removed %s%.1f%% %s", percent < 0.1 ? "under " : "",
			      MAX(percent, 0.1), reason);
}

static bool should_list_script(const struct summary *summary, const struct verdict_row *row)
{
	bool is_bad = row->verdict >= STACKPIPE_MISSING && row->verdict <= STACKPIPE_STALE;
	return is_bad ||
	       (!summary->lists_only_bad_maps && !text_starts_with(row->script, TEXT("node:")));
}

/* Logs a line for each script, and adds each verdict's share to `line`. */
static void append_script_verdicts(struct buffer *line, const struct summary *summary, bool quiet)
{
	verdict_row_vector rows = {};
	struct buffer text = {};
	double percents[STACKPIPE_VERDICT_COUNT] = {};
	size_t line_count = 0;
	verdicts_list(&summary->verdicts, &rows);
	VECTOR_FOR_EACH(row, &rows) {
		percents[row->verdict] += row->percent;
		if (quiet || !should_list_script(summary, row) || line_count++ >= MAX_SCRIPT_LINES)
			continue;
		text.size = 0;
		append_verdict_row(&text, row);
		log_line("%.*s", (int)text.size, buffer_get_text(&text).data);
	}
	if (line_count > MAX_SCRIPT_LINES)
		log_line("and %zu more scripts, which a .json output lists",
			 line_count - MAX_SCRIPT_LINES);

	const char *prefix = "; source maps: ";
	for (int verdict = 0; verdict < STACKPIPE_VERDICT_COUNT; verdict++) {
		bool is_plain =
			verdict == STACKPIPE_NONE_DECLARED || verdict == STACKPIPE_OUTSIDE_ROOTS;
		if (percents[verdict] == 0 || (is_plain && summary->lists_only_bad_maps))
			continue;
		buffer_printf(line, "%s%.1f%% %s", prefix, percents[verdict],
			      verdict_names[verdict]);
		prefix = ", ";
	}
	vector_free(&rows);
	buffer_free(&text);
}

static void append_input_counts(struct buffer *line, const struct summary *summary)
{
	add_count(line, "read ", summary->tally.profiles, "profile", "");
	add_count(line, ", ", summary->tally.nodes, "node", "");
	add_count(line, ", ", summary->tally.recorded_samples, "sample", "");
	add_count(line, ", ", summary->tally.uncounted_stacks, "stack", "");
	if (!summary->tally.samples)
		buffer_puts(line, ", no samples");
	else
		add_count(line, " (", summary->tally.empty_profiles, "profile",
			  " with no samples)");
	add_share(line, summary->tally.idle_shares, summary->tally.profiles,
		  "as idle or (program)");
	add_share(line, summary->tally.ignored_shares, summary->tally.profiles, "by --ignore-path");
	add_count(line, "; left out ", summary->tally.unreadable, "unreadable sample", "");
	add_count(line, "; left out ", summary->tally.unreadable_lines, "unreadable line", "");
	add_count(line, "; left out ", summary->tally.repeats, "repeated profile", "");
	add_count(line, "; left out ", summary->tally.lacking_type, "profile",
		  " without that sample type");
	add_count(line, "; left out ", summary->tally.unselected, "profile", " by the selection");
	if (*summary->dropped_types)
		buffer_printf(line, "; dropped the sample types that some inputs lack: %s",
			      summary->dropped_types);
	merge_notes_append(line, summary->merge_notes);
}

void summary_finish(struct summary *summary, const char *directory, bool quiet)
{
	struct buffer line = {};
	if (summary->tally.profiles)
		append_input_counts(&line, summary);
	else
		buffer_puts(&line, "read no profile");
	append_script_verdicts(&line, summary, quiet);
	add_count(&line, "; skipped ", summary->tally.skipped_files, "other file", "");
	add_count(&line, "; ", summary->tally.failed_files, "input", " failed");

	if (!summary->files)
		buffer_puts(&line, summary->writes_no_file || summary->destinations.size
					   ? ""
					   : "; wrote nothing");
	else if (summary->output_set_count > 1 && directory)
		buffer_printf(&line, "; wrote %s files (%s) in %s",
			      format_count(summary->files).text, format_size(summary->bytes).text,
			      directory);
	else
		buffer_printf(&line, "; wrote %.*s", (int)summary->file_list.size,
			      buffer_get_text(&summary->file_list).data);
	buffer_append_text(&line, buffer_get_text(&summary->destinations));
	if (!quiet && buffer_get_string(&line))
		log_line("%s", line.data);
	buffer_free(&line);
	buffer_free(&summary->file_list);
}
