/* What differs between architectures. Registers have their DWARF numbers. */
#pragma once

#include <elf.h>

#include "base/util.h"

#ifdef __x86_64__

static constexpr int NATIVE_ELF_MACHINE = EM_X86_64;
enum {
	REGISTER_FP = 6,
	REGISTER_SP = 7,
	REGISTER_PC = 16,
	REGISTER_RETURN_ADDRESS = REGISTER_PC,
	REGISTER_COUNT,
};
/* The bytes that a call instruction pushes. */
static constexpr int CALL_PUSH_SIZE = 8;
static constexpr uint64_t CODE_ADDRESS_MASK = UINT64_MAX;

/* The registers to sample, as bits of <asm/perf_regs.h>, and the DWARF number of each bit. */
static constexpr uint64_t SAMPLED_REGISTERS = 0xff01ff;
static inline int register_from_perf_index(int index)
{
	static const uint8_t numbers[] = {
		0, 3, 2, 1, 4, 5, REGISTER_FP, REGISTER_SP, REGISTER_PC
	};
	return index < (int)sizeof(numbers) ? numbers[index] : index - 8;
}

#elifdef __aarch64__

static constexpr int NATIVE_ELF_MACHINE = EM_AARCH64;
enum {
	REGISTER_FP = 29,
	REGISTER_RETURN_ADDRESS = 30,
	REGISTER_SP = 31,
	REGISTER_PC = 32,
	REGISTER_COUNT,
};
static constexpr int CALL_PUSH_SIZE = 0;
/* Removes the pointer authentication code from a return address. */
static constexpr uint64_t CODE_ADDRESS_MASK = (UINT64_C(1) << 48) - 1;

static constexpr uint64_t SAMPLED_REGISTERS = (UINT64_C(1) << REGISTER_COUNT) - 1;
static inline int register_from_perf_index(int index)
{
	return index;
}

#else
#error "native sampling supports x86-64 and arm64"
#endif
