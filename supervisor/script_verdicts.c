#include "supervisor/script_verdicts.h"

static void add_share(struct verdicts *verdicts, const struct script_report *script,
		      uint32_t max_script_count, double share)
{
	char key[sizeof(script->name) + 1] = { (char)script->verdict };
	text_t text = { key, (size_t)(stpcpy(key + 1, script->name) - key) };
	if (blob_set_get_count(&verdicts->keys) > max_script_count &&
	    !blob_find(&verdicts->keys, text))
		text.size = (size_t)(stpcpy(key + 1, OTHER_SCRIPTS) - key);

	uint32_t id = vector_has_failed(&verdicts->shares) ? 0 : blob_intern(&verdicts->keys, text);
	if (id == vector_get_count(&verdicts->shares))
		vector_push(&verdicts->shares, share);
	else
		verdicts->shares.items[id] += share;
}

void verdicts_add(struct verdicts *verdicts, const struct job_report *report,
		  uint32_t max_script_count)
{
	if (!report->script_count ||
	    (!verdicts->profile_count &&
	     (!blob_set_reset(&verdicts->keys) || !vector_reset_zeroed(&verdicts->shares, 1))))
		return;
	verdicts->profile_count++;
	double kept_weight =
		(double)MAX(report->weight - report->idle_weight - report->ignored_weight, 1);
	for (uint32_t i = 0; i < report->script_count; i++)
		add_share(verdicts, &report->scripts[i], max_script_count,
			  (double)report->scripts[i].weight / kept_weight);
}

static int compare_rows(const void *left, const void *right)
{
	const struct verdict_row *a = left, *b = right;
	return a->percent != b->percent ? (a->percent > b->percent ? -1 : 1)
					: strcmp(a->script.data, b->script.data);
}

void verdicts_list(const struct verdicts *verdicts, verdict_row_vector *rows)
{
	vector_clear(rows);
	for (uint32_t id = 1; id < vector_get_count(&verdicts->shares); id++) {
		text_t key = blob_set_get(&verdicts->keys, id);
		struct verdict_row row = { text_skip(key, 1), (enum stackpipe_verdict)key.data[0],
					   100 * verdicts->shares.items[id] /
						   (double)verdicts->profile_count };
		vector_push(rows, row);
	}
	if (!vector_is_empty(rows))
		qsort(rows->items, vector_get_count(rows), sizeof(struct verdict_row),
		      compare_rows);
}

void append_verdict_row(struct buffer *line, const struct verdict_row *row)
{
	buffer_printf(line, "%-17s %5.1f%%  ", verdict_names[row->verdict], row->percent);
	append_printable(line, row->script);
}
