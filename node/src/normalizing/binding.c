/* The normalizing add-on: libstackpipe through Node-API. lib/native.d.ts describes it. */
#include <math.h>
#include <node_api.h>
#include <stackpipe/encoder.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"

struct call {
	napi_env env;
	napi_value options, get_labels;
	struct arena arena, label_arena;
};

static napi_value get_option(const struct call *call, const char *name)
{
	napi_value value = nullptr;
	napi_get_named_property(call->env, call->options, name, &value);
	return value;
}

static napi_value get_element(const struct call *call, napi_value array, uint32_t index)
{
	napi_value value = nullptr;
	napi_get_element(call->env, array, index, &value);
	return value;
}

static uint32_t get_length(const struct call *call, napi_value array)
{
	uint32_t length = 0;
	napi_get_array_length(call->env, array, &length);
	return length;
}

static napi_valuetype get_type(const struct call *call, napi_value value)
{
	napi_valuetype type = napi_undefined;
	napi_typeof(call->env, value, &type);
	return type;
}

/* Returns "" if `value` is not a string. */
static text_t read_string(const struct call *call, struct arena *arena, napi_value value)
{
	size_t size = 0;
	napi_get_value_string_utf8(call->env, value, nullptr, 0, &size);
	char *text = ARENA_NEW(arena, char, size + 1);
	if (!text)
		return TEXT("");
	napi_get_value_string_utf8(call->env, value, text, size + 1, &size);
	return (text_t){ text, size };
}

static bool read_bool_option(const struct call *call, const char *name)
{
	bool value = false;
	napi_get_value_bool(call->env, get_option(call, name), &value);
	return value;
}

static text_t read_string_option(struct call *call, const char *name)
{
	return read_string(call, &call->arena, get_option(call, name));
}

static const char *const *read_array_option(struct call *call, const char *name, size_t *count)
{
	napi_value array = get_option(call, name);
	uint32_t length = get_length(call, array);
	const char **items = ARENA_NEW(&call->arena, const char *, length);
	*count = items ? length : 0;
	for (uint32_t i = 0; i < *count; i++)
		items[i] = read_string(call, &call->arena, get_element(call, array, i)).data;
	return items;
}

static bool read_exact_integer(const struct call *call, napi_value value, int64_t *integer)
{
	bool is_exact = false;
	double number;
	if (napi_get_value_double(call->env, value, &number) != napi_ok) {
		napi_get_value_bigint_int64(call->env, value, integer, &is_exact);
		return is_exact;
	}
	is_exact = number == trunc(number) && number >= -0x1p63 && number < 0x1p63;
	*integer = is_exact ? (int64_t)number : 0;
	return is_exact;
}

/* Reads the string and integer properties of `object`. Returns their count or a negative errno. */
static int read_labels(struct call *call, napi_value object,
		       const struct stackpipe_text_label **result)
{
	struct arena *arena = &call->label_arena;
	arena_free(arena);
	napi_value keys = nullptr;
	if (get_type(call, object) == napi_object)
		napi_get_all_property_names(
			call->env, object, napi_key_own_only,
			napi_key_enumerable | napi_key_skip_symbols, // NOLINT(*EnumCastOutOfRange)
			napi_key_numbers_to_strings, &keys);
	uint32_t key_count = get_length(call, keys);
	struct stackpipe_text_label *labels =
		ARENA_NEW(arena, struct stackpipe_text_label, key_count);
	int count = 0;
	for (uint32_t i = 0; labels && i < key_count; i++) {
		napi_value key = get_element(call, keys, i), value;
		if (napi_get_property(call->env, object, key, &value) != napi_ok)
			return -ECANCELED;
		struct stackpipe_text_label label = { .key = read_string(call, arena, key) };
		if (get_type(call, value) == napi_string)
			label.text = read_string(call, arena, value);
		else if (read_exact_integer(call, value, &label.number))
			label.kind = STACKPIPE_LABEL_NUMBER;
		else
			continue;
		labels[count++] = label;
	}
	*result = labels;
	return arena->failed ? -ENOMEM : count;
}

static int call_label_function(void *user, const struct stackpipe_label_query *query,
			       const struct stackpipe_text_label **labels)
{
	struct call *call = user;
	napi_handle_scope scope;
	napi_value arguments[3], object;
	napi_open_handle_scope(call->env, &scope);
	napi_create_uint32(call->env, query->node_id, &arguments[0]);
	napi_create_int64(call->env, query->context ? (int64_t)query->context_id : -1,
			  &arguments[1]);
	napi_create_string_utf8(call->env, query->name.data, query->name.size, &arguments[2]);
	napi_status status = napi_call_function(call->env, call->options, call->get_labels,
						ARRAY_SIZE(arguments), arguments, &object);
	int count = status == napi_ok ? read_labels(call, object, labels) : -ECANCELED;
	napi_close_handle_scope(call->env, scope);
	return count;
}

