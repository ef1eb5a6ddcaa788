/* The sample types, times, period, comments and id of the one profile that an OTLP file becomes. */
#pragma once

#include "producer/readers/otlp_dictionary.h"

/* A member of a file is one source profile, which has a Profile message for each sample type. */
struct otlp_member {
	uint8_t id[STACKPIPE_ID_SIZE];
	uint32_t profile_count;
	uint32_t index; /* in the file, from 1 */
	int64_t start, end;
	uint64_t duration;
	int64_t period; /* 0 if its period type is not the file's */
};

struct otlp_headers {
	struct otlp_dictionary *dictionary;
	struct stackpipe_value_type types[STACKPIPE_MAX_SAMPLE_TYPES];
	uint32_t type_count, profile_count;
	text_t type_order;				/* the ArrayValue of OTLP_KEY_TYPE_ORDER */
	uint32_t scope_type_count, scope_profile_count; /* of the current scope */
	struct otlp_member prescan_member, member;
	uint32_t member_count;
	bool is_own_scope;	       /* stackpipe wrote the current scope */
	bool is_new_resource;	       /* set before the first Profile of each resource */
	struct blob_set seen_profiles; /* a profile id followed by a column */
	int64_t start, end;
};

/* The column that receives a Profile's values, and their unit. */
struct otlp_column {
	uint32_t index, unit;
};

/* A first pass calls these for every scope and Profile. They set `member_count` and the id. */
void otlp_prescan_scope(struct otlp_headers *headers, text_t scope);
void otlp_prescan_profile(struct otlp_headers *headers, text_t profile);

void otlp_read_scope(struct otlp_headers *headers, text_t scope);

/* Returns false if `profile` is a duplicate of an earlier one in the file. */
bool otlp_read_header(struct otlp_headers *headers, text_t profile, struct otlp_column *column);

/* Call after the last Profile. `type_indices` receives the written sample type of each column. */
void otlp_write_headers(struct otlp_headers *headers, uint32_t *type_indices);

/* Returns the factor from a Profile's unit to that of its column. */
int64_t otlp_get_scale(const struct otlp_headers *headers, struct otlp_column column);
