#include "supervisor/batch/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static constexpr int64_t INITIAL_DELAY = 400 * MILLISECOND;
static constexpr int64_t REDRAW_INTERVAL = 100 * MILLISECOND;
#define BAR "########################"
#define CLEAR_LINE "\r\033[K"

void progress_start(struct progress *progress, bool is_enabled)
{
	const char *terminal = getenv("TERM");
	*progress = (struct progress){ .start_time = clock_get_nanos(CLOCK_MONOTONIC) };
	if (is_enabled && isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0))
		progress->next_draw = progress->start_time + INITIAL_DELAY;
}

void progress_update(struct progress *progress, double fraction, const char *activity)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (!progress->next_draw || now < progress->next_draw)
		return;

	int width = (int)strlen(BAR);
	fprintf(stderr, CLEAR_LINE "[%-*.*s] %3.0f%%  %s  %.1f s", width, (int)(fraction * width),
		BAR, 100 * fraction, activity, (double)(now - progress->start_time) / SECOND);
	progress->is_visible = true;
	progress->next_draw = now + REDRAW_INTERVAL;
}

void progress_hide(struct progress *progress)
{
	if (progress->is_visible)
		fputs(CLEAR_LINE, stderr);
	progress->is_visible = false;
}
