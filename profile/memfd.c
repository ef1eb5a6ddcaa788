#include "profile/memfd.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Each table is its 64-bit size, then its bytes, padded to a multiple of 8. */
int profile_memfd_create(const struct stackpipe_profile *profile)
{
	static const char padding[8];
	text_t tables[TABLE_COUNT];
	profile_get_tables(profile, tables);
	int fd = memfd_create("stackpipe-profile", MFD_CLOEXEC), err = fd < 0 ? -errno : 0;
	for (int table = 0; !err && table < TABLE_COUNT; table++) {
		uint64_t size = tables[table].size;
		err = write_all(fd, &size, sizeof(size));
		err = err ? err : write_all(fd, tables[table].data, size);
		err = err ? err : write_all(fd, padding, -size % sizeof(padding));
	}
	if (err)
		close_fd(&fd);
	return err ? err : fd;
}

int profile_memfd_map(struct profile_memfd *mapping, int fd)
{
	struct stat status;
	const char *bytes = fstat(fd, &status) ? MAP_FAILED
					       : mmap(nullptr, (size_t)status.st_size, PROT_READ,
						      MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED)
		return -errno;

	text_t tables[TABLE_COUNT];
	mapping->mapped = mapping->rest = (text_t){ bytes, (size_t)status.st_size };
	for (int table = 0; table < TABLE_COUNT; table++) {
		uint64_t size = *(const uint64_t *)mapping->rest.data;
		tables[table] = (text_t){ mapping->rest.data + sizeof(size), size };
		mapping->rest =
			text_skip(mapping->rest, sizeof(size) + roundup(size, sizeof(size)));
	}
	mapping->profile = profile_from_tables(tables);
	return 0;
}

void profile_memfd_unmap(struct profile_memfd *mapping)
{
	munmap((void *)mapping->mapped.data, mapping->mapped.size);
}
