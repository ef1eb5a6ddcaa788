#include "symbolizer/dwarf_lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <isa-l/igzip_lib.h>

#include "base/arena.h"
#include "base/url.h"
#include "profile/demangle.h"
#include "symbolizer/function_name.h"

static constexpr int MAX_DIE_DEPTH = 512;

/* A function or an inlined call that covers a lookup. */
struct scope {
	Dwarf_Die die;
	uint32_t parent;
};

struct unit_walk {
	struct lookup_batch *batch;
	Dwarf_Die unit;
	bool has_local_classes; /* whose methods are children of a function, but lie outside it */
	VECTOR(struct scope) scopes;
	struct buffer path;
};

/* Linkers move the ranges of discarded code to address 0 or 1. */
#define FOR_EACH_LOOKUP_IN_DIE(lookup, batch, die)                                                 \
	for (Dwarf_Addr base, start, end, next = 0;                                                \
	     (ptrdiff_t)(next = (Dwarf_Addr)dwarf_ranges(die, (ptrdiff_t)next, &base, &start,      \
							 &end)) > 0;)                              \
	FOR_EACH_LOOKUP_IN_RANGE(lookup, batch, start, start > 1 ? end : 0)

static const char *get_string_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint32_t get_number_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;
	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value)
		       ? 0
		       : (uint32_t)value;
}

/* Returns whether `die` covers a lookup. */
static bool enter_scope(struct unit_walk *walk, Dwarf_Die *die, bool is_inlined)
{
	bool has_lookups = false;
	FOR_EACH_LOOKUP_IN_DIE(lookup, walk->batch, die)
	{
		if (vector_push(&walk->scopes, { *die, is_inlined ? lookup->scope : 0 }))
			lookup->scope = vector_get_count(&walk->scopes);
		has_lookups = true;
	}
	return has_lookups;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_DIE_DEPTH
static void collect_scopes(struct unit_walk *walk, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;
	for (int end = depth < MAX_DIE_DEPTH ? dwarf_child(parent, &die) : 1; !end;
	     end = dwarf_siblingof(&die, &die)) {
		switch (dwarf_tag(&die)) {
		case DW_TAG_inlined_subroutine:
			if (enter_scope(walk, &die, true))
				collect_scopes(walk, &die, depth + 1);
			break;
		case DW_TAG_subprogram:
			if (dwarf_hasattr(&die, DW_AT_declaration))
				break;
			if (!enter_scope(walk, &die, false) && !walk->has_local_classes)
				break;
			[[fallthrough]];
		case DW_TAG_lexical_block:
		case DW_TAG_namespace:
		case DW_TAG_module:
		case DW_TAG_class_type:
		case DW_TAG_structure_type:
		case DW_TAG_union_type:
			collect_scopes(walk, &die, depth + 1);
			break;
		default:
			break;
		}
	}
}

/* Valid until the next call. */
static text_t resolve_source_path(struct unit_walk *walk, const char *file)
{
	const char *directory = get_string_attribute(&walk->unit, DW_AT_comp_dir);
	if (!file || *file == '/' || !directory || *directory != '/')
		return text_from_string(file ? file : "");
	struct buffer base = {};
	buffer_printf(&base, "%s/", directory);
	buffer_clear(&walk->path);
	append_joined_path(&walk->path, buffer_get_text(&base), text_from_string(file));
	buffer_free(&base);
	return buffer_get_text(&walk->path);
}

static const char *get_function_symbol(Dwarf_Die *die)
{
	const char *name = get_string_attribute(die, DW_AT_linkage_name);
	name = name ? name : get_string_attribute(die, DW_AT_MIPS_linkage_name);
	/* In C a linkage name is an internal alias, such as glibc's __GI_memcpy. */
	return name && is_mangled(text_from_string(name)) ? name
							  : get_string_attribute(die, DW_AT_name);
}

static void emit_lines(struct unit_walk *walk, struct lookup *lookup)
{
	Dwarf_Line *row = dwarf_getsrc_die(&walk->unit, lookup->address);
	const char *file = dwarf_linesrc(row, nullptr, nullptr);
	int row_line = 0;
	dwarf_lineno(row, &row_line);
	Dwarf_Files *files = nullptr;
	dwarf_getsrcfiles(&walk->unit, &files, nullptr);

	struct resolved_line line = { .line = (uint32_t)row_line };
	for (uint32_t index = lookup->scope;;) {
		struct scope *scope = index ? &walk->scopes.items[index - 1] : nullptr;
		index = scope ? scope->parent : 0;
		/* The symbol table has the name that callers use. */
		const char *symbol = index ? nullptr : lookup->symbol.name.data;
		if (!symbol && scope)
			symbol = get_function_symbol(&scope->die);
		line.start_line = scope ? get_number_attribute(&scope->die, DW_AT_decl_line) : 0;
		line.file = resolve_source_path(walk, file);
		if (symbol)
			lookup_emit_function(walk->batch, lookup, symbol, line);
		if (!index)
			return;
		line.line = get_number_attribute(&scope->die, DW_AT_call_line);
		file = dwarf_filesrc(files, get_number_attribute(&scope->die, DW_AT_call_file),
				     nullptr, nullptr);
	}
}

static void resolve_unit(struct unit_walk *walk)
{
	vector_clear(&walk->scopes);
	int language = dwarf_srclang(&walk->unit);
	walk->has_local_classes = language != DW_LANG_C11 && language != DW_LANG_C99 &&
				  language != DW_LANG_C89 && language != DW_LANG_Rust;
	bool is_collected = false;
	FOR_EACH_LOOKUP_IN_DIE(lookup, walk->batch, &walk->unit)
	{
		if (lookup->line_count)
			continue;
		if (!is_collected) {
			VECTOR_FOR_EACH(other, &walk->batch->lookups)
				other->scope = 0;
			collect_scopes(walk, &walk->unit, 0);
		}
		is_collected = true;
		emit_lines(walk, lookup);
	}
}

/* ISA-L is three times as fast as the zlib that libdw would use. On a failure, libdw still does. */
static void decompress_section(Elf_Scn *section, struct arena *arena)
{
	Elf64_Shdr *header = elf64_getshdr(section);
	Elf_Data *data = header && header->sh_flags & SHF_COMPRESSED ? elf_rawdata(section, nullptr)
								     : nullptr;
	Elf64_Chdr compression;
	if (!data || !data->d_buf || data->d_size <= sizeof(compression) ||
	    data->d_size > UINT32_MAX)
		return;
	memcpy(&compression, data->d_buf, sizeof(compression));
	if (compression.ch_type != ELFCOMPRESS_ZLIB || compression.ch_size > UINT32_MAX)
		return;
	static struct inflate_state state;
	isal_inflate_init(&state);
	uint8_t *bytes = state.next_out = ARENA_NEW(arena, uint8_t, compression.ch_size);
	state.avail_out = (uint32_t)compression.ch_size;
	state.next_in = (uint8_t *)data->d_buf + sizeof(compression);
	state.avail_in = (uint32_t)(data->d_size - sizeof(compression));
	state.crc_flag = ISAL_ZLIB;
	if (!bytes || isal_inflate_stateless(&state) || state.avail_out)
		return;
	data = elf_getdata(section, nullptr);
	if (!data)
		return;
	header->sh_flags &= ~(Elf64_Xword)SHF_COMPRESSED;
	Elf_Data *views[] = { data, elf_rawdata(section, nullptr) }; /* versions of libdw differ */
	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		views[i]->d_buf = bytes;
		views[i]->d_size = compression.ch_size;
	}
}

