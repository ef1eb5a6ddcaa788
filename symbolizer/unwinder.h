/*
 * Stack unwinding. The call frame information for an address is compiled once to a rule, a short
 * program that computes the caller's registers from a copy of the stack.
 */
#pragma once

#include <elfutils/libdw.h>

#include "symbolizer/go_table.h"
#include "symbolizer/registers.h"

enum unwind_method : uint8_t {
	UNWIND_NOT_COMPILED,
	UNWIND_FRAME_POINTER,
	UNWIND_TRAMPOLINE, /* CPython's perf trampoline, which may not set the frame pointer */
	UNWIND_NO_FRAME,   /* the function has not moved the stack pointer */
	UNWIND_PUSHED_FRAME_POINTER,
	UNWIND_SIMPLE_PROGRAM, /* sets the CFA, and restores the return address and then the rest */
	UNWIND_PROGRAM,
	UNWIND_SIGNAL_PROGRAM, /* the next frame was interrupted, so its address is exact */
	UNWIND_OUTERMOST,
};

struct unwind_rule {
	enum unwind_method method;
	text_t program;
};

struct unwind_cursor {
	uint64_t registers[REGISTER_COUNT + 1]; /* the last is the canonical frame address */
	uint64_t stack_address;
	text_t stack;
};

enum unwind_result {
	UNWIND_CONTINUES,
	UNWIND_COMPLETE,
	UNWIND_TRUNCATED,
};

/* Appends the rule for the virtual address `address` to `program`. `cfi` may be nullptr. */
enum unwind_method unwind_compile_rule(Dwarf_CFI *cfi, const struct go_table *go, uint64_t address,
				       struct buffer *program);

/* Whether the frame pointer locates the caller's frame. */
bool unwind_uses_frame_pointer(struct unwind_rule rule);

/* Moves `cursor` to the caller's frame. */
enum unwind_result unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule);

/* Returns false if `address` is outside the copy of the stack. */
static inline bool unwind_read_word(const struct unwind_cursor *cursor, uint64_t address,
				    uint64_t *value)
{
	uint64_t offset = address - cursor->stack_address;
	if (offset >= cursor->stack.size || cursor->stack.size - offset < sizeof(*value))
		return false;
	memcpy(value, cursor->stack.data + offset, sizeof(*value));
	return true;
}
