/* A configuration as users type it gives the clean file's result, or an error with line and cause.
 */
#include <errno.h>
#include <grp.h>
#include <unistd.h>

#include "daemon/config.h"
#include "support/suite.h"

static constexpr int64_t DAY = 86400 * SECOND;

static struct config config;
static struct error error;

static int parse(const char *text)
{
	config_free(&config);
	config_init(&config);
	error_clear(&error);
	return config_parse(&config, text_from_string(text), &error);
}

static const char *const equivalent_files[] = {
	"[defaults]\nmax_age = 7d\n[tenant shop]\nsocket = shop.sock\n",
	"[tenant shop]\nsocket = shop.sock # for the shop\n[defaults]\nmax_age = 7d  # checked",
	"[tenant shop] ; comment\nsocket = shop.sock ; its own\n[defaults] #x\nmax_age = 7d ;x",
	"[defaults]\rmax_age = 7d\r\r[tenant shop]\rsocket = shop.sock\r",
	"\xef\xbb\xbf# title\r\n[defaults]\r\n  max_age: 1w\r\n[tenant shop]\r\n\tsocket=shop.sock\r\n",
	"[DEFAULTS]\nMAX_AGE = 7D\n[ Tenant\tshop ]\nSocket = shop.sock",
	"[defaults]\nmax-age = \"7d\"\n[tenant \"shop\"]\nsocket = 'shop.sock' ;x",
	"[defaults]\nmax_age = “7 days”\n[daemon]\n[tenant shop]\nsocket = “shop.sock”",
};

START_TEST(equivalent_files_give_the_same_result)
{
	ck_assert_msg(!parse(equivalent_files[_i]), "%s", error.message);
	ck_assert_uint_eq(vector_get_count(&config.tenants), 1);
	ck_assert_str_eq(config.tenants.items->name, "shop");
	ck_assert_str_eq(config.tenants.items->socket, "shop.sock");
	ck_assert_int_eq(config.tenants.items->max_age, 7 * DAY);
}
END_TEST

static const struct {
	const char *text, *expected;
} invalid_files[] = {
	{ "[defaults]\nmax_age = 6M", "line 2: max_age takes a duration in m for minutes" },
	{ "[defaults]\r\rmax_age = 30", "line 3: max_age takes a duration with its unit" },
	{ "[defaults]\nmax_age = 0s", "line 2: max_age must be at least 1000ms, not \"0s\"" },
	{ "[defaults]\nmax_age = # none", "line 2: max_age has no value" },
	{ "[defaults]\nmax_age = \"7d", "line 2: the value of max_age has no closing quote" },
	{ "[defaults]\nmax_age = \"7\"d", "line 2: the value of max_age has text after" },
	{ "[defaults]\nmax_disk = 50000", "line 2: max_disk takes a size with its unit" },
	{ "[defaults]\nmax_disk = 10.000M", "line 2: max_disk takes a number whose point" },
	{ "[defaults]\nmax_files = 1,000", "line 2: max_files takes a whole number" },
	{ "[defaults]\nmax_disc = 1G", "line 2: [defaults] has no setting \"max_disc\"" },
	{ "[daemon]\nmax_age = 1d", "line 2: [daemon] has no setting \"max_age\"; it belongs" },
	{ "[defaults] max_age = 90d", "line 1: unexpected text after [defaults]" },
	{ "[defaults]\nmax_age=1d\n[daemon]\n[defaults]\nmax_age=2d",
	  "line 5: max_age is set twice, first on line 2" },
	{ "\n[default]", "line 2: expected [daemon], [defaults] or [tenant NAME], not [default]" },
	{ "max_files = 1", "line 1: expected [daemon], [defaults] or [tenant NAME] before" },
	{ "[daemon]\n\nnonsense\nmax_files = 1", "line 3: expected [section] or key = value" },
	{ "[daemon]\n\nmax_files ; = 1\nmax_files = 1", "line 3: expected [section]" },
	{ "[daemon ;x]\nmax_files = 1", "line 1: expected" },
	{ "[daemon]\nmax_files = \0331", "line 2: unexpected control character 0x1B" },
	{ "[daemon]\nsocket_mode = 0888", "line 2: socket_mode takes an octal mode" },
	{ "[daemon]\nexport = ftp://user:secret@host", "line 2: export is invalid: " },
	{ "[daemon]\nexport = http://host #timeout=5s", "line 2: export is ambiguous: \" #\"" },
	{ "[daemon]\nexport = http://host#header=A: b ; secret",
	  "line 2: export is ambiguous: \" ;\"" },
	{ "[daemon]\nexport = http://host#timeout=1s&\\\nname=a",
	  "line 2: the value of export ends with" },
	{ "[tenant a]\nsocket = /run/a ; b.sock", "line 2: socket is ambiguous" },
	{ "[tenant a]\nsource_maps = /{service} ; old", "line 2: source_maps is ambiguous" },
	{ "[tenant a]\nuid = 1001 ; 1002", "line 2: uid is ambiguous" },
	{ "[tenant a]\nsocket =\u00a0a.sock", "line 2: the value of socket contains a no-break" },
	{ "[daemon]\nexport = http://a\nexport = http://a/#timeout=1s", "line 3: export repeats" },
	{ "[tenant a]\nuid = 1,001", "line 2: uid takes numbers without leading zeros" },
	{ "[tenant a]\nuid = no-such-user", "line 2: uid takes users that exist" },
	{ "[tenant a]\ngroup = no-such-group", "line 2: group takes a group that exists" },
	{ "[tenant ../x]\nuid = 5", "line 1: \"../x\" cannot name a tenant" },
	{ "[tenant uid-5]\nuid = 5", "line 1: \"uid-5\" cannot name a tenant" },
	{ "[tenant a]\n[tenant b]\nuid = 5",
	  "line 1: [tenant a] needs a uid, a socket or a token_file" },
	{ "[tenant a]\nuid = 5\n[tenant a]\nuid = 6", "line 3: the tenant a has two sections" },
	{ "[tenant a]\nuid = 5\n[tenant b]\nuid = 5",
	  "line 4: user 5 already belongs to the tenant a" },
	{ "[tenant a]\nsocket = s\n[tenant b]\nsocket = s", "line 4: socket s already belongs" },
};

