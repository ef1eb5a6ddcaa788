/*
 * A source of code, with a cache of what is known about each of its sampled addresses. Processes
 * share a binary only if they have the same file access, because that determines its debug files.
 */
#pragma once

#include <sys/stat.h>

#include "base/intern.h"
#include "symbolizer/elf_symbols.h"
#include "symbolizer/file_access.h"
#include "symbolizer/unwinder.h"

enum binary_kind {
	BINARY_ELF,	 /* addresses are file offsets; the file may be unreadable */
	BINARY_PERF_MAP, /* the JIT code of one process */
	BINARY_KERNEL,
};

struct frame_key {
	uint64_t address;
	uint64_t map_size; /* of a perf map, whose later lines may reuse the address */
};

struct frame {
	uint32_t rule; /* in `rules` */
	enum unwind_method method;
	bool is_go;
	uint32_t first_line, line_count;
	uint32_t user_id; /* for the caller's use; starts as 0 */
};

/* An executable PT_LOAD segment, extended down to a page boundary. */
struct segment {
	uint64_t offset, address, size;
};

/* The strings are in `strings`. */
struct frame_line {
	uint32_t name, system_name, file, start_line, line;
};

struct frame_cache {
	struct row_set keys;
	VECTOR(struct frame) frames;
	uint32_t resolved_count; /* the frames below this id have been symbolized */
	struct blob_set rules, strings;
	VECTOR(struct frame_line) lines;
};

struct file_identity {
	uint64_t device, inode, size;
	int64_t modified_nanos;
};

struct binary {
	LIST_ENTRY(binary) link;
	uint32_t reference_count;
	bool is_recently_used;

	enum binary_kind kind;
	struct file_access *access;
	struct file_identity identity;
	struct elf_files files;
	struct build_id build_id;
	VECTOR(struct segment) segments;
	bool has_headers; /* the build id, the segments and the debug files have been looked for */

	/* Loaded when a rule is not cached. */
	Elf *elf;
	Dwarf_CFI *cfi;
	struct go_table go;
	size_t table_size;

	struct frame_cache cache;
	char path[];
};

struct binary_set {
	LIST_HEAD(binary_list, binary) buckets[1024];
	uint32_t count;
	size_t table_size; /* of the loaded unwind tables */
};

#define FOR_EACH_BINARY(binary, set)                                                               \
	for (size_t bucket = 0; bucket < ARRAY_SIZE((set)->buckets); bucket++)                     \
		LIST_FOREACH(binary, &(set)->buckets[bucket], link)

/* All zeros if `fd` is not open. */
struct file_identity file_get_identity(int fd);

/*
 * Each returns a reference, or nullptr if memory ran out. binary_open_elf() takes over `fd`, which
 * is negative for a file that cannot be read, and returns the cached binary if there is one.
 */
struct binary *binary_create(struct binary_set *set, enum binary_kind kind, const char *path,
			     struct file_access *access);
struct binary *binary_open_elf(struct binary_set *set, int fd, const char *path,
			       struct file_access *access);

/* Both accept nullptr. A binary with no references stays cached until binary_set_sweep(). */
struct binary *binary_retain(struct binary *binary);
void binary_release(struct binary *binary);

/* Reads the build id and the segments, and opens the debug files, unless that is done. */
void binary_read_headers(struct binary_set *set, struct binary *binary);

/* Returns the id of the frame, which indexes `cache.frames`. */
uint32_t binary_intern_frame(struct binary *binary, struct frame_key key);

static inline struct frame_key binary_get_frame_key(const struct binary *binary, uint32_t frame)
{
	return ROW_SET_ROWS(&binary->cache.keys, struct frame_key)[frame];
}

/* Returns the segment that holds the file offset `offset`, or nullptr. */
const struct segment *binary_find_segment(const struct binary *binary, uint64_t offset);

/* Compiles the rule on first use. Its program is valid until the next call. */
struct unwind_rule binary_get_rule(struct binary_set *set, struct binary *binary, uint32_t id);

/*
 * Frees the binaries that have no reference and were not used since the last sweep, and trims the
 * caches of the others. Frame ids do not survive it.
 */
void binary_set_sweep(struct binary_set *set);
