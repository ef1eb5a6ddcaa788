#include "base/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/shared_library.h"

/* Backtracking steps for one subject. */
static constexpr uint32_t MATCH_LIMIT = 10000000;

static struct {
	LIBRARY_FUNCTION(pcre2_compile_8);
	LIBRARY_FUNCTION(pcre2_code_free_8);
	LIBRARY_FUNCTION(pcre2_match_data_create_8);
	LIBRARY_FUNCTION(pcre2_match_data_free_8);
	LIBRARY_FUNCTION(pcre2_match_8);
	LIBRARY_FUNCTION(pcre2_match_context_create_8);
	LIBRARY_FUNCTION(pcre2_match_context_free_8);
	LIBRARY_FUNCTION(pcre2_set_match_limit_8);
	LIBRARY_FUNCTION(pcre2_get_error_message_8);
} pcre;

static const struct library_symbol symbols[] = {
	LIBRARY_SYMBOL(pcre, pcre2_compile_8),
	LIBRARY_SYMBOL(pcre, pcre2_code_free_8),
	LIBRARY_SYMBOL(pcre, pcre2_match_data_create_8),
	LIBRARY_SYMBOL(pcre, pcre2_match_data_free_8),
	LIBRARY_SYMBOL(pcre, pcre2_match_8),
	LIBRARY_SYMBOL(pcre, pcre2_match_context_create_8),
	LIBRARY_SYMBOL(pcre, pcre2_match_context_free_8),
	LIBRARY_SYMBOL(pcre, pcre2_set_match_limit_8),
	LIBRARY_SYMBOL(pcre, pcre2_get_error_message_8),
};

struct message {
	PCRE2_UCHAR text[128];
};

static struct message get_message(int code)
{
	struct message message = {};
	pcre.pcre2_get_error_message_8(code, message.text, sizeof(message.text));
	return message;
}

static int compile(struct regex *regex, text_t pattern, uint32_t flags, struct error *error)
{
	*regex = (struct regex){};
	int err = shared_library_load("libpcre2-8.so.0", symbols, ARRAY_SIZE(symbols), error);
	if (err)
		return err;

	int code;
	size_t offset;
	flags |= PCRE2_MATCH_INVALID_UTF | PCRE2_UTF;
	regex->code = pcre.pcre2_compile_8((PCRE2_SPTR)pattern.data, pattern.size, flags, &code,
					   &offset, nullptr);
	if (!regex->code)
		return error_set(error, EINVAL,
				 "invalid regular expression \"%.*s\": %s at offset %zu",
				 TEXT_ARGS(pattern), get_message(code).text, offset);
	regex->match_data = pcre.pcre2_match_data_create_8(1, nullptr);
	regex->match_context = pcre.pcre2_match_context_create_8(nullptr);
	if (!regex->match_data || !regex->match_context)
		return error_set_no_memory(error);
	pcre.pcre2_set_match_limit_8(regex->match_context, MATCH_LIMIT);
	return 0;
}

int regex_compile_anchored(struct regex *regex, text_t pattern, struct error *error)
{
	return compile(regex, pattern, PCRE2_ANCHORED | PCRE2_ENDANCHORED, error);
}

int regex_compile(struct regex *regex, text_t pattern, struct error *error)
{
	return compile(regex, pattern, 0, error);
}

int regex_match(const struct regex *regex, text_t subject, struct error *error)
{
	int result = pcre.pcre2_match_8(regex->code, (PCRE2_SPTR)subject.data, subject.size, 0, 0,
					regex->match_data, regex->match_context);
	if (result >= 0 || result == PCRE2_ERROR_NOMATCH)
		return result >= 0;
	return error_set(error, E2BIG, "cannot match a regular expression against \"%.*s\": %s",
			 TEXT_ARGS(subject), get_message(result).text);
}

void regex_free(struct regex *regex)
{
	if (regex->code) {
		pcre.pcre2_match_data_free_8(regex->match_data);
		pcre.pcre2_match_context_free_8(regex->match_context);
		pcre.pcre2_code_free_8(regex->code);
	}
	*regex = (struct regex){};
}
