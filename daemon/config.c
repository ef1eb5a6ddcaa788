#include "daemon/config.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <strings.h>
#include <unistd.h>

#include "base/limits.h"
#include "compaction/store_walk.h"
#include "daemon/config_secrets.h"
#include "daemon/config_value.h"
#include "producer/readers/input.h"
#include "storage/layout.h"

static constexpr size_t MAX_CONFIG_SIZE = 16 * MIB;
static constexpr uint32_t MAX_CONFIGURED_TENANTS = 10000;
static constexpr uint32_t MAX_CONFIGURED_UIDS = 30000;

static uint32_t count_usable_cores(void)
{
	cpu_set_t cores;
	return sched_getaffinity(0, sizeof(cores), &cores) ? MAX_PIPELINES
							   : (uint32_t)CPU_COUNT(&cores);
}

void config_init(struct config *config)
{
	*config = (struct config){
		.socket_mode = 0666,
		.socket_group = NO_GROUP,
		.max_tenants = 4096,
		.max_connections = 8192,
		.max_ring_memory = 8 * GIB,
		.max_worker_memory = 4 * GIB,
		.max_services = 100000,
		.max_files = 10000000,
		.max_pipelines = MIN(count_usable_cores() + SPARE_PIPELINE_COUNT, MAX_PIPELINES),
		.cpu_budget = 30 * SECOND,
		.worker_timeout = 30 * SECOND,
		.plugin_timeout = 10 * SECOND,
		.drain_timeout = 60 * SECOND,
		.max_http_connections = 1024,
		.max_request_size = 32 * MIB,
		.max_decompressed_size = 64 * MIB,
		.max_request_wait = 5 * SECOND,
		.request_timeout = 30 * SECOND,
	};
	config->defaults = (struct tenant_config){
		.socket_mode = 0660,
		.socket_group = NO_GROUP,
		.group = NO_GROUP,
		.max_connections = 2048,
		.max_ring_memory = 4 * GIB,
		.max_profile_size = 64 * MIB,
		.max_output_size = 256 * MIB,
		.max_services = 10000,
		.max_files = 1000000,
		.max_disk = 10 * GIB,
		.max_spool = GIB,
		.max_ingest_rate = 64 * MIB,
		.max_age = SECOND * 30 * 86400,
		.compact_after = COMPACTION_DEFAULT_AGE,
	};
}

void config_free(struct config *config)
{
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		vector_free(&tenant->uids);
		vector_free(&tenant->tokens);
		vector_free(&tenant->source_maps);
		vector_free(&tenant->exports);
	}
	vector_free(&config->tenants);
	vector_free(&config->recorders);
	vector_free(&config->defaults.source_maps);
	vector_free(&config->exports);
	arena_free(&config->arena);
}

enum section {
	SECTION_NONE,
	SECTION_DAEMON = 1,
	SECTION_DEFAULTS = 2,
	SECTION_TENANT = 4,
};

#define DAEMON_KEY(field) #field, offsetof(struct config, field), SECTION_DAEMON
#define TENANT_KEY(field)                                                                          \
	#field, offsetof(struct tenant_config, field), SECTION_DEFAULTS | SECTION_TENANT
#define AT_LEAST(min) min, UINT64_MAX

