#include <errno.h>

#include "normalizer/sourcemap/map.h"
#include "support/suite.h"

static struct source_map map;

static int parse_map(text_t source)
{
	struct buffer json = {};
	if (!buffer_append_text(&json, source))
		return -ENOMEM;
	return source_map_parse(&map, &json, TEXT("/app/dist/a.js.map"));
}

/* Returns "FILE:LINE:COLUMN NAME", or "" for a position with no mapping. */
static const char *format_original(uint32_t line, uint32_t column)
{
	static struct buffer text;
	struct original original;
	buffer_clear(&text);
	ck_assert(source_map_look_up(&map, line, column, &original));
	if (original.line)
		buffer_printf(&text, "%s:%u:%u %s",
			      blob_set_get(&map.strings, original.source).data, original.line,
			      original.column, blob_set_get(&map.strings, original.name).data);
	return buffer_get_string(&text);
}

#define MAP(mappings)                                                                              \
	"{\"mappings\":\"" mappings "\",\"names\":[\"run\"],\"sources\":[\"a.ts\"],"               \
	"\"sourceRoot\":\"../src\",\"version\":3}"
#define SECTION(line, map) "{\"offset\":{\"line\":" #line ",\"column\":4},\"map\":" map "}"
#define INDEX_MAP(sections) "{\"version\":3,\"sections\":[" sections "]}"

static const struct {
	const char *source;
	uint32_t line, column;
	const char *expected;
} lookups[] = {
	{ MAP("EAAA,IACEA,E"), 1, 2, "" },		     /* before the first segment */
	{ MAP("EAAA,IACEA,E"), 1, 1, "/app/src/a.ts:1:1 " }, /* column 1 takes the first */
	{ MAP("EAAA,IACEA,E"), 1, 8, "/app/src/a.ts:2:3 run" },
	{ MAP("EAAA,IACEA,E"), 1, 9, "" }, /* a segment with no source */
	{ MAP("EAAA,IACEA,E"), 2, 9, "" },
	{ MAP("IAAA,FACA"), 1, 4, "/app/src/a.ts:2:1 " }, /* not sorted */
	{ "\ufeff)]}'\r\n" MAP(";AAgBA"), 2, 5, "/app/src/a.ts:17:1 " },
	{ INDEX_MAP(SECTION(0, MAP("AAAA")) "," SECTION(2, MAP("AACAA"))), 3, 5,
	  "/app/src/a.ts:2:1 run" },
};

START_TEST(a_position_takes_the_nearest_preceding_segment)
{
	ck_assert_int_eq(parse_map(text_from_string(lookups[_i].source)), 0);
	/* The second lookup reads the cache. */
	for (int i = 0; i < 2; i++)
		ck_assert_str_eq(format_original(lookups[_i].line, lookups[_i].column),
				 lookups[_i].expected);
}
END_TEST

static const char *const invalid_maps[] = {
	MAP("AA"),	  /* two fields */
	MAP("AAAAAA"),	  /* six fields */
	MAP("ACAA"),	  /* a source index out of range */
	MAP("AAAAC"),	  /* a name index out of range */
	MAP("D"),	  /* a negative column */
	MAP("g"),	  /* an unterminated VLQ */
	MAP("ggggggggC"), /* more than 32 bits */
	MAP("AAAA!"),
	"{\"version\":2,\"sources\":[],\"mappings\":\"\"}",
	"{\"version\":3,\"sources\":[]}",
	INDEX_MAP(SECTION(2, MAP("")) "," SECTION(1, MAP(""))),
	"",
};

START_TEST(an_invalid_map_is_refused)
{
	ck_assert_int_eq(parse_map(text_from_string(invalid_maps[_i])), -EINVAL);
}
END_TEST

START_TEST(lookups_between_checkpoints_decode_every_segment)
{
	constexpr uint32_t segment_count = 1000;
	struct buffer source = {};
	buffer_puts(&source, "{\"version\":3,\"sources\":[\"a.ts\"],\"mappings\":\"");
	for (uint32_t i = 0; i < segment_count; i++)
		buffer_puts(&source, "EACA,"); /* two columns and one source line further */
	buffer_puts(&source, "\"}");
	ck_assert_int_eq(parse_map(buffer_get_text(&source)), 0);
	ck_assert_uint_gt(vector_get_count(&map.mappings.checkpoints), 10);

	for (uint32_t column = 2; column <= 2 * segment_count; column++) {
		struct original original;
		ck_assert(source_map_look_up(&map, 1, column + 1, &original));
		ck_assert_uint_eq(original.line, column / 2 + 1);
	}
	buffer_free(&source);
}
END_TEST

START_TEST(every_failed_allocation_is_reported)
{
	long nth = 0;
	for (bool has_failed = true; has_failed;) {
		struct original original;
		fail_allocation(++nth);
		int err = parse_map(TEXT(MAP("AAAAA")));
		if (!err && !source_map_look_up(&map, 1, 1, &original))
			err = -ENOMEM;
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_int_eq(err, has_failed ? -ENOMEM : 0);
		source_map_free(&map);
		map = (struct source_map){};
	}
	ck_assert_int_gt(nth, 10);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_position_takes_the_nearest_preceding_segment, 0,
			    ARRAY_SIZE(lookups));
	tcase_add_loop_test(tests, an_invalid_map_is_refused, 0, ARRAY_SIZE(invalid_maps));
	tcase_add_test(tests, lookups_between_checkpoints_decode_every_segment);
	tcase_add_test(tests, every_failed_allocation_is_reported);
}