START_TEST(an_invalid_file_is_refused_with_its_line_and_cause)
{
	const char *expected = invalid_files[_i].expected;
	ck_assert_int_eq(parse(invalid_files[_i].text), -EINVAL);
	ck_assert_msg(strncmp(error.message, expected, strlen(expected)) == 0, "%s", error.message);
	ck_assert_ptr_null(strstr(error.message, "secret"));
}
END_TEST

START_TEST(a_value_keeps_its_comment_characters)
{
	ck_assert_int_eq(parse("[daemon]\nexport = http://a#header=Cookie: a=1; b=2 # comment\n"
			       "export = \"http://b#header=Cookie: a=1 ; b=2 # c\"\n"),
			 0);
	ck_assert_str_eq(config.exports.items[0], "http://a#header=Cookie: a=1; b=2");
	ck_assert_str_eq(config.exports.items[1], "http://b#header=Cookie: a=1 ; b=2 # c");
}
END_TEST

START_TEST(a_line_can_exceed_the_limit_of_inih)
{
	struct buffer text = {};
	buffer_printf(&text, "#%30000s\n[daemon]\nexport = http://a#header=A:%030000d\n", "x", 1);
	ck_assert_msg(!parse(buffer_get_string(&text)), "%s", error.message);
	ck_assert_uint_eq(strlen(config.exports.items[0]), strlen("http://a#header=A:") + 30000);
	buffer_free(&text);
}
END_TEST

START_TEST(a_group_that_the_user_is_not_in_is_refused)
{
	/* Each test runs in its own process. */
	if (!geteuid())
		ck_assert(!setgroups(0, nullptr) && !setgid(65534) && !setuid(65534));
	ck_assert_int_eq(parse("[defaults]\ngroup = 54321"), -EINVAL);
	ck_assert_str_eq(error.message,
			 "line 2: group takes a group that the daemon's user is in, not \"54321\"");

	struct buffer text = {};
	buffer_printf(&text, "[defaults]\ngroup = %u", getegid());
	ck_assert_int_eq(parse(buffer_get_string(&text)), 0);
	buffer_free(&text);
}
END_TEST

static const char lists_file[] = "[defaults]\nsource_maps = /a/{service}\n"
				 "[tenant inherits]\nuid = 70001, 70002\n"
				 "[tenant replaces]\nuid = 70003\nsource_maps =\nexport =\n"
				 "[daemon]\nmin_free_disk = 0\nexport = http://a#header=A: b\n";

START_TEST(a_tenant_inherits_or_replaces_a_list)
{
	const char *only_tenant;
	ck_assert_int_eq(parse(lists_file), 0);
	ck_assert_int_eq(config_add_source_map_root(&config, "/b/{tenant}", &only_tenant), 0);
	ck_assert_ptr_null(only_tenant);
	ck_assert_int_eq(config_add_source_map_root(&config, "/c", &only_tenant), 0);

	const struct tenant_config *tenants = config.tenants.items;
	ck_assert_str_eq(only_tenant, tenants[2].name);
	ck_assert_uint_eq(vector_get_count(&tenants[0].source_maps), 2);
	ck_assert_uint_eq(vector_get_count(&tenants[1].source_maps), 1);
	ck_assert_uint_eq(vector_get_count(&tenants[2].source_maps), 3);
	ck_assert(!tenants[0].has_own_exports && tenants[1].has_own_exports);
	ck_assert(config.has_min_free_disk);

	ck_assert_ptr_eq(config_find_tenant(&config, "replaces"), &tenants[1]);
	ck_assert_ptr_eq(config_find_tenant(&config, "uid-70004"), &config.defaults);
	ck_assert_ptr_null(config_find_tenant(&config, "uid-70003"));
	ck_assert_ptr_null(config_find_tenant(&config, "removed"));
}
END_TEST

START_TEST(each_failed_allocation_is_reported)
{
	for (long nth = 1;; nth++) {
		fail_allocation(nth);
		int err = parse(lists_file);
		bool has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert_msg(err == (has_failed ? -ENOMEM : 0), "%ld: %s", nth, error.message);
		if (!has_failed) {
			ck_assert_int_gt(nth, 5);
			return;
		}
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, equivalent_files_give_the_same_result, 0,
			    ARRAY_SIZE(equivalent_files));
	tcase_add_loop_test(tests, an_invalid_file_is_refused_with_its_line_and_cause, 0,
			    ARRAY_SIZE(invalid_files));
	tcase_add_test(tests, a_value_keeps_its_comment_characters);
	tcase_add_test(tests, a_line_can_exceed_the_limit_of_inih);
	tcase_add_test(tests, a_group_that_the_user_is_not_in_is_refused);
	tcase_add_test(tests, a_tenant_inherits_or_replaces_a_list);
	tcase_add_test(tests, each_failed_allocation_is_reported);
}
