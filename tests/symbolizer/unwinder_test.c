/* Unwinds this process's own stack, and compares with glibc's backtrace(). It also runs on arm64.
 */
#include <alloca.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <ucontext.h>

#include "support/suite.h"
#include "symbolizer/resolver.h"

static constexpr int MAX_FRAME_COUNT = 128;

struct snapshot {
	struct unwind_cursor cursor;
	void *expected[MAX_FRAME_COUNT];
	int expected_count;
};

static struct snapshot snapshot;
static struct binary_set binaries;
extern void *__libc_stack_end; // NOLINT(*-reserved-identifier)

static __attribute__((noinline, no_sanitize("address"))) void capture_stack(void)
{
	ucontext_t context;
	getcontext(&context);
	uint64_t *registers = snapshot.cursor.registers;
#ifdef __x86_64__
	static const int indexes[] = { REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
				       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
				       REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP };
	for (int i = 0; i < REGISTER_COUNT; i++)
		registers[i] = (uint64_t)context.uc_mcontext.gregs[indexes[i]];
#else
	memcpy(registers, context.uc_mcontext.regs, sizeof(context.uc_mcontext.regs));
	registers[REGISTER_SP] = context.uc_mcontext.sp;
	registers[REGISTER_PC] = registers[REGISTER_RETURN_ADDRESS];
#endif
	static char copy[256 * KIB];
	const volatile char *stack =
		(const char *)registers[REGISTER_SP]; // NOLINT(*-no-int-to-ptr)
	size_t size = MIN(sizeof(copy), (size_t)((char *)__libc_stack_end - stack));
	for (size_t i = 0; i < size; i++)
		copy[i] = stack[i];
	snapshot.cursor.stack_address = registers[REGISTER_SP];
	snapshot.cursor.stack = (text_t){ copy, size };
	snapshot.expected_count = backtrace(snapshot.expected, MAX_FRAME_COUNT);
}

/* Its frame has a variable size, so its rule depends on a register that the callees restore. */
static __attribute__((noinline)) int compare_and_capture(const void *a, const void *)
{
	volatile char *scratch = alloca(*(const size_t *)a);
	scratch[0] = 0;
	capture_stack();
	return scratch[0];
}

struct frame_search {
	uint64_t address;
	struct binary *binary;
	uint32_t frame;
};

static int find_frame(struct dl_phdr_info *object, size_t, void *user)
{
	struct frame_search *search = user;
	for (const Elf64_Phdr *header = object->dlpi_phdr;
	     header < object->dlpi_phdr + object->dlpi_phnum; header++) {
		uint64_t offset = search->address - object->dlpi_addr - header->p_vaddr;
		if (header->p_type != PT_LOAD || offset >= header->p_memsz)
			continue;
		const char *path = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
		search->binary = binary_open_elf(&binaries, open(path, O_RDONLY), path, nullptr);
		binary_read_headers(&binaries, search->binary);
		search->frame = binary_intern_frame(
			search->binary, (struct frame_key){ header->p_offset + offset });
		return 1;
	}
	return 0;
}

/* Returns how the walk ended, and fills `frames` and `*count`. */
static enum unwind_result walk_snapshot(struct unwind_cursor cursor, struct frame_search *frames,
					int *count)
{
	enum unwind_result result = UNWIND_CONTINUES;
	for (*count = 0; result == UNWIND_CONTINUES && *count < MAX_FRAME_COUNT; ++*count) {
		struct frame_search *frame = &frames[*count];
		frame->address = cursor.registers[REGISTER_PC] - 1;
		ck_assert(dl_iterate_phdr(find_frame, frame));
		struct unwind_rule rule = binary_get_rule(&binaries, frame->binary, frame->frame);
		result = unwind_step(&cursor, &rule);
	}
	return result;
}

static void capture_below_libc(void)
{
	size_t sizes[] = { 1000, 1000 };
	qsort(sizes, ARRAY_SIZE(sizes), sizeof(*sizes), compare_and_capture);
}

START_TEST(return_addresses_equal_those_of_backtrace)
{
	capture_below_libc();
	struct frame_search frames[MAX_FRAME_COUNT];
	int count;
	ck_assert_int_eq(walk_snapshot(snapshot.cursor, frames, &count), UNWIND_COMPLETE);
	ck_assert_int_ge(count, 6);
	ck_assert_int_ge(snapshot.expected_count, count);
	/* From the root, as a sanitizer adds a frame for its own backtrace(). */
	for (int i = 1; i < count; i++)
		ck_assert_uint_eq(frames[count - i].address + 1,
				  (uint64_t)snapshot.expected[snapshot.expected_count - i]);

	const struct frame_cache *cache = &frames[1].binary->cache;
	binary_resolve_frames(frames[1].binary, nullptr);
	const struct frame *frame = &cache->frames.items[frames[1].frame];
	ck_assert_uint_eq(frame->line_count, 1);
	ck_assert_str_eq(
		blob_set_get(&cache->strings, cache->lines.items[frame->first_line].name).data,
		"compare_and_capture");
}
END_TEST

START_TEST(a_short_copy_gives_a_prefix_of_the_stack)
{
	capture_below_libc();
	struct frame_search all[MAX_FRAME_COUNT], frames[MAX_FRAME_COUNT];
	int full_count, count;
	walk_snapshot(snapshot.cursor, all, &full_count);
	struct unwind_cursor cursor = snapshot.cursor;
	for (cursor.stack.size = 0; cursor.stack.size < snapshot.cursor.stack.size;
	     cursor.stack.size += 40) {
		enum unwind_result result = walk_snapshot(cursor, frames, &count);
		ck_assert_int_eq(result, count == full_count ? UNWIND_COMPLETE : UNWIND_TRUNCATED);
		ck_assert_uint_eq(frames[count - 1].address, all[count - 1].address);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, return_addresses_equal_those_of_backtrace);
	tcase_add_test(tests, a_short_copy_gives_a_prefix_of_the_stack);
}
