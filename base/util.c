#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

bool is_all_zero(const void *data, size_t size)
{
	const char *bytes = data;
	return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

int copy_sized_struct(void *destination, size_t size, const void *source)
{
	memset(destination, 0, size);
	if (!source)
		return 0;

	uint64_t source_size;
	memcpy(&source_size, source, sizeof(source_size));
	if (source_size < sizeof(source_size) || source_size > 4 * KIB)
		return -EINVAL;
	if (source_size > size && !is_all_zero((const char *)source + size, source_size - size))
		return -EINVAL;
	memcpy(destination, source, MIN(source_size, size));
	return 0;
}

void close_fd(int *fd)
{
	int saved_errno = errno, old_fd = *fd;
	/* Cleared first, so that a child forked in between cannot close a reused descriptor. */
	*fd = -1;
	if (old_fd >= 0)
		close(old_fd);
	errno = saved_errno;
}

int write_all(int fd, const void *data, size_t size)
{
	for (size_t offset = 0; offset < size;) {
		ssize_t written = write(fd, (const char *)data + offset, size - offset);
		if (written < 0)
			return -errno;
		offset += (size_t)written;
	}
	return 0;
}

void get_random_bytes(void *data, size_t size)
{
	if (getrandom(data, size, GRND_NONBLOCK) == (ssize_t)size)
		return;

	/*
	 * The pool is not ready early in boot. Profile ids must still differ, or one would be
	 * discarded as a duplicate.
	 */
	static atomic_uint call_count;
	uint64_t entropy[2] = { (uint64_t)clock_get_nanos(CLOCK_REALTIME),
				(uint64_t)getpid() << 32 | atomic_fetch_add(&call_count, 1) };
	for (size_t offset = 0; offset < size; offset += sizeof(entropy))
		memcpy((char *)data + offset, entropy, MIN(size - offset, sizeof(entropy)));
}
