#include "storage/layout.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdckdint.h>
#include <stdio.h>

#include "base/intern.h"
#include "base/values.h"
#include "profile/tables.h"

#define SPOOL_VERSION "v1"
#define TIME_PATTERN "99999999T999999.999999999Z"

static constexpr size_t TIME_LENGTH = sizeof(TIME_PATTERN) - 1;

/* A longer service name is truncated, and a hash of the whole name keeps it distinct. */
static constexpr size_t MAX_ESCAPED_SERVICE_LENGTH = 136;

/* Returns the end of the match in `name`, or nullptr. 9 matches a digit and f a hex digit. */
static const char *match_pattern(const char *name, const char *pattern)
{
	for (; *pattern; pattern++, name++) {
		bool is_digit = *name >= '0' && *name <= '9';
		bool is_hex_digit = is_digit || (*name >= 'a' && *name <= 'f');
		if (!(*pattern == '9'	? is_digit
		      : *pattern == 'f' ? is_hex_digit
					: *name == *pattern))
			return nullptr;
	}
	return name;
}

bool layout_is_tenant_name(text_t name)
{
	for (size_t i = 0; i < name.size; i++) {
		char character = name.data[i];
		if (!isalnum((uint8_t)character) && character != '-' && character != '_' &&
		    (character != '.' || !i))
			return false;
	}
	return name.size && name.size <= LAYOUT_MAX_TENANT_LENGTH;
}

bool layout_is_kind_name(const char *name)
{
	for (uint32_t kind = STACKPIPE_TIME; kind_get_name(kind); kind++) {
		if (strcmp(name, kind_get_name(kind)) == 0)
			return true;
	}
	return false;
}

void layout_format_uid_tenant(char name[static LAYOUT_MAX_TENANT_LENGTH + 1], uid_t uid)
{
	snprintf(name, LAYOUT_MAX_TENANT_LENGTH + 1, LAYOUT_UID_TENANT_PREFIX "%u", uid);
}

bool layout_parse_uid_tenant(const char *name, uid_t *uid)
{
	const char *digits = match_pattern(name, LAYOUT_UID_TENANT_PREFIX);
	uint64_t number;
	if (!digits || !parse_count(digits, &number) || number >= UINT32_MAX ||
	    (digits[0] == '0' && digits[1]))
		return false;
	*uid = (uid_t)number;
	return true;
}

