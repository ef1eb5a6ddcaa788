#include "base/base64.h"
#include "base/url.h"
#include "support/suite.h"

static struct buffer actual;

static const struct {
	void (*append)(struct buffer *out, text_t text);
	const char *input, *expected;
} conversions[] = {
	{ utf8_repair, "ascii text \xf0\x9f\x98\x80", "ascii text \xf0\x9f\x98\x80" },
	{ utf8_repair, "\xc0\xaf", "\ufffd\ufffd" },	       /* overlong */
	{ utf8_repair, "\xed\xa0\x80", "\ufffd\ufffd\ufffd" }, /* a surrogate */
	{ utf8_repair, "x\xe2\x82", "x\ufffd" },	       /* truncated */
	{ append_printable, "\x1b[0m \u00e9\xc2\x9b", "\\x1b[0m \u00e9\\xc2\\x9b" },
	{ append_url_path, "/a%20b%2F.js?x#y", "/a b/.js" },
	{ append_url_path, "/100%zz%4", "/100%zz%4" },
	{ append_script_location, "file:///a/./b/../c%20d.js?v=1", "/a/c d.js" },
	{ append_script_location, "/a%20b//../../c.js", "/c.js" },
	{ append_script_location, "https://example.test/../a.js", "https://example.test/a.js" },
	{ append_script_location, "node:fs", "node:fs" },
};

START_TEST(text_is_converted)
{
	conversions[_i].append(&actual, text_from_string(conversions[_i].input));
	ck_assert_str_eq(buffer_get_string(&actual), conversions[_i].expected);
}
END_TEST

static const struct {
	const char *base, *reference, *expected;
} references[] = {
	{ "/app/dist/a.js", "../src/a%20b.ts", "/app/src/a b.ts" },
	{ "/app/a.js", "/lib/b.ts", "/lib/b.ts" },
	{ "/app/a.js", "file:///lib/b.ts", "/lib/b.ts" },
	{ "/app/a.js", "webpack://app/./b.ts", "webpack://app/./b.ts" },
	{ "https://example.test/js/a.js", "/b.ts", "https://example.test/b.ts" },
};

START_TEST(a_reference_resolves_against_its_base)
{
	append_resolved_url(&actual, text_from_string(references[_i].base),
			    text_from_string(references[_i].reference));
	ck_assert_str_eq(buffer_get_string(&actual), references[_i].expected);
}
END_TEST

START_TEST(a_directory_prefix_matches_whole_components)
{
	text_t rest;
	ck_assert(path_is_under(TEXT("/app//a.js"), TEXT("/app"), &rest) && TEXT_IS(rest, "a.js"));
	ck_assert(path_is_under(TEXT("/a.js"), TEXT("/"), &rest) && TEXT_IS(rest, "a.js"));
	ck_assert(!path_is_under(TEXT("/application/a.js"), TEXT("/app"), &rest));
	ck_assert(!path_is_under(TEXT("/a.js"), TEXT(""), &rest));
}
END_TEST

START_TEST(text_is_split_and_trimmed)
{
	text_t rest = text_strip_bom(TEXT("\ufeff a\r\n,,b"));
	ck_assert(TEXT_IS(text_trim(text_cut(&rest, ',')), "a"));
	ck_assert(TEXT_IS(text_cut(&rest, ','), ""));
	ck_assert(TEXT_IS(text_cut(&rest, ','), "b") && !rest.size);
}
END_TEST

START_TEST(hex_and_base64_are_validated)
{
	char digits[5];
	uint8_t bytes[2];
	ck_assert(hex_decode(bytes, 2, TEXT("0af1")) && bytes[0] == 0x0a && bytes[1] == 0xf1);
	hex_encode(digits, bytes, 2);
	ck_assert_str_eq(digits, "0af1");
	ck_assert(!hex_decode(bytes, 2, TEXT("0af")) && !hex_decode(bytes, 2, TEXT("0afg")));

	ck_assert(base64_decode(&actual, TEXT("YWJjZA==")) && base64_decode(&actual, TEXT("ZWY")));
	ck_assert_str_eq(buffer_get_string(&actual), "abcdef");
	ck_assert(!base64_decode(&actual, TEXT("YW*j")));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, text_is_converted, 0, ARRAY_SIZE(conversions));
	tcase_add_loop_test(tests, a_reference_resolves_against_its_base, 0,
			    ARRAY_SIZE(references));
	tcase_add_test(tests, a_directory_prefix_matches_whole_components);
	tcase_add_test(tests, text_is_split_and_trimmed);
	tcase_add_test(tests, hex_and_base64_are_validated);
}
