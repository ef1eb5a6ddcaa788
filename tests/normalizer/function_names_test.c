/* Finding a function's name in its source. In each case, `@` marks the mapped position. */
#include "normalizer/sourcemap/function_names.h"
#include "support/suite.h"

static const char *const cases[][2] = {
	{ "export default async @function* load<T>(a: T) {", "load" },
	{ "function @load(a) {", "load" },
	{ "function load@(a) {", "load" },
	{ "const load = @(a, b = f(1)) => a", "load" },
	{ "const load = (@a) => a", "load" },
	{ "const load = (@a: A): B => a", "load" },
	{ "const load =\r\n  async @a => a", "load" },
	{ "let load: Map<K, (a: A) => B> = @<T,>(a) => a", "load" },
	{ "exports.load = @function (a) {", "load" },
	{ "class A { private load?: F = @() => 1 }", "load" },
	{ "x = {a: 1, load: @() => 1}", "load" },
	{ "class Cart extends B { f() { class C {} } constructor@() {", "Cart" },
	{ "const Cart = class { @constructor() {", "Cart" },
	{ "const all = list.map(@(a) => a)", "" },
	{ "const all = list.map(@a => a)", "" },
	{ "const f = ok ? other : @() => 1", "" },
	{ "const sum = @(a + b) * 2", "" },
	{ "const f = a => @b => 1", "" },
	{ "@if (a) {", "" },
	{ "ok ? list.@map(f) : 0", "" },
	{ "constructor@() {", "" },
	{ "f(@", "" },
	{ "@", "" },
};

START_TEST(each_form_of_function_has_its_name)
{
	char source[200];
	const char *marked = cases[_i][0];
	size_t offset = strcspn(marked, "@");
	strcpy(mempcpy(source, marked, offset), marked + offset + 1);
	text_t name = find_function_name(text_from_string(source), offset);
	ck_assert_msg(text_equal(name, text_from_string(cases[_i][1])), "%s gave \"%.*s\"", marked,
		      TEXT_ARGS(name));
}
END_TEST

START_TEST(a_qualified_name_ends_with_its_identifier)
{
	ck_assert(name_ends_with_identifier(TEXT("total"), TEXT("total")));
	ck_assert(name_ends_with_identifier(TEXT("get total"), TEXT("total")));
	ck_assert(name_ends_with_identifier(TEXT("Cart.total"), TEXT("total")));
	ck_assert(!name_ends_with_identifier(TEXT("subtotal"), TEXT("total")));
	ck_assert(!name_ends_with_identifier(TEXT(""), TEXT("total")));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_form_of_function_has_its_name, 0, ARRAY_SIZE(cases));
	tcase_add_test(tests, a_qualified_name_ends_with_its_identifier);
}
