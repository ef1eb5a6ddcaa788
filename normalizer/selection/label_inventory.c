#include "normalizer/selection/label_inventory.h"

#include "normalizer/merge/members.h"

static constexpr uint32_t MAX_LISTED_KEYS = 100;

/* Returns nullptr if the key cannot be added. */
static struct listed_values *get_values(struct label_inventory *inventory, text_t key)
{
	if (vector_is_empty(&inventory->lists) &&
	    (!blob_set_reset(&inventory->keys) || !blob_set_reset(&inventory->values) ||
	     !vector_push(&inventory->lists, {})))
		return nullptr;
	uint32_t count = vector_get_count(&inventory->lists);
	uint32_t id = count <= MAX_LISTED_KEYS ? blob_intern(&inventory->keys, key)
					       : blob_find(&inventory->keys, key);
	if (id == count && vector_push(&inventory->lists, {}))
		count++;
	return id && id < count ? &inventory->lists.items[id] : nullptr;
}

void label_inventory_reserve_key(struct label_inventory *inventory, text_t key)
{
	get_values(inventory, key);
}

static void add_value(struct label_inventory *inventory, struct listed_values *list, text_t value)
{
	for (uint32_t i = 0; i < list->count; i++) {
		if (text_equal(blob_set_get(&inventory->values, list->ids[i]), value))
			return;
	}
	list->has_more = list->count == MAX_LISTED_VALUES;
	if (!list->has_more)
		list->ids[list->count++] = blob_intern(&inventory->values, value);
}

void label_inventory_add(struct label_inventory *inventory, const struct stackpipe_profile *profile)
{
	for (uint32_t id = 1; id < profile->label_count; id++) {
		const struct stackpipe_label *label = &profile->labels[id];
		if (label_is_member_label(profile, label))
			continue;
		char digits[NUMBER_TEXT_SIZE];
		struct listed_values *list =
			get_values(inventory, profile_get_text(profile, label->key));
		if (list && !list->has_more)
			add_value(inventory, list, label_format_value(profile, label, digits));
	}
}

void label_inventory_describe(struct buffer *out, const struct label_inventory *inventory)
{
	size_t start = out->size;
	for (uint32_t key = 1; key < vector_get_count(&inventory->lists); key++) {
		const struct listed_values *list = &inventory->lists.items[key];
		if (list->count)
			buffer_printf(out, "%s%.*s", out->size > start ? "; " : "the labels are ",
				      TEXT_ARGS(blob_set_get(&inventory->keys, key)));
		for (uint32_t i = 0; i < list->count; i++)
			buffer_printf(out, "%s%.*s", i ? ", " : "=",
				      TEXT_ARGS(blob_set_get(&inventory->values, list->ids[i])));
		if (list->has_more)
			buffer_puts(out, " and more");
	}
	if (out->size == start)
		buffer_puts(out, "the samples have no labels");
}

void label_inventory_free(struct label_inventory *inventory)
{
	blob_set_free(&inventory->keys);
	blob_set_free(&inventory->values);
	vector_free(&inventory->lists);
	*inventory = (struct label_inventory){};
}
