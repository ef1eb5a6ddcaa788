/* Comma-separated tag lists, in which Pyroscope and Datadog receive resource attributes. */
#pragma once

#include <stackpipe/profile.h>

#include "base/intern.h"

struct tag_list {
	/* Set by the caller before tag_list_init(). */
	char assignment;	    /* between a key and its value */
	const char *key_characters; /* allowed in a key besides letters and digits */
	uint32_t max_count;

	struct buffer text;
	uint32_t count;
	struct buffer omitted_keys; /* those past `max_count`, separated by ", " */
	struct blob_set seen_keys;
};

/* Starts the list with the tenant's tag, unless `tenant` is empty. */
void tag_list_init(struct tag_list *list, const char *tenant);

/* Ignores an empty value, an invalid key and a key that the list has seen. */
void tag_list_add(struct tag_list *list, text_t key, text_t value);

/* Adds the resource attribute `attribute` under `key`, if `profile` has it. */
void tag_list_add_attribute(struct tag_list *list, const char *key,
			    const struct stackpipe_profile *profile, const char *attribute);

void tag_list_add_resource(struct tag_list *list, const struct stackpipe_profile *profile);

/* Makes later additions of `key` have no effect. */
void tag_list_reserve_key(struct tag_list *list, text_t key);

bool tag_list_has_failed(const struct tag_list *list);
void tag_list_free(struct tag_list *list);

/*
 * Appends `text`, truncated to a tag's size, with '_' in place of each character that is not a
 * letter, a digit or in `allowed`. Neither receiver has escapes.
 */
void append_tag_text(struct buffer *out, text_t text, const char *allowed);

/* Returns the value of the resource attribute `key`, or `fallback`. */
text_t get_resource_text(const struct stackpipe_profile *profile, const char *key,
			 const char *fallback);
