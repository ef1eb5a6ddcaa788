#include "daemon/placement.h"

/* A small profile can expand to deep stacks, which is known only once it is normalized. */
static uint64_t estimate_cost(const struct job *job)
{
	return MAX(job->part.size, job->tenant->last_job_cost);
}

/* Returns how many of the pipelines, from the first, the job may use. */
static uint32_t count_usable_pipelines(const struct placement *placement, const struct job *job)
{
	const struct tenant *tenant = job->tenant;
	uint32_t count = placement->pipeline_count;
	uint32_t spare_count = MIN(count - 1, SPARE_PIPELINE_COUNT);
	if (tenant->job_count > MAX_QUIET_JOBS)
		return count - spare_count;
	if (tenant->running_cost + estimate_cost(job) <= MAX_QUIET_COST)
		return count;
	/* One large profile may use any spare but the last. */
	return count - (tenant->running_cost ? spare_count : MIN(spare_count, 1));
}

static bool is_uncontended(const struct pipeline_load *load, const struct job *job)
{
	if (!load->job_count)
		return true;
	if (load->only_tenant == job->tenant)
		return load->cost + estimate_cost(job) <= MAX_PIPELINE_COST;
	return load->cost <= MAX_SHARED_COST && estimate_cost(job) <= MAX_SHARED_COST;
}

int placement_select_pipeline(const struct placement *placement, const struct job *job,
			      uint64_t available_mask)
{
	int least_loaded = -1, count = (int)count_usable_pipelines(placement, job);
	for (int i = 0; i < count; i++) {
		const struct pipeline_load *load = &placement->loads[i];
		if (!(available_mask >> i & 1) || load->cost >= MAX_PIPELINE_COST ||
		    load->normalizing_count >= MAX_NORMALIZING_JOBS)
			continue;
		if (is_uncontended(load, job))
			return i;
		if (least_loaded < 0 || load->cost < placement->loads[least_loaded].cost)
			least_loaded = i;
	}
	return least_loaded;
}

void placement_add_job(struct placement *placement, struct job *job)
{
	struct pipeline_load *load = &placement->loads[job->pipeline_index];
	load->only_tenant =
		!load->job_count || load->only_tenant == job->tenant ? job->tenant : nullptr;
	job->placed_cost = MAX(job->cost, estimate_cost(job));
	load->cost += job->placed_cost;
	load->job_count++;
	load->normalizing_count++;
}

void placement_record_normalized(struct placement *placement, struct job *job)
{
	struct pipeline_load *load = &placement->loads[job->pipeline_index];
	load->cost += job->cost - job->placed_cost;
	load->normalizing_count--;
	job->placed_cost = job->tenant->last_job_cost = job->cost;
}

void placement_remove_job(struct placement *placement, struct job *job)
{
	struct pipeline_load *load = &placement->loads[job->pipeline_index];
	load->cost -= job->placed_cost;
	load->job_count--;
	load->normalizing_count -= job->state == JOB_NORMALIZING;
}
