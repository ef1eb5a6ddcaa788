/* The layouts are those of runtime/symtab.go in Go's source. */
#include "symbolizer/go_table.h"

static constexpr uint32_t GO_MAGIC = 0xfffffff1;
static constexpr int MAX_INLINE_DEPTH = 128;

/* Byte offsets in the table's header. Those from HEADER_NAMES on hold the offset of a subtable. */
enum {
	HEADER_INSTRUCTION_SIZE = 6,
	HEADER_FUNCTION_COUNT = 8,
	HEADER_NAMES = 32,
	HEADER_UNITS = 40,
	HEADER_FILES = 48,
	HEADER_PC_VALUES = 56,
	HEADER_FUNCTIONS = 64,
};

/* Word indexes in runtime.moduledata. Later versions insert fields before `gofunc`. */
enum {
	MODULE_TEXT = 22,
	MODULE_FIRST_GOFUNC = 40,
	MODULE_LAST_GOFUNC = 48
};

enum {
	FLAG_TOP_FRAME = 1,
	FLAG_WRITES_SP = 2
};
enum {
	PCDATA_INLINE_INDEX = 2,
	FUNCDATA_INLINE_TREE = 3
};

struct go_function {
	uint32_t entry, name, argument_size, defer_return;
	uint32_t frame_sizes, files, lines; /* offsets of pc-value tables */
	uint32_t pcdata_count, unit, start_line;
	uint8_t id, flags, padding, funcdata_count;
};

struct go_inlined_call {
	uint32_t id, name, parent_pc, start_line;
};

static text_t skip_bytes(text_t bytes, uint64_t offset)
{
	return text_skip(bytes, MIN(offset, bytes.size));
}

/* Returns the little-endian integer of `size` bytes at `offset`, or 0 if it is out of range. */
static uint64_t read_integer(text_t bytes, uint64_t offset, size_t size)
{
	uint64_t value = 0;
	if (skip_bytes(bytes, offset).size >= size)
		memcpy(&value, bytes.data + offset, size);
	return value;
}

static text_t get_subtable(const struct go_table *table, int field)
{
	return skip_bytes(table->bytes, read_integer(table->bytes, (uint64_t)field, 8));
}

static text_t get_string(const struct go_table *table, int field, uint64_t offset)
{
	text_t rest = skip_bytes(get_subtable(table, field), offset);
	return (text_t){ rest.data, strnlen(rest.data, MIN(rest.size, MAX_SYMBOL_SIZE)) };
}

static uint32_t take_varint(text_t *rest)
{
	uint32_t value = 0;
	for (int shift = 0; rest->size && shift < 32; shift += 7) {
		uint8_t byte = (uint8_t)*rest->data;
		*rest = text_skip(*rest, 1);
		value |= (byte & 0x7fu) << shift;
		if (byte < 0x80)
			break;
	}
	return value;
}

/* Returns the value at `pc`, counted from the function's entry, of a pc-value table, or -1. */
static int32_t get_pc_value(const struct go_table *table, uint64_t offset, uint64_t pc)
{
	text_t rest = skip_bytes(get_subtable(table, HEADER_PC_VALUES), offset);
	uint64_t end = 0, instruction_size = read_integer(table->bytes, HEADER_INSTRUCTION_SIZE, 1);
	for (uint32_t value = UINT32_MAX; offset && rest.size;) {
		uint32_t zigzag = take_varint(&rest);
		if (!zigzag && end)
			break;
		value += -(zigzag & 1) ^ zigzag >> 1;
		end += take_varint(&rest) * instruction_size;
		if (pc < end)
			return (int32_t)value;
	}
	return -1;
}

/* Returns the bytes that follow `*function`, or a null pointer if none covers `address`. */
static text_t find_function(const struct go_table *table, uint64_t address,
			    struct go_function *function)
{
	text_t functions = get_subtable(table, HEADER_FUNCTIONS);
	uint64_t pc = address - table->text_address, low = 0;
	uint64_t high =
		MIN(read_integer(table->bytes, HEADER_FUNCTION_COUNT, 8), functions.size / 8);
	if (!high || pc < read_integer(functions, 0, 4) ||
	    pc >= read_integer(functions, high * 8, 4))
		return (text_t){};
	while (high - low > 1) {
		uint64_t middle = (low + high) / 2;
		*(read_integer(functions, middle * 8, 4) <= pc ? &low : &high) = middle;
	}
	text_t record = skip_bytes(functions, read_integer(functions, low * 8 + 4, 4));
	if (record.size < sizeof(*function))
		return (text_t){};
	memcpy(function, record.data, sizeof(*function));
	return text_skip(record, sizeof(*function));
}

