#include "shm/map_archive.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static constexpr int SEALS = F_SEAL_SHRINK | F_SEAL_GROW;

int map_archive_create(void)
{
	int fd = memfd_create("stackpipe-source-maps", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0 &&
	    (ftruncate(fd, MAP_ARCHIVE_SIZE) || fcntl(fd, F_ADD_SEALS, SEALS | F_SEAL_SEAL)))
		close_fd(&fd);
	return fd < 0 ? -errno : fd;
}

bool map_archive_is_valid(int fd)
{
	/* The seals come first, since fstat() on another file system could block. */
	struct stat status;
	int seals = fcntl(fd, F_GET_SEALS);
	return seals >= 0 && (seals & SEALS) == SEALS && !fstat(fd, &status) &&
	       (size_t)status.st_size <= MAP_ARCHIVE_SIZE;
}