static const struct setting {
	const char *key;
	size_t offset;
	unsigned section_mask;
	struct value_rule rule;
} settings[] = {
	{ DAEMON_KEY(socket_mode), { VALUE_MODE, AT_LEAST(0) } },
	{ DAEMON_KEY(socket_group), { VALUE_GROUP, AT_LEAST(0) } },
	{ DAEMON_KEY(max_tenants), { VALUE_COUNT, AT_LEAST(1) } },
	/* A connection has two mappings, and Linux allows a process 65,530. */
	{ DAEMON_KEY(max_connections), { VALUE_COUNT, 1, 30000 } },
	{ DAEMON_KEY(max_ring_memory), { VALUE_SIZE, AT_LEAST(64 * KIB) } },
	{ DAEMON_KEY(max_worker_memory), { VALUE_SIZE, AT_LEAST(64 * MIB) } },
	{ DAEMON_KEY(max_services), { VALUE_COUNT, AT_LEAST(1) } },
	{ DAEMON_KEY(max_files), { VALUE_COUNT, AT_LEAST(1) } },
	{ DAEMON_KEY(max_pipelines), { VALUE_COUNT, 1, MAX_PIPELINES } },
	{ DAEMON_KEY(min_free_disk), { VALUE_SIZE, AT_LEAST(0) } },
	{ DAEMON_KEY(cpu_budget), { VALUE_DURATION, AT_LEAST(MILLISECOND) } },
	{ DAEMON_KEY(worker_timeout), { VALUE_DURATION, AT_LEAST(MILLISECOND) } },
	{ DAEMON_KEY(plugin_timeout), { VALUE_DURATION, AT_LEAST(MILLISECOND) } },
	{ DAEMON_KEY(drain_timeout), { VALUE_DURATION, AT_LEAST(MILLISECOND) } },
	{ DAEMON_KEY(max_http_connections), { VALUE_COUNT, 1, 10000 } },
	{ DAEMON_KEY(max_request_size), { VALUE_SIZE, KIB, GIB } },
	{ DAEMON_KEY(max_decompressed_size), { VALUE_SIZE, KIB, GIB } },
	{ DAEMON_KEY(max_request_wait), { VALUE_DURATION, MILLISECOND, 3600 * SECOND } },
	{ DAEMON_KEY(request_timeout), { VALUE_DURATION, MILLISECOND, 3600 * SECOND } },
	{ DAEMON_KEY(tls_certificate), { VALUE_SECRET_FILE } },
	{ DAEMON_KEY(tls_key), { VALUE_SECRET_FILE } },
	{ "export", offsetof(struct config, exports), SECTION_DAEMON, { VALUE_EXPORT } },
	{ "export", offsetof(struct tenant_config, exports), SECTION_TENANT, { VALUE_EXPORT } },
	{ "recorder", offsetof(struct config, recorders), SECTION_DAEMON, { VALUE_USERS } },
	{ "uid", offsetof(struct tenant_config, uids), SECTION_TENANT, { VALUE_USERS } },
	{ "socket", offsetof(struct tenant_config, socket), SECTION_TENANT, { VALUE_SOCKET } },
	{ "token_file",
	  offsetof(struct tenant_config, tokens),
	  SECTION_TENANT,
	  { VALUE_TOKEN_FILE } },
	{ TENANT_KEY(socket_mode), { VALUE_MODE, AT_LEAST(0) } },
	{ TENANT_KEY(socket_group), { VALUE_GROUP, AT_LEAST(0) } },
	{ TENANT_KEY(group), { VALUE_GROUP, AT_LEAST(0) } },
	{ TENANT_KEY(max_connections), { VALUE_COUNT, AT_LEAST(1) } },
	{ TENANT_KEY(max_ring_memory), { VALUE_SIZE, AT_LEAST(64 * KIB) } },
	{ TENANT_KEY(max_profile_size), { VALUE_SIZE, RING_MIN_CAPACITY / 2, GIB } },
	{ TENANT_KEY(max_output_size), { VALUE_SIZE, KIB, MAX_OUTPUT_BYTES } },
	{ TENANT_KEY(max_services), { VALUE_COUNT, AT_LEAST(1) } },
	{ TENANT_KEY(max_files), { VALUE_COUNT, AT_LEAST(1) } },
	{ TENANT_KEY(max_disk), { VALUE_QUOTA, AT_LEAST(KIB) } },
	{ TENANT_KEY(max_spool), { VALUE_QUOTA, AT_LEAST(KIB) } },
	{ TENANT_KEY(max_ingest_rate), { VALUE_SIZE, AT_LEAST(KIB) } },
	{ TENANT_KEY(max_age), { VALUE_DURATION, AT_LEAST(SECOND) } },
	{ TENANT_KEY(compact_after), { VALUE_OPTIONAL_DURATION, AT_LEAST(MILLISECOND) } },
	{ TENANT_KEY(source_maps), { VALUE_SOURCE_MAPS } },
};

struct parser {
	struct config *config;
	struct error *error;
	enum section section;
	const char *section_title;
	struct tenant_config *tenant; /* the target of a TENANT_KEY */
	uint32_t uid_count;
	uint64_t export_identities[MAX_OUTPUTS];      /* of the current list of exports */
	int first_line_numbers[ARRAY_SIZE(settings)]; /* of each setting so far, or 0 */
};

#define refuse_entry(parser, entry, ...)                                                           \
	config_error_set((parser)->error, (entry)->line_number, __VA_ARGS__)

static struct tenant_config *find_tenant_by_uid(const struct config *config, uint32_t uid)
{
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		VECTOR_FOR_EACH(tenant_uid, &tenant->uids) {
			if (*tenant_uid == uid)
				return tenant;
		}
	}
	return nullptr;
}

