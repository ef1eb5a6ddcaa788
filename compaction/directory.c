/*
 * A source is unlinked only while a durable segment has an equal member, so a profile is in at
 * least one file at all times. After a crash it may be in two, and the next run removes the source.
 */
#include "compaction/directory.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/decompressor.h"
#include "compaction/segment.h"
#include "compaction/segment_file.h"
#include "compaction/transcoder.h"
#include "encoders/otlp.h"
#include "storage/directories.h"

/* Of a source after decompression. With SEGMENT_TARGET_SIZE, this bounds the memory. */
static constexpr size_t MAX_SOURCE_SIZE = 32 * MIB;

struct compactor {
	struct compaction *compaction;
	const char *path;
	int directory;
	struct source_list list;

	struct transcoder transcoder;
	struct buffer source_file, source_content;
	struct segment_builder builder;
	struct buffer segment_file;
	struct segment segment;
};

/* The sources from `start` up to `end`. */
struct source_range {
	struct source *start, *end;
};

#define FOR_EACH_SOURCE(source, range)                                                             \
	for (struct source *source = (range).start; (source) < (range).end; (source)++)

static void report_error(struct compactor *compactor, const struct error *error)
{
	struct error message = {};
	error_record_path(&message, -error->code, "", compactor->path, error->message);
	compactor->compaction->result.error_count++;
	compactor->compaction->on_error(compactor->compaction, message.message);
}

static void skip_source(struct compactor *compactor, struct source *source,
			const struct error *cause)
{
	source->state = SOURCE_SKIPPED;
	if (cause->code == -ENOENT) /* retention has removed it */
		return;
	char name[NAME_MAX + 1], message[PATH_MAX + NAME_MAX + 2 * ERROR_MESSAGE_SIZE];
	segment_member_format_name(&source->member, name);
	snprintf(message, sizeof(message), "%s/%s: not compacted: %s", compactor->path, name,
		 cause->message);
	compactor->compaction->result.skipped_files++;
	compactor->compaction->on_skip(compactor->compaction, message);
}

static int remove_source(struct compactor *compactor, struct source *source, struct error *error)
{
	char name[NAME_MAX + 1];
	segment_member_format_name(&source->member, name);
	source->state = SOURCE_REMOVED;
	if (unlinkat(compactor->directory, name, 0))
		return errno == ENOENT ? 0
				       : error_set(error, errno, "cannot remove %s: %s", name,
						   strerror(errno));
	compactor->compaction->result.removed_files++;
	compactor->compaction->result.removed_bytes += source->member.source_size;
	return 0;
}

/* Leaves the profile in the transcoder, and the decompressed file in `source_content`. */
static int decode_source(struct compactor *compactor, struct source *source, struct error *error)
{
	char name[NAME_MAX + 1];
	segment_member_format_name(&source->member, name);
	int err = read_file_at(compactor->directory, name, O_NOFOLLOW, MAX_SOURCE_SIZE,
			       &compactor->source_file);
	if (!err)
		err = decompress_all(&compactor->source_content,
				     buffer_get_text(&compactor->source_file), MAX_SOURCE_SIZE,
				     error);
	if (err == -EFBIG)
		return error_set(error, EFBIG, "the profile exceeds the limit of %zu MiB",
				 MAX_SOURCE_SIZE / MIB);
	if (err)
		return error_set(error, -err, "%s", strerror(-err));

	err = transcoder_decode(&compactor->transcoder, buffer_get_text(&compactor->source_content),
				source->member.key.time_nanos, error);
	source->fingerprint = compactor->transcoder.fingerprint;
	return err;
}

/*
 * Returns 0 if `member` of the open segment gives back the decoded `source`. A pprof file is
 * compared with what a member from an OTLP file becomes when it is converted to pprof.
 */
static int verify_member(struct compactor *compactor, const struct segment_member *member,
			 const struct source *source, struct error *error)
{
	struct transcoder *transcoder = &compactor->transcoder;
	text_t bytes;
	if (segment_extract(&compactor->segment, member, &bytes, error) ||
	    transcoder_decode(transcoder, bytes, member->key.time_nanos, error))
		return error->code;
	if (source->member.format == SOURCE_PPROF && member->format != SOURCE_PPROF &&
	    (transcoder_encode(transcoder, encode_pprof, &bytes, error) ||
	     transcoder_decode(transcoder, bytes, member->key.time_nanos, error)))
		return error->code;

	/* OTLP encodes a profile without samples as an empty file. */
	bool is_equal = source->member.source_size ? transcoder->fingerprint == source->fingerprint
						   : !transcoder->profile->sample_count;
	return is_equal ? 0
			: error_set(error, EDOM, "a segment would not give back an equal profile");
}

