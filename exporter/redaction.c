#include "exporter/redaction.h"

/* Shorter words match ordinary text too often. */
static constexpr size_t MIN_SECRET_LENGTH = 4;

/* Also covers a word that the end of `message` truncates. */
static void redact_words(char *message, const char *secrets)
{
	static const char separators[] = " =&;,:\"";
	while (*secrets) {
		size_t word_length = strcspn(secrets, separators);
		for (char *cursor = message; *cursor; cursor++) {
			size_t length = strnlen(cursor, word_length);
			if (length >= MIN_SECRET_LENGTH && memcmp(cursor, secrets, length) == 0)
				memset(cursor, '*', length);
		}
		secrets += word_length + strspn(secrets + word_length, separators);
	}
}

static void redact_basic_tokens(char *message)
{
	static const char prefix[] = "Basic ";
	for (char *token = message; (token = strstr(token, prefix));) {
		token += strlen(prefix);
		memset(token, '*', strcspn(token, " \""));
	}
}

void redact_secrets(char *message, const struct destination *destination, text_t headers)
{
	if (destination->user) {
		redact_basic_tokens(message);
		redact_words(message, destination->user);
	}
	redact_words(message, destination->query);
	while (headers.size) {
		text_t value = text_cut(&headers, '\0');
		text_cut(&value, ':');
		redact_words(message, value.data);
	}
}
