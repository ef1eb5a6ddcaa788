/* The types of configuration values, and the checks that each must pass. */
#pragma once

#include "daemon/config_file.h"

constexpr int64_t DURATION_NEVER = INT64_MAX;

enum value_type {
	VALUE_COUNT,
	VALUE_SIZE,
	VALUE_QUOTA, /* a size above which data is deleted or dropped */
	VALUE_DURATION,
	VALUE_OPTIONAL_DURATION, /* also "never", which is DURATION_NEVER */
	VALUE_MODE,
	VALUE_GROUP,
	VALUE_USERS,
	VALUE_SOCKET,
	VALUE_EXPORT,
	VALUE_SOURCE_MAPS,
	VALUE_TOKEN_FILE,
	VALUE_SECRET_FILE,
};

struct value_rule {
	enum value_type type;
	uint64_t min, max;
};

/* Refuses a comment that could also be the end of the value. */
[[nodiscard]] int config_check_comment(const struct config_entry *entry, enum value_type type,
				       struct error *error);

/* For the types up to VALUE_GROUP. */
[[nodiscard]] int config_parse_number(const struct config_entry *entry, struct value_rule rule,
				      uint64_t *number, struct error *error);

/* Parses `name`, which is one item of a VALUE_USERS. */
[[nodiscard]] int config_parse_user(const struct config_entry *entry, const char *name,
				    uint32_t *uid, struct error *error);

/* Checks a VALUE_EXPORT, and computes the identity of its spool. */
[[nodiscard]] int config_parse_export(const struct config_entry *entry, uint64_t *identity,
				      struct error *error);

/* For VALUE_SOCKET and VALUE_SOURCE_MAPS. */
[[nodiscard]] int config_check_string(const struct config_entry *entry, enum value_type type,
				      struct error *error);
