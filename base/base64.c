#include "base/base64.h"

const uint8_t base64_digits[256] = {
	['A'] = 1,  2,	3,  4,	5,  6,	7,  8,	9,  10, 11,	    12,		13,
	14,	    15, 16, 17, 18, 19, 20, 21, 22, 23, 24,	    25,		26,
	['a'] = 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37,	    38,		39,
	40,	    41, 42, 43, 44, 45, 46, 47, 48, 49, 50,	    51,		52,
	['0'] = 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, ['+'] = 63, ['/'] = 64,
};

bool base64_decode(struct buffer *out, text_t text)
{
	while (text_ends_with(text, TEXT("=")))
		text.size--;
	char *cursor = buffer_reserve(out, text.size);
	unsigned digit_bits = 0, bits = 0;
	for (size_t i = 0; cursor && i < text.size; i++) {
		digit_bits |= base64_get_digit(text.data + i);
		bits = bits << 6 | base64_get_digit(text.data + i);
		if (i % 4)
			*cursor++ = (char)(bits >> (6 - i % 4 * 2));
	}
	if (cursor)
		buffer_commit(out, cursor);
	return cursor && digit_bits < BASE64_INVALID_DIGIT;
}
