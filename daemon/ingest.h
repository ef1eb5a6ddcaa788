/* Turns the commits in producers' rings into jobs, and releases the space of completed jobs. */
#pragma once

#include "daemon/scheduler.h"

/*
 * Processes the ready list. Only this function frees jobs and closes connections. It reads only the
 * framing of a ring. Returns the next deadline, or 0.
 */
int64_t ingest_poll(struct connection_set *connections, struct scheduler *scheduler, int64_t now);
