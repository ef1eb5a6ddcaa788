#include "normalizer/sourcemap/function_names.h"

#include <ctype.h>

/* Bounds every scan, so that a lookup takes constant time. */
static constexpr size_t MAX_SCAN_BYTES = 4 * KIB;
static constexpr size_t MAX_CLASS_SCAN_BYTES = 64 * KIB;

/* `before` is the text that precedes a position, and `after` the text that follows one. */

bool is_identifier_byte(char byte)
{
	return isalnum((uint8_t)byte) || byte == '_' || byte == '$' || byte & 0x80;
}

static char get_last_byte(text_t before)
{
	return (char)(before.size ? before.data[before.size - 1] : '\0');
}

static text_t trim_end(text_t before)
{
	while (isspace((uint8_t)get_last_byte(before)))
		before.size--;
	return before;
}

/* Removes `suffix` and any white space after it, if it is there. */
static bool pop_suffix(text_t *before, text_t suffix)
{
	text_t trimmed = trim_end(*before);
	if (!text_ends_with(trimmed, suffix))
		return false;
	*before = (text_t){ trimmed.data, trimmed.size - suffix.size };
	return true;
}

static text_t pop_identifier(text_t *before)
{
	*before = trim_end(*before);
	size_t end = before->size;
	while (is_identifier_byte(get_last_byte(*before)) || get_last_byte(*before) == '#')
		before->size--;
	return (text_t){ before->data + before->size, end - before->size };
}

static bool pop_keyword(text_t *before, text_t keyword)
{
	text_t rest = *before;
	if (!text_equal(pop_identifier(&rest), keyword))
		return false;
	*before = rest;
	return true;
}

static text_t trim_start(text_t after)
{
	while (after.size && isspace((uint8_t)after.data[0]))
		after = text_skip(after, 1);
	return after;
}

static bool is_next(text_t after, text_t prefix)
{
	return text_starts_with(trim_start(after), prefix);
}

static text_t shift_identifier(text_t *after)
{
	text_t identifier = { (*after = trim_start(*after)).data };
	while (identifier.size < after->size && (is_identifier_byte(after->data[identifier.size]) ||
						 after->data[identifier.size] == '#'))
		identifier.size++;
	*after = text_skip(*after, identifier.size);
	return identifier;
}

/* Returns 1 for an opening bracket, -1 for a closing one, and otherwise 0. */
static int get_depth_change(text_t text, size_t index)
{
	char byte = text.data[index];
	if (byte == '(' || byte == '[' || byte == '{' || byte == '<')
		return 1;
	bool is_arrow = index && text.data[index - 1] == '=';
	return -(byte == ')' || byte == ']' || byte == '}' || (byte == '>' && !is_arrow));
}

static void pop_type_parameters(text_t *before)
{
	text_t rest = trim_end(*before);
	if (!rest.size || get_last_byte(rest) != '>')
		return;
	int depth = 0;
	do
		depth += get_depth_change(rest, --rest.size);
	while (depth && rest.size);
	if (rest.data[rest.size] == '<')
		*before = rest;
}

/* Whether `after` starts with a parenthesized list that a body or a return type follows. */
static bool is_parameter_list(text_t after)
{
	int depth = 0;
	for (size_t i = 0; i < after.size; i++) {
		depth += (after.data[i] == '(') - (after.data[i] == ')');
		if (depth)
			continue;
		text_t rest = text_skip(after, i + 1);
		return i && (is_next(rest, TEXT("=>")) || is_next(rest, TEXT("{")) ||
			     is_next(rest, TEXT(":")));
	}
	return false;
}

/* `before` precedes an `=`. Removes a TypeScript annotation, as in `const f: (a: T) => U`. */
static void pop_type_annotation(text_t *before)
{
	int depth = 0;
	text_t line = *before;
	for (size_t i = line.size; i--;) {
		char byte = line.data[i];
		depth += get_depth_change(line, i);
		if (depth > 0)
			break;
		if (depth)
			continue;
		if (byte == '\n' || byte == ';' || byte == ',' ||
		    (byte == '=' && line.data[i + 1] != '>'))
			break;
		if (byte == ':')
			before->size = i - (i && line.data[i - 1] == '?');
	}
}

