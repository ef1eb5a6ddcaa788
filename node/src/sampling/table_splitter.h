/* Splits a committed raw profile into tables. It is C because the headers of shm/ are. */
#pragma once

#include <stddef.h>

struct table_visitor {
	void (*on_string)(void *user, const char *text, size_t size);
	void (*on_table)(void *user, const char *name, const char *rows, size_t size);
};

/* `bytes` come from a writer in this process. Returns 0 or a negative errno. */
[[nodiscard]] int split_raw_tables(const char *bytes, size_t size,
				   const struct table_visitor *visitor, void *user);
