/*
 * A large merge uses every core. Each merge worker runs its own private pipeline on a later range
 * of the inputs. Workers log nothing and may fail, in which case the main pipeline reads that
 * range.
 */
#pragma once

#include "supervisor/batch/plan.h"

static constexpr uint32_t MAX_MERGE_WORKERS = 63;

enum merge_worker_state {
	MERGE_WORKER_RUNNING,
	MERGE_WORKER_SUCCEEDED,
	MERGE_WORKER_FAILED,
};

struct merge_worker {
	struct worker worker;
	const struct batch_plan *plan;
	batch_run_fn *run_batch;
	uint32_t start, end; /* of its inputs */
	enum merge_worker_state state;
	int result; /* a memfd with its merge, or -1 */
	struct tally tally;
	struct buffer ids; /* of its profiles */
};

struct merge_workers {
	struct merge_worker items[MAX_MERGE_WORKERS];
	uint32_t count;
};

/* Starts no worker if the plan is too small to benefit. Each worker calls `run_batch`. */
void merge_workers_start(struct merge_workers *merge_workers, const struct batch_plan *plan,
			 struct loop *loop, batch_run_fn *run_batch);
void merge_workers_stop(struct merge_workers *merge_workers);

/*
 * Whether the worker's result can replace its inputs. If so, appends its profile ids to `seen_ids`.
 */
bool merge_worker_accept_result(const struct merge_worker *merge_worker, struct buffer *seen_ids);
