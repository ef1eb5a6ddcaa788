#include "normalizer/merge/snapshots.h"

#include <errno.h>

int snapshots_intern_process(struct snapshots *snapshots, text_t key, uint32_t *process)
{
	if (vector_is_empty(&snapshots->latest) &&
	    (!blob_set_reset(&snapshots->processes) || !vector_push(&snapshots->latest, {})))
		return -ENOMEM;
	*process = blob_intern(&snapshots->processes, key);
	if (*process == vector_get_count(&snapshots->latest) &&
	    !vector_push(&snapshots->latest, {}))
		return -ENOMEM;
	return blob_set_has_failed(&snapshots->processes) ? -ENOMEM : 0;
}

pending_value_vector *snapshots_begin(struct snapshots *snapshots, struct snapshot_key key)
{
	struct snapshot *latest = &snapshots->latest.items[key.process];
	if (key.time_nanos < latest->key.time_nanos)
		return nullptr;
	/* The chunks of one snapshot share its family and its time. */
	if (!key.family || key.family != latest->key.family ||
	    key.time_nanos != latest->key.time_nanos)
		vector_truncate(&latest->values, 0);
	latest->key = key;
	return &latest->values;
}

void snapshots_free(struct snapshots *snapshots)
{
	VECTOR_FOR_EACH(snapshot, &snapshots->latest)
		vector_free(&snapshot->values);
	vector_free(&snapshots->latest);
	blob_set_free(&snapshots->processes);
}
