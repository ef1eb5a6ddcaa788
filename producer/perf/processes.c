#include "producer/perf/processes.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>

static constexpr uint32_t MAX_MAPPING_COUNT = 65536; /* the kernel's default limit */

struct task_name task_name_from_text(text_t text)
{
	struct task_name name = {};
	memcpy(name.text, text.data, MIN(text.size, sizeof(name.text) - 1));
	return name;
}

static struct mapping retain_mapping(struct mapping mapping)
{
	if (mapping.file)
		mapping.file->reference_count++;
	binary_retain(mapping.binary);
	return mapping;
}

static void release_mapping(const struct mapping *mapping)
{
	if (mapping->file && !--mapping->file->reference_count)
		free(mapping->file);
	binary_release(mapping->binary);
}

void process_clear_mappings(struct process *process)
{
	VECTOR_FOR_EACH(mapping, &process->mappings)
		release_mapping(mapping);
	vector_free(&process->mappings);
	process->cache_tag = 0;
}

/* Returns the index of the first mapping that ends after `address`. */
static uint32_t find_mapping_index(const struct process *process, uint64_t address)
{
	uint32_t low = 0, high = vector_get_count(&process->mappings);
	while (low < high) {
		uint32_t middle = (low + high) / 2;
		if (process->mappings.items[middle].end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct mapping *process_find_mapping(const struct process *process, uint64_t address)
{
	uint32_t index = find_mapping_index(process, address);
	return index < vector_get_count(&process->mappings) &&
			       process->mappings.items[index].start <= address
		       ? &process->mappings.items[index]
		       : nullptr;
}

static void detect_runtime(struct process *process, const char *path)
{
	text_t name = text_from_string(basename(path));
	if (TEXT_IS(name, "node") || TEXT_IS(name, "nodejs") ||
	    text_starts_with(name, TEXT("libnode.so")))
		process->runtime = STACKPIPE_FRAME_V8JS;
	else if (TEXT_IS(name, "libjvm.so"))
		process->runtime = STACKPIPE_FRAME_JVM;
	else if (text_starts_with(name, TEXT("python3")) ||
		 text_starts_with(name, TEXT("libpython3")) || TEXT_IS(name, "python"))
		process->runtime = process->runtime ? process->runtime : STACKPIPE_FRAME_CPYTHON;
	process->runtime_mask |= 1u << process->runtime;
}

static struct mapped_file *create_mapped_file(text_t path, uint64_t inode, int64_t time)
{
	if (text_ends_with(path, TEXT(" (deleted)")))
		path.size -= strlen(" (deleted)");
	bool is_file = text_starts_with(path, TEXT("/")) && !text_starts_with(path, TEXT("//")) &&
		       !TEXT_IS(path, "/dev/zero") && !TEXT_IS(path, "/anon_hugepage");
	struct mapped_file *file = is_file || TEXT_IS(path, "[vdso]")
					   ? malloc(sizeof(*file) + path.size + 1)
					   : nullptr;
	if (file) {
		*file = (struct mapped_file){ 1, inode, time };
		*(char *)mempcpy(file->path, path.data, path.size) = '\0';
	}
	return file;
}

void process_add_mapping(struct process *process, struct mapping mapping, text_t path,
			 uint64_t inode, int64_t time)
{
	uint32_t count = vector_get_count(&process->mappings);
	uint32_t first = find_mapping_index(process, mapping.start), end = first;
	if (mapping.start >= mapping.end || count >= MAX_MAPPING_COUNT ||
	    !vector_extend(&process->mappings, 2))
		return;
	struct mapping *all = process->mappings.items, parts[3], *part = parts;
	while (end < count && all[end].start < mapping.end)
		end++;

	process->cache_tag = 0;
	mapping.file = create_mapped_file(path, inode, time);
	if (mapping.file)
		detect_runtime(process, mapping.file->path);
	if (first < end && all[first].start < mapping.start) {
		*part = retain_mapping(all[first]);
		part++->end = mapping.start;
	}
	*part++ = mapping;
	if (first < end && all[end - 1].end > mapping.end) {
		*part = retain_mapping(all[end - 1]);
		part->offset += mapping.end - part->start;
		part++->start = mapping.end;
	}
	for (uint32_t i = first; i < end; i++)
		release_mapping(&all[i]);
	size_t part_count = (size_t)(part - parts);
	memmove(all + first + part_count, all + end, (count - end) * sizeof(*all));
	memcpy(all + first, parts, part_count * sizeof(*all));
	vector_truncate(&process->mappings, first + part_count + count - end);
}

/* Every 64-bit process has the same vDSO as this one. Its section headers come last. */
static struct binary *open_vdso(struct process_table *table)
{
	const Elf64_Ehdr *image =
		(const void *)getauxval(AT_SYSINFO_EHDR); // NOLINT(*-no-int-to-ptr)
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	if (!image || write_all(fd, image, image->e_shoff + image->e_shnum * sizeof(Elf64_Shdr)))
		close_fd(&fd);
	return binary_open_elf(&table->binaries, fd, "[vdso]", nullptr);
}

struct binary *process_open_mapping(struct process_table *table, struct process *process,
				    struct mapping *mapping)
{
	if (!mapping->file && !process->perf_map) {
		char path[32];
		snprintf(path, sizeof(path), "/tmp/perf-%u.map", process->namespace_pid);
		process->perf_map =
			binary_create(&table->binaries, BINARY_PERF_MAP, path, process->access);
		/* File times come from a coarser clock than the start time. */
		if (process->perf_map)
			process->perf_map->identity.modified_nanos =
				process->start_nanos - SECOND / 10;
	}
	if (!mapping->file)
		return process->perf_map;
	if (!mapping->binary && *mapping->file->path == '[')
		mapping->binary =
			binary_retain(table->vdso ? table->vdso : (table->vdso = open_vdso(table)));
	else if (!mapping->binary)
		mapping->binary = table->source->open_binary(table, process, mapping);
	return mapping->binary;
}

void process_release(struct process *process)
{
	if (--process->reference_count)
		return;
	identity_free(&process->identity);
	free(process);
}

void process_table_remove(struct process_table *table, struct process *process)
{
	LIST_REMOVE(process, in_bucket);
	TAILQ_REMOVE(process->exit_nanos ? &table->exited : &table->running, process, in_table);
	process_clear_mappings(process);
	binary_release(process->perf_map);
	file_access_release(process->access);
	process_release(process);
}

struct process *process_table_find(const struct process_table *table, uint32_t pid)
{
	struct process *process;
	LIST_FOREACH(process, &table->processes[pid % TASK_BUCKET_COUNT], in_bucket) {
		if (process->pid == pid)
			break;
	}
	return process;
}

struct process *process_table_replace(struct process_table *table, uint32_t pid,
				      const struct process *original)
{
	struct process *process = calloc(1, sizeof(*process)),
		       *old = process_table_find(table, pid);
	if (!process)
		return nullptr;
	process->reference_count = 1;
	process->identity.relay = true;
	process->pid = process->namespace_pid = pid;
	if (original) {
		process->name = original->name;
		process->parent_pid = original->parent_pid;
		process->start_nanos = original->start_nanos;
		process->runtime = original->runtime;
		process->runtime_mask = original->runtime_mask;
		process->has_all_mappings = original->has_all_mappings;
		uint32_t count = vector_get_count(&original->mappings);
		struct mapping *copies = vector_extend(&process->mappings, count);
		for (uint32_t i = 0; copies && i < count; i++)
			copies[i] = retain_mapping(original->mappings.items[i]);
	}
	if (old)
		process_table_remove(table, old);
	LIST_INSERT_HEAD(&table->processes[pid % TASK_BUCKET_COUNT], process, in_bucket);
	TAILQ_INSERT_TAIL(&table->running, process, in_table);
	return process;
}

struct process *process_table_get(struct process_table *table, uint32_t pid)
{
	struct process *process = process_table_find(table, pid);
	return process ? process : process_table_replace(table, pid, nullptr);
}

static struct thread *find_thread(const struct process_table *table, uint32_t tid)
{
	struct thread *thread;
	LIST_FOREACH(thread, &table->threads[tid % TASK_BUCKET_COUNT], in_bucket) {
		if (thread->tid == tid)
			break;
	}
	return thread;
}

static void remove_thread(struct thread *thread)
{
	if (thread)
		LIST_REMOVE(thread, in_bucket);
	free(thread);
}

static void set_thread_name(struct process_table *table, uint32_t tid, struct task_name name)
{
	remove_thread(find_thread(table, tid));
	struct thread *thread = malloc(sizeof(*thread));
	if (!thread)
		return;
	*thread = (struct thread){ .tid = tid, .name = name };
	LIST_INSERT_HEAD(&table->threads[tid % TASK_BUCKET_COUNT], thread, in_bucket);
}

struct task_name process_table_get_thread_name(struct process_table *table,
					       const struct process *process, uint32_t tid)
{
	const struct thread *thread = find_thread(table, tid);
	if (thread)
		return thread->name;
	struct task_name name = table->source->get_thread_name(process, tid);
	set_thread_name(table, tid, name);
	return name;
}

void process_table_clear_threads(struct process_table *table)
{
	for (size_t i = 0; i < TASK_BUCKET_COUNT; i++) {
		for (struct thread *thread = LIST_FIRST(&table->threads[i]), *next; thread;
		     thread = next) {
			next = LIST_NEXT(thread, in_bucket);
			free(thread);
		}
		LIST_INIT(&table->threads[i]);
	}
}

static struct process *apply_mmap(struct process_table *table, uint32_t pid,
				  const struct perf_record *record, struct field_reader *fields,
				  int64_t time)
{
	struct mapping mapping = { .start = fields_take_u64(fields) };
	mapping.end = mapping.start + fields_take_u64(fields);
	mapping.offset = fields_take_u64(fields);
	uint64_t inode = 0;
	if (record->type == PERF_RECORD_MMAP2) {
		fields_take_u64(
			fields); /* the device, which overlayfs and btrfs report differently */
		inode = fields_take_u64(fields);
		fields_take_array(fields, 2, sizeof(uint64_t));
	}
	struct process *process = process_table_get(table, pid);
	if (process && !fields->is_truncated && !(record->misc & PERF_RECORD_MISC_MMAP_DATA))
		process_add_mapping(process, mapping, fields_peek_string(fields), inode, time);
	return process;
}

/*
 * The kernel reports an exit just before an exec that gains privileges. The new program then has no
 * parent, so that it cannot be attributed to its parent's user.
 */
static struct process *apply_exec(struct process_table *table, uint32_t pid, int64_t time)
{
	const struct process *old = process_table_find(table, pid);
	struct process kept = { .has_all_mappings = true, .start_nanos = time };
	if (old && !old->exit_nanos) {
		kept.parent_pid = old->parent_pid;
		kept.runtime_mask = old->runtime_mask;
	}
	return process_table_replace(table, pid, &kept);
}

static struct process *apply_fork(struct process_table *table, uint32_t pid, uint32_t parent_pid,
				  struct field_reader *fields, bool is_synthesized, int64_t time)
{
	uint32_t tid = fields_take_u32(fields);
	const struct thread *creator = find_thread(table, fields_take_u32(fields));
	if (creator)
		set_thread_name(table, tid, creator->name);
	else
		remove_thread(find_thread(table, tid));
	if (pid == parent_pid)
		return nullptr;
	const struct process *parent =
		is_synthesized ? nullptr : process_table_find(table, parent_pid);
	struct process *process = process_table_replace(table, pid, parent);
	if (process) {
		process->parent_pid = parent_pid;
		process->start_nanos = time;
	}
	return process;
}

void process_table_mark_exited(struct process_table *table, struct process *process, int64_t time)
{
	TAILQ_REMOVE(&table->running, process, in_table);
	TAILQ_INSERT_TAIL(&table->exited, process, in_table);
	process->exit_nanos = MAX(time, 1);
}

static struct process *apply_exit(struct process_table *table, uint32_t pid, uint32_t tid,
				  int64_t time)
{
	remove_thread(find_thread(table, tid));
	struct process *process = tid == pid ? process_table_find(table, pid) : nullptr;
	if (process && !process->exit_nanos)
		process_table_mark_exited(table, process, time);
	return process;
}

struct process *process_table_apply(struct process_table *table, const struct perf_record *record,
				    int64_t time)
{
	struct field_reader fields = { record->body };
	uint32_t pid = fields_take_u32(&fields), second_id = fields_take_u32(&fields);
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return apply_mmap(table, pid, record, &fields, time);
	case PERF_RECORD_FORK:
		return apply_fork(table, pid, second_id, &fields,
				  record->misc & PERF_RECORD_MISC_FORK_EXEC, time);
	case PERF_RECORD_EXIT:
		return apply_exit(table, pid, fields_take_u32(&fields), time);
	case PERF_RECORD_COMM:
		break;
	default:
		return nullptr;
	}
	struct task_name name = task_name_from_text(fields_peek_string(&fields));
	set_thread_name(table, second_id, name);
	bool is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
	struct process *process =
		is_exec ? apply_exec(table, pid, time) : process_table_get(table, pid);
	if (process && !*process->name.text && pid == second_id)
		process->name = name;
	return process;
}

void process_table_init(struct process_table *table, const struct process_source *source)
{
	table->source = source;
	TAILQ_INIT(&table->running);
	TAILQ_INIT(&table->exited);
}

void process_table_free(struct process_table *table)
{
	for (struct process *process;
	     (process = TAILQ_FIRST(&table->running)) || (process = TAILQ_FIRST(&table->exited));)
		process_table_remove(table, process); // NOLINT(*.Malloc): it is unlinked first
	process_table_clear_threads(table);
	binary_release(table->vdso);
	/* The first sweep keeps the binaries that were used. */
	binary_set_sweep(&table->binaries);
	binary_set_sweep(&table->binaries);
}
