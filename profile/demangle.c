#include "profile/demangle.h"

#include <stdlib.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

char *demangle_symbol(text_t symbol)
{
	char *copy = is_mangled(symbol) ? strndup(symbol.data, symbol.size) : nullptr;
	char *name = copy ? cplus_demangle(copy, DMGL_AUTO | DMGL_ANSI) : nullptr;
	free(copy);
	return name;
}
