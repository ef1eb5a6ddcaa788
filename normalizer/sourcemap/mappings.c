#include "normalizer/sourcemap/mappings.h"

#include <errno.h>
#include <stdlib.h>

#include "base/base64.h"

static constexpr size_t CHECKPOINT_BYTES = 128;
static constexpr size_t MAX_CHECKPOINTS = 8 * MIB;
static constexpr size_t MAX_VLQ_DIGITS = 4096; /* zeros may pad one */
static constexpr unsigned VLQ_CONTINUATION_BIT = 32u;

/* Returns the end of a VLQ of more than one digit, or nullptr. */
static const char *read_long_vlq(const char *cursor, uint64_t *bits)
{
	*bits = 0;
	for (unsigned count = 0; count < MAX_VLQ_DIGITS; count++) {
		unsigned digit = base64_get_digit(cursor++);
		if (digit >= BASE64_INVALID_DIGIT)
			break;
		*bits |= (uint64_t)(digit % VLQ_CONTINUATION_BIT) << MIN(5 * count, 40);
		if (digit < VLQ_CONTINUATION_BIT)
			return *bits <= UINT32_MAX ? cursor : nullptr;
	}
	return nullptr;
}

/* Adds the VLQ at `*cursor` to `*field`, which must stay within 31 bits. */
ALWAYS_INLINE bool add_vlq(const char **cursor, uint32_t *field)
{
	uint64_t bits = base64_get_digit(*cursor);
	if (likely(bits < VLQ_CONTINUATION_BIT)) {
		++*cursor;
	} else if (bits < BASE64_INVALID_DIGIT &&
		   base64_get_digit(*cursor + 1) < VLQ_CONTINUATION_BIT) {
		bits = bits % VLQ_CONTINUATION_BIT +
		       (uint64_t)base64_get_digit(*cursor + 1) * VLQ_CONTINUATION_BIT;
		*cursor += 2;
	} else {
		uint64_t long_bits;
		*cursor = read_long_vlq(*cursor, &long_bits);
		if (!*cursor)
			return false;
		bits = long_bits;
	}
	uint32_t sign = -(uint32_t)(bits & 1);
	*field += ((uint32_t)(bits >> 1) ^ sign) - sign;
	return *field <= INT32_MAX;
}

/* Returns the end of the segment at `cursor`, or nullptr if it is malformed. */
ALWAYS_INLINE const char *read_segment(const char *cursor, struct segment *segment)
{
	segment->field_count = 1;
	if (!add_vlq(&cursor, &segment->column))
		return nullptr;
	if (base64_get_digit(cursor) >= BASE64_INVALID_DIGIT)
		return cursor;
	segment->field_count = 4;
	if (!add_vlq(&cursor, &segment->source) || !add_vlq(&cursor, &segment->source_line) ||
	    !add_vlq(&cursor, &segment->source_column))
		return nullptr;
	if (base64_get_digit(cursor) >= BASE64_INVALID_DIGIT)
		return cursor;
	segment->field_count = 5;
	return add_vlq(&cursor, &segment->name) && base64_get_digit(cursor) >= BASE64_INVALID_DIGIT
		       ? cursor
		       : nullptr;
}

/* Skips separators, up to `end`. Some tools write empty segments, and browsers accept them. */
ALWAYS_INLINE const char *skip_separators(const char *cursor, const char *end,
					  struct segment *segment)
{
	for (; cursor < end && (*cursor == ',' || *cursor == ';'); cursor++) {
		segment->line += *cursor == ';';
		segment->column = *cursor == ';' ? 0 : segment->column;
	}
	return cursor;
}

ALWAYS_INLINE uint64_t get_position_key(const struct segment *segment)
{
	return (uint64_t)segment->line << 32 | segment->column;
}

ALWAYS_INLINE bool is_in_range(const struct segment *segment, const struct section *section)
{
	return (segment->field_count < 4 ||
		segment->source - section->first_source < section->source_count) &&
	       (segment->field_count < 5 ||
		segment->name - section->first_name < section->name_count);
}