int layout_format_tenant_directory(char path[static PATH_MAX], const char *store_directory,
				   const char *tenant)
{
	int length = snprintf(path, PATH_MAX, "%s/%s", store_directory, tenant);
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

void layout_format_service_directory(char path[static LAYOUT_PATH_SIZE], const char *tenant,
				     const char *service)
{
	if (!*service)
		service = "unknown_service";
	char *start = stpcpy(stpcpy(path, tenant), "/"), *end = start;
	const char *next = service;
	for (; *next && end < start + MAX_ESCAPED_SERVICE_LENGTH; next++) {
		bool is_literal = isalnum((uint8_t)*next) || *next == '_' ||
				  (next != service && strchr(".-@+", *next));
		end += sprintf(end, is_literal ? "%c" : "%%%02X", (uint8_t)*next);
	}
	if (*next)
		end += sprintf(end, "~%016" PRIx64, XXH3_64bits(service, strlen(service)));
	memcpy(end, "/", sizeof("/"));
}

static struct short_text format_time(int64_t nanos)
{
	struct tm time;
	struct short_text result;
	gmtime_r(&(time_t){ nanos / SECOND }, &time);
	size_t length = strftime(result.text, sizeof(result.text), "%Y%m%dT%H%M%S", &time);
	snprintf(result.text + length, sizeof(result.text) - length, ".%09dZ",
		 (int)(nanos % SECOND));
	return result;
}

static int parse_digits(const char *digits, size_t count)
{
	int number = 0;
	for (size_t i = 0; i < count; i++)
		number = 10 * number + digits[i] - '0';
	return number;
}

/* `text` matches TIME_PATTERN. Returns false if the time does not fit in 64 bits. */
static bool parse_name_time(const char *text, int64_t *nanos)
{
	struct tm time = { .tm_year = parse_digits(text, 4) - 1900,
			   .tm_mon = parse_digits(text + 4, 2) - 1,
			   .tm_mday = parse_digits(text + 6, 2),
			   .tm_hour = parse_digits(text + 9, 2),
			   .tm_min = parse_digits(text + 11, 2),
			   .tm_sec = parse_digits(text + 13, 2) };
	return !ckd_mul(nanos, timegm(&time), SECOND) &&
	       !ckd_add(nanos, *nanos, parse_digits(text + 16, 9));
}

void layout_format_profile_name(char name[static NAME_MAX + 1], int64_t time_nanos,
				const uint8_t *id, const char *extension)
{
	char digits[2 * STACKPIPE_ID_SIZE + 1];
	hex_encode(digits, id, STACKPIPE_ID_SIZE);
	snprintf(name, NAME_MAX + 1, "%s-%s%s", format_time(time_nanos).text, digits, extension);
}

void layout_format_profile_stem(char path[static LAYOUT_PATH_SIZE],
				const struct layout_profile *profile)
{
	layout_format_service_directory(path, profile->tenant, profile->service);
	char *name = stpcpy(stpcpy(path + strlen(path), kind_get_name(profile->kind)), "/");
	layout_format_profile_name(name, profile->time_nanos, profile->id, "");
}

void layout_replace_kind(char path[static LAYOUT_PATH_SIZE], uint32_t kind)
{
	const char *slash = strrchr(path, '/');
	char *previous_slash = slash ? memrchr(path, '/', (size_t)(slash - path)) : nullptr;
	if (!previous_slash)
		return;
	char tail[LAYOUT_PATH_SIZE];
	snprintf(tail, sizeof(tail), "/%s%s", kind_get_name(kind), slash);
	snprintf(previous_slash, LAYOUT_PATH_SIZE - (size_t)(previous_slash - path), "%s", tail);
}

const char *layout_get_extension(const char *name)
{
	return match_pattern(name, TIME_PATTERN "-ffffffffffffffffffffffffffffffff");
}

bool layout_parse_profile_name(const char *name, int64_t *time_nanos, uint8_t *id)
{
	return layout_get_extension(name) && parse_name_time(name, time_nanos) &&
	       hex_decode(id, STACKPIPE_ID_SIZE,
			  (text_t){ name + TIME_LENGTH + 1, (size_t)2 * STACKPIPE_ID_SIZE });
}

void layout_format_segment_name(char name[static NAME_MAX + 1], struct layout_time_range range,
				uint64_t hash)
{
	snprintf(name, NAME_MAX + 1, "%s-%s-%016" PRIx64 LAYOUT_SEGMENT_EXTENSION,
		 format_time(range.first).text, format_time(range.last).text, hash);
}

bool layout_is_segment_name(const char *name)
{
	const char *extension =
		match_pattern(name, TIME_PATTERN "-" TIME_PATTERN "-ffffffffffffffff");
	return extension && strcmp(extension, LAYOUT_SEGMENT_EXTENSION) == 0;
}

bool layout_has_segment_extension(const char *name)
{
	return text_ends_with(text_from_string(name), TEXT(LAYOUT_SEGMENT_EXTENSION));
}

bool layout_parse_time_range(const char *name, struct layout_time_range *range)
{
	if (layout_is_segment_name(name))
		return parse_name_time(name, &range->first) &&
		       parse_name_time(name + TIME_LENGTH + 1, &range->last);
	if (!layout_get_extension(name) || !parse_name_time(name, &range->first))
		return false;
	range->last = range->first;
	return true;
}

bool layout_is_staged_name(const char *name)
{
	return text_starts_with(text_from_string(name), TEXT(LAYOUT_STAGED_PREFIX));
}

int layout_format_spool_root(char path[static PATH_MAX], const char *store_directory,
			     const char *spool_directory)
{
	int length = spool_directory ? snprintf(path, PATH_MAX, "%s", spool_directory)
				     : snprintf(path, PATH_MAX, "%s/.spool", store_directory);
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

int layout_format_spool_directory(char path[static PATH_MAX], const char *spool_root,
				  const char *destination_id)
{
	int length =
		snprintf(path, PATH_MAX, "%s/" SPOOL_VERSION "/%s", spool_root, destination_id);
	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

bool layout_is_destination_id(const char *name)
{
	const char *end = match_pattern(name, "ffffffffffffffff");
	return end && !*end;
}

void layout_format_spool_stem(char name[static LAYOUT_PATH_SIZE], const char *profile_stem)
{
	snprintf(name, LAYOUT_PATH_SIZE, "%s@%.*s@", basename(profile_stem),
		 (int)strcspn(profile_stem, "/"), profile_stem);
}

void layout_format_batch_spool_stem(char name[static LAYOUT_PATH_SIZE], uint32_t index)
{
	snprintf(name, LAYOUT_PATH_SIZE, "%010" PRIu32 "@@", index);
}

bool layout_parse_spool_name(const char *name, text_t *tenant)
{
	const char *start = strchr(name, '@'), *end = start ? strchr(start + 1, '@') : nullptr;
	if (*name == '.' || !end)
		return false;
	*tenant = (text_t){ start + 1, (size_t)(end - start - 1) };
	return true;
}

void layout_format_progress_name(char name[static LAYOUT_PATH_SIZE], const char *spool_name)
{
	snprintf(name, LAYOUT_PATH_SIZE, ".sent-%s", spool_name);
}
