#include "base/shared_library.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

int shared_library_load(const char *soname, const struct library_symbol *symbols,
			size_t symbol_count, struct error *error)
{
	errno = 0;
	/* Binding every symbol of libstdc++ would cost a tenth of a tiny command. */
	void *library = dlopen(soname, RTLD_LAZY);
	if (!library && errno == ENOMEM)
		return error_set_no_memory(error);
	if (!library)
		return error_set(error, ELIBACC, "cannot load %s", dlerror());
	for (size_t i = 0; i < symbol_count; i++) {
		void *address = dlsym(library, symbols[i].name);
		if (!address)
			return error_set(error, ELIBACC, "%s has no symbol %s", soname,
					 symbols[i].name);
		memcpy(symbols[i].destination, (const void *)&address, sizeof(address));
	}
	return 0;
}
