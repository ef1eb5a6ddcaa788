#include "symbolizer/unwinder.h"

#include <dwarf.h>
#include <stdlib.h>

static constexpr int REGISTER_CFA = REGISTER_COUNT;
static constexpr size_t MAX_EXPRESSION_LENGTH = 32;

/* An opcode is one of these, DW_OP_deref, or a binary DWARF operation. */
enum {
	OP_PUSH_CONSTANT = DW_OP_consts,
	OP_PUSH_REGISTER = DW_OP_bregx,
	OP_STORE = DW_OP_lo_user, /* the top of the stack, in the caller's register */
	OP_SET_CFA,		  /* to a register plus the operand */
	OP_RESTORE,		  /* the caller's register, from the CFA plus the operand */
};

struct [[gnu::packed]] instruction {
	uint8_t opcode, register_number;
	int32_t operand;
};

static bool emit_instruction(struct buffer *program, int opcode, uint64_t register_number,
			     uint64_t operand)
{
	struct instruction instruction = { (uint8_t)opcode, (uint8_t)register_number,
					   (int32_t)operand };
	return register_number <= REGISTER_CFA && instruction.operand == (int64_t)operand &&
	       buffer_append(program, &instruction, sizeof(instruction));
}

static bool compile_operation(struct buffer *program, const Dwarf_Op *op)
{
	if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
		return emit_instruction(program, OP_PUSH_CONSTANT, 0, op->atom - DW_OP_lit0);
	if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
		return emit_instruction(program, OP_PUSH_CONSTANT, 0, op->number);
	if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
		return emit_instruction(program, OP_PUSH_REGISTER, op->atom - DW_OP_breg0,
					op->number);
	switch (op->atom) {
	case DW_OP_regx:
	case DW_OP_bregx:
		return emit_instruction(program, OP_PUSH_REGISTER, op->number, op->number2);
	case DW_OP_call_frame_cfa:
		return emit_instruction(program, OP_PUSH_REGISTER, REGISTER_CFA, 0);
	case DW_OP_plus_uconst:
		return emit_instruction(program, OP_PUSH_CONSTANT, 0, op->number) &&
		       emit_instruction(program, DW_OP_plus, 0, 0);
	case DW_OP_stack_value:
		return true;
	default:
		return op->atom < DW_OP_lo_user && emit_instruction(program, op->atom, 0, 0);
	}
}

static bool compile_register(struct buffer *program, int number, const Dwarf_Op *ops, size_t count)
{
	if (number == REGISTER_CFA && count == 1 && ops->atom == DW_OP_bregx)
		return emit_instruction(program, OP_SET_CFA, ops->number, ops->number2);
	if (number != REGISTER_CFA && count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
	    ops[1].atom == DW_OP_plus_uconst)
		return emit_instruction(program, OP_RESTORE, (uint64_t)number, ops[1].number);

	bool is_valid = count && count <= MAX_EXPRESSION_LENGTH;
	for (size_t i = 0; is_valid && i < count; i++)
		is_valid = compile_operation(program, &ops[i]);
	if (is_valid && number != REGISTER_CFA && ops[count - 1].atom != DW_OP_stack_value &&
	    ops[count - 1].atom != DW_OP_regx)
		is_valid = emit_instruction(program, DW_OP_deref, 0, 0);
	return is_valid && emit_instruction(program, OP_STORE, (uint64_t)number, 0);
}

static bool is_simple_program(text_t program)
{
	const struct instruction *instructions = (const void *)program.data;
	size_t count = program.size / sizeof(*instructions);
	for (size_t i = 0; i < count; i++) {
		if (instructions[i].opcode != (i ? OP_RESTORE : OP_SET_CFA) ||
		    (i && instructions[i].register_number == REGISTER_SP))
			return false;
	}
	return count > 1 && instructions[1].register_number == REGISTER_RETURN_ADDRESS;
}

