#include "producer/client/identity.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "shm/raw.h"

#define STAT_FIELDS_BEFORE_START 20 /* in /proc/PID/stat, counting from the name's end */

const char *get_environment_variable(const struct stackpipe_producer_options *options,
				     const char *name)
{
	const char *value = options->environment ? nullptr : getenv(name);
	for (const char *const *entry = options->environment; !value && entry && *entry; entry++) {
		if (text_starts_with(text_from_string(*entry), text_from_string(name)) &&
		    (*entry)[strlen(name)] == '=')
			value = *entry + strlen(name) + 1;
	}
	return value && *value ? value : nullptr;
}

static void append_decoded(struct buffer *out, text_t text, bool *valid)
{
	size_t start = out->size;
	*valid &= percent_decode(out, text_trim(text));
	*valid &= out->size == start || !memchr(out->data + start, '\0', out->size - start);
	buffer_append(out, "", 1);
}

/* OpenTelemetry's rule is that any error discards the whole variable. */
bool parse_resource_attributes(struct buffer *out, const char *variable)
{
	bool valid = true;
	for (text_t rest = text_from_string(variable ? variable : ""); rest.size;) {
		text_t value = text_trim(text_cut(&rest, ','));
		if (!value.size)
			continue;
		valid &= value.data[0] != '=' && text_contains(value, TEXT("="));
		append_decoded(out, text_cut(&value, '='), &valid);
		append_decoded(out, value, &valid);
	}
	if (!valid)
		out->size = 0;
	return valid;
}

static const char *get_next_string(const char *string)
{
	return string + strlen(string) + 1;
}

static const char *find_attribute(const struct buffer *attributes, const char *expected_key)
{
	text_t pairs = buffer_get_text(attributes);
	for (const char *key = pairs.data; key < pairs.data + pairs.size;
	     key = get_next_string(get_next_string(key))) {
		if (strcmp(key, expected_key) == 0 && *get_next_string(key))
			return get_next_string(key);
	}
	return nullptr;
}

int64_t get_process_start_nanos(const char *stat_path)
{
	char stat[KIB] = "";
	int fd = open(stat_path, O_RDONLY | O_CLOEXEC);
	const char *field =
		fd >= 0 && read(fd, stat, sizeof(stat) - 1) > 0 ? strrchr(stat, ')') : nullptr;
	close_fd(&fd);
	for (int i = 0; field && i < STAT_FIELDS_BEFORE_START; i++)
		field = strchr(field + 1, ' ');
	if (!field)
		return 0;

	int64_t since_boot = (strtoll(field, nullptr, 10) + 1) * (SECOND / sysconf(_SC_CLK_TCK));
	return clock_get_nanos(CLOCK_REALTIME) - clock_get_nanos(CLOCK_BOOTTIME) + since_boot;
}

static int set_name(char name[NAME_SIZE], const char *value)
{
	return snprintf(name, NAME_SIZE, "%s", value ? value : "") < NAME_SIZE ? 0 : -ENAMETOOLONG;
}

int identity_init(struct identity *identity, const struct stackpipe_producer_options *options)
{
	*identity = (struct identity){ .relay = options->flags & STACKPIPE_RELAY,
				       .source_map_fd = options->source_map_fd
								? (int)options->source_map_fd
								: -1 };
	parse_resource_attributes(&identity->attributes,
				  get_environment_variable(options, "OTEL_RESOURCE_ATTRIBUTES"));
	if (identity->attributes.failed)
		return -ENOMEM;
	identity_regenerate_id(identity);

	const char *service = options->service
				      ? options->service
				      : get_environment_variable(options, "OTEL_SERVICE_NAME");
	if (!service)
		service = find_attribute(&identity->attributes, ATTRIBUTE_SERVICE);
	if (!service && !identity->relay)
		service = program_invocation_short_name;
	const char *version = options->version;
	if (!version)
		version = find_attribute(&identity->attributes, ATTRIBUTE_VERSION);

	if (!identity->relay)
		identity->handshake_request.started_nanos =
			get_process_start_nanos("/proc/self/stat");
	int err = set_name(identity->handshake_request.service, service);
	return err ? err : set_name(identity->handshake_request.service_version, version);
}

void identity_regenerate_id(struct identity *identity)
{
	get_random_bytes(identity->process_id, sizeof(identity->process_id));
}

static uint32_t add_c_string(struct stackpipe_writer *writer, const char *string)
{
	return stackpipe_add_string(writer, string, strlen(string));
}

void add_text_attribute(struct stackpipe_writer *writer, const char *key, const char *value)
{
	if (!*value)
		return;
	struct stackpipe_label label = { .key = add_c_string(writer, key) };
	label.text = add_c_string(writer, value);
	stackpipe_add_resource(writer, &label, 1);
}

void identity_write(const struct identity *identity, struct stackpipe_writer *writer)
{
	add_text_attribute(writer, ATTRIBUTE_SERVICE, identity->handshake_request.service);
	add_text_attribute(writer, ATTRIBUTE_VERSION, identity->handshake_request.service_version);
	text_t pairs = { identity->attributes.data, identity->attributes.size };
	for (const char *key = pairs.data; key < pairs.data + pairs.size;
	     key = get_next_string(get_next_string(key)))
		add_text_attribute(writer, key, get_next_string(key));
	if (identity->relay)
		return;

	struct utsname host;
	if (!uname(&host))
		add_text_attribute(writer, "host.name", host.nodename);
	struct stackpipe_label pid = { .key = add_c_string(writer, ATTRIBUTE_PID),
				       .kind = STACKPIPE_LABEL_NUMBER,
				       .number = getpid() };
	stackpipe_add_resource(writer, &pid, 1);

	char process_id[2 * STACKPIPE_ID_SIZE + 1];
	hex_encode(process_id, identity->process_id, sizeof(identity->process_id));
	add_text_attribute(writer, ATTRIBUTE_PROCESS, process_id);
}

void identity_free(struct identity *identity)
{
	buffer_free(&identity->attributes);
}
