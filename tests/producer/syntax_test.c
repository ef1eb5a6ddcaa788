/* The line and symbol syntax of the text formats. */
#include "producer/readers/perf_syntax.h"
#include "producer/readers/symbols.h"
#include "support/suite.h"

#define assert_text(actual, expected)                                                              \
	ck_assert_msg(text_equal(actual, text_from_string((expected) ? (expected) : "")),          \
		      "\"%.*s\" is not \"%s\"", TEXT_ARGS(actual), (expected) ? (expected) : "")

static const struct {
	const char *line, *command, *event;
	int64_t period, time_nanos;
	const char *symbol; /* of the frame on the same line */
} headers[] = {
	{ "V8 Worker 1  100/101   [002]    10.500000:        250 cpu-clock: ", "V8 Worker 1",
	  "cpu-clock", 250, 10'500'000'000 },
	{ "V8 Worker 1   100 cycles:u: ", "V8 Worker 1", "cycles:u" },
	{ "V8 Worker 1 ", "V8 Worker 1" },
	{ "postgres: writer   100     1.000000001: cycles: ", "postgres: writer", "cycles", 0,
	  1'000'000'001 },
	{ "server        250 cycles: ", "server", "cycles", 250 },
	{ "server     1/1     U     2027-01-06 22:00:06.080701        250 ", "server", nullptr,
	  250 },
	{ "    1.000000:                0", nullptr, nullptr, 0, 1'000'000'000 },
	{ "              dd            401010 add", "dd", .symbol = "add" },
	{ "       250            401010 parse+0x4 (/srv/server)", .period = 250,
	  .symbol = "parse" },
	{ "faults:     7f31a2c04000 table+0x8 (/lib/a.so)           401010 parse (/srv/server)",
	  nullptr, "faults", .symbol = "parse" },
	{ "cycles:       1e05080021 |OP N/A|BLK  N/A               7           401010 f(int, 4K)               0 N/A 4K",
	  nullptr, "cycles", .symbol = "f(int, 4K)" },
	{ "cycles:            401010 parse 0x401000/0x401020/P/-/-/0/  0x1/0x2/M/X/A/3/", nullptr,
	  "cycles", .symbol = "parse" },
	{ "cycles:            401010 parse main+0x10/parse+0x0/P/-/-/0/ \t IPC: 1.50 (3/2) ",
	  nullptr, "cycles", .symbol = "parse" },
	{ "sh sched:sched_switch: prev_comm=sh ==> next_pid=0 ffffffff81000000 schedule ([kernel])",
	  "sh", "sched:sched_switch", .symbol = "schedule" },
	{ "sh     7 raw_syscalls:sys_enter: NR 0 (3, 7ffd, 1)", "sh", "raw_syscalls:sys_enter" },
};

START_TEST(header_fields_are_identified)
{
	struct perf_header header;
	struct perf_frame frame = { .symbol = TEXT("") };
	ck_assert(parse_perf_header(text_from_string(headers[_i].line), &header));
	ck_assert(header.is_sample);
	assert_text(header.command, headers[_i].command);
	assert_text(header.event, headers[_i].event);
	ck_assert_int_eq(header.has_period ? header.period : 0, headers[_i].period);
	ck_assert_int_eq(header.has_period, headers[_i].period != 0);
	ck_assert_int_eq(header.has_time ? header.time_nanos : 0, headers[_i].time_nanos);
	parse_perf_header_frame(header.rest, &frame);
	assert_text(frame.symbol, headers[_i].symbol);
}
END_TEST

START_TEST(records_and_metrics_are_not_samples)
{
	static const char *const lines[] = { "sh 7 1.000000: PERF_RECORD_EXIT(7:7):(6:6)",
					     "PERF_RECORD_FINISHED_ROUND",
					     "sh 7 1.000000: \tmetric:    0.5  insn per cycle" };
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
		struct perf_header header;
		ck_assert(parse_perf_header(text_from_string(lines[i]), &header));
		ck_assert_msg(!header.is_sample, "%s", lines[i]);
	}
}
END_TEST

static const struct {
	const char *line, *symbol, *binary;
} frames[] = {
	{ "\t 4005 run(int (*)()) (/bin/app (deleted))", "run(int (*)())", "/bin/app (deleted)" },
	{ "\t 4005 operator+(int)", "operator+(int)" },
	{ "\t 4005 mix+0x2d (inlined)", "mix" },
	{ "\t 4005 (/bin/app)", nullptr, "/bin/app" },
	{ "\t 4005" },
};

START_TEST(frames_are_split)
{
	struct perf_frame frame;
	ck_assert(parse_perf_frame(text_from_string(frames[_i].line), &frame));
	ck_assert_uint_eq(frame.address, 0x4005);
	assert_text(frame.symbol, frames[_i].symbol);
	assert_text(frame.binary, frames[_i].binary);
}
END_TEST

static const struct {
	const char *line;
	bool is_source_line;
	const char *file;
	uint32_t line_number;
} source_lines[] = {
	{ "  parse.c:12", true, "parse.c", 12 },
	{ "  /my src/parse.c:12 (inlined)\r", true, "/my src/parse.c", 12 },
	{ "  parse.c:12 ABI:2    AX:0x1  insn: 90               0 4K", true, "parse.c", 12 },
	{ "  ??:0", true },
	{ "  [kernel.kallsyms][ffffffff81000000]", true },
	{ "  994.616471: " },
	{ "  123 [001] " },
	{ "  kworker/u16:10  ffffffff81000000 worker_thread" },
	{ "   parse.c:12" },
};

START_TEST(source_lines_are_distinguished_from_headers)
{
	text_t file = TEXT("");
	uint32_t line_number = 0;
	ck_assert_int_eq(parse_perf_source_line(text_from_string(source_lines[_i].line), &file,
						&line_number),
			 source_lines[_i].is_source_line);
	assert_text(file, source_lines[_i].file);
	ck_assert_uint_eq(line_number, source_lines[_i].line_number);
}
END_TEST

START_TEST(code_listings_are_distinguished_from_frames)
{
	ck_assert(is_perf_code_listing(TEXT("|8        \treturn 1;")));
	ck_assert(is_perf_code_listing(TEXT("\tmain+16:")));
	ck_assert(is_perf_code_listing(TEXT("\t0000000000401000\tinsn: 90")));
	ck_assert(!is_perf_code_listing(TEXT("\tffffffff81000000 schedule ([kernel.kallsyms])")));
}
END_TEST

static const struct {
	const char *text, *name, *file;
	uint32_t line, column;
} symbols[] = {
	{ "JS:o*'get total /my app/a.js:3:9", "get total", "/my app/a.js", 3, 9 },
	{ "JS:open node:fs:3:9", "open", "node:fs", 3, 9 },
	{ "LazyCompile:~ /a.js:1_[j]", nullptr, "/a.js", 1 },
	{ "JS::Value::get", "JS::Value::get" },
	{ "py::Parser.feed:/app/parser.py", "Parser.feed", "/app/parser.py" },
	{ "py::object::release", "py::object::release" },
	{ "handle (my (old) app.py:12)", "handle", "my (old) app.py", 12 },
	{ "_load (<frozen importlib._bootstrap>)", "_load", "<frozen importlib._bootstrap>" },
	{ "deflate (deflate.c:7)", "deflate", "deflate.c", 7 },
	{ "thread (0x7F00)", "thread (0x7F00)" },
	{ "<frozen runpy>:_run_code:87", "_run_code", "<frozen runpy>", 87 },
	{ "tid:7068", "tid:7068" },
	{ "block in run - /app/a.rb:4", "block in run", "/app/a.rb", 4 },
	{ "Main.parse_[1]", "Main.parse" },
	{ "read_[k]", "read_[k]" },
	{ "_[j]", "_[j]" },
};

START_TEST(symbols_lose_their_position_and_tier)
{
	struct symbol symbol = parse_folded_symbol(text_from_string(symbols[_i].text));
	assert_text(symbol.name, symbols[_i].name);
	assert_text(symbol.file, symbols[_i].file);
	ck_assert_uint_eq(symbol.line, symbols[_i].line);
	ck_assert_uint_eq(symbol.column, symbols[_i].column);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, header_fields_are_identified, 0, ARRAY_SIZE(headers));
	tcase_add_test(tests, records_and_metrics_are_not_samples);
	tcase_add_loop_test(tests, frames_are_split, 0, ARRAY_SIZE(frames));
	tcase_add_loop_test(tests, source_lines_are_distinguished_from_headers, 0,
			    ARRAY_SIZE(source_lines));
	tcase_add_test(tests, code_listings_are_distinguished_from_frames);
	tcase_add_loop_test(tests, symbols_lose_their_position_and_tier, 0, ARRAY_SIZE(symbols));
}
