#include "producer/perf/module.h"

#include <dlfcn.h>
#include <limits.h>

#include "base/install.h"
#include "base/log.h"
#include "base/values.h"

int native_module_load(const struct native_module **module, struct error *error)
{
	char path[PATH_MAX];
	int err = find_installed_file(path, "native.so", error);
	if (err)
		return err;
	void *library = dlopen(path, RTLD_NOW);
	*module = library ? dlsym(library, "stackpipe_native_module") : nullptr;
	return *module ? 0 : error_set(error, ELIBACC, "cannot load %s", dlerror());
}

bool recorder_report_log(const struct recorder_report *report, bool is_quiet)
{
	if (report->sample_count && !is_quiet)
		log_line("took %s native sample%s; %s truncated",
			 format_count(report->sample_count).text,
			 get_plural_suffix(report->sample_count),
			 format_count(report->truncated_count).text);
	if (report->lost_count)
		log_line(
			"lost %s samples because the kernel's buffer was full; a longer --interval avoids that",
			format_count(report->lost_count).text);
	if (report->dropped_profile_count)
		log_line("could not deliver %s native profile%s",
			 format_count(report->dropped_profile_count).text,
			 get_plural_suffix(report->dropped_profile_count));
	if (report->error.code)
		log_line("%s", report->error.message);
	return !report->error.code && !report->dropped_profile_count;
}
