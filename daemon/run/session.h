/* `run` and `record -o`: a private daemon, whose profiles are merged as they arrive. */
#pragma once

#include "producer/perf/recorder.h"
#include "supervisor/options.h"

#define DEFAULT_RUN_OUTPUT "profile.pb.gz"

/*
 * Profiles the command in `options->inputs`, logs any errors, and returns the exit status. If a
 * signal ended the command, it ends this process too. Call it once, and it may modify `options`.
 */
int run_session(struct options *options);

/* Likewise, for running processes. The socket of `recording` is ignored. */
int run_recording_session(struct options *options, const struct recorder_options *recording);
