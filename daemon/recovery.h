/*
 * Replaces a built-in worker that exits, stops or blocks. The normalizer and the built-in encoders
 * of one pipeline restart together, and its jobs are replayed from the producers' rings.
 */
#pragma once

#include "daemon/dispatcher.h"

/* For any stage, including a plug-in. `status` is from waitpid(). */
void recovery_handle_worker_exit(struct dispatcher *dispatcher, struct stage *stage, int status,
				 int64_t now);

/* Kills stalled workers, and restarts those that are due. */
void recovery_run_timers(struct dispatcher *dispatcher, int64_t now);

/* Returns when recovery_run_timers() is next due, or 0. */
int64_t recovery_get_deadline(const struct dispatcher *dispatcher);
