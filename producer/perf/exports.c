/* The one symbol that native.so exports. The linker includes only what it reaches. */
#include "producer/perf/module.h"

const struct native_module stackpipe_native_module = { recorder_open, recorder_run,
						       perf_data_read };
