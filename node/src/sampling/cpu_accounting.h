/* The CPU time of the program's threads that run no JavaScript, such as GC and I/O threads. */
#pragma once

#include <cstdint>

constexpr char PROFILER_THREAD_NAME[] = "stackpipe";

/* Async-signal-safe. Adds CPU time that a sample of a JavaScript thread accounts for. */
void cpu_add_javascript_time(int64_t nanos);

/* Finds the threads that V8's profiler and this add-on have started, to leave their time out. */
void cpu_find_profiler_threads();

/* A running total. Call it before a profiler thread exits, while its clock can be read. */
int64_t cpu_get_non_javascript_nanos();
