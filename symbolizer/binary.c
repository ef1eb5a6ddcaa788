#include "symbolizer/binary.h"

#include <stdlib.h>

#include "symbolizer/debug_files.h"

static constexpr size_t MAX_LOADED_TABLE_SIZE = 24 * MIB;
static constexpr size_t MAX_CACHED_FRAME_SIZE = 24 * MIB;
static constexpr uint64_t SEGMENT_ALIGNMENT = 4 * KIB;

struct file_identity file_get_identity(int fd)
{
	struct stat status;
	if (fd < 0 || fstat(fd, &status))
		return (struct file_identity){};
	return (struct file_identity){ status.st_dev, status.st_ino, (uint64_t)status.st_size,
				       timespec_to_nanos(status.st_mtim) };
}

static void frame_cache_free(struct frame_cache *cache)
{
	row_set_free(&cache->keys);
	vector_free(&cache->frames);
	blob_set_free(&cache->rules);
	blob_set_free(&cache->strings);
	vector_free(&cache->lines);
}

/* Frame 0 stands for any frame that could not be allocated, and is never resolved. */
static bool frame_cache_init(struct frame_cache *cache)
{
	*cache = (struct frame_cache){ .resolved_count = 1 };
	if (row_set_reset(&cache->keys, sizeof(struct frame_key)) &&
	    vector_push(&cache->frames, { .method = UNWIND_FRAME_POINTER }) &&
	    blob_set_reset(&cache->rules) && blob_set_reset(&cache->strings))
		return true;
	frame_cache_free(cache);
	return false;
}

static struct binary_list *get_bucket(struct binary_set *set, const char *path)
{
	return &set->buckets[hash_bytes(path, strlen(path)) % ARRAY_SIZE(set->buckets)];
}

struct binary *binary_create(struct binary_set *set, enum binary_kind kind, const char *path,
			     struct file_access *access)
{
	struct binary *binary = calloc(1, sizeof(*binary) + strlen(path) + 1);
	if (!binary || !frame_cache_init(&binary->cache)) {
		free(binary);
		return nullptr;
	}
	binary->kind = kind;
	binary->access = file_access_retain(access);
	binary->files = (struct elf_files){ -1, -1, -1 };
	memcpy(binary->path, path, strlen(path) + 1);
	LIST_INSERT_HEAD(get_bucket(set, path), binary, link);
	set->count++;
	return binary_retain(binary);
}

struct binary *binary_open_elf(struct binary_set *set, int fd, const char *path,
			       struct file_access *access)
{
	struct file_identity identity = file_get_identity(fd);
	struct binary *binary;
	LIST_FOREACH(binary, get_bucket(set, path), link) {
		if (binary->kind == BINARY_ELF && binary->access == access &&
		    memcmp(&binary->identity, &identity, sizeof(identity)) == 0 &&
		    strcmp(binary->path, path) == 0)
			break;
	}
	if (binary || !(binary = binary_create(set, BINARY_ELF, path, access))) {
		close_fd(&fd);
		return binary_retain(binary);
	}
	binary->identity = identity;
	binary->files.binary = fd;
	return binary;
}

struct binary *binary_retain(struct binary *binary)
{
	if (binary)
		binary->reference_count++;
	return binary;
}

void binary_release(struct binary *binary)
{
	if (binary)
		binary->reference_count--;
}

static void unload_tables(struct binary_set *set, struct binary *binary)
{
	dwarf_cfi_end(binary->cfi);
	elf_end(binary->elf);
	set->table_size -= binary->table_size;
	binary->cfi = nullptr;
	binary->elf = nullptr;
	binary->table_size = 0;
}

static bool load_tables(struct binary_set *set, struct binary *binary)
{
	if (binary->elf || binary->files.binary < 0)
		return binary->elf;
	struct binary *other;
	if (set->table_size > MAX_LOADED_TABLE_SIZE) {
		FOR_EACH_BINARY(other, set)
		unload_tables(set, other);
	}
	size_t size;
	binary->elf = elf_open_copied(binary->files.binary, &size);
	if (!binary->elf) {
		close_fd(&binary->files.binary);
		return false;
	}
	binary->cfi = dwarf_getcfi_elf(binary->elf);
	binary->go = go_table_load(binary->elf, false);
	set->table_size += binary->table_size = size;
	return true;
}