/* `*last` is the greatest position so far. Returns -EAGAIN if the segments are not sorted. */
static int index_section(struct mappings *mappings, struct section section, uint64_t *last)
{
	const char *text = mappings->text.data, *cursor = text + section.start,
		   *checkpoint_limit = cursor;
	const char *end = text + mappings->text.size;
	struct segment segment = { section.line, section.column, section.first_source,
				   .name = section.first_name };
	size_t stride = mappings->is_complete ? 0 : CHECKPOINT_BYTES;
	uint64_t max_position = *last;

	while (*(cursor = skip_separators(cursor, end, &segment))) {
		bool needs_checkpoint = cursor >= checkpoint_limit;
		cursor = read_segment(cursor, &segment);
		if (unlikely(!cursor || !is_in_range(&segment, &section)))
			return -EINVAL;
		if (unlikely(get_position_key(&segment) < max_position && stride))
			return -EAGAIN;
		max_position = get_position_key(&segment);
		if (likely(!needs_checkpoint))
			continue;

		struct segment checkpoint = segment;
		checkpoint.next = (uint32_t)(cursor - text);
		checkpoint_limit = cursor + stride;
		if (vector_get_count(&mappings->checkpoints) == MAX_CHECKPOINTS)
			return -E2BIG;
		if (!vector_push(&mappings->checkpoints, checkpoint))
			return -ENOMEM;
	}
	*last = max_position;
	return 0;
}

static int index_sections(struct mappings *mappings, const section_vector *sections)
{
	uint64_t last = 0;
	int err = 0;
	vector_clear(&mappings->checkpoints);
	VECTOR_FOR_EACH(section, sections)
		err = err ? err : index_section(mappings, *section, &last);
	return err;
}

static int compare_segments(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;
	if (get_position_key(a) != get_position_key(b))
		return get_position_key(a) < get_position_key(b) ? -1 : 1;
	return a->next < b->next ? -1 : 1;
}

int mappings_index(struct mappings *mappings, const section_vector *sections)
{
	int err = index_sections(mappings, sections);
	if (err != -EAGAIN)
		return err;

	mappings->is_complete = true;
	err = index_sections(mappings, sections);
	if (!err)
		qsort(mappings->checkpoints.items, vector_get_count(&mappings->checkpoints),
		      sizeof(struct segment), compare_segments);
	buffer_free(&mappings->text);
	return err;
}

/*
 * Finds the last segment before `position`, and the first at or after it. A segment that does not
 * exist has a `field_count` of 0.
 */
static void find_neighbors(const struct mappings *mappings, uint64_t position,
			   struct segment *before, struct segment *after)
{
	const struct segment *checkpoints = mappings->checkpoints.items;
	uint32_t count = vector_get_count(&mappings->checkpoints), low = 0;
	for (uint32_t high = count; low < high;) {
		uint32_t middle = (low + high) / 2;
		if (get_position_key(&checkpoints[middle]) < position)
			low = middle + 1;
		else
			high = middle;
	}
	*before = low ? checkpoints[low - 1] : (struct segment){};
	*after = low < count ? checkpoints[low] : (struct segment){};
	if (!low || mappings->is_complete)
		return;

	struct segment segment = *before;
	const char *cursor = mappings->text.data + segment.next;
	const char *checkpoint_limit =
		mappings->text.data + MIN(segment.next + CHECKPOINT_BYTES, mappings->text.size);
	while ((cursor = skip_separators(cursor, checkpoint_limit, &segment)) < checkpoint_limit &&
	       *cursor && (cursor = read_segment(cursor, &segment))) {
		if (get_position_key(&segment) >= position) {
			*after = segment;
			return;
		}
		*before = segment;
	}
}

bool mappings_find(const struct mappings *mappings, uint32_t line, uint32_t column,
		   struct segment *found)
{
	struct segment before, after;
	uint64_t position = (uint64_t)line << 32 | column;
	find_neighbors(mappings, position, &before, &after);
	*found = !column || (after.field_count && get_position_key(&after) == position) ? after
											: before;
	return found->field_count && found->line == line;
}
