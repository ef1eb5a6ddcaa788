/*
 * Supervises the plug-in encoders. No job waits for a plug-in, so this module tracks their pending
 * outputs and counts those that are lost.
 */
#pragma once

#include "daemon/sink.h"
#include "supervisor/restart_policy.h"

struct pending_output {
	uint64_t serial;
	struct tenant *tenant;
	bool is_delivered; /* the profile is in the plug-in's ring */
};

struct plugin {
	struct stage *stage;
	uint32_t output;
	uint64_t *restart_count; /* of this plug-in in all pipelines */
	struct restart_policy restart_policy;
	VECTOR(struct pending_output) pending_outputs; /* oldest first */
	int64_t started_at;			       /* on the oldest pending output */
};

struct plugin_set {
	struct sink *sink;
	const struct config *config;
	VECTOR(struct plugin) plugins;
};

/* Call after pipeline_start(), with `sink` and `config` set. `first_pipeline` counts restarts. */
[[nodiscard]] int plugins_init(struct plugin_set *set, struct pipeline *pipeline,
			       struct pipeline *first_pipeline, int64_t now);
void plugins_free(struct plugin_set *set);

/* Call when `job` is sent to the normalizer. */
void plugins_record_request(struct plugin_set *set, struct job *job);

void plugins_record_job_report(struct plugin_set *set, struct job *job,
			       const struct job_report *report, int64_t now);

/* The normalizer exited without reporting on `job`, which is about to be replayed. */
void plugins_cancel_request(struct plugin_set *set, struct job *job, int64_t now);

void plugins_record_output(struct plugin_set *set, const struct output_report *report, int64_t now);

/* After a crash, the profile that the plug-in was encoding counts as lost. */
void plugins_handle_exit(struct plugin_set *set, const struct stage *stage, bool is_crash,
			 int64_t now);

/* Kills and restarts plug-ins as due. Returns the next deadline, or 0. */
int64_t plugins_run_timers(struct plugin_set *set, int64_t now);

bool plugins_are_idle(const struct plugin_set *set);
