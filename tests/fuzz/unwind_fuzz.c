/* An ELF file, as the recorder's own process reads it: its headers and its unwind tables. */
#include <sys/mman.h>

#include "fuzz/consume.h"
#include "symbolizer/binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct binary_set set;
	int fd = memfd_create("binary", 0);
	REQUIRE(!write_all(fd, data, size));
	struct binary *binary = binary_open_elf(&set, fd, "/binary", nullptr);
	REQUIRE(binary);
	binary_read_headers(&set, binary);

	for (uint64_t offset = 0; offset < MIN(size, 2 * KIB); offset += 5) {
		struct unwind_cursor cursor = { .stack_address = 0x1000,
						.stack = { (const char *)data, size } };
		for (int i = 0; i < REGISTER_COUNT; i++)
			cursor.registers[i] = cursor.stack_address + 8 * (uint64_t)i;
		uint64_t stack_pointer = cursor.registers[REGISTER_SP];
		uint32_t frame = binary_intern_frame(binary, (struct frame_key){ offset });
		struct unwind_rule rule = binary_get_rule(&set, binary, frame);
		if (unwind_step(&cursor, &rule) == UNWIND_CONTINUES &&
		    rule.method != UNWIND_SIGNAL_PROGRAM)
			REQUIRE(cursor.registers[REGISTER_SP] >= stack_pointer);
	}
	binary_release(binary);
	binary_set_sweep(&set);
	binary_set_sweep(&set);
	REQUIRE(!set.count && !set.table_size);
	return 0;
}
