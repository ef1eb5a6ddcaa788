/*
 * The normalizer, the encoders and the rings between them. The rings outlive the workers, so any
 * worker can be restarted. The owner decides what to send, and how to handle a worker's exit.
 */
#pragma once

#include "encoders/worker.h"
#include "normalizer/worker.h"
#include "supervisor/outputs.h"
#include "supervisor/worker.h"

/* Requests that may wait in the normalizer's socket. This many never block the supervisor. */
#define MAX_QUEUED_JOBS 8

/* Where the encoders write, and how the pipeline is sized for that. */
struct pipeline_sink {
	const struct encoder_sink *encoder_sink;
	uint64_t ring_capacity, plugin_ring_capacity;
	bool skips_lagging_plugins;
	bool shares_spool_encoders; /* one process serves all spools that have the same encoding */
};

/* Writes under `store_directory` and in the spools. */
extern const struct pipeline_sink pipeline_store_sink;

/* Writes to the descriptors that pipeline_send_file() provides. */
extern const struct pipeline_sink pipeline_named_file_sink;

enum stage_kind {
	STAGE_NORMALIZER,
	STAGE_BUILT_IN_ENCODER,
	STAGE_PLUGIN_ENCODER,
};

struct stage {
	enum stage_kind kind;
	char name[ENCODER_NAME_SIZE];		 /* such as "pprof" */
	char description[2 * ENCODER_NAME_SIZE]; /* such as "the pprof encoder" */
	struct worker worker;
	struct pipeline *pipeline;
	uint64_t restart_count; /* maintained by the owner */

	/* Of an encoder. */
	encoder_target_vector targets;
	bool writes_spools;
	int ring;
	int notify_fds[2]; /* the normalizer's end, then the encoder's */
};

struct pipeline_events {
	void (*job_done)(struct pipeline *pipeline, const struct job_report *report);
	void (*output_done)(struct pipeline *pipeline, uint32_t output,
			    const struct output_report *report);
	/* The worker has been reaped, and `status` is from waitpid(). */
	void (*worker_died)(struct pipeline *pipeline, struct stage *stage, int status);
};

struct pipeline {
	/* Set by the owner. */
	struct loop *loop;
	const struct pipeline_events *events;
	const struct pipeline_sink *sink;
	const struct outputs *outputs;
	struct stackpipe_options options;
	const char *sample_type;	/* may be nullptr */
	adjust_options_fn *adjust;	/* receives the pipeline; may be nullptr */
	int store_directory;		/* for pipeline_store_sink */
	uint64_t memory_limit;		/* of each worker, or 0 */
	uint64_t input_size;		/* of a batch's files, or 0 */
	struct selection selections[2]; /* by `is_new_side` of a request */
	void *owner;
	uint32_t index; /* among the owner's pipelines; numbers the process names unless it is 0 */

	struct stage normalizer;
	VECTOR(struct stage) encoders;
	u32_vector encoder_of_output;
	uint32_t queued;   /* requests that the normalizer has not reported on */
	int profile_memfd; /* during `job_done`, if the request had `returns_memfd` */
};

/* Copies what the owner sets, except `owner` and `index`. */
void pipeline_copy_settings(struct pipeline *pipeline, const struct pipeline *source);

/* Creates the rings and starts every worker. Call pipeline_stop() even after a failure. */
[[nodiscard]] int pipeline_start(struct pipeline *pipeline);
void pipeline_stop(struct pipeline *pipeline);

/* Does nothing if the stage's worker is running. */
[[nodiscard]] int stage_start(struct stage *stage);

/* Whether an encoder's ring has data that the encoder has not read. */
bool stage_has_unread_input(const struct stage *stage);

/* Adds the encoders of any new outputs, starts the built-in ones, and then the normalizer. */
[[nodiscard]] int pipeline_start_built_ins(struct pipeline *pipeline);

/* Kills the normalizer and the built-in encoders, and empties the rings between them. */
void pipeline_kill_built_ins(struct pipeline *pipeline);

/* Call after pipeline_kill_built_ins() if the spools, which end the outputs, have changed. */
void pipeline_remove_spool_encoders(struct pipeline *pipeline);

static inline struct stage *pipeline_get_encoder(const struct pipeline *pipeline, uint32_t output)
{
	return &pipeline->encoders.items[pipeline->encoder_of_output.items[output]];
}

/* For a pipeline with at most MAX_OUTPUTS outputs. */
struct output_list pipeline_list_outputs(const struct pipeline *pipeline);

/* `fd` is the memfd that the request needs, or -1. The loop reports a dead normalizer. */
void pipeline_send(struct pipeline *pipeline, const struct job_request *request, int fd);

/* Passes the encoder of `output` the file for the profile `serial`. `fd` stays the caller's. */
[[nodiscard]] int pipeline_send_file(struct pipeline *pipeline, uint32_t output, uint64_t serial,
				     int fd);
