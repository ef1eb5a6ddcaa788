#include "daemon/config_secrets.h"

#include "producer/readers/input.h"
#include "receiver/protocol.h"

static constexpr size_t MAX_SECRET_FILE_SIZE = 64 * KIB;

#define refuse_file(format, ...)                                                                   \
	config_error_set(error, entry->line_number, "%s %.200s: " format, entry->name,             \
			 entry->value __VA_OPT__(, ) __VA_ARGS__)

int config_read_secret(const struct config_entry *entry, struct arena *arena, const char **content,
		       struct error *error)
{
	struct input input = {};
	struct error cause = {};
	int err = input_open(&input, entry->value, &cause);
	if (!err)
		err = input_fill(&input, MAX_SECRET_FILE_SIZE + 1);
	text_t text = buffer_get_text(&input.data);
	if (err)
		err = refuse_file("%.100s", cause.message);
	else if (text.size > MAX_SECRET_FILE_SIZE)
		err = refuse_file("the file exceeds the limit of %zu KiB",
				  MAX_SECRET_FILE_SIZE / KIB);
	else if (memchr(text.data, '\0', text.size))
		err = refuse_file("the file is not text");
	else if (!(*content = arena_copy_string(arena, text)))
		err = error_set_no_memory(error);
	input_close(&input);
	input_free(&input);
	return err;
}

static bool is_valid_token(text_t token)
{
	for (size_t i = 0; i < token.size; i++) {
		if (token.data[i] <= ' ' || token.data[i] > '~')
			return false;
	}
	return token.size >= MIN_TOKEN_LENGTH && token.size <= MAX_TOKEN_LENGTH;
}

int config_read_tokens(const struct config_entry *entry, struct arena *arena, string_vector *tokens,
		       struct error *error)
{
	const char *content;
	int err = config_read_secret(entry, arena, &content, error);
	if (err)
		return err;
	text_t rest = text_from_string(content);
	for (int line_number = 1; rest.size; line_number++) {
		text_t line = text_trim(text_cut(&rest, '\n'));
		if (!line.size || line.data[0] == '#')
			continue;
		if (!is_valid_token(line))
			return refuse_file("line %d is not a token of %zu to %zu printable ASCII "
					   "characters without spaces",
					   line_number, MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
		const char *token = arena_copy_string(arena, line);
		if (!token || !vector_push(tokens, token))
			return error_set_no_memory(error);
	}
	return vector_is_empty(tokens) ? refuse_file("the file has no token") : 0;
}
