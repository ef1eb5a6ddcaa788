/* The reader process of a private pipeline, and the supervisor's end of its ring. */
#pragma once

#include "shm/ring.h"
#include "supervisor/batch/inputs.h"
#include "supervisor/worker.h"

struct reader_process {
	struct worker worker; /* sends a `struct read_result` for each input */
	struct watch notification;
	struct ring ring;
	int ring_fd; /* until the normalizer has it */
};

/* Returns 0 or a negative errno. */
[[nodiscard]] int reader_process_start(struct reader_process *reader, struct loop *loop,
				       const struct inputs *inputs, const struct options *options,
				       void (*on_result)(struct watch *control));
/* Accepts a zeroed `reader`. */
void reader_process_stop(struct reader_process *reader);

/* Requests the inputs in [start, end). If the reader has died, the event loop reports that. */
void reader_request_range(struct reader_process *reader, uint32_t start, uint32_t end);
void reader_process_release(struct reader_process *reader, uint64_t position);