bool go_table_get_frame_layout(const struct go_table *table, uint64_t address,
			       struct go_frame_layout *layout)
{
	struct go_function function;
	if (!find_function(table, address, &function).data)
		return false;
	uint64_t pc = address - table->text_address - function.entry;
	layout->is_outermost = function.flags & FLAG_TOP_FRAME;
	layout->size = function.flags & FLAG_WRITES_SP
			       ? -1
			       : get_pc_value(table, function.frame_sizes, pc);
	return true;
}

void go_table_resolve(const struct go_table *table, struct lookup_batch *batch,
		      struct lookup *lookup)
{
	struct go_function function;
	text_t offsets = find_function(table, lookup->address, &function);
	if (!offsets.data)
		return;
	uint64_t pc = lookup->address - table->text_address - function.entry;
	uint64_t tree_index = (uint64_t)function.pcdata_count + FUNCDATA_INLINE_TREE;
	text_t tree = skip_bytes(table->function_data, read_integer(offsets, tree_index * 4, 4));
	bool has_tree = function.pcdata_count > PCDATA_INLINE_INDEX &&
			function.funcdata_count > FUNCDATA_INLINE_TREE;
	uint64_t indexes = has_tree ? read_integer(offsets, PCDATA_INLINE_INDEX * 4, 4) : 0;

	for (bool is_inlined = true; is_inlined;) {
		struct go_inlined_call call = { .name = function.name,
						.start_line = function.start_line };
		uint64_t index = (uint32_t)get_pc_value(table, indexes, pc);
		is_inlined =
			index < tree.size / sizeof(call) && lookup->line_count < MAX_INLINE_DEPTH;
		if (is_inlined)
			memcpy(&call, tree.data + index * sizeof(call), sizeof(call));

		int32_t file = get_pc_value(table, function.files, pc);
		int32_t line = get_pc_value(table, function.lines, pc);
		uint64_t file_offset =
			read_integer(get_subtable(table, HEADER_UNITS),
				     ((uint64_t)function.unit + (uint32_t)file) * 4, 4);
		lookup_emit_line(
			batch, lookup,
			&(struct resolved_line){
				.name = get_string(table, HEADER_NAMES, call.name),
				.file = file < 0 ? TEXT("")
						 : get_string(table, HEADER_FILES, file_offset),
				.start_line = call.start_line,
				.line = (uint32_t)MAX(line, 0),
				.is_go = true });
		pc = call.parent_pc;
	}
}

/* runtime.moduledata starts with the address of the table and then that of the names in it. */
static text_t find_module_data(Elf *elf, const struct go_table *table, uint64_t table_address)
{
	Elf_Scn *section = elf_find_section(elf, ".go.module");
	text_t data =
		elf_get_section_bytes(section ? section : elf_find_section(elf, ".noptrdata"));
	uint64_t start[] = { table_address,
			     table_address + read_integer(table->bytes, HEADER_NAMES, 8) };
	const char *found = memmem(data.data, data.size, start, sizeof(start));
	return skip_bytes(data, found ? (uint64_t)(found - data.data) : data.size);
}

static text_t get_bytes_at_address(Elf *elf, uint64_t address)
{
	for (Elf_Scn *section = nullptr; (section = elf_nextscn(elf, section));) {
		const Elf64_Shdr *header = elf64_getshdr(section);
		if (header && header->sh_flags & SHF_ALLOC &&
		    address - header->sh_addr < header->sh_size)
			return skip_bytes(elf_get_section_bytes(section),
					  address - header->sh_addr);
	}
	return TEXT("");
}

struct go_table go_table_load(Elf *elf, bool is_for_names)
{
	Elf_Scn *section = elf_find_section(elf, ".gopclntab");
	struct go_table table = { elf_get_section_bytes(section), .function_data = TEXT("") };
	if (read_integer(table.bytes, 0, 4) != GO_MAGIC)
		return (struct go_table){ TEXT("") };

	uint64_t table_address = elf64_getshdr(section)->sh_addr;
	text_t module = find_module_data(elf, &table, table_address);
	if (!module.size)
		return (struct go_table){ TEXT("") };
	table.text_address = read_integer(module, MODULE_TEXT * 8, 8);

	/* Since Go 1.26 `gofunc` points into the table's section, and no earlier field does. */
	uint64_t address = read_integer(module, MODULE_FIRST_GOFUNC * 8, 8);
	for (uint64_t i = MODULE_LAST_GOFUNC; i >= MODULE_FIRST_GOFUNC; i--) {
		if (read_integer(module, i * 8, 8) - table_address - 1 < table.bytes.size - 1)
			address = read_integer(module, i * 8, 8);
	}
	if (is_for_names)
		table.function_data = get_bytes_at_address(elf, address);
	return table;
}