static enum unwind_method compile_frame(Dwarf_Frame *frame, struct buffer *program)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	bool is_signal;
	if (dwarf_frame_info(frame, nullptr, nullptr, &is_signal) != REGISTER_RETURN_ADDRESS ||
	    dwarf_frame_cfa(frame, &ops, &count) ||
	    !compile_register(program, REGISTER_CFA, ops, count))
		return UNWIND_FRAME_POINTER;

	for (int i = 0; i < REGISTER_COUNT; i++) {
		int number = (REGISTER_RETURN_ADDRESS + i) % REGISTER_COUNT;
		if (dwarf_frame_register(frame, number, storage, &ops, &count))
			return UNWIND_FRAME_POINTER;
		/* No operations mean "undefined" if `ops` is set, and else "unchanged". */
		if (!count && ops && number == REGISTER_RETURN_ADDRESS)
			return UNWIND_OUTERMOST;
		bool is_cfa = number == REGISTER_SP && count == 2 &&
			      ops[0].atom == DW_OP_call_frame_cfa &&
			      ops[1].atom == DW_OP_stack_value;
		if (count && !is_cfa && !compile_register(program, number, ops, count))
			return UNWIND_FRAME_POINTER;
	}
	if (is_signal)
		return UNWIND_SIGNAL_PROGRAM;
	return is_simple_program(buffer_get_text(program)) ? UNWIND_SIMPLE_PROGRAM : UNWIND_PROGRAM;
}

/* Go keeps frame pointers, except in prologues, in epilogues and in functions with no frame. */
static enum unwind_method get_go_method(struct go_frame_layout layout)
{
	if (layout.is_outermost)
		return UNWIND_OUTERMOST;
	if (!layout.size)
		return UNWIND_NO_FRAME;
	/* On x86-64, only the caller's frame pointer has been pushed. */
	return layout.size == CALL_PUSH_SIZE ? UNWIND_PUSHED_FRAME_POINTER : UNWIND_FRAME_POINTER;
}

enum unwind_method unwind_compile_rule(Dwarf_CFI *cfi, const struct go_table *go, uint64_t address,
				       struct buffer *program)
{
	struct go_frame_layout layout;
	if (go_table_get_frame_layout(go, address, &layout))
		return get_go_method(layout);
	Dwarf_Frame *frame;
	if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame))
		return UNWIND_FRAME_POINTER;
	enum unwind_method method = compile_frame(frame, program);
	free(frame);
	return method;
}

/* Returns false for an operation that compilers do not use in call frame information. */
static bool apply_operation(uint8_t opcode, uint64_t *left, uint64_t right)
{
	switch (opcode) {
		/* clang-format off */
	case DW_OP_plus:	*left += right; return true;
	case DW_OP_minus:	*left -= right; return true;
	case DW_OP_mul:		*left *= right; return true;
	case DW_OP_and:		*left &= right; return true;
	case DW_OP_shl:		*left <<= right & 63; return true;
	case DW_OP_ge:		*left = (int64_t)*left >= (int64_t)right; return true;
	case DW_OP_drop:	return true;
	default:		return false;
		/* clang-format on */
	}
}

/*
 * A register whose slot cannot be read keeps its value. That is right in an epilogue, where the
 * slot lies below the stack pointer because the register is already restored.
 */
static bool run_program(struct unwind_cursor *cursor, text_t program, uint64_t *caller)
{
	uint64_t *callee = cursor->registers, stack[2 * MAX_EXPRESSION_LENGTH + 2], *top = stack;
	bool is_valid = true;
	for (const struct instruction *next = (const void *)program.data;
	     (const char *)next < program.data + program.size; next++) {
		int number = next->register_number;
		uint64_t operand = (uint64_t)next->operand;
		switch (next->opcode) {
		case OP_SET_CFA:
			caller[REGISTER_SP] = callee[REGISTER_CFA] = callee[number] + operand;
			break;
		case OP_RESTORE:
			if (!unwind_read_word(cursor, callee[REGISTER_CFA] + operand,
					      &caller[number]) &&
			    number == REGISTER_RETURN_ADDRESS &&
			    (CALL_PUSH_SIZE ||
			     callee[REGISTER_CFA] + operand >= cursor->stack_address))
				return false;
			break;
		case OP_PUSH_CONSTANT:
			*++top = operand;
			break;
		case OP_PUSH_REGISTER:
			*++top = callee[number] + operand;
			break;
		case DW_OP_deref:
			is_valid &= top > stack && unwind_read_word(cursor, *top, top);
			break;
		case OP_STORE:
			is_valid &= top > stack;
			if (!is_valid &&
			    (number == REGISTER_CFA || number == REGISTER_RETURN_ADDRESS))
				return false;
			if (number == REGISTER_CFA)
				caller[REGISTER_SP] = callee[REGISTER_CFA] = *top;
			else if (is_valid)
				caller[number] = *top;
			top = stack;
			is_valid = true;
			break;
		default:
			is_valid &= top > stack + 1 && apply_operation(next->opcode, top - 1, *top);
			top -= top > stack;
		}
	}
	return true;
}

