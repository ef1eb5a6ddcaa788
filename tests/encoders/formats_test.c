/* Each encoder on one small profile. reference.test.js checks larger ones with other decoders. */
#include <errno.h>

#include "encoders/formats.h"
#include "otlp.pb-c.h"
#include "pprof.pb-c.h"
#include "support/suite.h"

static struct stackpipe_normalizer *normalizer;
static const struct stackpipe_profile *profile;
static struct buffer encoded, scratch;

static uint32_t add_location(struct stackpipe_writer *writer, const char *name)
{
	struct stackpipe_source_line line = { .name = stackpipe_add_static_string(writer, name),
					      .line = 3 };
	return stackpipe_add_location(writer, &(struct stackpipe_location){ .line_count = 1 },
				      &line);
}

/* main has a self value of 1, and calls "a;<b" in two samples, of 2 and 2^53. */
static void create_profile(void)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	uint32_t type = stackpipe_add_static_string(writer, "cpu");
	stackpipe_add_sample_type(writer, type, stackpipe_add_static_string(writer, "nanoseconds"));
	uint32_t root = add_location(writer, "main");
	uint32_t stack[] = { add_location(writer, "a;<b"), root };
	const int64_t values[] = { 1, 2, INT64_C(1) << 53 };
	stackpipe_add_sample(writer, &(struct stackpipe_stack_sample){ 1 }, &root, &values[0]);
	stackpipe_add_sample(writer, &(struct stackpipe_stack_sample){ 2 }, stack, &values[1]);
	stackpipe_add_sample(writer, &(struct stackpipe_stack_sample){ 2 }, stack, &values[2]);
	struct stackpipe_info info = { sizeof(info), STACKPIPE_STACKS, .duration_nanos = 5 };
	ck_assert_int_eq(stackpipe_commit(writer, &info), 0);
	normalizer = stackpipe_normalizer_new();
	ck_assert_int_eq(normalize_written(normalizer, writer, nullptr, &profile), 0);
	stackpipe_writer_free(writer);
}

static int encode_with_limit(const char *name, size_t limit)
{
	struct encoding encoding = { &format_find_by_name(text_from_string(name))->encoder };
	return encode_profile_as(&encoding, profile, limit, &encoded, &scratch);
}

static const struct {
	const char *format, *expected;
} fragments[] = {
	{ "folded", "main 1\nmain;a:<b 9007199254740994\n" },
	{ "json", "\n{\"id\":2,\"name\":\"a;\\u003cb\",\"file\":\"\",\"line\":3,\"column\":0}]" },
	{ "json",
	  "{\"stack\":2,\"values\":[2]},\n{\"stack\":2,\"values\":[\"9007199254740992\"]}]}\n" },
	{ "html", "[\"a;\\u003cb\",\"\",3]],\n\"nodes\":[0,0,1,1,1,2]" },
	{ "html", "\"values\":[1,2,9007199254740992]}]}</script>" },
};

START_TEST(a_text_format_escapes_names_and_keeps_values_exact)
{
	ck_assert_int_eq(encode_with_limit(fragments[_i].format, MIB), 0);
	ck_assert_ptr_nonnull(strstr(buffer_get_string(&encoded), fragments[_i].expected));
}
END_TEST

static text_t view_bytes(ProtobufCBinaryData bytes)
{
	return (text_t){ (const char *)bytes.data, bytes.len };
}

START_TEST(pprof_sums_equal_stacks)
{
	ck_assert_int_eq(encode_with_limit("pprof", MIB), 0);
	Pprof__Profile *decoded =
		pprof__profile__unpack(nullptr, encoded.size, (uint8_t *)encoded.data);
	ck_assert(decoded && decoded->n_sample == 2 && decoded->duration_nanos == 5);
	ck_assert(TEXT_IS(view_bytes(decoded->string_table[decoded->default_sample_type]), "cpu"));
	Pprof__Sample *sample =
		pprof__sample__unpack(nullptr, decoded->sample[1].len, decoded->sample[1].data);
	ck_assert(sample->n_location_id == 2 && sample->location_id[0] == 2 &&
		  sample->location_id[1] == 1);
	ck_assert_int_eq(sample->value[0], (INT64_C(1) << 53) + 2);
	pprof__sample__free_unpacked(sample, nullptr);
	pprof__profile__free_unpacked(decoded, nullptr);
}
END_TEST

START_TEST(otlp_tables_start_with_a_zero_entry)
{
	ck_assert_int_eq(encode_with_limit("otlp", MIB), 0);
	Otlp__ProfilesData *data =
		otlp__profiles_data__unpack(nullptr, encoded.size, (uint8_t *)encoded.data);
	ck_assert(data && data->n_resource_profiles == 1);
	Otlp__ProfilesDictionary *dictionary = otlp__profiles_dictionary__unpack(
		nullptr, data->dictionary.len, data->dictionary.data);
	ck_assert(dictionary->n_stack_table == 3 && !dictionary->stack_table[0].len);
	ck_assert(dictionary->n_location_table == 3 && !dictionary->location_table[0].len);
	ck_assert(!dictionary->string_table[0].len &&
		  TEXT_IS(view_bytes(dictionary->string_table[1]), "main"));
	otlp__profiles_dictionary__free_unpacked(dictionary, nullptr);
	otlp__profiles_data__free_unpacked(data, nullptr);
}
END_TEST

START_TEST(every_format_refuses_to_exceed_the_size_limit)
{
	for (const struct format *format = formats; format->encoder.name; format++) {
		ck_assert_int_eq(encode_with_limit(format->encoder.name, MIB), 0);
		ck_assert_int_eq(encode_with_limit(format->encoder.name, encoded.size - 1), -EFBIG);
	}
}
END_TEST

START_TEST(every_format_reports_every_failed_allocation)
{
	for (const struct format *format = formats; format->encoder.name; format++) {
		long nth = 0;
		for (bool has_failed = true; has_failed;) {
			buffer_free(&encoded);
			fail_allocation(++nth);
			int err = encode_with_limit(format->encoder.name, MIB);
			has_failed = allocation_has_failed();
			fail_allocation(0);
			ck_assert_msg(err == (has_failed ? -ENOMEM : 0),
				      "%s returned %d at allocation %ld", format->encoder.name, err,
				      nth);
		}
		ck_assert_int_gt(nth, 2);
	}
}
END_TEST

START_TEST(the_extension_selects_the_format_and_compression)
{
	bool gzip;
	ck_assert(format_find_by_path("a.pb", &gzip) == format_find_by_name(TEXT("pprof")) &&
		  !gzip);
	ck_assert(format_find_by_path("a.pprof", &gzip) == format_find_by_name(TEXT("pprof")) &&
		  gzip);
	ck_assert(format_find_by_path("a.json.gz", &gzip) == format_find_by_name(TEXT("json")) &&
		  gzip);
	ck_assert(!format_find_by_path("a.txt.gz", &gzip) && gzip);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create_profile, nullptr);
	tcase_add_loop_test(tests, a_text_format_escapes_names_and_keeps_values_exact, 0,
			    ARRAY_SIZE(fragments));
	tcase_add_test(tests, pprof_sums_equal_stacks);
	tcase_add_test(tests, otlp_tables_start_with_a_zero_entry);
	tcase_add_test(tests, every_format_refuses_to_exceed_the_size_limit);
	tcase_add_test(tests, every_format_reports_every_failed_allocation);
	tcase_add_test(tests, the_extension_selects_the_format_and_compression);
}
