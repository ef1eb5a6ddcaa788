#include "exporter/backends/tags.h"

#include <ctype.h>

#include "profile/attributes.h"
#include "profile/tables.h"

static constexpr size_t MAX_TAG_SIZE = 200;

void append_tag_text(struct buffer *out, text_t text, const char *allowed)
{
	for (size_t i = 0; i < MIN(text.size, MAX_TAG_SIZE); i++) {
		uint8_t byte = (uint8_t)text.data[i];
		bool is_allowed = isalnum(byte) || (byte && strchr(allowed, byte));
		buffer_append(out, is_allowed ? text.data + i : "_", 1);
	}
}

/* Returns whether `key` is new. Receivers fold case and punctuation, so this does too. */
static bool record_key(struct tag_list *list, text_t key)
{
	char folded[MAX_TAG_SIZE];
	size_t size = MIN(key.size, sizeof(folded));
	for (size_t i = 0; i < size; i++)
		folded[i] =
			isalnum((uint8_t)key.data[i]) ? (char)tolower((uint8_t)key.data[i]) : '_';
	if (tag_list_has_failed(list))
		return false;
	uint32_t previous_count = blob_set_get_count(&list->seen_keys);
	return blob_intern(&list->seen_keys, (text_t){ folded, size }) == previous_count;
}

void tag_list_reserve_key(struct tag_list *list, text_t key)
{
	record_key(list, key);
}

void tag_list_add(struct tag_list *list, text_t key, text_t value)
{
	if (!key.size || !isalpha((uint8_t)key.data[0]) || !value.size || !record_key(list, key))
		return;
	if (list->count == list->max_count) {
		buffer_printf(&list->omitted_keys, "%s%.*s", list->omitted_keys.size ? ", " : "",
			      TEXT_ARGS(key));
		return;
	}
	buffer_puts(&list->text, list->count++ ? "," : "");
	append_tag_text(&list->text, key, list->key_characters);
	buffer_append(&list->text, &list->assignment, 1);
	append_tag_text(&list->text, value, "_-./:@+");
}

void tag_list_init(struct tag_list *list, const char *tenant)
{
	list->text.failed = !blob_set_reset(&list->seen_keys);
	tag_list_add(list, TEXT(ATTRIBUTE_TENANT), text_from_string(tenant));
}

void tag_list_add_attribute(struct tag_list *list, const char *key,
			    const struct stackpipe_profile *profile, const char *attribute)
{
	char digits[NUMBER_TEXT_SIZE];
	const struct stackpipe_label *label =
		find_label(profile, profile->metadata->resource, text_from_string(attribute));
	if (label)
		tag_list_add(list, text_from_string(key),
			     label_format_value(profile, label, digits));
}

void tag_list_add_resource(struct tag_list *list, const struct stackpipe_profile *profile)
{
	FOR_EACH_LABEL(label, profile, profile->metadata->resource) {
		char digits[NUMBER_TEXT_SIZE];
		tag_list_add(list, profile_get_text(profile, label->key),
			     label_format_value(profile, label, digits));
	}
}

bool tag_list_has_failed(const struct tag_list *list)
{
	return list->text.failed || list->omitted_keys.failed ||
	       blob_set_has_failed(&list->seen_keys);
}

void tag_list_free(struct tag_list *list)
{
	buffer_free(&list->text);
	buffer_free(&list->omitted_keys);
	blob_set_free(&list->seen_keys);
}

text_t get_resource_text(const struct stackpipe_profile *profile, const char *key,
			 const char *fallback)
{
	const struct stackpipe_label *label =
		find_label(profile, profile->metadata->resource, text_from_string(key));
	return label && label->text ? profile_get_text(profile, label->text)
				    : text_from_string(fallback);
}