/* Sources that a segment already has: a second format, a replay, or what a crash left. */

static int open_durable_segment(struct compactor *compactor, const char *name,
				struct file_access *access, struct error *error)
{
	/* The process that linked the segment may have been killed before it synced the link. */
	struct stat status;
	if (fstatat(compactor->directory, name, &status, 0) || fsync(compactor->directory))
		return error_set(error, errno, "%s", strerror(errno));
	*access = file_access_from_status(&status);
	return segment_open_file(&compactor->segment, compactor->directory, name, error);
}

/* Returns the first source that is pending and has a key in `index`, or nullptr. */
static struct source *find_duplicate(const segment_index *index, struct source_range range)
{
	FOR_EACH_SOURCE(source, range)
	{
		if (source->state == SOURCE_PENDING &&
		    segment_index_find(index, &source->member.key))
			return source;
	}
	return nullptr;
}

static int remove_duplicate(struct compactor *compactor, struct source *source,
			    struct file_access segment_access, struct error *error)
{
	const struct segment_member *member =
		segment_index_find(&compactor->segment.index, &source->member.key);
	struct error cause = {};
	if (!file_access_equal(source->access, segment_access))
		error_record(&cause, EPERM,
			     "a segment has the profile, with another owner, group or mode");
	else if ((!source->member.source_size || !decode_source(compactor, source, &cause)) &&
		 !verify_member(compactor, member, source, &cause))
		return remove_source(compactor, source, error);
	skip_source(compactor, source, &cause);
	return 0;
}

static int remove_duplicates(struct compactor *compactor, const char *name, struct error *error)
{
	struct layout_time_range times;
	if (!layout_parse_time_range(name, &times))
		return 0;
	struct member_key last_key = { times.last };
	memset(last_key.id, 0xff, sizeof(last_key.id));
	struct source_range range = {
		source_list_seek(&compactor->list, &(struct member_key){ times.first }),
		source_list_seek(&compactor->list, &last_key),
	};
	segment_index *index = &compactor->segment.index;
	if (range.start >= range.end || (!segment_index_read(index, compactor->directory, name) &&
					 !find_duplicate(index, range)))
		return 0;

	struct file_access access = {};
	struct error cause = {};
	if (open_durable_segment(compactor, name, &access, &cause))
		return cause.code == -ENOENT
			       ? 0
			       : error_set(error, -cause.code, "%s: %s", name, cause.message);
	int err = 0;
	while (!err && (range.start = find_duplicate(index, range)))
		err = remove_duplicate(compactor, range.start, access, error);
	return err;
}

/* New segments */

/* Returns false if `source` was skipped after it had changed the builder. */
static bool add_source(struct compactor *compactor, struct source *source)
{
	struct error cause = {};
	int err = decode_source(compactor, source, &cause);
	text_t otlp = buffer_get_text(&compactor->source_content);
	if (!err && source->member.format != SOURCE_OTLP)
		err = transcoder_encode(&compactor->transcoder, encode_otlp_exactly, &otlp, &cause);
	source->state = SOURCE_ADDED;
	if (err || segment_builder_add(&compactor->builder, source->member, otlp, &cause))
		skip_source(compactor, source, &cause);
	return err || !cause.code;
}

/* Whether `source` must wait for the result of the same profile's file in a better format. */
static bool is_second_format(const struct compactor *compactor, const struct source *source)
{
	return source > compactor->list.sources.items && source[-1].member.source_size &&
	       !member_key_compare(&source[-1].member.key, &source->member.key) &&
	       (source[-1].state == SOURCE_PENDING || source[-1].state == SOURCE_ADDED);
}

/* Adds the sources that have `access`, and ends `range` where the segment is full. */
static bool add_sources(struct compactor *compactor, struct source_range *range,
			struct file_access access)
{
	FOR_EACH_SOURCE(source, *range)
	{
		if (source->state != SOURCE_PENDING || !file_access_equal(source->access, access) ||
		    is_second_format(compactor, source))
			continue;
		/* An empty OTLP file is no member, but is a duplicate of its pprof file's. */
		if (!source->member.source_size)
			continue;
		if (!add_source(compactor, source))
			return false;
		if (segment_builder_is_full(&compactor->builder))
			range->end = source + 1;
	}
	return true;
}