static struct stackpipe_options read_normalizer_options(struct call *call)
{
	call->get_labels = get_option(call, "getLabels");
	struct stackpipe_options options = {
		.size = sizeof(options),
		.flags = (read_bool_option(call, "samplePerContext") ? STACKPIPE_SAMPLE_PER_CONTEXT
								     : 0) |
			 (read_bool_option(call, "keepIdle") ? STACKPIPE_KEEP_IDLE : 0),
		.label_fn = get_type(call, call->get_labels) == napi_function ? call_label_function
									      : nullptr,
		.user = call,
	};
	napi_get_value_int64(call->env, get_option(call, "intervalNanos"), &options.interval_nanos);
	napi_get_value_int64(call->env, get_option(call, "sourceMapFd"), &options.source_map_fd);
	options.ignore_paths = read_array_option(call, "ignorePaths", &options.ignore_path_count);
	options.source_maps = read_array_option(call, "sourceMaps", &options.source_map_count);
	return options;
}

static struct stackpipe_encode_options read_encode_options(struct call *call)
{
	text_t columns = read_string_option(call, "columns");
	return (struct stackpipe_encode_options){
		.size = sizeof(struct stackpipe_encode_options),
		.format = read_string_option(call, "format").data,
		.dialect = TEXT_IS(read_string_option(call, "dialect"), "datadog")
				   ? STACKPIPE_DIALECT_DATADOG
				   : STACKPIPE_DIALECT_STANDARD,
		.columns = TEXT_IS(columns, "pack")   ? STACKPIPE_COLUMNS_PACK
			   : TEXT_IS(columns, "emit") ? STACKPIPE_COLUMNS_EMIT
						      : STACKPIPE_COLUMNS_DROP,
		.gzip = read_bool_option(call, "gzip"),
	};
}

[[nodiscard]] static int set_buffer_property(struct call *call, napi_value object, const char *name,
					     const void *bytes, size_t size)
{
	napi_value buffer;
	if (napi_create_buffer_copy(call->env, size, size ? bytes : "", nullptr, &buffer) !=
	    napi_ok)
		return -ENOMEM;
	napi_set_named_property(call->env, object, name, buffer);
	return 0;
}

[[nodiscard]] static int
add_encoded_bytes(struct call *call, const struct stackpipe_profile *profile, napi_value result)
{
	struct stackpipe_encode_options options = read_encode_options(call);
	void *bytes;
	size_t size;
	int err = stackpipe_encode(profile, &options, &bytes, &size);
	err = err ? err : set_buffer_property(call, result, "bytes", bytes, size);
	free(bytes);
	return err;
}

static int append_stack(void *user, uint32_t id, uint32_t base, const uint32_t *frames,
			size_t frame_count)
{
	const uint32_t header[] = { id, base, (uint32_t)frame_count };
	uint32_t *words = vector_extend((u32_vector *)user, ARRAY_SIZE(header) + frame_count);
	if (!words)
		return -ENOMEM;
	memcpy(mempcpy(words, header, sizeof(header)), frames, frame_count * sizeof(*frames));
	return 0;
}

[[nodiscard]] static int add_stack_list(struct call *call, const struct stackpipe_profile *profile,
					napi_value result)
{
	u32_vector words = {};
	int err = stackpipe_visit(profile, &(struct stackpipe_visitor){ .stack = append_stack },
				  &words);
	err = err ? err
		  : set_buffer_property(call, result, "stacks", words.items, words.bytes.size);
	vector_free(&words);
	return err;
}

static void free_normalizer(napi_env, void *normalizer, void *)
{
	stackpipe_normalizer_free(normalizer);
}

/* One is cached, for its memory and source maps. A label function may need a second meanwhile. */
static struct stackpipe_normalizer *
exchange_cached_normalizer(napi_env env, struct stackpipe_normalizer *replacement)
{
	void *cached = nullptr;
	napi_get_instance_data(env, &cached);
	napi_set_instance_data(env, replacement, free_normalizer, nullptr);
	return cached;
}

static napi_value normalize_profile(napi_env env, napi_callback_info info)
{
	napi_value arguments[2], result = nullptr;
	void *raw = nullptr;
	size_t size = 0;
	napi_get_cb_info(env, info, &(size_t){ ARRAY_SIZE(arguments) }, arguments, nullptr,
			 nullptr);
	napi_get_buffer_info(env, arguments[0], &raw, &size);
	napi_create_object(env, &result);

	struct call call = { env, arguments[1] };
	struct stackpipe_options options = read_normalizer_options(&call);
	struct stackpipe_normalizer *normalizer = exchange_cached_normalizer(env, nullptr);
	normalizer = normalizer ? normalizer : stackpipe_normalizer_new();
	const struct stackpipe_profile *profile;
	if (stackpipe_normalize(normalizer, raw, size, &options, &profile)) {
		napi_throw_error(env, nullptr, stackpipe_normalizer_error(normalizer));
	} else {
		int err = call.arena.failed ? -ENOMEM : add_encoded_bytes(&call, profile, result);
		if (!err && read_bool_option(&call, "listsStacks"))
			err = add_stack_list(&call, profile, result);
		struct error error = {};
		if (err && error_set(&error, -err, "cannot encode the profile: %s", strerror(-err)))
			napi_throw_error(env, nullptr, error.message);
	}

	stackpipe_normalizer_free(exchange_cached_normalizer(env, normalizer));
	arena_free(&call.arena);
	arena_free(&call.label_arena);
	return result;
}

NAPI_MODULE_INIT()
{
	napi_property_descriptor function = { .utf8name = "normalize",
					      .method = normalize_profile };
	napi_define_properties(env, exports, 1, &function);
	return exports;
}