bool unwind_uses_frame_pointer(struct unwind_rule rule)
{
	const struct instruction *first = (const void *)rule.program.data;
	if (rule.method != UNWIND_PROGRAM && rule.method != UNWIND_SIMPLE_PROGRAM)
		return rule.method == UNWIND_FRAME_POINTER || rule.method == UNWIND_TRAMPOLINE;
	return rule.program.size && first->opcode == OP_SET_CFA &&
	       first->register_number == REGISTER_FP;
}

static bool pop_frame_record(const struct unwind_cursor *cursor, uint64_t record, uint64_t *caller)
{
	caller[REGISTER_SP] = record + 16;
	return record % 8 == 0 && unwind_read_word(cursor, record, &caller[REGISTER_FP]) &&
	       unwind_read_word(cursor, record + 8, &caller[REGISTER_RETURN_ADDRESS]);
}

/* Nearly every frame takes this path. If it returns false, it has changed nothing. */
static bool run_simple_program(struct unwind_cursor *cursor, text_t program)
{
	const struct instruction *next = (const void *)program.data;
	uint64_t *registers = cursor->registers, return_address;
	uint64_t cfa = registers[next->register_number] + (uint64_t)next->operand;
	if (cfa <= registers[REGISTER_SP] ||
	    !unwind_read_word(cursor, cfa + (uint64_t)next[1].operand, &return_address) ||
	    !(return_address & CODE_ADDRESS_MASK))
		return false;
	for (next += 2; (const char *)next < program.data + program.size; next++)
		unwind_read_word(cursor, cfa + (uint64_t)next->operand,
				 &registers[next->register_number]);
	registers[REGISTER_SP] = cfa;
	registers[REGISTER_RETURN_ADDRESS] = return_address;
	registers[REGISTER_PC] = return_address & CODE_ADDRESS_MASK;
	return true;
}

static __attribute__((noinline)) enum unwind_result apply_rule(struct unwind_cursor *cursor,
							       const struct unwind_rule *rule)
{
	uint64_t *callee = cursor->registers, caller[REGISTER_COUNT];
	memcpy(caller, callee, sizeof(caller));
	bool has_caller;
	switch (rule->method) {
	case UNWIND_OUTERMOST:
		return UNWIND_COMPLETE;
	case UNWIND_FRAME_POINTER:
		if (!callee[REGISTER_FP])
			return UNWIND_COMPLETE;
		has_caller = pop_frame_record(cursor, callee[REGISTER_FP], caller);
		break;
	case UNWIND_PUSHED_FRAME_POINTER:
		has_caller = pop_frame_record(cursor, callee[REGISTER_SP], caller);
		break;
	case UNWIND_TRAMPOLINE:
		has_caller = pop_frame_record(cursor, callee[REGISTER_SP], caller);
		if (CALL_PUSH_SIZE && callee[REGISTER_FP] != callee[REGISTER_SP])
			caller[REGISTER_FP] = callee[REGISTER_FP];
		break;
	case UNWIND_NO_FRAME:
		caller[REGISTER_SP] += CALL_PUSH_SIZE;
		has_caller = !CALL_PUSH_SIZE || unwind_read_word(cursor, callee[REGISTER_SP],
								 &caller[REGISTER_RETURN_ADDRESS]);
		break;
	default:
		has_caller = run_program(cursor, rule->program, caller);
	}
	caller[REGISTER_PC] = caller[REGISTER_RETURN_ADDRESS] & CODE_ADDRESS_MASK;
	bool has_advanced = caller[REGISTER_SP] > callee[REGISTER_SP] ||
			    (caller[REGISTER_SP] == callee[REGISTER_SP] &&
			     caller[REGISTER_PC] != callee[REGISTER_PC]);
	if (!has_caller || (!has_advanced && rule->method != UNWIND_SIGNAL_PROGRAM))
		return UNWIND_TRUNCATED;
	memcpy(callee, caller, sizeof(caller));
	return caller[REGISTER_PC] ? UNWIND_CONTINUES : UNWIND_COMPLETE;
}

enum unwind_result unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
	if (likely(rule->method == UNWIND_SIMPLE_PROGRAM && rule->program.size &&
		   run_simple_program(cursor, rule->program)))
		return UNWIND_CONTINUES;
	return apply_rule(cursor, rule);
}
