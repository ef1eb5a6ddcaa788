/*
 * Sums the values of equal stacks while a text format is read, so that memory grows with the number
 * of distinct stacks, not with the file. Nothing is written until the end.
 *
 * Each stack belongs to a series, such as one perf event. Which sample types a series contributes
 * to is decided at the end, when the whole file is known.
 */
#pragma once

#include "producer/readers/reader_state.h"
#include "producer/readers/symbols.h"

/* 128 bits, because fractional counts are summed in billionths. */
__extension__ typedef __int128 sum_t;

/* All members but `line`, `column` and `type` are string ids. */
struct text_location {
	uint32_t name, file, line, column, binary;
	uint32_t type; /* enum stackpipe_frame_type */
};

struct stack_table {
	struct reader *reader;
	struct row_set locations; /* struct text_location */
	struct row_set stacks;	  /* chains of locations; the item of a root is in `roots` */
	struct row_set
		roots;	    /* struct stackpipe_link: a series + 1, and a label set of the writer */
	VECTOR(sum_t) sums; /* by stack */
	struct buffer name; /* scratch */
};

/* Call stack_table_free() even if this fails. */
[[nodiscard]] int stack_table_init(struct stack_table *table, struct reader *reader);

/* Records -ENOMEM in the reader's result if an allocation of the table failed. */
void stack_table_free(struct stack_table *table);

/* Interns the strings of `symbol`, and names it if it is an anonymous JavaScript function. */
struct text_location stack_table_make_location(struct stack_table *table,
					       const struct symbol *symbol);

static inline uint32_t stack_table_intern_location(struct stack_table *table,
						   const struct text_location *location)
{
	return ROW_INTERN_AT(&table->locations, name, location);
}

/* Valid until the next location is interned. */
static inline struct text_location *stack_table_get_location(const struct stack_table *table,
							     uint32_t id)
{
	return &ROW_SET_ROWS(&table->locations, struct text_location)[id];
}

/* Returns the empty stack of `series`, for samples with the writer's `labels` or with 0. */
static inline uint32_t stack_table_get_root(struct stack_table *table, uint32_t series,
					    uint32_t labels)
{
	return chain_intern(&table->stacks, 0, chain_intern(&table->roots, series + 1, labels));
}

/* Returns the stack in which `caller` calls `location`. */
ALWAYS_INLINE uint32_t stack_table_push(struct stack_table *table, uint32_t caller,
					uint32_t location)
{
	return chain_intern(&table->stacks, caller, location);
}

void stack_table_add_value(struct stack_table *table, uint32_t stack, sum_t value);

/*
 * Writes each stack's sum, divided by `divisor`, after the caller has written `type_count` sample
 * types. Bit i of `type_masks[series]` says that the series contributes to type i.
 */
void stack_table_write(struct stack_table *table, const uint32_t *type_masks, uint32_t type_count,
		       int64_t divisor);