/* The variable or property that the expression after `before` is assigned to. */
static text_t find_assigned_name(text_t before)
{
	pop_keyword(&before, TEXT("async"));
	if (pop_suffix(&before, TEXT("="))) {
		pop_type_annotation(&before);
		return pop_identifier(&before);
	}
	if (!pop_suffix(&before, TEXT(":")))
		return TEXT("");
	/* Unlike the branch of a conditional, a key starts its line or follows `{` or `,`. */
	text_t key = pop_identifier(&before);
	while (isblank((uint8_t)get_last_byte(before)))
		before.size--;
	char previous = get_last_byte(before);
	return previous == '{' || previous == ',' || previous == '\n' ? key : TEXT("");
}

/* `before` ends inside a class body. Returns the name of that class. */
static text_t find_class_name(text_t before)
{
	for (int depth = 0; depth <= 0 && before.size; before.size--)
		depth += (get_last_byte(before) == '{') - (get_last_byte(before) == '}');
	for (size_t end = before.size; before.size && end - before.size < MAX_SCAN_BYTES;) {
		text_t word = pop_identifier(&before);
		if (!TEXT_IS(word, "class")) {
			before.size -= !word.size && before.size;
			continue;
		}
		text_t after = text_skip((text_t){ before.data, end }, before.size + word.size);
		text_t name = shift_identifier(&after);
		return name.size && !TEXT_IS(name, "extends") ? name : find_assigned_name(before);
	}
	return TEXT("");
}

static bool is_statement_keyword(text_t word)
{
	static const char *const keywords[] = { "if",	  "for",     "while", "switch",
						"catch",  "with",    "await", "yield",
						"return", "default", "case" };
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (text_equal(word, text_from_string(keywords[i])))
			return true;
	}
	return false;
}

/* `before` precedes a function's parameter list. */
static text_t find_name_before_parameters(text_t before)
{
	pop_type_parameters(&before);
	pop_suffix(&before, TEXT("*"));
	text_t rest = before, word = pop_identifier(&rest);
	if (TEXT_IS(word, "function") || TEXT_IS(word, "async"))
		return find_assigned_name(rest);
	if (!word.size)
		return find_assigned_name(before);
	bool is_call = get_last_byte(trim_end(rest)) == '.' || get_last_byte(trim_end(rest)) == '?';
	return is_call || is_statement_keyword(word) ? TEXT("") : word;
}

/* Skips what may precede a parameter list: modifiers, `function`, a name and type parameters. */
static text_t skip_to_parameters(text_t after)
{
	constexpr int MAX_WORDS = 6;
	for (int i = 0; i < MAX_WORDS; i++) {
		text_t rest = is_next(after, TEXT("*")) ? text_skip(trim_start(after), 1) : after;
		if (!shift_identifier(&rest).size && rest.size == trim_start(after).size)
			break;
		if (is_next(rest, TEXT("=>"))) /* that was the only parameter */
			return trim_start(after);
		after = rest;
	}
	after = trim_start(after);
	size_t size = 0;
	if (is_next(after, TEXT("<"))) {
		for (int depth = get_depth_change(after, size++); depth && size < after.size;
		     size++)
			depth += get_depth_change(after, size);
	}
	return trim_start(text_skip(after, size));
}

static text_t get_text_before(text_t source, const char *position, size_t max_size)
{
	size_t size = MIN((size_t)(position - source.data), max_size);
	return (text_t){ position - size, size };
}

text_t find_function_name(text_t source, size_t offset)
{
	/* A minifier drops the parentheses around one parameter, and maps the function to it. */
	text_t before = get_text_before(source, source.data + offset, MAX_SCAN_BYTES);
	text_t after = { source.data + offset, MIN(source.size - offset, MAX_SCAN_BYTES) };
	text_t parameters = skip_to_parameters(after), rest = parameters;
	bool is_bare_parameter = shift_identifier(&rest).size && is_next(rest, TEXT("=>"));
	if (!is_bare_parameter && !is_parameter_list(parameters)) {
		if (!pop_suffix(&before, TEXT("(")))
			return TEXT("");
		parameters.data = before.data + before.size;
		parameters.size = (size_t)(after.data + after.size - parameters.data);
		if (!is_parameter_list(parameters))
			return TEXT("");
	}

	before = get_text_before(source, parameters.data, MAX_SCAN_BYTES);
	text_t name = is_bare_parameter ? find_assigned_name(before)
					: find_name_before_parameters(before);
	return TEXT_IS(name, "constructor")
		       ? find_class_name(get_text_before(source, name.data, MAX_CLASS_SCAN_BYTES))
		       : name;
}

bool name_ends_with_identifier(text_t name, text_t identifier)
{
	return pop_suffix(&name, identifier) && !is_identifier_byte(get_last_byte(name));
}
