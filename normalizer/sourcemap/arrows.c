#include "normalizer/sourcemap/arrows.h"

#include <ctype.h>
#include <stdlib.h>

#include "normalizer/sourcemap/function_names.h"

static const char *skip_blanks_backward(const char *start, const char *cursor)
{
	while (cursor > start && isblank((uint8_t)cursor[-1]))
		cursor--;
	return cursor;
}

static const char *skip_identifier_backward(const char *start, const char *cursor)
{
	while (cursor > start && is_identifier_byte(cursor[-1]))
		cursor--;
	return cursor;
}

static uint32_t count_utf16_units(const char *cursor, const char *end)
{
	uint32_t count = 0;
	for (; cursor < end; cursor++)
		count += (uint8_t)*cursor >= 0xf0 ? 2 : (*cursor & 0xc0) != 0x80;
	return count;
}

static uint32_t get_variable_distance(const char *start, const char *parameter)
{
	const char *cursor = skip_blanks_backward(start, parameter);
	if (cursor == start || cursor[-1] != '=')
		return 0;
	cursor = skip_blanks_backward(start, cursor - 1);
	const char *variable = skip_identifier_backward(start, cursor);
	return variable < cursor ? count_utf16_units(variable, parameter) : 0;
}

void arrows_find(arrow_vector *arrows, text_t script)
{
	struct arrow arrow = {};
	const char *scan_position = script.data, *end = script.data + script.size;
	for (const char *cursor = scan_position;
	     (cursor = memchr(cursor, '>', (size_t)(end - cursor))); cursor++) {
		if (cursor == script.data || cursor[-1] != '=')
			continue;
		const char *name_end = skip_blanks_backward(scan_position, cursor - 1),
			   *name = skip_identifier_backward(scan_position, name_end);
		if (name == name_end)
			continue;
		for (const char *newline;
		     (newline = memchr(scan_position, '\n', (size_t)(name - scan_position)));) {
			arrow = (struct arrow){ arrow.line + 1 };
			scan_position = newline + 1;
		}
		arrow.column += count_utf16_units(scan_position, name);
		arrow.variable_distance = get_variable_distance(scan_position, name);
		vector_push(arrows, arrow);
		scan_position = name;
	}
}

static int compare_arrows(const void *left, const void *right)
{
	const struct arrow *a = left, *b = right;
	if (a->line != b->line)
		return a->line < b->line ? -1 : 1;
	return (a->column > b->column) - (a->column < b->column);
}

const struct arrow *arrows_get_at(const arrow_vector *arrows, uint32_t line, uint32_t column)
{
	return !vector_is_empty(arrows)
		       ? bsearch(&(struct arrow){ line, column }, arrows->items,
				 vector_get_count(arrows), sizeof(struct arrow), compare_arrows)
		       : nullptr;
}
