/*
 * The messages between the supervisor and its workers, on each worker's control socket. All are
 * forks of one program, so the messages have no version.
 */
#pragma once

#include <sys/time.h>

#include "profile/tables.h"
#include "shm/handshake.h"
#include "shm/parts.h"

/* Of one profile. A pipeline can have any number of outputs. */
#define MAX_OUTPUTS 32
#define TENANT_NAME_SIZE 64

/* The outputs of one profile, as indexes into the pipeline's `struct outputs`. */
struct output_list {
	uint32_t count;
	uint32_t indexes[MAX_OUTPUTS];
};

static inline void output_list_append(struct output_list *list, uint32_t output)
{
	list->indexes[list->count++] = output;
}

static inline bool output_list_contains(const struct output_list *list, uint32_t output)
{
	for (uint32_t i = 0; i < list->count; i++) {
		if (list->indexes[i] == output)
			return true;
	}
	return false;
}

/* Tells the encoders where to write a profile. It follows the profile as one more table. */
struct output_spec {
	uint64_t serial;
	uint64_t output_limit;	  /* in bytes, before compression */
	int64_t cpu_budget_nanos; /* for each stage; 0 is unlimited */
	struct output_list outputs;
	char path[512];	   /* in the store, without the extension; unused for named files */
	uint32_t group;	   /* may read the file, unless this is NO_GROUP */
	bool is_expensive; /* so that no file waits in a batch while this one is encoded */
};

#define NO_GROUP UINT32_MAX
#define TABLE_OUTPUT_SPEC TABLE_COUNT

/*
 * SIGPROF ends the process after `nanos` more of CPU time, or at most 1% later. That margin saves
 * the system call while the timer is recent.
 */
static inline void set_cpu_budget(int64_t nanos)
{
	static int64_t current_budget, renewal_time;
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC), margin = nanos / 100;
	if (nanos == current_budget && now < renewal_time)
		return;
	current_budget = nanos;
	renewal_time = now + margin;
	nanos += MIN(margin, INT64_MAX - nanos);
	struct itimerval timer = { .it_value = { nanos / SECOND, nanos % SECOND / MICROSECOND } };
	setitimer(ITIMER_PROF, &timer, nullptr);
}

enum job_action : uint32_t {
	JOB_NORMALIZE,	 /* add a part; after the last, send the profile to the encoders */
	JOB_MERGE,	 /* the same, but add the profile to the merge */
	JOB_MERGE_MEMFD, /* merge the attached profile memfd, which ends with its profiles' ids */
	JOB_FINISH,	 /* send the merge to the encoders */
	JOB_DETACH,	 /* unmap the ring in `slot`, and close its map archive */
	JOB_ATTACH_MAPS, /* keep the attached map archive for the profiles in `slot` */
};

/* `run` merges heap profiles and those of the native sampler separately. */
enum {
	MERGE_OTHERS,
	MERGE_HEAP,
	MERGE_NATIVE,
	MERGE_COUNT
};

/* From the supervisor to the normalizer. The first for a slot has its ring's memfd attached. */
struct job_request {
	enum job_action action;
	uint32_t slot, merge;
	uint64_t position;
	struct part_header part;
	bool returns_memfd;    /* the report then has the profile's memfd attached */
	bool is_new_side;      /* of a comparison, which has a selection of its own */
	bool is_time_selected; /* by the name of the input file */
	bool allows_no_match;  /* a profile without a selected sample is still sent on */
	int64_t iterations;    /* to record in the output, or 0 */
	struct output_spec output_spec;
	char tenant[TENANT_NAME_SIZE]; /* empty in a private pipeline */
	struct handshake_request handshake_request;
};

#define MAX_SCRIPT_REPORTS 512
#define OTHER_SCRIPTS "(other scripts)"

struct script_report {
	int64_t weight;
	uint32_t verdict;
	char name[196]; /* truncated at the start */
};

/* From the normalizer, one for each request. */
struct job_report {
	uint64_t serial;
	enum job_action action; /* this and `merge` are the request's */
	uint32_t merge;
	struct error error;
	struct error selection_error; /* nothing matched; also in `error`, unless that is allowed */
	bool is_unselected;	      /* the selection left out the whole profile */
	struct output_list outputs;   /* those whose encoders received the profile */
	uint64_t node_count, sample_count;
	uint64_t recorded_sample_count; /* the total of the type that counts samples, or 0 */
	int64_t weight, idle_weight, ignored_weight;
	uint64_t stack_frames; /* in all samples together: what an encoder has to write */
	uint8_t id[STACKPIPE_ID_SIZE];
	bool is_repeat, depends_on_order, lacks_type; /* in a merge */
	uint32_t merge_notes;			      /* enum merge_note */
	char dropped_types[200];
	uint32_t script_count;
	struct script_report scripts[]; /* those past the limit are added up by verdict */
};

union job_report_space {
	struct job_report report;
	char bytes[sizeof(struct job_report) + MAX_SCRIPT_REPORTS * sizeof(struct script_report)];
};

/* From an encoder, one for each output of each profile. */
struct output_report {
	uint64_t serial;
	uint32_t output;
	struct error error;
	uint64_t size;
};
