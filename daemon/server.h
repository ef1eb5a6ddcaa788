/* The host's daemon: a daemon with a store sink, which runs until SIGTERM or SIGINT. */
#pragma once

#include "supervisor/options.h"

/* `options` has `out_dir`, `spool_dir` or both. Logs any failure, and returns the exit status. */
int server_run(const struct options *options, const char *socket_path);

/* Checks what server_run() would load, but creates no file or socket. Returns the exit status. */
int server_check(const struct options *options);