/* Returns a tenant with the defaults, which is valid until the next call, or nullptr. */
static struct tenant_config *append_tenant(struct config *config)
{
	struct tenant_config *tenant = vector_extend(&config->tenants, 1);
	if (!tenant)
		return nullptr;
	*tenant = config->defaults;
	tenant->source_maps = (string_vector){};
	VECTOR_FOR_EACH(root, &config->defaults.source_maps)
		vector_push(&tenant->source_maps, *root);
	return vector_has_failed(&tenant->source_maps) ? nullptr : tenant;
}

static int add_users(struct parser *parser, const struct config_entry *entry, u32_vector *uids)
{
	char *names = arena_copy_string(&parser->config->arena, text_from_string(entry->value));
	if (!names)
		return error_set_no_memory(parser->error);
	for (const char *name; (name = strtok_r(names, ", \t", &names));) {
		uint32_t uid;
		int err = config_parse_user(entry, name, &uid, parser->error);
		if (err)
			return err;
		if (++parser->uid_count > MAX_CONFIGURED_UIDS)
			return refuse_entry(parser, entry, "the file exceeds the limit of %u uids",
					    MAX_CONFIGURED_UIDS);
		const struct tenant_config *owner = find_tenant_by_uid(parser->config, uid);
		if (owner && uids != &parser->config->recorders)
			return refuse_entry(parser, entry,
					    "user %s already belongs to the tenant %s", name,
					    owner->name);
		if (!vector_push(uids, uid))
			return error_set_no_memory(parser->error);
	}
	return 0;
}

static int set_socket(struct parser *parser, const struct config_entry *entry)
{
	VECTOR_FOR_EACH(other, &parser->config->tenants) {
		if (other->socket && strcmp(other->socket, entry->value) == 0)
			return refuse_entry(parser, entry,
					    "socket %s already belongs to the tenant %s",
					    entry->value, other->name);
	}
	parser->tenant->socket = entry->value;
	return config_check_string(entry, VALUE_SOCKET, parser->error);
}

static bool has_common_token(const struct tenant_config *a, const struct tenant_config *b)
{
	VECTOR_FOR_EACH(token, &a->tokens) {
		VECTOR_FOR_EACH(other_token, &b->tokens) {
			if (strcmp(*token, *other_token) == 0)
				return true;
		}
	}
	return false;
}

static int set_tokens(struct parser *parser, const struct config_entry *entry)
{
	struct tenant_config *tenant = parser->tenant;
	int err = config_read_tokens(entry, &parser->config->arena, &tenant->tokens, parser->error);
	VECTOR_FOR_EACH(other, &parser->config->tenants) {
		if (!err && other != tenant && has_common_token(tenant, other))
			err = refuse_entry(parser, entry,
					   "token_file %s has a token of the tenant %s",
					   entry->value, other->name);
	}
	return err;
}

/* `entry` is element `index` of its list. */
static int check_export(struct parser *parser, const struct config_entry *entry, uint32_t index)
{
	if (index == MAX_OUTPUTS)
		return refuse_entry(parser, entry, "a section can have at most %d exports",
				    MAX_OUTPUTS);
	uint64_t *identities = parser->export_identities;
	int err = config_parse_export(entry, &identities[index], parser->error);
	for (uint32_t i = 0; !err && i < index; i++) {
		if (identities[i] == identities[index])
			err = refuse_entry(
				parser, entry,
				"export repeats an earlier destination; if they differ, give each a #name=");
	}
	return err;
}

/* The first line of a section replaces the inherited list, even with an empty value. */
static int add_list_item(struct parser *parser, const struct config_entry *entry,
			 enum value_type type, string_vector *list, bool is_first)
{
	if (is_first)
		vector_clear(list);
	if (!*entry->value)
		return 0;
	if (!vector_push(list, entry->value))
		return error_set_no_memory(parser->error);
	if (type == VALUE_EXPORT)
		return check_export(parser, entry, vector_get_count(list) - 1);
	return config_check_string(entry, type, parser->error);
}

static int set_value(struct parser *parser, const struct config_entry *entry,
		     const struct setting *setting, void *field)
{
	enum value_type type = setting->rule.type;
	int *first_line_number = &parser->first_line_numbers[setting - settings];
	bool is_first = !*first_line_number;
	if (is_first)
		*first_line_number = entry->line_number;

	if (type == VALUE_EXPORT || type == VALUE_SOURCE_MAPS)
		return add_list_item(parser, entry, type, field, is_first);
	if (!*entry->value)
		return refuse_entry(parser, entry, "%s has no value", setting->key);
	if (type == VALUE_USERS)
		return add_users(parser, entry, field);
	if (!is_first)
		return refuse_entry(parser, entry, "%s is set twice, first on line %d",
				    setting->key, *first_line_number);
	if (type == VALUE_SOCKET)
		return set_socket(parser, entry);
	if (type == VALUE_TOKEN_FILE)
		return set_tokens(parser, entry);
	if (type == VALUE_SECRET_FILE)
		return config_read_secret(entry, &parser->config->arena, field, parser->error);
	return config_parse_number(entry, setting->rule, field, parser->error);
}

