/* Builds and reads the content of a segment. storage/segment_index.h describes the format. */
#pragma once

#include "compaction/otlp_copy.h"
#include "storage/segment_index.h"

/* Before compression. A segment ends with the member that takes it past this size. */
constexpr size_t SEGMENT_TARGET_SIZE = 64 * MIB;

/* Both start zeroed, and reuse their memory. */
struct segment_builder {
	segment_index index;
	struct otlp_source source;
	struct otlp_destination destination;
};

struct segment {
	segment_index index;
	struct buffer message;
	struct otlp_source source;
	struct otlp_destination extracted;
};

[[nodiscard]] int segment_builder_reset(struct segment_builder *builder, struct error *error);
void segment_builder_free(struct segment_builder *builder);
bool segment_builder_is_full(const struct segment_builder *builder);

/*
 * Adds `otlp`, a message with one resource. The key of `member` is greater than all earlier ones.
 * After a failure, `builder` must be reset.
 */
[[nodiscard]] int segment_builder_add(struct segment_builder *builder, struct segment_member member,
				      text_t otlp, struct error *error);

/* Replaces the content of `file`, and writes its name. `builder` has at least one member. */
[[nodiscard]] int segment_builder_finish(struct segment_builder *builder, struct buffer *file,
					 char name[static NAME_MAX + 1], struct error *error);

/* Decompresses `file`, and keeps no pointer into it. After a failure, the index is empty. */
[[nodiscard]] int segment_open(struct segment *segment, text_t file, struct error *error);

/* The same for the file `path`, relative to `directory`. */
[[nodiscard]] int segment_open_file(struct segment *segment, int directory, const char *path,
				    struct error *error);
void segment_free(struct segment *segment);

/* Sets `*otlp` to a message with only `member` of the index. It is valid until the next call. */
[[nodiscard]] int segment_extract(struct segment *segment, const struct segment_member *member,
				  text_t *otlp, struct error *error);
