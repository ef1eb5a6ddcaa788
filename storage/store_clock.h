/*
 * The clock that dates the daemon's files and measures their age. It starts at the wall time and
 * then follows CLOCK_BOOTTIME, so a step of the wall clock does not move it. A file in the store
 * carries it across restarts, where it never goes back. If the wall clock is ahead at a restart,
 * the store clock jumps forward, and records the jump as a gap that adds to no file's age.
 */
#pragma once

#include "base/util.h"

constexpr int64_t STORE_CLOCK_SAVE_INTERVAL = 600 * SECOND;
constexpr uint32_t STORE_CLOCK_MAX_GAPS = 16;

struct clock_reading {
	char boot_id[40];
	int64_t boot_time, wall_time;
};

/* A zeroed one has no history. */
struct store_clock {
	char boot_id[40];
	int64_t offset; /* from CLOCK_BOOTTIME of `boot_id` */
	int64_t saved_time;
	uint32_t gap_count;
	struct clock_gap {
		int64_t start, end;
	} gaps[STORE_CLOCK_MAX_GAPS]; /* oldest first */
};

/* Continues `clock` at `reading`. */
void store_clock_resume(struct store_clock *clock, const struct clock_reading *reading);

/* Returns the time that is `age` before `now`, not counting gaps. */
int64_t store_clock_subtract(const struct store_clock *clock, int64_t now, int64_t age);

/* Leaves `clock` without history if `directory` has no valid clock file. */
void store_clock_load(struct store_clock *clock, int directory);
[[nodiscard]] int store_clock_save(const struct store_clock *clock, int directory, int64_t now);

/* Loads and resumes `clock`, and makes it that of this process and of the workers that it forks. */
void store_clock_start(struct store_clock *clock, int directory);

/* The wall time, until store_clock_start(). */
int64_t store_clock_get_time(void);

/* Whether the kernel would give a new file another time than store_clock_get_time(). */
bool store_clock_differs_from_wall(void);
