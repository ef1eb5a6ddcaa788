/*
 * The interface of native.so, which holds everything that needs libelf, libdw or libiberty. Only
 * the process that samples or reads perf.data loads it.
 */
#pragma once

#include "producer/perf/perf_data.h"
#include "producer/perf/recorder.h"

struct native_module {
	int (*open_recorder)(struct recorder **opened, const struct recorder_options *options,
			     struct error *error);
	void (*run_recorder)(struct recorder *recorder, int stop_fd,
			     struct recorder_report *report);
	int (*read_perf_data)(struct reader *reader, text_t bytes, const struct hash_key *key);
};

extern const struct native_module stackpipe_native_module;

/* Logs the error or the summary, and any losses. Returns whether every profile was delivered. */
bool recorder_report_log(const struct recorder_report *report, bool is_quiet);

[[nodiscard]] int native_module_load(const struct native_module **module, struct error *error);
