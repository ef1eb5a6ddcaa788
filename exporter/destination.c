#include "exporter/destination.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/un.h>

#include "base/intern.h"
#include "base/values.h"

static constexpr int64_t DEFAULT_TIMEOUT = 10 * SECOND;
static constexpr uint64_t DEFAULT_CONCURRENCY = 32;

#define POINT_TO_BACKEND(name) &name##_backend,
static const struct backend *const backends[] = { BACKENDS(POINT_TO_BACKEND) };

/* Its functions record the first error in `error`, and go on with empty values. */
struct parser {
	struct destination *destination;
	struct arena *arena;
	struct error *error;
	struct buffer scratch;
};

/* Moves the content of `scratch` to the arena. */
static const char *commit_scratch(struct parser *parser)
{
	const char *copy = arena_copy_string(parser->arena, buffer_get_text(&parser->scratch));
	if (!copy || parser->scratch.failed)
		error_record(parser->error, ENOMEM, "out of memory");
	buffer_clear(&parser->scratch);
	return copy ? copy : "";
}

static const char *decode_text(struct parser *parser, text_t text)
{
	percent_decode(&parser->scratch, text_trim(text));
	return commit_scratch(parser);
}

static bool equals_ignoring_case(text_t text, const char *string)
{
	return text.size == strlen(string) && strncasecmp(text.data, string, text.size) == 0;
}

/* Settings */

static int parse_compression(struct destination *destination, const char *value)
{
	destination->is_compressed = strcasecmp(value, "gzip") == 0;
	return destination->is_compressed || strcasecmp(value, "none") == 0 ? 0 : -EINVAL;
}

/* Returns -EINVAL for a malformed `value`, and -ENOENT if `key` is no such setting. */
static int parse_scalar_setting(struct destination *destination, text_t key, const char *value)
{
	bool is_valid;
	if (TEXT_IS(key, "name"))
		is_valid = *(destination->spool_name = value);
	else if (TEXT_IS(key, "timeout"))
		is_valid = parse_duration(value, &destination->timeout_nanos) &&
			   destination->timeout_nanos >= MILLISECOND;
	else if (TEXT_IS(key, "max_size"))
		is_valid = parse_size(value, &destination->max_size) && destination->max_size;
	else if (TEXT_IS(key, "max_samples"))
		is_valid =
			parse_count(value, &destination->max_samples) && destination->max_samples;
	else if (TEXT_IS(key, "concurrency"))
		is_valid = parse_count(value, &destination->concurrency) &&
			   destination->concurrency &&
			   destination->concurrency <= DESTINATION_MAX_CONCURRENCY;
	else if (TEXT_IS(key, "compression"))
		return parse_compression(destination, value);
	else
		return -ENOENT;
	return is_valid ? 0 : -EINVAL;
}

static const struct file_setting {
	const char *key, *variable;
	enum credential_kind kind;
} file_settings[] = {
	{ "ca", "CERTIFICATE", CREDENTIAL_CA },
	{ "cert", "CLIENT_CERTIFICATE", CREDENTIAL_CERTIFICATE },
	{ "key", "CLIENT_KEY", CREDENTIAL_KEY },
	{ "header_file", nullptr, CREDENTIAL_HEADERS },
};

static int parse_setting(struct parser *parser, int number, text_t key, const char *value)
{
	struct credentials *credentials = &parser->destination->credentials;
	for (size_t i = 0; i < ARRAY_SIZE(file_settings); i++) {
		if (text_equal(key, text_from_string(file_settings[i].key)))
			return credentials_add_file(credentials, file_settings[i].kind, value,
						    parser->error);
	}
	if (TEXT_IS(key, "header")) {
		text_t header = text_from_string(value), name = text_cut(&header, ':');
		return credentials_add_header(credentials, name, header, parser->error);
	}

	int err = parse_scalar_setting(parser->destination, key, value);
	if (err == -EINVAL)
		return error_set(parser->error, EINVAL, "the setting %.*s cannot be '%s'",
				 TEXT_ARGS(key), value);
	/* An unknown key is not quoted: after a stray '#' in a password, it is part of that. */
	return err ? error_set(
			     parser->error, EINVAL,
			     "setting %d after the '#' is not ca, cert, key, header, header_file, name, timeout, max_size, max_samples, concurrency or compression",
			     number)
		   : 0;
}

