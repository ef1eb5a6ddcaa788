/* What the daemon does with profiles: store_sink.c stores them, and merge_sink.c merges them. */
#pragma once

#include "daemon/job.h"
#include "supervisor/pipeline.h"

struct sink;

struct sink_operations {
	const struct pipeline_sink *pipeline_sink;
	/* False if a worker holds state that its restart would lose. */
	bool supports_replay;

	/* These five may be nullptr. */

	/* Called before any tenant is added, and before the pipeline starts. */
	int (*start)(struct sink *sink, struct tenant_table *tenants, struct pipeline *pipeline,
		     struct error *error);
	/* Called after the configured tenants are added. */
	void (*add_stored_tenants)(struct sink *sink, struct tenant_table *tenants);
	void (*stop)(struct sink *sink);
	/* Returns why it cannot take a profile now, or nullptr. */
	const char *(*get_unready_reason)(struct sink *sink);
	/* Does what is due, and returns the next deadline, or 0. */
	int64_t (*run_timers)(struct sink *sink, int64_t now);

	/* These three are required. */

	/* Fills the tenant's `outputs`. */
	int (*add_tenant)(struct sink *sink, struct tenant *tenant, struct error *error);
	/* Whether a tenant's next job can run now. If not, a later event must change that. */
	bool (*poll_job)(struct sink *sink, struct job *job);
	/* Sets the action and the path of `request`. May reject the job or skip its outputs. */
	void (*prepare_job)(struct sink *sink, struct job *job, struct job_request *request,
			    int64_t now);

	/* These two may be nullptr if the sink gives tenants no outputs. */

	/* Takes a built-in encoder's report. May reject the job or change the output's state. */
	void (*record_output)(struct sink *sink, struct job *job,
			      const struct output_report *report);
	void (*record_plugin_file)(struct sink *sink, struct tenant *tenant, uint64_t size);
};

/* The first member of each implementation. */
struct sink {
	const struct sink_operations *operations;
};
