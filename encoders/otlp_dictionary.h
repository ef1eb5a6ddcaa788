/*
 * OTLP's dictionary. Entries are added on first use and interned by their encoded bytes, so none
 * is unused and none is repeated. After running out of memory indices are 0, and writing fails.
 */
#pragma once

#include "encoders/groups.h"
#include "encoders/otlp_values.h"
#include "encoders/wire.h"

struct dictionary {
	const struct stackpipe_profile *profile;
	struct arena *arena;
	struct blob_set mappings, locations, functions, links, attributes;
	struct blob_set strings;
	struct buffer entry; /* scratch */
	struct buffer value; /* scratch for an AnyValue */

	/* For each of the profile's ids, its index here, or 0 for "not yet". */
	uint32_t *string_indices, *mapping_indices, *function_indices, *label_indices;
	uint32_t *location_indices, *stack_indices;
	uint32_t frame_type_indices[STACKPIPE_FRAME_TYPE_COUNT];
	/* For each stack, the one that stands for all with the same locations. May be nullptr. */
	uint32_t *equal_stacks;
	u32_vector stack_order; /* the profile's id of each entry */
};

/* Adds the locations of every sample. Returns false when out of memory. */
bool dictionary_init(struct dictionary *dictionary, struct arena *arena,
		     const struct stackpipe_profile *profile);
void dictionary_free(struct dictionary *dictionary);

uint32_t dictionary_intern_string(struct dictionary *dictionary, uint32_t id);
uint32_t dictionary_intern_stack(struct dictionary *dictionary, uint32_t id);

/* An attribute whose AnyValue is in `value`, which this empties. */
uint32_t dictionary_intern_attribute(struct dictionary *dictionary, text_t key);

/* A describe_labels_fn: the link's index, then the attributes' indices. */
uint32_t dictionary_describe_labels(void *dictionary, uint32_t list, uint32_t *indices);

int dictionary_write(struct dictionary *dictionary, struct stackpipe_output *output);
