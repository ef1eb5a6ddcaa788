#include "symbolizer/function_name.h"

#include <stdlib.h>

#include "profile/demangle.h"

void lookup_emit_function(struct lookup_batch *batch, struct lookup *lookup, const char *symbol,
			  struct resolved_line line)
{
	static const char *const suffixes[] = { "@",	 ".constprop.", ".isra.",    ".part.",
						".cold", ".llvm.",	".lto_priv." };
	char *stem = strndup(symbol, MAX_SYMBOL_SIZE);
	if (!stem)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		char *suffix = strstr(stem, suffixes[i]);
		if (suffix > stem)
			*suffix = '\0';
	}
	char *demangled = demangle_symbol(text_from_string(stem));
	line.name = text_from_string(demangled ? demangled : stem);
	line.system_name = text_from_string(stem);
	lookup_emit_line(batch, lookup, &line);
	free(demangled);
	free(stem);
}
