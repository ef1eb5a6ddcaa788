/* A temporary working directory for the unit tests of this directory, and files in it. */
#pragma once

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "storage/directories.h"
#include "support/suite.h"

static char scratch_path[] = "/tmp/stackpipe-test-XXXXXX";

static inline int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
	return remove(path);
}

static inline void remove_tree(const char *path)
{
	ck_assert_int_eq(nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

static inline void enter_scratch_directory(void)
{
	ck_assert(mkdtemp(scratch_path) && !chdir(scratch_path));
}

static inline void remove_scratch_directory(void)
{
	remove_tree(scratch_path);
}

static inline void create_file(const char *path, int64_t modified_time)
{
	int fd = open(path, O_WRONLY | O_CREAT, 0600);
	struct timespec time = { modified_time / SECOND, modified_time % SECOND };
	ck_assert(fd >= 0 && !write_all(fd, "x", 1) &&
		  !futimens(fd, (struct timespec[]){ time, time }));
	close(fd);
}

static inline bool file_exists(const char *path)
{
	return access(path, F_OK) == 0;
}
