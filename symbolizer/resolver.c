#include "symbolizer/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/heap.h"
#include "symbolizer/text_symbols.h"

static constexpr rlim_t MAX_CPU_SECONDS = 30;
static constexpr unsigned TIMEOUT_SECONDS = 300;
static constexpr size_t MAX_RESULT_SIZE = 256 * MIB;

void binary_refresh_perf_map(struct binary *binary)
{
	if (binary->files.binary < 0)
		binary->files.binary = file_access_open(binary->access, binary->path, O_NOFOLLOW);
	struct stat status;
	if (binary->files.binary < 0 || fstat(binary->files.binary, &status))
		return;
	/* Anyone can create a file in /tmp, and an earlier process may have had the same pid. */
	if ((status.st_uid && status.st_uid != binary->access->credentials.uid) ||
	    timespec_to_nanos(status.st_mtim) < binary->identity.modified_nanos)
		close_fd(&binary->files.binary);
	else
		binary->identity.size = (uint64_t)status.st_size;
}

/* Returns whether it reached the end. */
static bool read_to_end(int fd, struct buffer *content, struct resolver_waiter *waiter)
{
	for (char *space;
	     content->size < MAX_RESULT_SIZE && (space = buffer_reserve(content, 64 * KIB));) {
		if (waiter)
			waiter->wait_until_readable(waiter, fd);
		ssize_t size = read(fd, space, 64 * KIB);
		if (!size || (size < 0 && errno != EINTR))
			return !size;
		content->size += (size_t)MAX(size, 0);
	}
	return false;
}

static void resolve_batch(const struct binary *binary, struct elf_files files, bool uses_dwarf,
			  struct lookup_batch *batch)
{
	if (binary->kind == BINARY_ELF) {
		elf_resolve(files, uses_dwarf, batch);
	} else if (binary->kind == BINARY_PERF_MAP) {
		size_t size = binary->identity.size;
		const char *map = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, files.binary, 0);
		if (map != MAP_FAILED)
			perf_map_resolve((text_t){ map, size }, batch);
	} else {
		struct buffer kallsyms = {};
		read_to_end(files.binary, &kallsyms, nullptr);
		kallsyms_resolve(buffer_get_text(&kallsyms), batch);
		buffer_free(&kallsyms);
	}
}

/* Moves `fds` to the descriptors from 0 on, and closes all others. */
static void keep_only_descriptors(int *fds, int count)
{
	for (int i = 0; i < count; i++)
		fds[i] = fcntl(fds[i], F_DUPFD, count);
	for (int i = 0; i < count; i++) {
		close(i);
		fds[i] = dup2(fds[i], i);
	}
	closefrom(count);
}

[[noreturn]] static void run_child(const struct binary *binary, bool uses_dwarf,
				   struct lookup_batch *batch, int output)
{
	/* The output is not descriptor 2, to which a failed assertion in a library writes. */
	int fds[] = { output, binary->files.binary, binary->files.debug, binary->files.supplement };
	if (binary->kind == BINARY_KERNEL)
		fds[1] = open(binary->path, O_RDONLY | O_CLOEXEC);
	keep_only_descriptors(fds, ARRAY_SIZE(fds));
	drop_privileges();
	/* libdw would otherwise open the files that the DWARF names. */
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){});
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS });
	struct rlimit heap = {}; /* DWARF can need more than the recorder allows itself */
	getrlimit(RLIMIT_DATA, &heap);
	setrlimit(RLIMIT_DATA, &(struct rlimit){ heap.rlim_max, heap.rlim_max });
	alarm(TIMEOUT_SECONDS);

	if (binary->kind != BINARY_PERF_MAP)
		prefer_huge_heap(256 * MIB);
	resolve_batch(binary, (struct elf_files){ fds[1], fds[2], fds[3] }, uses_dwarf, batch);
	_exit(batch->results.failed || write_all(fds[0], batch->results.data, batch->results.size));
}

/* Returns whether `batch->results` is complete. */
static bool resolve_in_child(const struct binary *binary, bool uses_dwarf,
			     struct lookup_batch *batch, struct resolver_waiter *waiter)
{
	int ends[2], status = 0;
	buffer_clear(&batch->results);
	if (pipe2(ends, O_CLOEXEC))
		return false;
	pid_t pid = fork();
	if (!pid)
		run_child(binary, uses_dwarf, batch, ends[1]);
	close_fd(&ends[1]);
	bool is_complete = read_to_end(ends[0], &batch->results, waiter);
	close_fd(&ends[0]);
	while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
		continue;
	return pid > 0 && is_complete && !status;
}

static void store_results(struct frame_cache *cache, text_t results)
{
	for (struct resolved_line line; lookup_take_line(&results, &line) &&
					line.frame >= cache->resolved_count &&
					line.frame < vector_get_count(&cache->frames);) {
		struct frame *frame = &cache->frames.items[line.frame];
		if (!vector_push(&cache->lines, { blob_intern(&cache->strings, line.name),
						  blob_intern(&cache->strings, line.system_name),
						  blob_intern(&cache->strings, line.file),
						  line.start_line, line.line }))
			return;
		frame->is_go = line.is_go;
		if (!frame->line_count++)
			frame->first_line = vector_get_count(&cache->lines) - 1;
	}
}

static void collect_lookups(const struct binary *binary, struct lookup_batch *batch)
{
	for (uint32_t id = binary->cache.resolved_count;
	     id < vector_get_count(&binary->cache.frames); id++) {
		struct frame_key key = binary_get_frame_key(binary, id);
		const struct segment *segment = binary_find_segment(binary, key.address);
		if (segment)
			key.address += segment->address - segment->offset;
		if (segment || binary->kind != BINARY_ELF)
			vector_push(&batch->lookups, { key.address, key.map_size, id });
	}
	lookup_batch_sort(batch);
}

static bool is_readable(struct binary *binary)
{
	if (binary->kind == BINARY_PERF_MAP)
		binary_refresh_perf_map(binary);
	if (binary->kind != BINARY_ELF)
		return binary->kind == BINARY_KERNEL || binary->files.binary >= 0;
	/* A file that was overwritten would give wrong names. */
	struct file_identity identity = file_get_identity(binary->files.binary);
	return memcmp(&identity, &binary->identity, sizeof(identity)) == 0;
}

void binary_resolve_frames(struct binary *binary, struct resolver_waiter *waiter)
{
	struct lookup_batch batch = {};
	collect_lookups(binary, &batch);
	if (!vector_is_empty(&batch.lookups) && is_readable(binary) &&
	    (resolve_in_child(binary, true, &batch, waiter) ||
	     (binary->kind == BINARY_ELF && resolve_in_child(binary, false, &batch, waiter))))
		store_results(&binary->cache, buffer_get_text(&batch.results));
	binary->cache.resolved_count = vector_get_count(&binary->cache.frames);
	lookup_batch_free(&batch);
}
