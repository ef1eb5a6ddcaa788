/* Counts, sizes, durations and times as users type them. */
#include "base/values.h"
#include "support/suite.h"

static constexpr int64_t MINUTE = 60 * SECOND;
static constexpr int64_t DAY = 1440 * MINUTE;

static const struct {
	const char *text;
	int64_t expected;
} durations[] = {
	{ "6m", 6 * MINUTE },	  { "6 MIN", 6 * MINUTE }, { "7D", 7 * DAY },
	{ "7 days", 7 * DAY },	  { "2w", 14 * DAY },	   { "1.5h", 90 * MINUTE },
	{ "1h30m", 90 * MINUTE }, { "1h 30m", 90 * MINUTE }, { "10MS", 10 * MILLISECOND },
	{ "500µs", 500000 },	  { "0s", 0 },
}, sizes[] = {
	{ "0", 0 },	     { "4096", 4096 },	    { "64 KiB", 64 << 10 },
	{ "10m", 10 << 20 }, { "512Mi", 512 << 20 }, { "1.5GB", 3 << 29 },
};

START_TEST(parses_a_duration)
{
	int64_t actual;
	ck_assert(parse_duration(durations[_i].text, &actual));
	ck_assert_int_eq(actual, durations[_i].expected);
}
END_TEST

START_TEST(parses_a_size)
{
	uint64_t actual;
	ck_assert(parse_size(sizes[_i].text, &actual));
	ck_assert_uint_eq(actual, (uint64_t)sizes[_i].expected);
}
END_TEST

START_TEST(refuses_an_ambiguous_or_invalid_duration)
{
	static const char *const texts[] = {
		"6M",	"6 M",	"1h6M", "6mo",	"1y",	"30",	"",	  "d",	     "-1d",
		"1,5h", "1e3s", "1m1h", "1d1d", "1h30", "0x1s", "1.2.3s", "999999w", "15000w 9000d",
	};
	int64_t nanos;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		ck_assert_msg(!parse_duration(texts[i], &nanos), "accepted \"%s\"", texts[i]);
	ck_assert_ptr_nonnull(strstr(describe_expected_duration("6M"), "minutes or months"));
	ck_assert_ptr_nonnull(strstr(describe_expected_duration("6 months"), "vary in length"));
}
END_TEST

START_TEST(refuses_an_invalid_size_or_count)
{
	static const char *const texts[] = {
		"",	"G",  "-1",  "1,5G",	 "10 000",
		"1G1M", "5%", "1e9", "9999999T", "9223372036854775808",
	};
	uint64_t value;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		ck_assert_msg(!parse_size(texts[i], &value) && !parse_count(texts[i], &value),
			      "accepted \"%s\"", texts[i]);
}
END_TEST

START_TEST(parses_a_time_with_its_offset)
{
	int64_t nanos;
	ck_assert(parse_time("1970-01-02T01:00:00.25+01:00", &nanos));
	ck_assert_int_eq(nanos, DAY + 250 * MILLISECOND);
	ck_assert(!parse_time("2027-02-30T00:00:00Z", &nanos));
	ck_assert(!parse_time("2027-01-02T00:00:00", &nanos));
	ck_assert(!parse_time("9999-01-01T00:00:00Z", &nanos));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, parses_a_duration, 0, ARRAY_SIZE(durations));
	tcase_add_loop_test(tests, parses_a_size, 0, ARRAY_SIZE(sizes));
	tcase_add_test(tests, refuses_an_ambiguous_or_invalid_duration);
	tcase_add_test(tests, refuses_an_invalid_size_or_count);
	tcase_add_test(tests, parses_a_time_with_its_offset);
}
