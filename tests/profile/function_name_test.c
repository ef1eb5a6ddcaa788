#include "profile/function_name.h"
#include "support/suite.h"

static const struct {
	const char *name, *expected; /* nullptr if the name is kept */
} cases[] = {
	{ "app::parse::h0123456789abcdef", "app::parse" },
	{ "app::parse::h0123456789abcdef.llvm.123", "app::parse" },
	{ "_ZN3app5parse17h0123456789abcdefE", "app::parse" },
	{ "<app[0123456789abcdef]::A as core[123456789abcdef]::B>::f", "<app::A as core::B>::f" },
	{ "Main$$Lambda$14/0x0000000800c03000.apply", "Main$$Lambda.apply" },
	{ "Main$$Lambda.0x00007f1c2c000a00.accept", "Main$$Lambda.accept" },
	{ "Main$$Lambda$1/1831932724.run", "Main$$Lambda.run" },
	{ "java/lang/invoke/LambdaForm$MH.0x00007f00.invoke",
	  "java/lang/invoke/LambdaForm$MH.invoke" },
	{ "mix.part.0.constprop.1", "mix" },
	{ "app::handle_0123456789abcdef" },
	{ "app::h0123" },
	{ "::h0123456789abcdef" },
	{ "Main.lambda$main$0" },
	{ "main.main.func1.2" },
	{ "main.gen[go.shape.uint64]" },
	{ "operator[]" },
	{ "Main$$Lambda$" },
	{ "[" },
	{ "" },
};

START_TEST(only_generated_parts_are_removed)
{
	struct buffer scratch = {};
	text_t actual = function_name_canonicalize(text_from_string(cases[_i].name), &scratch);
	const char *expected = cases[_i].expected ? cases[_i].expected : cases[_i].name;
	ck_assert_msg(text_equal(actual, text_from_string(expected)), "%s became %.*s",
		      cases[_i].name, TEXT_ARGS(actual));
	buffer_free(&scratch);
}

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, only_generated_parts_are_removed, 0, ARRAY_SIZE(cases));
}