/* Ignores letter case, and takes '-' for '_'. */
static bool is_same_key(const char *name, const char *key)
{
	for (; *name; name++, key++) {
		if ((*name == '-' ? '_' : tolower((uint8_t)*name)) != *key)
			return false;
	}
	return !*key;
}

static const struct setting *find_setting(const char *name, unsigned section_mask)
{
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++) {
		if (settings[i].section_mask & section_mask && is_same_key(name, settings[i].key))
			return &settings[i];
	}
	return nullptr;
}

static int refuse_unknown_key(struct parser *parser, const struct config_entry *entry)
{
	const char *hint =
		find_setting(entry->name, SECTION_TENANT)   ? "; it belongs under [tenant NAME]"
		: find_setting(entry->name, SECTION_DAEMON) ? "; it belongs under [daemon]"
							    : "";
	return refuse_entry(parser, entry, "[%s] has no setting \"%s\"%s", parser->section_title,
			    entry->name, hint);
}

static int apply_setting(struct parser *parser, const struct config_entry *entry)
{
	const struct setting *setting = find_setting(entry->name, parser->section);
	if (!setting)
		return refuse_unknown_key(parser, entry);
	int err = config_check_comment(entry, setting->rule.type, parser->error);
	if (err)
		return err;

	struct config *config = parser->config;
	char *target = parser->section == SECTION_DAEMON ? (char *)config : (char *)parser->tenant;
	void *field = target + setting->offset;
	config->has_min_free_disk |= field == &config->min_free_disk;
	parser->tenant->has_own_exports |= field == &parser->tenant->exports;
	return set_value(parser, entry, setting, field);
}

static text_t get_tenant_name(const char *section_title)
{
	text_t name = text_trim(text_from_string(section_title + strlen("tenant")));
	bool is_quoted = name.size >= 2 && name.data[0] == '"' && text_ends_with(name, TEXT("\""));
	return is_quoted ? (text_t){ name.data + 1, name.size - 2 } : name;
}

static int start_tenant(struct parser *parser, const struct config_entry *entry)
{
	text_t name = get_tenant_name(entry->name);
	if (!layout_is_tenant_name(name) || text_starts_with(name, TEXT(LAYOUT_UID_TENANT_PREFIX)))
		return refuse_entry(
			parser, entry,
			"\"%.*s\" cannot name a tenant: use 1 to %zu letters, digits, '-', '_' and '.', "
			"and do not start with '.' or \"" LAYOUT_UID_TENANT_PREFIX "\"",
			TEXT_ARGS(name), LAYOUT_MAX_TENANT_LENGTH);
	if (vector_get_count(&parser->config->tenants) == MAX_CONFIGURED_TENANTS)
		return refuse_entry(parser, entry, "the file exceeds the limit of %u tenants",
				    MAX_CONFIGURED_TENANTS);
	VECTOR_FOR_EACH(other, &parser->config->tenants) {
		if (text_equal(text_from_string(other->name), name))
			return refuse_entry(parser, entry,
					    "the tenant %s has two sections, the first on line %d",
					    other->name, other->line_number);
	}

	struct tenant_config *tenant = append_tenant(parser->config);
	if (!tenant)
		return error_set_no_memory(parser->error);
	snprintf(tenant->name, sizeof(tenant->name), "%.*s", TEXT_ARGS(name));
	tenant->line_number = entry->line_number;
	parser->tenant = tenant;
	memset(parser->first_line_numbers, 0, sizeof(parser->first_line_numbers));
	return 0;
}

static enum section parse_section_title(const char *title)
{
	size_t prefix_length = strlen("tenant");
	if (strncasecmp(title, "tenant", prefix_length) == 0 &&
	    (!title[prefix_length] || isblank((uint8_t)title[prefix_length])))
		return SECTION_TENANT;
	if (strcasecmp(title, "daemon") == 0)
		return SECTION_DAEMON;
	return strcasecmp(title, "defaults") == 0 ? SECTION_DEFAULTS : SECTION_NONE;
}

