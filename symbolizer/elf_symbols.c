#include "symbolizer/elf_symbols.h"

#include "symbolizer/dwarf_lines.h"
#include "symbolizer/function_name.h"
#include "symbolizer/go_table.h"

/* Of aliases, the public name is best: it has a size, few underscores and is global. */
static int get_symbol_rank(const Elf64_Sym *entry, const char *name)
{
	int binding = ELF64_ST_BIND(entry->st_info);
	return (entry->st_size ? 64 : 0) - 3 * (int)MIN(strspn(name, "_"), 16) +
	       (binding != STB_LOCAL) + (binding == STB_GLOBAL);
}

static void offer_symbols(Elf *elf, const char *section_name, struct lookup_batch *batch)
{
	Elf_Scn *section = elf_find_section(elf, section_name);
	Elf_Data *data = elf_getdata(section, nullptr);
	Elf64_Sym entry;
	for (int i = 0; gelf_getsym(data, i, &entry); i++) {
		int type = ELF64_ST_TYPE(entry.st_info);
		if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE)
			continue;
		const Elf64_Shdr *code = elf64_getshdr(elf_getscn(elf, entry.st_shndx));
		if (!code || !(code->sh_flags & SHF_EXECINSTR))
			continue;
		/* Assembly often declares no size. Such a symbol extends to the next one. */
		struct code_symbol symbol = { entry.st_value,
					      entry.st_size ? entry.st_value + entry.st_size
							    : code->sh_addr + code->sh_size };
		const struct lookup *first = lookup_batch_find(batch, symbol.start);
		if (first == vector_get_end(&batch->lookups) || first->address >= symbol.end)
			continue;
		const char *name = elf_strptr(elf, elf64_getshdr(section)->sh_link, entry.st_name);
		if (!name || !*name || *name == '$') /* arm64 marks code with $x */
			continue;
		symbol.name = text_from_string(name);
		symbol.rank = get_symbol_rank(&entry, name);
		lookup_batch_offer_symbol(batch, &symbol);
	}
}

static Elf *map_elf(int fd)
{
	Elf *elf = fd < 0 ? nullptr : elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, nullptr);
	if (elf64_getehdr(elf))
		return elf;
	elf_end(elf);
	return nullptr;
}

void elf_resolve(struct elf_files files, bool uses_dwarf, struct lookup_batch *batch)
{
	elf_version(EV_CURRENT);
	Elf *binary = map_elf(files.binary), *debug = map_elf(files.debug);
	Elf *supplement = map_elf(files.supplement);

	struct go_table go = go_table_load(binary, true);
	bool is_complete = true;
	VECTOR_FOR_EACH(lookup, &batch->lookups) {
		go_table_resolve(&go, batch, lookup);
		is_complete &= lookup->line_count > 0;
	}
	if (!is_complete) {
		offer_symbols(binary, ".symtab", batch);
		offer_symbols(binary, ".dynsym", batch);
		offer_symbols(debug, ".symtab", batch);
		lookup_batch_assign_symbols(batch);
		if (uses_dwarf)
			dwarf_resolve(debug ? debug : binary, supplement, batch);
	}
	VECTOR_FOR_EACH(lookup, &batch->lookups) {
		if (!lookup->line_count && lookup->symbol.name.data)
			lookup_emit_function(batch, lookup, lookup->symbol.name.data,
					     (struct resolved_line){});
	}
	elf_end(supplement);
	elf_end(debug);
	elf_end(binary);
}