static void parse_settings(struct parser *parser, text_t settings)
{
	for (int number = 1; settings.size && !parser->error->code; number++) {
		text_t value = text_cut(&settings, '&'), key = text_cut(&value, '=');
		parse_setting(parser, number, key, decode_text(parser, value));
	}
}

/* URLs */

enum transport {
	TRANSPORT_TCP,
	TRANSPORT_TLS,
	TRANSPORT_UNIX,
};

static const struct backend *find_backend(text_t scheme, enum transport *transport)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		char secure_scheme[64];
		snprintf(secure_scheme, sizeof(secure_scheme), "%ss", backends[i]->scheme);
		const char *schemes[] = { [TRANSPORT_TCP] = backends[i]->scheme,
					  [TRANSPORT_TLS] = secure_scheme,
					  [TRANSPORT_UNIX] = backends[i]->unix_scheme };
		for (*transport = 0; *transport < ARRAY_SIZE(schemes); ++*transport) {
			if (schemes[*transport] &&
			    equals_ignoring_case(scheme, schemes[*transport]))
				return backends[i];
		}
	}
	return nullptr;
}

static void report_unknown_scheme(struct parser *parser)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		buffer_printf(&parser->scratch, "%s%s(s)://", i ? ", " : "", backends[i]->scheme);
		if (backends[i]->unix_scheme)
			buffer_printf(&parser->scratch, ", %s://", backends[i]->unix_scheme);
	}
	error_record(parser->error, EINVAL, "expected otlp, or a URL that starts with one of %s",
		     commit_scratch(parser));
}