/* libdw decompresses every debug section that it knows, so the unused ones are hidden from it. */
static Dwarf *open_dwarf(Elf *elf, struct arena *arena)
{
	static const char *const unused[] = { ".debug_loc",	 ".debug_loclists",
					      ".debug_macro",	 ".debug_macinfo",
					      ".debug_frame",	 ".debug_aranges",
					      ".debug_pubnames", ".debug_types" };
	for (size_t i = 0; elf && i < ARRAY_SIZE(unused); i++) {
		Elf64_Shdr *header = elf64_getshdr(elf_find_section(elf, unused[i]));
		if (header)
			header->sh_type = SHT_NOBITS;
	}
	decompress_section(elf_find_section(elf, ".debug_info"), arena);
	decompress_section(elf_find_section(elf, ".debug_line"), arena);
	return elf ? dwarf_begin_elf(elf, DWARF_C_READ, nullptr) : nullptr;
}

void dwarf_resolve(Elf *elf, Elf *supplement, struct lookup_batch *batch)
{
	struct arena arena = {};
	Dwarf *dwarf = open_dwarf(elf, &arena), *shared = open_dwarf(supplement, &arena);
	if (dwarf && shared)
		dwarf_setalt(dwarf, shared);
	struct unit_walk walk = { batch };
	for (Dwarf_CU *unit = nullptr;
	     !dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &walk.unit, nullptr);) {
		if (walk.unit.addr)
			resolve_unit(&walk);
	}
	vector_free(&walk.scopes);
	buffer_free(&walk.path);
	dwarf_end(dwarf);
	dwarf_end(shared);
	arena_free(&arena);
}
