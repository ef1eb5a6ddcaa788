/*
 * The names of every file and directory in the store and the spool. No other module builds or
 * parses them. docs/storage.md describes the layout.
 *
 *	STORE/TENANT/SERVICE/KIND/TIME-ID.EXTENSION
 *	STORE/TENANT/SERVICE/KIND/TIME-TIME-HASH.otlp.zst
 *	SPOOL/v1/DESTINATION/TIME-ID@TENANT@.EXTENSION
 *	SPOOL/v1/DESTINATION/.sent-TIME-ID@TENANT@.EXTENSION
 *
 * SPOOL is STORE/.spool by default. A stem is a name or a path without its extension.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

#include "base/text.h"

/* Holds any path relative to the store, and any name in a spool. */
constexpr size_t LAYOUT_PATH_SIZE = 512;
constexpr size_t LAYOUT_MAX_TENANT_LENGTH = 40;

/* In STORE and in SPOOL. */
#define LAYOUT_LOCK_FILE ".lock"
#define LAYOUT_CLOCK_FILE ".clock"
/* Starts the names of incomplete files, on a file system without O_TMPFILE. */
#define LAYOUT_STAGED_PREFIX ".stackpipe-"
/* Starts the name of the tenant of a uid that the configuration does not list. */
#define LAYOUT_UID_TENANT_PREFIX "uid-"

#define LAYOUT_SEGMENT_EXTENSION ".otlp.zst"

/* The depth of an entry below a tenant's directory. */
enum layout_level {
	LAYOUT_TENANT_LEVEL,
	LAYOUT_SERVICE_LEVEL,
	LAYOUT_KIND_LEVEL,
	LAYOUT_FILE_LEVEL,
};

struct layout_profile {
	const char *tenant, *service;
	uint32_t kind; /* enum stackpipe_kind */
	int64_t time_nanos;
	const uint8_t *id; /* STACKPIPE_ID_SIZE bytes */
};

/* The collection times of the first and the last profile in a file, in nanoseconds. */
struct layout_time_range {
	int64_t first, last;
};

/* The store */

/* Whether `name` can be a tenant's directory. */
bool layout_is_tenant_name(text_t name);
bool layout_is_kind_name(const char *name);

/* The name "uid-N". */
void layout_format_uid_tenant(char name[static LAYOUT_MAX_TENANT_LENGTH + 1], uid_t uid);
bool layout_parse_uid_tenant(const char *name, uid_t *uid);

/* Writes "STORE/TENANT". Returns 0 or -ENAMETOOLONG. */
[[nodiscard]] int layout_format_tenant_directory(char path[static PATH_MAX],
						 const char *store_directory, const char *tenant);

/* Writes "TENANT/SERVICE/". Any `service` becomes one path component that is not hidden. */
void layout_format_service_directory(char path[static LAYOUT_PATH_SIZE], const char *tenant,
				     const char *service);

/* Writes "TENANT/SERVICE/KIND/TIME-ID". */
void layout_format_profile_stem(char path[static LAYOUT_PATH_SIZE],
				const struct layout_profile *profile);

/* Replaces the KIND in a result of layout_format_profile_stem(). An empty `path` is unchanged. */
void layout_replace_kind(char path[static LAYOUT_PATH_SIZE], uint32_t kind);

/* Returns the part of `name` after TIME-ID, or nullptr if `name` does not start with TIME-ID. */
const char *layout_get_extension(const char *name);

/* Writes "TIME-ID" and `extension`. */
void layout_format_profile_name(char name[static NAME_MAX + 1], int64_t time_nanos,
				const uint8_t *id, const char *extension);

/* Returns whether `name` starts with a valid TIME-ID. `id` receives STACKPIPE_ID_SIZE bytes. */
bool layout_parse_profile_name(const char *name, int64_t *time_nanos, uint8_t *id);

/* `hash` keeps apart segments that have the same `range`. */
void layout_format_segment_name(char name[static NAME_MAX + 1], struct layout_time_range range,
				uint64_t hash);
bool layout_is_segment_name(const char *name);

/* Also true for a segment that a user has renamed. */
bool layout_has_segment_extension(const char *name);

/* Returns false unless `name` is that of a stored profile or of a segment. */
bool layout_parse_time_range(const char *name, struct layout_time_range *range);

bool layout_is_staged_name(const char *name);

/* The spool. The functions that return an int return 0 or -ENAMETOOLONG. */

/* Writes SPOOL, which is `spool_directory` unless that is nullptr. */
[[nodiscard]] int layout_format_spool_root(char path[static PATH_MAX], const char *store_directory,
					   const char *spool_directory);

/* Writes "SPOOL/v1/DESTINATION". An empty `destination_id` gives the parent of all spools. */
[[nodiscard]] int layout_format_spool_directory(char path[static PATH_MAX], const char *spool_root,
						const char *destination_id);

/* Whether `name` can be a DESTINATION, which is 16 hexadecimal digits. */
bool layout_is_destination_id(const char *name);

/* Writes "TIME-ID@TENANT@" for the result of layout_format_profile_stem(). */
void layout_format_spool_stem(char name[static LAYOUT_PATH_SIZE], const char *profile_stem);

/* Writes the stem of output number `index` of `convert` or `run`, which has no tenant. */
void layout_format_batch_spool_stem(char name[static LAYOUT_PATH_SIZE], uint32_t index);

/* Whether `name` is that of a spooled profile. If so, `tenant` points into it and may be empty. */
bool layout_parse_spool_name(const char *name, text_t *tenant);

/* Writes the name of the file that records which chunks of `spool_name` have been sent. */
void layout_format_progress_name(char name[static LAYOUT_PATH_SIZE], const char *spool_name);