/* Skips each added source that the open segment does not give back. Returns whether none was. */
static bool verify_sources(struct compactor *compactor, struct source_range range)
{
	bool are_all_equal = true;
	const struct segment_member *member = compactor->segment.index.items;
	FOR_EACH_SOURCE(source, range)
	{
		struct error cause = {};
		if (source->state == SOURCE_ADDED &&
		    verify_member(compactor, member++, source, &cause)) {
			skip_source(compactor, source, &cause);
			are_all_equal = false;
		}
	}
	return are_all_equal;
}

/*
 * Builds and verifies a segment in `segment_file`, and builds it again without any source that
 * fails. The builder's index is empty if no source remains.
 */
static int build_segment(struct compactor *compactor, struct source_range *range,
			 struct file_access access, char name[static NAME_MAX + 1],
			 struct error *error)
{
	struct segment_builder *builder = &compactor->builder;
	for (;;) {
		FOR_EACH_SOURCE(source, *range)
		source->state = source->state == SOURCE_ADDED ? SOURCE_PENDING : source->state;
		if (segment_builder_reset(builder, error))
			return error->code;
		if (!add_sources(compactor, range, access))
			continue;
		if (vector_is_empty(&builder->index))
			return 0;
		if (segment_builder_finish(builder, &compactor->segment_file, name, error) ||
		    segment_open(&compactor->segment, buffer_get_text(&compactor->segment_file),
				 error))
			return error->code;
		if (verify_sources(compactor, *range))
			return 0;
	}
}

/* Replaces the first source of `range`, and as many others as fit, with one segment. */
static int write_segment(struct compactor *compactor, struct source_range range,
			 struct error *error)
{
	char name[NAME_MAX + 1];
	struct segment_file file = { name, .access = range.start->access };
	int err = build_segment(compactor, &range, file.access, name, error);
	if (err || vector_is_empty(&compactor->builder.index))
		return err;

	file.content = buffer_get_text(&compactor->segment_file);
	FOR_EACH_SOURCE(source, range)
	{
		if (source->state == SOURCE_ADDED)
			file.modified_nanos = MAX(file.modified_nanos, source->modified_nanos);
	}
	if (segment_file_write(&file, compactor->directory, error))
		return error->code;
	compactor->compaction->result.segments++;
	compactor->compaction->result.segment_bytes += file.content.size;

	FOR_EACH_SOURCE(source, range)
	{
		if (source->state == SOURCE_ADDED && remove_source(compactor, source, error))
			return error->code;
	}
	return remove_duplicates(compactor, name, error);
}

static int write_segments(struct compactor *compactor, struct error *error)
{
	struct source *list_end = vector_get_end(&compactor->list.sources);
	VECTOR_FOR_EACH(first, &compactor->list.sources) {
		if (first->state != SOURCE_PENDING || !first->member.source_size)
			continue;
		int64_t period = first->member.key.time_nanos / SEGMENT_PERIOD;
		struct source *end = first;
		while (end < list_end && end->member.key.time_nanos / SEGMENT_PERIOD == period)
			end++;
		if (write_segment(compactor, (struct source_range){ first, end }, error))
			return error->code;
	}
	return 0;
}

/* The lock keeps two processes from putting one source into two segments. */
static int list_locked_directory(struct compactor *compactor)
{
	const struct compaction *compaction = compactor->compaction;
	compactor->directory = open(compactor->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (compactor->directory < 0 ||
	    flock(compactor->directory, LOCK_EX | (compaction->is_daemon_tenant ? LOCK_NB : 0)))
		return errno == ENOENT || errno == EWOULDBLOCK ? 0 : -errno;
	return source_list_read(&compactor->list, compactor->directory, compaction);
}

static int compact_sources(struct compactor *compactor, struct error *error)
{
	int err = list_locked_directory(compactor);
	if (err)
		return error_set(error, -err, "%s", strerror(-err));
	if (vector_is_empty(&compactor->list.sources))
		return 0;
	VECTOR_FOR_EACH(name, &compactor->list.segment_names) {
		/* A damaged segment must not stop the compaction of other files. */
		struct error segment_error = {};
		if (remove_duplicates(compactor, *name, &segment_error))
			report_error(compactor, &segment_error);
	}
	return write_segments(compactor, error);
}

void compact_directory(struct compaction *compaction, const char *path)
{
	struct compactor compactor = { .compaction = compaction, .path = path };
	struct error error = {};
	if (compact_sources(&compactor, &error))
		report_error(&compactor, &error);

	close_fd(&compactor.directory);
	source_list_free(&compactor.list);
	transcoder_free(&compactor.transcoder);
	buffer_free(&compactor.source_file);
	buffer_free(&compactor.source_content);
	segment_builder_free(&compactor.builder);
	buffer_free(&compactor.segment_file);
	segment_free(&compactor.segment);
}
