#include "producer/readers/symbols.h"

#include "producer/readers/scanning.h"

static bool is_tier_character(char c)
{
	return c == '~' || c == '^' || c == '+' || c == '*';
}

/*
 * The tier is ~ (Ignition), ^ (Sparkplug), + (Maglev) or * (TurboFan). An "o" before it marks
 * on-stack replacement, and an apostrophe after it marks context specialization.
 */
static text_t skip_v8_tier(text_t text)
{
	if (text.size > 1 && text.data[0] == 'o' && is_tier_character(text.data[1]))
		text = text_skip(text, 1);
	while (text.size && (is_tier_character(text.data[0]) || text.data[0] == '\''))
		text = text_skip(text, 1);
	return text;
}

static bool is_v8_tag(text_t tag)
{
	return TEXT_IS(tag, "JS") || TEXT_IS(tag, "LazyCompile") || TEXT_IS(tag, "Function") ||
	       TEXT_IS(tag, "Script") || TEXT_IS(tag, "Eval") ||
	       TEXT_IS(tag, "InterpretedFunction");
}

/* "JS:*name file:line:column" */
static bool parse_v8_symbol(text_t text, struct symbol *symbol)
{
	text_t tag = text_cut(&text, ':');
	if (!text.size || text.data[0] == ':' || !is_v8_tag(tag))
		return false;
	text = skip_v8_tier(text);
	*symbol = (struct symbol){ .type = STACKPIPE_FRAME_V8JS };
	uint32_t last_number;
	if (remove_position(&text, &last_number))
		*(remove_position(&text, &symbol->line) ? &symbol->column : &symbol->line) =
			last_number;

	/* Both names and paths may contain spaces. */
	const char *space = memmem(text.data, text.size, " /", 2);
	space = space ? space : memrchr(text.data, ' ', text.size);
	symbol->name = (text_t){ text.data, space ? (size_t)(space - text.data) : text.size };
	symbol->file = text_trim(text_skip(text, symbol->name.size));
	return true;
}

/* "py::name:file", from `python -X perf` */
static bool parse_python_trampoline(text_t text, struct symbol *symbol)
{
	if (!text_starts_with(text, TEXT("py::")))
		return false;
	text_t file = text_skip(text, strlen("py::")), name = text_cut(&file, ':');
	if (!file.size || file.data[0] == ':') /* a C++ namespace */
		return false;
	*symbol = (struct symbol){ name, file, .type = STACKPIPE_FRAME_CPYTHON };
	return true;
}

struct symbol parse_jit_symbol(text_t text)
{
	struct symbol symbol = { text, TEXT("") };
	if (!parse_v8_symbol(text, &symbol))
		parse_python_trampoline(text, &symbol);
	return symbol;
}

static bool is_python_file(text_t file)
{
	return text_ends_with(file, TEXT(".py")) ||
	       (text_starts_with(file, TEXT("<")) && text_ends_with(file, TEXT(">")));
}

/* "name (file:line)", or "name (file.py)" with --nolineno. With --native the file may be C. */
static bool parse_py_spy_frame(text_t text, struct symbol *symbol)
{
	text_t file;
	uint32_t line = 0;
	if (!cut_parenthesized(&text, &file) || !remove_suffix(&text, TEXT(" ")) || !text.size)
		return false;
	bool has_line = remove_position(&file, &line), is_python = is_python_file(file);
	if (!is_python && !(has_line && text_contains(file, TEXT("."))))
		return false;
	*symbol = (struct symbol){ text, file, line };
	symbol->type = is_python ? STACKPIPE_FRAME_CPYTHON : STACKPIPE_FRAME_UNKNOWN;
	return true;
}

/* "file.py:name:line", from Python's profiling.sampling and from Austin */
static bool parse_python_sampler_frame(text_t text, struct symbol *symbol)
{
	text_t name;
	uint32_t line;
	if (!remove_position(&text, &line) || !cut_last(&text, ':', &name) || !name.size ||
	    !is_python_file(text))
		return false;
	*symbol = (struct symbol){ name, text, line, .type = STACKPIPE_FRAME_CPYTHON };
	return true;
}

/* "name - file.rb:line" */
static bool parse_rbspy_frame(text_t text, struct symbol *symbol)
{
	uint32_t line;
	if (!remove_position(&text, &line) || !text_ends_with(text, TEXT(".rb")))
		return false;
	const char *separator = memmem(text.data, text.size, " - ", strlen(" - "));
	if (!separator || separator == text.data)
		return false;
	text_t name = { text.data, (size_t)(separator - text.data) };
	*symbol = (struct symbol){ name, text_skip(text, name.size + strlen(" - ")), line,
				   .type = STACKPIPE_FRAME_RUBY };
	return true;
}

/*
 * async-profiler and stackcollapse-perf.pl append _[0] (interpreted), _[1] (C1), _[j] (compiled)
 * and _[i] (inlined). Their _[k] is kept, since a kernel function may share a user function's name.
 */
static text_t remove_tier_suffix(text_t text)
{
	if (text.size > strlen("_[j]") && text.data[text.size - 1] == ']' &&
	    !remove_suffix(&text, TEXT("_[j]")) && !remove_suffix(&text, TEXT("_[i]")) &&
	    !remove_suffix(&text, TEXT("_[0]")))
		remove_suffix(&text, TEXT("_[1]"));
	return text;
}

struct symbol parse_folded_symbol(text_t text)
{
	struct symbol symbol = parse_jit_symbol(remove_tier_suffix(text));
	if (!symbol.type && !parse_py_spy_frame(symbol.name, &symbol) &&
	    !parse_python_sampler_frame(symbol.name, &symbol))
		parse_rbspy_frame(symbol.name, &symbol);
	return symbol;
}
