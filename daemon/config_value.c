#include "daemon/config_value.h"

#include <ctype.h>
#include <grp.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/values.h"
#include "exporter/destination.h"
#include "shm/channel.h"
#include "shm/jobs.h"
#include "supervisor/options.h"

#define DIGITS "0123456789"

/* Names the key. The caller's variables `entry` and `error` supply the line and the target. */
#define refuse_value(format, ...)                                                                  \
	config_error_set(error, entry->line_number, "%s " format,                                  \
			 entry->name __VA_OPT__(, ) __VA_ARGS__)

/* Whether no text can follow `value` after a space. */
static bool is_value_complete(const char *value, enum value_type type)
{
	if (type == VALUE_SOCKET)
		return text_ends_with(text_from_string(value), TEXT(".sock"));
	if (type == VALUE_EXPORT)
		return !strchr(value, '#'); /* only the settings of a URL can contain spaces */
	return !*value || type == VALUE_TOKEN_FILE || type == VALUE_SECRET_FILE;
}

static bool is_comment_ambiguous(const struct config_entry *entry, enum value_type type)
{
	if (!*entry->comment)
		return false;
	const char *text = entry->comment + 1;
	if (type == VALUE_USERS)
		return strpbrk(text, DIGITS) && !text[strspn(text, DIGITS ",; \t")];
	if (type <= VALUE_GROUP)
		return false;
	if (*text && !isblank((uint8_t)*text) && *text != *entry->comment)
		return true;
	return *entry->comment == ';' && !is_value_complete(entry->value, type);
}

int config_check_comment(const struct config_entry *entry, enum value_type type,
			 struct error *error)
{
	if (!is_comment_ambiguous(entry, type))
		return 0;
	return refuse_value(
		"is ambiguous: \" %c\" may start a comment or be part of the value; put the value in quotes",
		*entry->comment);
}

/* Such as 10.000, which is ten thousand in much of the world. */
static bool has_ambiguous_point(const char *text)
{
	size_t digit_count = strspn(text, DIGITS);
	return digit_count && digit_count <= 3 && *text != '0' && text[digit_count] == '.' &&
	       strspn(text + digit_count + 1, DIGITS) == 3;
}

/* Asks the kernel, because capabilities and user namespaces matter as well as membership. */
static bool can_assign_group(gid_t group)
{
	int fd = memfd_create("stackpipe-group", MFD_CLOEXEC);
	bool is_allowed = fd < 0 || !fchown(fd, (uid_t)-1, group);
	close_fd(&fd);
	return is_allowed;
}

static const char *parse_group(const char *text, uint64_t *gid)
{
	if (!parse_count(text, gid)) {
		const struct group *group = getgrnam(text);
		*gid = group ? group->gr_gid : NO_GROUP;
	}
	if (*gid >= NO_GROUP)
		return "a group that exists";
	return can_assign_group((gid_t)*gid) ? nullptr : "a group that the daemon's user is in";
}

/* Returns a description of the expected value, or nullptr if `text` is valid. */
static const char *parse_number(enum value_type type, const char *text, uint64_t *number)
{
	if (type == VALUE_GROUP)
		return parse_group(text, number);
	if (type == VALUE_COUNT)
		return parse_count(text, number) ? nullptr : "a whole number, without separators";
	if (type == VALUE_MODE) {
		*number = strtoull(text, nullptr, 8);
		bool is_valid = !text[strspn(text, "01234567")] && *number <= 0777;
		return is_valid ? nullptr : "an octal mode, such as 0660";
	}
	if (has_ambiguous_point(text))
		return "a number whose point cannot be a thousands separator";
	if (type == VALUE_OPTIONAL_DURATION) {
		*number = DURATION_NEVER;
		return strcasecmp(text, "never") == 0 || parse_duration(text, (int64_t *)number)
			       ? nullptr
			       : "never, or a duration such as 90m or 1h";
	}
	if (type == VALUE_DURATION)
		return parse_duration(text, (int64_t *)number) ? nullptr
							       : describe_expected_duration(text);
	if (type == VALUE_QUOTA && parse_count(text, number) && *number < MIB)
		return "a size with its unit, such as 64M or 10G";
	return parse_size(text, number) ? nullptr : "a size, such as 64M or 10G";
}

int config_parse_number(const struct config_entry *entry, struct value_rule rule, uint64_t *number,
			struct error *error)
{
	const char *expected = parse_number(rule.type, entry->value, number);
	if (expected)
		return refuse_value("takes %s, not \"%.100s\"", expected, entry->value);
	if (*number >= rule.min && *number <= rule.max)
		return 0;

	bool is_low = *number < rule.min,
	     is_duration = rule.type == VALUE_DURATION || rule.type == VALUE_OPTIONAL_DURATION;
	return refuse_value("must be at %s %" PRIu64 "%s, not \"%.100s\"",
			    is_low ? "least" : "most",
			    (is_low ? rule.min : rule.max) / (is_duration ? MILLISECOND : 1),
			    is_duration		       ? "ms"
			    : rule.type == VALUE_COUNT ? ""
						       : " bytes",
			    entry->value);
}

int config_parse_user(const struct config_entry *entry, const char *name, uint32_t *uid,
		      struct error *error)
{
	uint64_t number;
	if (!parse_count(name, &number) || number >= UINT32_MAX) {
		const struct passwd *user = getpwnam(name);
		if (!user)
			return refuse_value("takes users that exist, not \"%.100s\"", name);
		number = user->pw_uid;
	} else if (name[0] == '0' && name[1]) { /* 1,001 would be the uids 1 and 1 */
		return refuse_value(
			"takes numbers without leading zeros or thousands separators, not \"%.100s\"",
			entry->value);
	}
	*uid = (uint32_t)number;
	return 0;
}

int config_parse_export(const struct config_entry *entry, uint64_t *identity, struct error *error)
{
	struct destination destination = {};
	struct arena arena = {};
	struct error cause = {};
	int err = destination_parse(&destination, entry->value, &arena, &cause);
	if (!err)
		*identity = destination_hash_identity(&destination, nullptr);
	destination_free(&destination);
	arena_free(&arena);
	if (err == -ENOMEM)
		return error_set_no_memory(error);
	return err ? refuse_value("is invalid: %s", cause.message) : 0;
}

int config_check_string(const struct config_entry *entry, enum value_type type, struct error *error)
{
	struct sockaddr_un address;
	if (type == VALUE_SOURCE_MAPS && !is_valid_source_map_root(entry->value))
		return refuse_value("takes a directory that exists, or FROM=DIR, not \"%.200s\"",
				    entry->value);
	if (type == VALUE_SOCKET && channel_make_address(&address, entry->value))
		return refuse_value("takes a path of at most %zu bytes, not %zu",
				    sizeof(address.sun_path) - 1, strlen(entry->value));
	return 0;
}
