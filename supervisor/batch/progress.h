/* A progress bar on stderr. It appears only on a terminal, and only after an initial delay. */
#pragma once

#include "base/util.h"

struct progress {
	int64_t start_time, next_draw; /* `next_draw` is 0 if it never shows */
	bool is_visible;
};

void progress_start(struct progress *progress, bool is_enabled);

/* Redraws the bar if the redraw interval has passed. `fraction` is from 0 to 1. */
void progress_update(struct progress *progress, double fraction, const char *activity);

/* Call before printing anything else. */
void progress_hide(struct progress *progress);
