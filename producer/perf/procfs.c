#include "producer/perf/procfs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "symbolizer/text_symbols.h"

static constexpr int64_t INSPECTION_INTERVAL = SECOND; /* no record reports a change of user */
static constexpr int MAX_ANCESTOR_DEPTH = 32;
static constexpr size_t MAX_PROC_FILE_SIZE = 32 * MIB;
static constexpr size_t CONTAINER_ID_SIZE = 64;

struct proc_path {
	char text[80];
};

static struct proc_path get_proc_path(uint32_t pid, const char *name)
{
	struct proc_path path;
	snprintf(path.text, sizeof(path.text), "/proc/%u/%s", pid, name);
	return path;
}

/* The result is NUL-terminated, and empty if the file cannot be read. */
static text_t read_file(struct buffer *content, const char *path)
{
	buffer_clear(content);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size;
	for (char *space; fd >= 0 && content->size < MAX_PROC_FILE_SIZE &&
			  (space = buffer_reserve(content, 16 * KIB)) &&
			  (size = read(fd, space, 16 * KIB)) > 0;)
		content->size += (size_t)size;
	close_fd(&fd);
	return buffer_get_string(content) ? buffer_get_text(content) : TEXT("");
}

static text_t read_process_file(struct procfs_table *procfs, uint32_t pid, const char *name)
{
	return read_file(&procfs->content, get_proc_path(pid, name).text);
}

long read_perf_event_paranoid(void)
{
	struct buffer content = {};
	long level = strtol(read_file(&content, "/proc/sys/kernel/perf_event_paranoid").data,
			    nullptr, 10);
	buffer_free(&content);
	return level;
}

/* Reads the numbers on the line of `status` that starts with `key`, and returns their count. */
static uint32_t parse_numbers(text_t status, const char *key, uint32_t *numbers, size_t capacity)
{
	char *cursor = strstr(status.data, key);
	uint32_t count = 0;
	for (cursor = cursor ? cursor + strlen(key) : nullptr;
	     cursor && count < capacity && strspn(cursor += strspn(cursor, " \t"), "0123456789");)
		numbers[count++] = (uint32_t)strtoul(cursor, &cursor, 10);
	return count;
}

static bool is_in_own_user_namespace(uint32_t pid)
{
	struct stat own, other;
	return !stat("/proc/self/ns/user", &own) &&
	       !stat(get_proc_path(pid, "ns/user").text, &other) && own.st_ino == other.st_ino;
}

/* Returns false if the process is gone. */
static bool read_status(struct procfs_table *procfs, struct process *process,
			struct credentials *credentials)
{
	text_t status = read_process_file(procfs, process->pid, "status");
	uint32_t uids[2], gids[2], pids[33];
	if (parse_numbers(status, "\nUid:", uids, 2) < 2 ||
	    parse_numbers(status, "\nGid:", gids, 2) < 2)
		return false;
	*credentials = (struct credentials){ .uid = uids[1], .gid = gids[1] };
	credentials->group_count = parse_numbers(status, "\nGroups:", credentials->groups,
						 ARRAY_SIZE(credentials->groups));
	const char *capabilities = strstr(status.data, "\nCapEff:");
	uint64_t mask =
		capabilities ? strtoull(capabilities + strlen("\nCapEff:"), nullptr, 16) : 0;
	if (mask && is_in_own_user_namespace(process->pid))
		credentials->capabilities = mask;
	uint32_t level_count = parse_numbers(status, "\nNSpid:", pids, ARRAY_SIZE(pids));
	if (level_count)
		process->namespace_pid = pids[level_count - 1];
	text_t name = text_cut(&status, '\n');
	text_cut(&name, '\t');
	if (!*process->name.text)
		process->name = task_name_from_text(name);
	return true;
}

/* Container runtimes name a cgroup after the container's id. The innermost one wins. */
static void read_container_id(struct procfs_table *procfs, struct process *process)
{
	for (const char *cursor = read_process_file(procfs, process->pid, "cgroup").data;
	     *cursor;) {
		size_t digit_count = strspn(cursor, "0123456789abcdef");
		if (digit_count == CONTAINER_ID_SIZE)
			memcpy(process->container_id, cursor, CONTAINER_ID_SIZE);
		cursor += MAX(digit_count, 1);
	}
}

/* Uses OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES as the process itself would. */
static void read_identity(struct procfs_table *procfs, struct process *process)
{
	const char *variables[8] = {};
	text_t environment = read_process_file(procfs, process->pid, "environ");
	for (size_t count = 0; environment.size && count < ARRAY_SIZE(variables) - 1;) {
		text_t variable = text_cut(&environment, '\0');
		if (text_starts_with(variable, TEXT("OTEL_SERVICE_NAME=")) ||
		    text_starts_with(variable, TEXT("OTEL_RESOURCE_ATTRIBUTES=")))
			variables[count++] = variable.data;
	}
	/* A name that is too long is truncated, which is better than losing the profile. */
	(void)!identity_init(&process->identity,
			     &(struct stackpipe_producer_options){ .service = procfs->service,
								   .flags = STACKPIPE_RELAY,
								   .environment = variables });
}

