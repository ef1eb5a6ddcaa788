/* The sampled processes and threads, and their executable mappings, as the records describe them.
 */
#pragma once

#include "producer/client/identity.h"
#include "producer/perf/records.h"
#include "symbolizer/binary.h"

struct task_name {
	char text[16];
};

/* Shared by the mappings that a fork or a split copies. */
struct mapped_file {
	uint32_t reference_count;
	uint64_t inode;
	int64_t mapped_nanos; /* since the epoch */
	char path[];
};

struct mapping {
	uint64_t start, end, offset;
	struct mapped_file *file; /* nullptr for anonymous memory, which holds JIT code */
	struct binary *binary;	  /* nullptr until it is opened */
};

/* One program image with one set of credentials. An exec or a change of user replaces it. */
struct process {
	LIST_ENTRY(process) in_bucket;
	TAILQ_ENTRY(process) in_table;
	uint32_t reference_count;
	uint32_t pid, parent_pid; /* the parent is 0 if it is unknown */
	struct task_name name;
	int64_t start_nanos, exit_nanos; /* since the epoch; 0 if unknown or still running */

	VECTOR(struct mapping) mappings; /* sorted, with no overlap */
	bool has_all_mappings;
	uint32_t cache_tag; /* the caller's; set to 0 whenever an address may change its meaning */
	enum stackpipe_frame_type runtime; /* of its JIT code */
	uint32_t runtime_mask;		   /* a bit for each runtime that the pid has had */
	struct binary *perf_map;
	int64_t perf_map_checked_nanos;

	/* Set by the `inspect` operation. */
	int64_t inspected_nanos;
	struct file_access *access;
	uint32_t uid, namespace_pid;
	char container_id[65];
	struct identity identity;

	uint32_t user_id; /* for the caller's use; starts as 0 */
};

struct thread {
	LIST_ENTRY(thread) in_bucket;
	uint32_t tid;
	struct task_name name;
};

struct process_table;

/* Where the facts that records lack come from: /proc, or a perf.data file. */
struct process_source {
	/* Called before each use of `process`. Returns it, or the process that replaces it. */
	struct process *(*inspect)(struct process_table *table, struct process *process,
				   int64_t time);
	struct binary *(*open_binary)(struct process_table *table, const struct process *process,
				      const struct mapping *mapping);
	struct task_name (*get_thread_name)(const struct process *process, uint32_t tid);
};

static constexpr size_t TASK_BUCKET_COUNT = 4096;

struct process_table {
	const struct process_source *source;
	LIST_HEAD(, process) processes[TASK_BUCKET_COUNT];
	LIST_HEAD(, thread) threads[TASK_BUCKET_COUNT];
	TAILQ_HEAD(process_queue, process) running, exited; /* the latter in order of exit */
	struct binary_set binaries;
	struct file_access_list accesses;
	struct binary *vdso;
};

/* `table` starts zeroed. */
void process_table_init(struct process_table *table, const struct process_source *source);
void process_table_free(struct process_table *table);

/* The table owns the result. Getting creates the process, and returns nullptr without memory. */
struct process *process_table_find(const struct process_table *table, uint32_t pid);
struct process *process_table_get(struct process_table *table, uint32_t pid);

/* Adds the process `pid` with a copy of the mappings of `original`, which may be nullptr. */
struct process *process_table_replace(struct process_table *table, uint32_t pid,
				      const struct process *original);
void process_table_remove(struct process_table *table, struct process *process);

/* The process stays in the table, as it can be sampled while it exits or has other threads. */
void process_table_mark_exited(struct process_table *table, struct process *process, int64_t time);

/* Forgets the threads' names, which the source then supplies again. */
void process_table_clear_threads(struct process_table *table);
struct task_name process_table_get_thread_name(struct process_table *table,
					       const struct process *process, uint32_t tid);

/* Applies an MMAP, MMAP2, COMM, FORK or EXIT record. Returns the process that it changed, if any.
 */
struct process *process_table_apply(struct process_table *table, const struct perf_record *record,
				    int64_t time);

/* Replaces whatever `mapping` overlaps. Its `file` and `binary` are set here. */
void process_add_mapping(struct process *process, struct mapping mapping, text_t path,
			 uint64_t inode, int64_t time);
void process_clear_mappings(struct process *process);
struct mapping *process_find_mapping(const struct process *process, uint64_t address);

/* Opens the binary unless it is open. Returns nullptr if memory ran out. */
struct binary *process_open_mapping(struct process_table *table, struct process *process,
				    struct mapping *mapping);

void process_release(struct process *process);
struct task_name task_name_from_text(text_t text);
