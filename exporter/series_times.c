#include "exporter/series_times.h"

#include <errno.h>

static constexpr uint32_t MAX_TABLE_COUNT = 65'536;

struct series_time {
	uint64_t series;
	int64_t millis;
};

static text_t get_key_bytes(const struct series_time *key)
{
	return (text_t){ (const char *)key, sizeof(*key) };
}

static bool is_held_by_another(const struct series_time_table *table, const struct series_time *key,
			       uint64_t owner)
{
	uint32_t id =
		vector_is_empty(&table->owners) ? 0 : blob_find(&table->keys, get_key_bytes(key));
	return id && table->owners.items[id] != owner;
}

static void free_table(struct series_time_table *table)
{
	blob_set_free(&table->keys);
	vector_free(&table->owners);
	*table = (struct series_time_table){};
}

static int insert_key(struct series_time_table *table, const struct series_time *key,
		      uint64_t owner)
{
	/* Id 0 is the empty key. */
	if (vector_is_empty(&table->owners) &&
	    (!blob_set_reset(&table->keys) || !vector_push(&table->owners, 0)))
		return -ENOMEM;
	uint32_t id = blob_intern(&table->keys, get_key_bytes(key));
	bool is_new = id == vector_get_count(&table->owners);
	return id && (!is_new || vector_push(&table->owners, owner)) ? 0 : -ENOMEM;
}

int series_times_reserve(struct series_times *times, uint64_t series, uint64_t owner,
			 int64_t *millis)
{
	if (vector_get_count(&times->current.owners) > MAX_TABLE_COUNT) {
		free_table(&times->previous);
		times->previous = times->current;
		times->current = (struct series_time_table){};
	}

	struct series_time key = { series, *millis };
	while (is_held_by_another(&times->current, &key, owner) ||
	       is_held_by_another(&times->previous, &key, owner))
		key.millis++;
	int err = insert_key(&times->current, &key, owner);
	if (err)
		free_table(&times->current);
	*millis = key.millis;
	return err;
}

void series_times_free(struct series_times *times)
{
	free_table(&times->current);
	free_table(&times->previous);
}
