/* The function names and files of several runs, with the files that moved between runs resolved. */
#pragma once

#include "analysis/run.h"

struct name_usage {
	uint32_t last_run; /* from 1 */
	uint32_t last_file;
	bool is_ambiguous; /* some run has it in two files */
};

struct file_usage {
	uint32_t first_run, last_run;
	uint32_t original; /* the file that it is a moved copy of, or itself */
};

struct symbol {
	uint32_t name, file;
};

struct symbols {
	struct blob_set names, files;
	VECTOR(struct name_usage) name_usages;
	VECTOR(struct file_usage) file_usages;
	struct symbol **of_run; /* for each run, the symbol of each function of its tree */
	struct arena arena;
};

/* Fills a zeroed `symbols`. Returns 0 or -ENOMEM, and must be followed by symbols_free(). */
[[nodiscard]] int symbols_build(struct symbols *symbols, const struct run *runs,
				uint32_t run_count);
void symbols_free(struct symbols *symbols);
