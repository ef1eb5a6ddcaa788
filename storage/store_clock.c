#include "storage/store_clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/values.h"
#include "storage/layout.h"
#include "storage/staged_file.h"

static constexpr int64_t WALL_TOLERANCE = 5 * MILLISECOND;

static struct {
	bool is_started;
	int64_t offset;
} process_clock;

static void add_gap(struct store_clock *clock, struct clock_gap gap)
{
	if (clock->gap_count == STORE_CLOCK_MAX_GAPS) {
		/* The shortest gap is the one most likely to be real downtime. */
		struct clock_gap *shortest = clock->gaps, *last = &clock->gaps[--clock->gap_count];
		for (struct clock_gap *other = clock->gaps; other <= last; other++) {
			if (other->end - other->start < shortest->end - shortest->start)
				shortest = other;
		}
		memmove(shortest, shortest + 1, (size_t)(last - shortest) * sizeof(gap));
	}
	clock->gaps[clock->gap_count++] = gap;
}

void store_clock_resume(struct store_clock *clock, const struct clock_reading *reading)
{
	int64_t now = reading->wall_time, last = clock->saved_time;
	if (last && *reading->boot_id && strcmp(clock->boot_id, reading->boot_id) == 0) {
		last = MAX(last, reading->boot_time + clock->offset);
		now = MAX(now, last);
	} else if (now < last) {
		now = last + STORE_CLOCK_SAVE_INTERVAL; /* after every file since the last save */
	}
	if (last && now - last > WALL_TOLERANCE)
		add_gap(clock, (struct clock_gap){ last, now });
	memcpy(clock->boot_id, reading->boot_id, sizeof(clock->boot_id));
	clock->offset = now - reading->boot_time;
	clock->saved_time = now;
}

int64_t store_clock_subtract(const struct store_clock *clock, int64_t now, int64_t age)
{
	int64_t time = now - age;
	for (uint32_t i = clock->gap_count; i && time > 0 && time < clock->gaps[i - 1].end; i--)
		time -= clock->gaps[i - 1].end - clock->gaps[i - 1].start;
	return MAX(time, 0);
}

/* Returns an empty string if the file cannot be read. */
static char *read_small_file(int directory, const char *name, char *text, size_t capacity)
{
	int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);
	text[MAX(size, 0)] = '\0';
	close_fd(&fd);
	return text;
}

static bool read_time(char **text, int64_t *time)
{
	const char *word = strtok_r(*text, " \n", text);
	return word && parse_count(word, (uint64_t *)time);
}

/* The file has "v1 BOOT_ID SAVED_TIME BOOT_TIME", then a line "START END" for each gap. */
void store_clock_load(struct store_clock *clock, int directory)
{
	char content[KIB];
	char *rest = read_small_file(directory, LAYOUT_CLOCK_FILE, content, sizeof(content));
	const char *version = strsep(&rest, " "), *boot_id = strsep(&rest, " ");
	int64_t saved_time, boot_time;
	*clock = (struct store_clock){};
	if (strcmp(version, "v1") != 0 || !rest || !read_time(&rest, &saved_time) ||
	    !read_time(&rest, &boot_time))
		return;

	strncat(clock->boot_id, boot_id, sizeof(clock->boot_id) - 1);
	clock->saved_time = saved_time;
	clock->offset = saved_time - boot_time;
	for (struct clock_gap gap; read_time(&rest, &gap.start) && read_time(&rest, &gap.end);)
		add_gap(clock, (struct clock_gap){ gap.start, MAX(gap.start, gap.end) });
}

int store_clock_save(const struct store_clock *clock, int directory, int64_t now)
{
	struct buffer text = {};
	buffer_printf(&text, "v1 %s %" PRId64 " %" PRId64 "\n", clock->boot_id, now,
		      now - clock->offset);
	for (uint32_t i = 0; i < clock->gap_count; i++)
		buffer_printf(&text, "%" PRId64 " %" PRId64 "\n", clock->gaps[i].start,
			      clock->gaps[i].end);

	struct staged file = { .fd = -1 };
	int err = text.failed ? -ENOMEM : staged_open(&file, directory, 0600);
	if (!err)
		err = write_all(file.fd, text.data, text.size);
	if (!err)
		err = fsync(file.fd) ? -errno : staged_replace(&file, LAYOUT_CLOCK_FILE);
	staged_close(&file);
	buffer_free(&text);
	return err;
}

void store_clock_start(struct store_clock *clock, int directory)
{
	struct clock_reading reading = {};
	read_small_file(AT_FDCWD, "/proc/sys/kernel/random/boot_id", reading.boot_id,
			sizeof(reading.boot_id));
	reading.boot_id[strcspn(reading.boot_id, " \n")] = '\0';
	store_clock_load(clock, directory);
	reading.wall_time = clock_get_nanos(CLOCK_REALTIME);
	reading.boot_time = clock_get_nanos(CLOCK_BOOTTIME);
	store_clock_resume(clock, &reading);
	process_clock.offset = clock->offset;
	process_clock.is_started = true;
}

int64_t store_clock_get_time(void)
{
	return process_clock.is_started ? clock_get_nanos(CLOCK_BOOTTIME) + process_clock.offset
					: clock_get_nanos(CLOCK_REALTIME);
}

bool store_clock_differs_from_wall(void)
{
	return llabs(store_clock_get_time() - clock_get_nanos(CLOCK_REALTIME)) > WALL_TOLERANCE;
}