void binary_read_headers(struct binary_set *set, struct binary *binary)
{
	if (binary->has_headers || binary->kind != BINARY_ELF)
		return;
	binary->has_headers = true;
	if (!load_tables(set, binary))
		return;
	binary->build_id = elf_get_build_id(binary->elf);
	GElf_Phdr header;
	for (int i = 0; gelf_getphdr(binary->elf, i, &header); i++) {
		uint64_t padding = header.p_offset % SEGMENT_ALIGNMENT;
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			vector_push(&binary->segments,
				    { header.p_offset - padding, header.p_vaddr - padding,
				      header.p_filesz + padding });
	}
	debug_files_open(&binary->files, binary->elf, binary->path, binary->access);
}

uint32_t binary_intern_frame(struct binary *binary, struct frame_key key)
{
	binary->is_recently_used = true;
	uint32_t id = ROW_INTERN(&binary->cache.keys, &key);
	while (unlikely(id >= vector_get_count(&binary->cache.frames))) {
		if (!vector_push(&binary->cache.frames, {}))
			return 0;
	}
	return id;
}

const struct segment *binary_find_segment(const struct binary *binary, uint64_t offset)
{
	VECTOR_FOR_EACH(segment, &binary->segments) {
		if (offset - segment->offset < segment->size)
			return segment;
	}
	return nullptr;
}

static void compile_rule(struct binary_set *set, struct binary *binary, uint32_t id)
{
	struct frame *frame = &binary->cache.frames.items[id];
	uint64_t offset = binary_get_frame_key(binary, id).address;
	const struct segment *segment = binary_find_segment(binary, offset);
	frame->method = UNWIND_FRAME_POINTER;
	if (!segment || !load_tables(set, binary))
		return;
	struct buffer program = {};
	frame->method = unwind_compile_rule(binary->cfi, &binary->go,
					    offset - segment->offset + segment->address, &program);
	frame->rule = blob_intern(&binary->cache.rules, buffer_get_text(&program));
	buffer_free(&program);
}

struct unwind_rule binary_get_rule(struct binary_set *set, struct binary *binary, uint32_t id)
{
	const struct frame *frame = &binary->cache.frames.items[id];
	if (unlikely(frame->method == UNWIND_NOT_COMPILED))
		compile_rule(set, binary, id);
	return (struct unwind_rule){ frame->method,
				     blob_set_get(&binary->cache.rules, frame->rule) };
}

static void destroy_binary(struct binary_set *set, struct binary *binary)
{
	LIST_REMOVE(binary, link);
	set->count--;
	frame_cache_free(&binary->cache);
	vector_free(&binary->segments);
	close_fd(&binary->files.binary);
	close_fd(&binary->files.debug);
	close_fd(&binary->files.supplement);
	file_access_release(binary->access);
	free(binary);
}

static size_t get_cached_size(const struct binary *binary)
{
	/* The index has at least two slots for each frame, so it is about as large as the keys. */
	return 2 * binary->cache.keys.rows.size + binary->cache.frames.bytes.size +
	       binary->cache.lines.bytes.size + binary->cache.strings.bytes.size;
}

/* Keeps the frames if their replacement cannot be allocated. */
static void discard_frames(struct binary *binary)
{
	struct frame_cache empty;
	if (!frame_cache_init(&empty))
		return;
	frame_cache_free(&binary->cache);
	binary->cache = empty;
}

void binary_set_sweep(struct binary_set *set)
{
	size_t cached_size = 0;
	for (size_t i = 0; i < ARRAY_SIZE(set->buckets); i++) {
		for (struct binary *binary = LIST_FIRST(&set->buckets[i]), *next; binary;
		     binary = next) {
			next = LIST_NEXT(binary, link);
			unload_tables(set, binary);
			bool is_reusable = binary->is_recently_used && binary->kind == BINARY_ELF;
			binary->is_recently_used = false;
			if (!binary->reference_count && !is_reusable)
				destroy_binary(set, binary);
			else if (cached_size + get_cached_size(binary) <= MAX_CACHED_FRAME_SIZE)
				cached_size += get_cached_size(binary);
			else
				discard_frames(binary);
		}
	}
}
