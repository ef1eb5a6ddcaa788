/* Unwinds samples and sums those with equal stacks, until they are written as profiles. */
#pragma once

#include "base/arena.h"
#include "producer/perf/processes.h"
#include "symbolizer/resolver.h"

/* The frames that belong to no binary. */
enum {
	FRAME_NONE,
	FRAME_TRUNCATED,
	FRAME_UNKNOWN,
	FIRST_BINARY_FRAME
};

struct collected_frame {
	struct binary *binary;
	uint32_t frame;
	enum stackpipe_frame_type type;
	struct unwind_rule rule; /* once a sample has needed it; the program is in `programs` */
};

/* An entry of a direct-mapped cache, from a process's address to an index in `frames`. */
struct cached_address {
	uint64_t address;
	uint32_t tag, frame;
};

struct thread_key {
	uint32_t process; /* in `processes`, from 1 */
	uint32_t tid;
	struct task_name name;
};

struct sample_key {
	uint32_t stack, thread;
	uint64_t event;
	int64_t timestamp_nanos;
};

struct sample_total {
	int64_t count, period_sum;
	bool is_truncated;
};

struct collector {
	struct process_table *table;
	struct binary *kernel;
	bool keeps_thread_ids, has_timestamps;

	VECTOR(struct collected_frame) frames;
	VECTOR(struct process *) processes;
	struct row_set stacks;	/* of indexes in `frames` */
	struct row_set threads; /* struct thread_key */
	struct row_set samples; /* struct sample_key */
	VECTOR(struct sample_total) totals;
	size_t encoded_size; /* an estimate, for a profile of all samples */

	struct arena programs;
	struct cached_address addresses[8192];
	uint32_t last_tag;
	/* From the root: the frames of the previous sample, and the stack that ends at each. */
	VECTOR(struct stackpipe_link) previous_stack;
	u32_vector stack; /* of the current sample, the leaf first */
};

/* `collector` starts zeroed but for `table` and the flags. */
[[nodiscard]] int collector_init(struct collector *collector);
void collector_free(struct collector *collector);

/* `time` is in nanoseconds since the epoch. */
void collector_add_sample(struct collector *collector, struct process *process,
			  const struct perf_sample *sample, uint32_t event, int64_t time);

/* Symbolizes the frames that are new. */
void collector_resolve_frames(struct collector *collector, struct resolver_waiter *waiter);

/* Discards the samples. Returns -ENOMEM if memory ran out since the last reset. */
[[nodiscard]] int collector_reset(struct collector *collector);
