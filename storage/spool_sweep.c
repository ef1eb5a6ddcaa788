#include "storage/spool_sweep.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/layout.h"
#include "storage/sweep.h"

/* Returns false if `name` is not a spooled profile. */
static bool visit_file(const struct spool_sweep *sweep, int directory, const char *name,
		       struct spool_usage *usage)
{
	text_t tenant;
	struct stat status;
	if (!layout_parse_spool_name(name, &tenant) ||
	    fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
		return false;

	snprintf(usage->tenant, sizeof(usage->tenant), "%.*s", TEXT_ARGS(tenant));
	bool is_expired = sweep->get_expiry_time && layout_get_extension(name) &&
			  timespec_to_nanos(status.st_mtim) <
				  sweep->get_expiry_time(sweep->context, usage->tenant);
	if (is_expired && !unlinkat(directory, name, 0)) {
		char progress_name[LAYOUT_PATH_SIZE];
		layout_format_progress_name(progress_name, name);
		unlinkat(directory, progress_name, 0);
		usage->expired_count = 1;
	} else {
		usage->bytes = round_up_to_blocks((uint64_t)status.st_size);
		usage->files = 1;
	}
	return true;
}

static int compare_tenants(const void *left, const void *right)
{
	return strcmp(((const struct spool_usage *)left)->tenant,
		      ((const struct spool_usage *)right)->tenant);
}

static void sum_by_tenant(spool_usage_vector *usages)
{
	qsort(usages->items, vector_get_count(usages), sizeof(struct spool_usage), compare_tenants);
	struct spool_usage *sum = usages->items;
	for (const struct spool_usage *usage = sum + 1; usage < vector_get_end(usages); usage++) {
		if (compare_tenants(sum, usage)) {
			*++sum = *usage;
			continue;
		}
		sum->bytes += usage->bytes;
		sum->files += usage->files;
		sum->expired_count += usage->expired_count;
	}
	vector_truncate(usages, sum + 1 - usages->items);
}

int spool_sweep_run(const struct spool_sweep *sweep, spool_usage_vector *usages)
{
	vector_clear(usages);
	DIR *directory = opendir(sweep->directory);
	if (!directory)
		return errno == ENOENT ? 0 : -errno;
	int fd = dirfd(directory);
	for (const struct dirent *entry; fd >= 0 && (entry = readdir(directory));) {
		struct spool_usage usage = {};
		if (visit_file(sweep, fd, entry->d_name, &usage))
			vector_push(usages, usage);
	}
	closedir(directory);
	if (vector_has_failed(usages))
		return -ENOMEM;
	if (!vector_is_empty(usages))
		sum_by_tenant(usages);
	return 0;
}
