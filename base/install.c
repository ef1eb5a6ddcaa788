#include "base/install.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int find_installed_file(char path[PATH_MAX], const char *name, struct error *error)
{
	static const char *const directories[] = { "", "../lib/stackpipe/" };
	char program[PATH_MAX], candidate[2 * PATH_MAX];
	for (size_t i = 0; i < ARRAY_SIZE(directories) && realpath("/proc/self/exe", program);
	     i++) {
		snprintf(candidate, sizeof(candidate), "%.*s%s%s",
			 (int)(basename(program) - program), program, directories[i], name);
		if (realpath(candidate, path))
			return 0;
	}
	return error_set(error, ENOENT, "cannot find lib/stackpipe/%s in stackpipe's installation",
			 name);
}