/* `authority` is HOST[:PORT]. */
static bool is_loopback(text_t authority)
{
	if (text_starts_with(authority, TEXT("[::1]")))
		return true;
	char host[INET_ADDRSTRLEN + 1];
	text_t name = text_cut(&authority, ':');
	snprintf(host, sizeof(host), "%.*s", TEXT_ARGS(name));
	struct in_addr address;
	return strcasecmp(host, "localhost") == 0 ||
	       (inet_pton(AF_INET, host, &address) == 1 &&
		ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* What the path of a URL is, for a back end with PATH_VERBATIM. */
enum url_role {
	URL_EXPLICIT,	     /* given with --export: the default path applies if it has none */
	URL_BASE_ENDPOINT,   /* the default path is appended */
	URL_SIGNAL_ENDPOINT, /* used unchanged */
};

/* `path` has no leading slash. */
static bool needs_default_path(const struct backend *backend, text_t path, enum url_role role)
{
	switch (backend->path_rule) {
	case PATH_VERBATIM:
		return role == URL_BASE_ENDPOINT || (role == URL_EXPLICIT && !path.size);
	case PATH_REPLACES_DEFAULT:
		return !path.size;
	default:
		return !text_ends_with(path, text_from_string(backend->default_path + 1));
	}
}

/* `location` is [USER:PASSWORD@]HOST[:PORT][/PATH]. */
static void parse_network_location(struct parser *parser, text_t location, enum url_role role)
{
	struct destination *destination = parser->destination;
	const struct backend *backend = destination->backend;
	text_t path = location, authority = text_cut(&path, '/');
	const char *at_sign = memrchr(authority.data, '@', authority.size);
	if (at_sign) {
		size_t user_size = (size_t)(at_sign - authority.data);
		destination->user = decode_text(parser, (text_t){ authority.data, user_size });
		authority = text_skip(authority, user_size + 1);
	}
	if (!authority.size || text_contains(authority, TEXT(" ")) ||
	    text_contains(path, TEXT("@")) || strchr(destination->query, '@'))
		error_record(
			parser->error, EINVAL,
			"the URL's host is missing or malformed; percent-encode any '/', '?' or '#' in a password, and any later '@'");
	while (backend->path_rule != PATH_VERBATIM && text_ends_with(path, TEXT("/")))
		path.size--;

	const char *secure_suffix = destination->is_secure ? "s" : "";
	buffer_printf(&parser->scratch, "%s%s://%.*s%s%.*s", backend->scheme, secure_suffix,
		      (int)authority.size, authority.data, path.size ? "/" : "", (int)path.size,
		      path.data);
	destination->name = commit_scratch(parser);

	buffer_printf(&parser->scratch, "http%s://%.*s/%.*s", secure_suffix, (int)authority.size,
		      authority.data, (int)path.size, path.data);
	bool ends_with_slash = !path.size || text_ends_with(path, TEXT("/"));
	if (needs_default_path(backend, path, role))
		buffer_puts(&parser->scratch, backend->default_path + ends_with_slash);
	destination->url = commit_scratch(parser);
	destination->is_loopback = is_loopback(authority);
}

static void parse_socket_location(struct parser *parser, text_t location)
{
	constexpr size_t max_length = sizeof((struct sockaddr_un){}.sun_path) - 1;
	struct destination *destination = parser->destination;
	const struct backend *backend = destination->backend;
	const char *path = destination->socket_path = decode_text(parser, location);
	if (path[0] != '/' || strlen(path) > max_length)
		error_record(
			parser->error, EINVAL,
			"expected %s:///PATH, with an absolute socket path of at most %zu bytes",
			backend->unix_scheme, max_length);
	buffer_printf(&parser->scratch, "%s://%s", backend->unix_scheme, path);
	destination->name = commit_scratch(parser);
	buffer_printf(&parser->scratch, "http://localhost%s", backend->default_path);
	destination->url = commit_scratch(parser);
	destination->is_loopback = true;
}

static void parse_url(struct parser *parser, text_t url, enum url_role role)
{
	struct destination *destination = parser->destination;
	text_t query = url, location = text_cut(&query, '?'), scheme = text_cut(&location, ':');
	enum transport transport = TRANSPORT_TCP;
	destination->backend = find_backend(scheme, &transport);
	if (!destination->backend || !text_starts_with(location, TEXT("//"))) {
		report_unknown_scheme(parser);
		return;
	}
	destination->is_secure = transport == TRANSPORT_TLS;
	destination->max_size = destination->backend->max_size;
	destination->max_samples = destination->backend->max_samples;
	buffer_append_text(&parser->scratch, query);
	destination->query = commit_scratch(parser);
	if (transport == TRANSPORT_UNIX)
		parse_socket_location(parser, text_skip(location, 2));
	else
		parse_network_location(parser, text_skip(location, 2), role);
}

/* The environment */

static const char *get_variable(const char *prefix, const char *suffix)
{
	char name[80];
	snprintf(name, sizeof(name), "OTEL_EXPORTER_OTLP_%s%s", prefix, suffix);
	const char *value = getenv(name);
	return value && *value ? value : nullptr;
}

/* The variable for profiles overrides the generic one. */
static const char *get_otlp_setting(const char *suffix, const char *fallback)
{
	const char *value = get_variable("PROFILES_", suffix);
	if (!value)
		value = get_variable("", suffix);
	return value ? value : fallback;
}

static void parse_endpoint_variables(struct parser *parser)
{
	const char *protocol = get_otlp_setting("PROTOCOL", "http/protobuf");
	bool is_grpc = strcasecmp(protocol, "grpc") == 0;
	const char *endpoint = get_otlp_setting("ENDPOINT", is_grpc ? "http://localhost:4317"
								    : "http://localhost:4318");
	if (!is_grpc && strcasecmp(protocol, "http/protobuf") != 0)
		error_record(parser->error, EINVAL,
			     "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %s",
			     protocol);
	if (is_grpc) {
		const char *separator = strstr(endpoint, "://");
		bool is_secure =
			separator ? strncasecmp(endpoint, "https", 5) == 0
				  : strcasecmp(get_otlp_setting("INSECURE", ""), "true") != 0;
		buffer_printf(&parser->scratch, "grpc%s://%s", is_secure ? "s" : "",
			      separator ? separator + 3 : endpoint);
		endpoint = commit_scratch(parser);
	}
	parse_url(parser, text_from_string(endpoint),
		  get_variable("PROFILES_", "ENDPOINT") ? URL_SIGNAL_ENDPOINT : URL_BASE_ENDPOINT);
}

static int parse_credential_variables(struct parser *parser)
{
	struct credentials *credentials = &parser->destination->credentials;
	int err = 0;
	for (text_t pairs = text_from_string(get_otlp_setting("HEADERS", ""));
	     !err && pairs.size;) {
		text_t value = text_trim(text_cut(&pairs, ',')), name = text_cut(&value, '=');
		if (name.size || value.size)
			err = credentials_add_header(credentials, name,
						     text_from_string(decode_text(parser, value)),
						     parser->error);
	}
	for (size_t i = 0; !err && i < ARRAY_SIZE(file_settings); i++) {
		const struct file_setting *setting = &file_settings[i];
		const char *path =
			setting->variable ? get_otlp_setting(setting->variable, nullptr) : nullptr;
		if (path)
			err = credentials_add_file(credentials, setting->kind, path, parser->error);
	}
	return err;
}

static void parse_environment(struct parser *parser)
{
	struct destination *destination = parser->destination;
	parse_endpoint_variables(parser);
	parse_credential_variables(parser);

	const char *timeout = get_otlp_setting("TIMEOUT", nullptr);
	uint64_t millis = 0;
	if (timeout && !parse_count(timeout, &millis))
		error_record(parser->error, EINVAL,
			     "OTEL_EXPORTER_OTLP_TIMEOUT must be a number of milliseconds, not %s",
			     timeout);
	/* OpenTelemetry takes 0 as no limit. */
	if (timeout)
		destination->timeout_nanos =
			(int64_t)(millis ? MIN(millis, INT32_MAX) : INT32_MAX) * MILLISECOND;

	const char *compression = get_otlp_setting("COMPRESSION", "gzip");
	if (parse_compression(destination, compression))
		error_record(parser->error, EINVAL,
			     "OTEL_EXPORTER_OTLP_COMPRESSION must be gzip or none, not %s",
			     compression);
}

int destination_parse(struct destination *destination, const char *text, struct arena *arena,
		      struct error *error)
{
	struct parser parser = { destination, arena, error };
	text_t settings = text_from_string(text), url = text_cut(&settings, '#');
	*destination = (struct destination){ .spool_name = "",
					     .is_compressed = true,
					     .timeout_nanos = DEFAULT_TIMEOUT,
					     .concurrency = DEFAULT_CONCURRENCY };
	if (TEXT_IS(url, "otlp"))
		parse_environment(&parser);
	else
		parse_url(&parser, url, URL_EXPLICIT);
	parse_settings(&parser, settings);
	buffer_free(&parser.scratch);
	if (error->code)
		destination_free(destination);
	return error->code;
}

void destination_free(struct destination *destination)
{
	credentials_free(&destination->credentials);
}

static uint64_t hash_string(const char *string, uint64_t seed)
{
	return string ? XXH3_64bits_withSeed(string, strlen(string), seed) : seed;
}

uint64_t destination_hash_identity(const struct destination *destination, const char *tenant)
{
	uint64_t backend_index = 0;
	while (backends[backend_index] != destination->backend)
		backend_index++;
	uint64_t hash = hash_string(destination->url, backend_index);
	hash = hash_string(destination->socket_path, hash);
	return hash_string(tenant, hash_string(destination->spool_name, hash));
}
