#include <math.h>

#include "base/json.h"
#include "base/json_writer.h"
#include "support/suite.h"

static struct buffer document;
static struct json json;
static struct error error;

static int open_json(const char *source)
{
	buffer_puts(&document, source);
	return json_open(&json, &document, &error);
}

START_TEST(the_reader_skips_unread_values_and_decodes_the_others)
{
	ck_assert_int_eq(
		open_json("{\"skipped\": [{\"id\": \"]\"}], \"na\\u006de\": \"a\\n\\ud800\","
			  " \"id\": 9223372036854775807, \"time\": 1.5e-3, \"flag\": null}"),
		0);
	int match_count = 0;
	FOR_EACH_MEMBER(&json) {
		if (JSON_KEY(&json, "name"))
			match_count += TEXT_IS(json_read_string(&json), "a\n\xef\xbf\xbd");
		else if (JSON_KEY(&json, "id"))
			match_count += json_read_integer(&json, 0, INT64_MAX) == INT64_MAX;
		else if (JSON_KEY(&json, "time"))
			match_count += json_read_scaled(&json, SECOND) == 1500 * MICROSECOND;
		else if (JSON_KEY(&json, "flag"))
			match_count += !json_read_bool(&json);
	}
	ck_assert_int_eq(json_finish(&json), 0);
	ck_assert_int_eq(match_count, 4);
}
END_TEST

START_TEST(a_predicted_key_advances_only_on_an_exact_match)
{
	ck_assert_int_eq(open_json("{\"a\":1,\"ab\":[2,\"c\"], \"c\":3,\"d\":}"), 0);
	ck_assert(json_enter_object(&json));
	ck_assert(JSON_NEXT_IF_KEY(&json, "a") && JSON_KEY(&json, "a"));
	ck_assert_int_eq(json_read_integer(&json, 0, 10), 1);
	ck_assert(!JSON_NEXT_IF_KEY(&json, "a") && JSON_NEXT_IF_KEY(&json, "ab"));
	/* json_next() skips the unread array, and reports the missing value. */
	ck_assert(!JSON_NEXT_IF_KEY(&json, "c") && json_next(&json) && JSON_KEY(&json, "c"));
	ck_assert(!JSON_NEXT_IF_KEY(&json, "d") && !json_next(&json));
	ck_assert_int_eq(json_finish(&json), -EINVAL);
}
END_TEST

static const struct {
	const char *source, *message;
} invalid_documents[] = {
	{ "{\"a\": 1\n \"b\": 2}", "line 2, column 2: invalid JSON: a comma" },
	{ "{\"a\": 1,}", "line 1, column 9: invalid JSON: a comma" },
	{ "{\"a\": 1", "truncated" },
	{ "{\"a\": 1} {}", "line 1, column 10: more text follows" },
	{ "{\"a\": true}", "\"a\" should be a number, not true" },
	{ "{\"a\": 11}", "\"a\" should be at most 10, not 11" },
	{ "{\"a\": 1e30}", "1e30 does not fit in 64 bits" },
	{ "{\"\\x\": 1}", "bad escape" },
	{ "{\"a\n\": 1}", "raw control character" },
	{ "[]", "should be an object" },
};

START_TEST(an_error_names_its_position_and_cause)
{
	if (!open_json(invalid_documents[_i].source)) {
		FOR_EACH_MEMBER(&json)
			json_read_integer(&json, 0, 10);
	}
	ck_assert_int_lt(json_finish(&json), 0);
	ck_assert_msg(strstr(error.message, invalid_documents[_i].message), "%s", error.message);
}
END_TEST

START_TEST(a_failed_allocation_in_the_first_open_is_an_error_and_can_be_retried)
{
	buffer_reserve(&document, KIB);
	fail_allocation(1);
	ck_assert_int_eq(open_json("[]"), -ENOMEM);
	error_clear(&error);
	ck_assert_int_eq(json_open(&json, &document, &error), 0);
}
END_TEST

START_TEST(the_writer_separates_and_escapes_values)
{
	struct json_writer writer = { .out = &document };
	json_begin_object(&writer, nullptr);
	json_write_string(&writer, "a\"b", "</script>\n");
	json_begin_array(&writer, "");
	json_write_integer(&writer, nullptr, INT64_MIN);
	json_break_line(&writer);
	json_write_integer_string(&writer, nullptr, 7);
	json_write_double(&writer, nullptr, NAN);
	json_write_double(&writer, nullptr, 0.25);
	json_end_array(&writer);
	json_write_bool(&writer, "flag", true);
	json_write_integer(&writer, "x<", 1);
	json_end_object(&writer);
	ck_assert_str_eq(
		buffer_get_string(&document),
		"{\"a\\\"b\":\"\\u003c/script>\\u000a\","
		"\"\":[-9223372036854775808,\n\"7\",null,0.25],\"flag\":true,\"x\\u003c\":1}");
}
END_TEST

START_TEST(random_keys_and_strings_survive_a_round_trip)
{
	uint64_t seed = 1;
	for (uint32_t size = 0; size < 200; size++) {
		char text[200] = {};
		for (uint32_t i = 0; i < size; i++)
			text[i] = (char)(_i ? 1 + get_random_below(&seed, 127) : 'a');
		struct json_writer writer = { .out = &document };
		buffer_clear(&document);
		json_begin_object(&writer, nullptr);
		json_write_string(&writer, text, text);
		json_end_object(&writer);

		ck_assert_int_eq(json_open(&json, &document, &error), 0);
		ck_assert(json_enter_object(&json) && json_next(&json));
		ck_assert(text_equal(json.key, text_from_string(text)));
		ck_assert(text_equal(json_read_string(&json), text_from_string(text)));
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_reader_skips_unread_values_and_decodes_the_others);
	tcase_add_test(tests, a_predicted_key_advances_only_on_an_exact_match);
	tcase_add_loop_test(tests, an_error_names_its_position_and_cause, 0,
			    ARRAY_SIZE(invalid_documents));
	tcase_add_test(tests, a_failed_allocation_in_the_first_open_is_an_error_and_can_be_retried);
	tcase_add_test(tests, the_writer_separates_and_escapes_values);
	tcase_add_loop_test(tests, random_keys_and_strings_survive_a_round_trip, 0, 2);
}
