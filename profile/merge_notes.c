#include "profile/merge_notes.h"

static const struct {
	enum merge_note note;
	const char *text;
} descriptions[] = {
	{ MERGE_WEIGHTED_BY_PERIOD, "weighted counts of samples by their periods, which differ" },
	{ MERGE_SUMMED_SNAPSHOTS, "summed snapshots that have no process identity" },
	{ MERGE_REPLACED_SNAPSHOTS, "kept only the last snapshot of each process" },
	{ MERGE_DROPPED_CHUNKS, "left out exported chunks whose samples other inputs have" },
	{ MERGE_DROPPED_ITERATIONS, "dropped the iteration count, which some inputs lack" },
};

void merge_notes_append(struct buffer *out, uint32_t notes)
{
	for (size_t i = 0; i < ARRAY_SIZE(descriptions); i++) {
		if (notes & descriptions[i].note)
			buffer_printf(out, "; %s", descriptions[i].text);
	}
}