static void read_mappings(struct procfs_table *procfs, struct process *process)
{
	text_t maps = read_process_file(procfs, process->pid, "maps");
	if (maps.size)
		process_clear_mappings(process);
	process->has_all_mappings = maps.size;
	while (maps.size) {
		struct mapping mapping = {};
		text_t line = text_cut(&maps, '\n'), start = text_cut(&line, '-');
		if (!text_take_hex(&start, &mapping.start) || !text_take_hex(&line, &mapping.end) ||
		    !text_contains(text_cut(&line, ' '), TEXT("x")) ||
		    !text_take_hex(&line, &mapping.offset))
			continue;
		text_cut(&line, ' ');
		uint64_t inode = strtoull(text_cut(&line, ' ').data, nullptr, 10);
		process_add_mapping(process, mapping, text_trim(line), inode,
				    clock_get_nanos(CLOCK_REALTIME));
	}
}

static bool read_process(struct procfs_table *procfs, struct process *process,
			 struct credentials *credentials)
{
	if (!read_status(procfs, process, credentials))
		return false;
	process->uid = credentials->uid;
	process->access = file_access_intern(&procfs->table.accesses,
					     get_proc_path(process->pid, "root").text, credentials);
	if (!process->start_nanos)
		process->start_nanos =
			get_process_start_nanos(get_proc_path(process->pid, "stat").text);
	read_container_id(procfs, process);
	read_identity(procfs, process);
	return true;
}

/* For a process that exited before it was inspected. `credentials` are its own, if known. */
static void inherit_from_ancestor(struct procfs_table *procfs, struct process *process,
				  const struct credentials *credentials)
{
	struct process_table *table = &procfs->table;
	struct process *ancestor = process;
	for (int depth = 0; ancestor && !ancestor->access; depth++) {
		uint32_t pid = ancestor->parent_pid ? ancestor->parent_pid : procfs->ancestor_pid;
		ancestor =
			pid && depth < MAX_ANCESTOR_DEPTH ? process_table_get(table, pid) : nullptr;
		if (ancestor && !ancestor->inspected_nanos &&
		    read_process(procfs, ancestor, &(struct credentials){}))
			ancestor->inspected_nanos =
				1; /* so that its own next use checks it again */
	}
	if (!ancestor)
		return;
	char root[32];
	snprintf(root, sizeof(root), "/proc/self/fd/%d", ancestor->access->root);
	process->access = credentials ? file_access_intern(&table->accesses, root, credentials)
				      : file_access_retain(ancestor->access);
	if (!credentials) {
		process->uid = ancestor->uid;
		memcpy(process->container_id, ancestor->container_id,
		       sizeof(process->container_id));
	}
	if (process->uid == ancestor->uid) {
		buffer_clear(&process->identity.attributes);
		buffer_append_text(&process->identity.attributes,
				   buffer_get_text(&ancestor->identity.attributes));
		process->identity.handshake_request = ancestor->identity.handshake_request;
	}
}

/* A binary's names depend on the access that opened it, so they are not inherited across one. */
static void close_foreign_binaries(struct process *process)
{
	VECTOR_FOR_EACH(mapping, &process->mappings) {
		if (mapping->binary && mapping->binary->access != process->access) {
			binary_release(mapping->binary);
			mapping->binary = nullptr;
			process->cache_tag = 0;
		}
	}
}

static struct process *inspect_process(struct process_table *table, struct process *process,
				       int64_t time)
{
	struct procfs_table *procfs = container_of(table, struct procfs_table, table);
	struct credentials credentials;
	if (process->inspected_nanos && time - process->inspected_nanos < INSPECTION_INTERVAL)
		return process;
	if (process->inspected_nanos && !process->exit_nanos &&
	    read_status(procfs, process, &credentials) && credentials.uid != process->uid &&
	    !(process = process_table_replace(table, process->pid, process)))
		return nullptr;

	if (!process->inspected_nanos) {
		process->uid = geteuid(); /* of a process whose user stays unknown */
		bool is_present = read_process(procfs, process, &credentials);
		if (!process->access)
			inherit_from_ancestor(procfs, process, is_present ? &credentials : nullptr);
		close_foreign_binaries(process);
	}
	if (!process->has_all_mappings)
		read_mappings(procfs, process);
	process->inspected_nanos = time;
	return process;
}

/* Returns `fd` if it is the file that was mapped and was not written since, and else closes it. */
static int verify_file(int fd, const struct mapped_file *file)
{
	struct file_identity identity = file_get_identity(fd);
	if (identity.inode != file->inode ||
	    (identity.modified_nanos > file->mapped_nanos &&
	     identity.modified_nanos <= clock_get_nanos(CLOCK_REALTIME)))
		close_fd(&fd);
	return fd;
}

/* The links also reach deleted files, but map_files needs CAP_CHECKPOINT_RESTORE. */
static struct binary *open_binary(struct process_table *table, const struct process *process,
				  const struct mapping *mapping)
{
	const struct mapped_file *file = mapping->file;
	char name[48];
	snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
		 mapping->end);
	int fd = verify_file(file_access_open(process->access, file->path, 0), file);
	const char *const links[] = { name, "exe" };
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(links); i++)
		fd = verify_file(file_access_open_link(process->access,
						       get_proc_path(process->pid, links[i]).text),
				 file);
	return binary_open_elf(&table->binaries, fd, file->path, process->access);
}

static struct task_name get_thread_name(const struct process *process, uint32_t tid)
{
	struct buffer content = {};
	text_t text = text_trim(read_file(&content, get_proc_path(tid, "comm").text));
	struct task_name name = text.size ? task_name_from_text(text) : process->name;
	buffer_free(&content);
	return name;
}

void procfs_table_init(struct procfs_table *procfs)
{
	static const struct process_source source = { inspect_process, open_binary,
						      get_thread_name };
	process_table_init(&procfs->table, &source);
}

void procfs_table_free(struct procfs_table *procfs)
{
	process_table_free(&procfs->table);
	buffer_free(&procfs->content);
}
