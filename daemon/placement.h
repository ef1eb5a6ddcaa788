/*
 * Chooses the pipeline for a job. Jobs go to the first pipeline while they would not wait there for
 * another tenant, so its caches and its batches are used best, and the others start only under
 * load. The last pipelines are spares, which no tenant with a backlog may use. It does no I/O.
 */
#pragma once

#include "daemon/job.h"

/* A pipeline takes no further job at either limit. Costs are in bytes. */
constexpr uint64_t MAX_PIPELINE_COST = 5 * MIB;
constexpr uint32_t MAX_NORMALIZING_JOBS = 4;
/* Different tenants' jobs up to this cost share a pipeline, even if another one is idle. */
constexpr uint64_t MAX_SHARED_COST = 128 * KIB;
/* A tenant may use any spare pipeline while its jobs in flight are within both limits. */
constexpr uint64_t MAX_QUIET_COST = MIB;
constexpr uint64_t MAX_QUIET_JOBS = 4;

/* The jobs that one pipeline is running. */
struct pipeline_load {
	uint64_t cost;
	uint32_t job_count, normalizing_count;
	const struct tenant *only_tenant; /* nullptr if it has had several since it was idle */
};

struct placement {
	uint32_t pipeline_count;
	struct pipeline_load loads[MAX_PIPELINES];
};

/* Returns one of the pipelines whose bit is set in `available_mask`, or -1 if `job` must wait. */
int placement_select_pipeline(const struct placement *placement, const struct job *job,
			      uint64_t available_mask);

/* These three follow a job through the pipeline of its `pipeline_index`. */
void placement_add_job(struct placement *placement, struct job *job);
void placement_record_normalized(struct placement *placement, struct job *job);
void placement_remove_job(struct placement *placement, struct job *job);
