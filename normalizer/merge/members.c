#include "normalizer/merge/members.h"

#include <stdlib.h>

#include "profile/temporality.h"
#include "shm/raw.h"

bool label_is_member_label(const struct stackpipe_profile *profile,
			   const struct stackpipe_label *label)
{
	text_t key = profile_get_text(profile, label->key);
	return TEXT_IS(key, LABEL_MEMBER_ID) || TEXT_IS(key, LABEL_MEMBER_TIME);
}

static const struct stackpipe_label *find_id_label(const struct stackpipe_profile *profile,
						   uint32_t sample)
{
	return find_label(profile, profile->samples[sample].labels, TEXT(LABEL_MEMBER_ID));
}

bool profile_is_bundle(const struct stackpipe_profile *profile)
{
	return profile->sample_count && find_id_label(profile, 0);
}

struct member member_from_profile(const struct stackpipe_profile *profile)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	struct member member = { .end = profile->sample_count,
				 .time_nanos = metadata->time_nanos,
				 .duration_nanos = metadata->duration_nanos,
				 .period = metadata->period };
	memcpy(member.id, metadata->id, sizeof(member.id));
	return member;
}

/* `text` is the NUL-terminated value of LABEL_MEMBER_ID. */
static void parse_id_label(struct member *member, text_t text)
{
	if (!hex_decode(member->id, sizeof(member->id), text_cut(&text, ' ')))
		memset(member->id, 0, sizeof(member->id));
	if (!text.size)
		return;
	char *end;
	int64_t duration = strtoll(text.data, &end, 10);
	(void)strtoll(end, &end, 10); /* the index only keeps members without an id apart */
	int64_t period = strtoll(end, nullptr, 10);
	member->duration_nanos = MAX(duration, 0);
	member->period = period > 0 ? period : member->period;
}

struct member member_from_bundle(const struct stackpipe_profile *profile, uint32_t start)
{
	struct member member = member_from_profile(profile);
	member.labels = profile->samples[start].labels;
	const struct stackpipe_label *id = find_id_label(profile, start);
	parse_id_label(&member, profile_get_text(profile, id ? id->text : 0));
	const struct stackpipe_label *time =
		find_label(profile, member.labels, TEXT(LABEL_MEMBER_TIME));
	if (time)
		member.time_nanos = time->number;

	member.start = member.end = start;
	while (member.end < profile->sample_count && find_id_label(profile, member.end) == id)
		member.end++;
	return member;
}

/* Returns whether the member has the attribute `name`. */
static bool append_attribute(struct buffer *key, const struct stackpipe_profile *profile,
			     const struct member *member, const char *name)
{
	const struct stackpipe_label *label =
		profile_find_attribute(profile, member->labels, text_from_string(name));
	char digits[NUMBER_TEXT_SIZE];
	text_t value = label ? label_format_value(profile, label, digits) : TEXT("");
	buffer_append_text(key, value);
	buffer_append(key, "", 1);
	return value.size;
}

void member_format_process_key(const struct stackpipe_profile *profile, const struct member *member,
			       struct buffer *key)
{
	key->size = 0;
	if (append_attribute(key, profile, member, ATTRIBUTE_PROCESS))
		return;
	/* Otherwise, OpenTelemetry's conventions for naming a process. */
	bool has_instance = append_attribute(key, profile, member, "service.instance.id");
	bool has_pid = append_attribute(key, profile, member, ATTRIBUTE_PID);
	bool has_host = append_attribute(key, profile, member, "host.name");
	bool has_container = append_attribute(key, profile, member, "container.id");
	append_attribute(key, profile, member, "process.creation.time");
	append_attribute(key, profile, member, ATTRIBUTE_SERVICE);
	if (!has_instance && !(has_pid && (has_host || has_container)))
		key->size = 0;
}
