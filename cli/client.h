/* What the commands that use the daemon's socket share. */
#pragma once

#include "cli/options.h"

/* `--socket` or $STACKPIPE_SOCKET, or nullptr. */
const char *get_socket_path(const struct options *options);

int report_missing_socket(void);