/* Applies the entries of the sections in `section_mask`. */
static int apply_sections(struct config *config, const config_entry_vector *entries,
			  unsigned section_mask, struct error *error)
{
	struct parser parser = { .config = config, .error = error, .tenant = &config->defaults };
	VECTOR_FOR_EACH(entry, entries) {
		bool is_header = entry->type == CONFIG_SECTION;
		if (is_header) {
			parser.section = parse_section_title(entry->name);
			parser.section_title = entry->name;
		}
		if (parser.section == SECTION_NONE)
			return refuse_entry(&parser, entry,
					    "expected [daemon], [defaults] or [tenant NAME]%s%s%s",
					    is_header ? ", not [" : " before ", entry->name,
					    is_header ? "]" : "");
		if (!(parser.section & section_mask) ||
		    (is_header && parser.section != SECTION_TENANT))
			continue;
		int err = is_header ? start_tenant(&parser, entry) : apply_setting(&parser, entry);
		if (err)
			return err;
	}
	return 0;
}

static int check_tenants_are_reachable(const struct config *config, struct error *error)
{
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		if (vector_is_empty(&tenant->uids) && !tenant->socket &&
		    vector_is_empty(&tenant->tokens) && strcmp(tenant->name, LOCAL_TENANT) != 0)
			return config_error_set(error, tenant->line_number,
						"[tenant %s] needs a uid, a socket or a token_file",
						tenant->name);
	}
	return 0;
}

int config_parse(struct config *config, text_t text, struct error *error)
{
	config_entry_vector entries = {};
	int err = config_file_parse(&entries, text, &config->arena, error);
	if (!err)
		err = apply_sections(config, &entries, SECTION_DAEMON | SECTION_DEFAULTS, error);
	/* Tenants come second, because they inherit [defaults] wherever that is in the file. */
	if (!err)
		err = apply_sections(config, &entries, SECTION_TENANT, error);
	vector_free(&entries);
	return err ? err : check_tenants_are_reachable(config, error);
}

int config_read(struct config *config, const char *path, struct error *error)
{
	struct input input = {};
	struct error cause = {};
	int err = input_open(&input, path, &cause);
	if (!err)
		err = input_fill(&input, MAX_CONFIG_SIZE + 1);
	if (!err && input.data.size > MAX_CONFIG_SIZE)
		err = error_set(&cause, E2BIG, "the file exceeds the limit of %zu MiB",
				MAX_CONFIG_SIZE / MIB);
	if (!err)
		err = config_parse(config, buffer_get_text(&input.data), &cause);
	input_close(&input);
	input_free(&input);
	return err ? error_set(error, -err, "%s: %s", path, cause.message) : 0;
}

const struct tenant_config *config_find_tenant(const struct config *config, const char *name)
{
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		if (strcmp(tenant->name, name) == 0)
			return tenant;
	}
	uid_t uid;
	bool is_unlisted_uid =
		layout_parse_uid_tenant(name, &uid) && !find_tenant_by_uid(config, uid);
	return is_unlisted_uid ? &config->defaults : nullptr;
}

bool config_has_tokens(const struct config *config)
{
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		if (!vector_is_empty(&tenant->tokens))
			return true;
	}
	return false;
}

int config_add_local_tenant(struct config *config)
{
	if (config_has_tokens(config) || config_find_tenant(config, LOCAL_TENANT))
		return 0;
	struct tenant_config *tenant = append_tenant(config);
	if (!tenant)
		return -ENOMEM;
	memcpy(tenant->name, LOCAL_TENANT, sizeof(LOCAL_TENANT));
	return 0;
}

static struct tenant_config *find_or_add_own_tenant(struct config *config)
{
	struct tenant_config *tenant = find_tenant_by_uid(config, geteuid());
	if (tenant)
		return tenant;
	tenant = append_tenant(config);
	if (!tenant || !vector_push(&tenant->uids, geteuid()))
		return nullptr;
	layout_format_uid_tenant(tenant->name, geteuid());
	return tenant;
}

int config_add_source_map_root(struct config *config, const char *root, const char **only_tenant)
{
	if (!strstr(root, "{tenant}")) {
		struct tenant_config *tenant = find_or_add_own_tenant(config);
		*only_tenant = tenant ? tenant->name : nullptr;
		return tenant && vector_push(&tenant->source_maps, root) ? 0 : -ENOMEM;
	}
	*only_tenant = nullptr;
	VECTOR_FOR_EACH(tenant, &config->tenants) {
		if (!vector_push(&tenant->source_maps, root))
			return -ENOMEM;
	}
	return vector_push(&config->defaults.source_maps, root) ? 0 : -ENOMEM;
}
