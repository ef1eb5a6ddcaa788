#include "base/text.h"

#include <ctype.h>

text_t text_cut(text_t *rest, char separator)
{
	const char *found = rest->size ? memchr(rest->data, separator, rest->size) : nullptr;
	text_t first = { rest->data, found ? (size_t)(found - rest->data) : rest->size };
	*rest = text_skip(*rest, first.size + (found ? 1 : 0));
	return first;
}

static bool is_space(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

text_t text_trim(text_t text)
{
	while (text.size && is_space(text.data[0]))
		text = text_skip(text, 1);
	while (text.size && is_space(text.data[text.size - 1]))
		text.size--;
	return text;
}

/* The size of the character at `cursor`, or minus the size of the invalid sequence there. */
static int utf8_get_sequence_size(const uint8_t *cursor, size_t available)
{
	uint8_t lead_byte = cursor[0];
	if (lead_byte < 0x80)
		return 1;
	if (lead_byte < 0xc2 || lead_byte > 0xf4)
		return -1;

	int size = 2 + (lead_byte >= 0xe0) + (lead_byte >= 0xf0);
	/* The second byte's range rules out overlong forms, surrogates and values past U+10FFFF. */
	uint8_t low = lead_byte == 0xe0 ? 0xa0 : lead_byte == 0xf0 ? 0x90 : 0x80;
	uint8_t high = lead_byte == 0xed ? 0x9f : lead_byte == 0xf4 ? 0x8f : 0xbf;
	for (int i = 1; i < size; i++, low = 0x80, high = 0xbf) {
		if ((size_t)i == available || cursor[i] < low || cursor[i] > high)
			return -i;
	}
	return size;
}

size_t utf8_get_valid_size(text_t text)
{
	size_t cursor = 0;
	while (cursor < text.size) {
		uint64_t word;
		if (text.size - cursor >= sizeof(word)) {
			memcpy(&word, text.data + cursor, sizeof(word));
			if (!(word & UINT64_C(0x8080808080808080))) {
				cursor += sizeof(word);
				continue;
			}
		}
		int size = utf8_get_sequence_size((const uint8_t *)text.data + cursor,
						  text.size - cursor);
		if (size < 0)
			break;
		cursor += (size_t)size;
	}
	return cursor;
}

void utf8_repair(struct buffer *out, text_t text)
{
	for (;;) {
		size_t valid = utf8_get_valid_size(text);
		buffer_append(out, text.data, valid);
		if (valid == text.size)
			return;
		text = text_skip(text, valid);
		buffer_puts(out, "\xef\xbf\xbd");
		text = text_skip(text, (size_t)-utf8_get_sequence_size((const uint8_t *)text.data,
								       text.size));
	}
}

bool percent_decode(struct buffer *out, text_t text)
{
	bool well_formed = true;
	for (size_t i = 0; i < text.size; i++) {
		char byte = text.data[i], decoded;
		if (byte == '%') {
			char digits[2] = {};
			for (size_t k = 0; k < 2 && i + 2 < text.size; k++)
				digits[k] = (char)tolower((uint8_t)text.data[i + 1 + k]);
			if (hex_decode(&decoded, 1, (text_t){ digits, 2 })) {
				byte = decoded;
				i += 2;
			} else {
				well_formed = false;
			}
		}
		buffer_append(out, &byte, 1);
	}
	return well_formed;
}

void append_printable(struct buffer *out, text_t text)
{
	while (text.size) {
		const uint8_t *cursor = (const uint8_t *)text.data;
		int size = utf8_get_sequence_size(cursor, text.size);
		bool c1_control = size == 2 && cursor[0] == 0xc2 && cursor[1] < 0xa0;
		if (size < 0 || c1_control || cursor[0] < ' ' || cursor[0] == 0x7f) {
			buffer_printf(out, "\\x%02x", cursor[0]);
			size = 1;
		} else {
			buffer_append(out, cursor, (size_t)size);
		}
		text = text_skip(text, (size_t)size);
	}
}

/* '<' is escaped so that the text cannot close an HTML <script>. */
static const bool json_needs_escape[256] = {
	[0 ... ' ' - 1] = true, ['"'] = true,  ['\\'] = true,
	['<'] = true,		[0x7f] = true, [0xc2] = true, /* may start a C1 control character */
};

void append_json_string(struct buffer *out, text_t text)
{
	size_t plain_start = 0;
	buffer_puts(out, "\"");
	for (size_t i = 0; i < text.size; i++) {
		uint8_t c = (uint8_t)text.data[i];
		if (likely(!json_needs_escape[c]))
			continue;
		if (c == 0xc2 && (i + 1 == text.size || (uint8_t)text.data[i + 1] >= 0xa0))
			continue;
		buffer_append(out, text.data + plain_start, i - plain_start);
		if (c == 0xc2)
			c = (uint8_t)text.data[++i];
		buffer_printf(out, c == '"' || c == '\\' ? "\\%c" : "\\u%04x", c);
		plain_start = i + 1;
	}
	buffer_append(out, text.data + plain_start, text.size - plain_start);
	buffer_puts(out, "\"");
}

/* printf() is most of the time of a text encoder that uses it for numbers. */
void append_integer(struct buffer *out, int64_t value)
{
	/* Twice the longest number, so that the copy can have a constant size and be inlined. */
	constexpr size_t max_size = sizeof("-9223372036854775808") - 1;
	char digits[2 * max_size], *end = digits + max_size, *cursor = end;
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	do
		*--cursor = (char)('0' + magnitude % 10);
	while (magnitude /= 10);
	if (value < 0)
		*--cursor = '-';
	char *destination = buffer_reserve(out, max_size);
	if (unlikely(!destination))
		return;
	memcpy(destination, cursor, max_size);
	buffer_commit(out, destination + (end - cursor));
}

void hex_encode(char *digits, const void *bytes, size_t size)
{
	for (size_t i = 0; i < 2 * size; i++)
		digits[i] =
			"0123456789abcdef"[((const uint8_t *)bytes)[i / 2] >> (i % 2 ? 0 : 4) & 15];
	digits[2 * size] = '\0';
}

bool hex_decode(void *bytes, size_t size, text_t digits)
{
	/* Each digit's value plus one. A table avoids mispredicted branches on random trace ids. */
	static const uint8_t values[256] = {
		['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	if (digits.size != 2 * size)
		return false;

	unsigned digit_bits = 0;
	for (size_t i = 0; i < size; i++) {
		unsigned high = values[(uint8_t)digits.data[2 * i]] - 1u;
		unsigned low = values[(uint8_t)digits.data[2 * i + 1]] - 1u;
		digit_bits |= high | low;
		((uint8_t *)bytes)[i] = (uint8_t)(high << 4 | low);
	}
	return digit_bits < 16;
}
