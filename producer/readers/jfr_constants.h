/* Converts the stacks, threads and contexts that JFR events refer to. Ids outlive their chunk. */
#pragma once

#include "producer/readers/jfr_chunk.h"

struct jfr_constants {
	struct jfr_chunk chunk;
	struct blob_set stacks; /* the writer's location ids, leaf first */
	struct row_set functions, locations, threads, label_sets;
	struct blob_set contexts; /* the keys of the entries of `reader->jfr_labels` */
	VECTOR(text_t) context_values;
	u32_vector frames;
	struct buffer text;
};

/* Call jfr_constants_free() even if this fails. */
[[nodiscard]] int jfr_constants_init(struct jfr_constants *constants, struct reader *reader);
void jfr_constants_free(struct jfr_constants *constants);

/* Returns the id in `stacks` of the event's stack trace. */
uint32_t jfr_intern_stack(struct jfr_constants *constants, const struct jfr_record *event);

/* Returns the writer's id for the event's labels. */
uint32_t jfr_intern_labels(struct jfr_constants *constants, const struct jfr_record *event);

/* Returns a text field, which is valid until the next call with `constants`. */
text_t jfr_get_text(struct jfr_constants *constants, const struct jfr_record *record,
		    enum jfr_field_id id);
