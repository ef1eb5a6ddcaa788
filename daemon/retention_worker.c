#include "daemon/retention_worker.h"

#include <dirent.h>
#include <malloc.h>
#include <stdio.h>

#include "shm/channel.h"
#include "storage/layout.h"
#include "storage/root.h"
#include "storage/spool_sweep.h"

struct retention_worker {
	const struct retention_worker_setup *setup;
	const char *store_path;
	int control;
};

typedef int visit_entry_fn(const struct retention_worker *worker, const char *name);

/* Returns -1 if `strings` does not contain `string`. */
static int64_t find_string(const string_vector *strings, const char *string)
{
	VECTOR_FOR_EACH(item, strings) {
		if (*item && strcmp(*item, string) == 0)
			return item - strings->items;
	}
	return -1;
}

static bool is_store_extension(const void *extensions, const char *extension)
{
	return find_string(extensions, extension) >= 0;
}

static int send_report(const struct retention_worker *worker, struct sweep_report report,
		       const char *name)
{
	snprintf(report.name, sizeof(report.name), "%s", name);
	return channel_send(worker->control, &report, sizeof(report), -1, 0);
}

/* Visits every entry even after a failure, and returns the first error. */
static int visit_entries(const struct retention_worker *worker, const char *path,
			 visit_entry_fn *visit)
{
	DIR *directory = opendir(path);
	if (!directory)
		return errno == ENOENT ? 0 : -errno;
	int first_err = 0;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		int err = visit(worker, entry->d_name);
		first_err = first_err ? first_err : err;
	}
	closedir(directory);
	return first_err;
}

/* Without `limits`, it only measures. */
static int sweep_tenant(const struct retention_worker *worker, const char *tenant,
			const struct sweep_limits *limits, struct sweep_result *result)
{
	char path[PATH_MAX];
	if (layout_format_tenant_directory(path, worker->store_path, tenant))
		return -ENAMETOOLONG;
	struct sweep sweep = {
		.directory = path,
		.is_read_only = !limits,
		.limits = limits ? *limits : (struct sweep_limits){},
		.get_time = store_clock_get_time,
		.is_store_extension = is_store_extension,
		.context = &worker->setup->extensions,
	};
	return sweep_run(&sweep, result);
}

static int measure_orphaned_tenant(const struct retention_worker *worker, const char *name)
{
	if (!layout_is_tenant_name(text_from_string(name)) ||
	    config_find_tenant(worker->setup->config, name))
		return 0;
	struct sweep_report report = { .type = SWEEP_REPORT_ORPHANED_TENANT };
	int err = sweep_tenant(worker, name, nullptr, &report.result);
	return err || !report.result.remaining.files ? err : send_report(worker, report, name);
}

/* The files of a tenant that is not configured never expire, because the cause may be a typo. */
static int64_t get_expiry_time(const void *context, const char *name)
{
	const struct retention_worker_setup *setup = context;
	const struct tenant_config *tenant = config_find_tenant(setup->config, name);
	if (!tenant)
		return INT64_MIN;
	return store_clock_subtract(&setup->directories->clock, store_clock_get_time(),
				    tenant->max_age);
}

static int report_spool(const struct retention_worker *worker, uint32_t output,
			const spool_usage_vector *usages)
{
	VECTOR_FOR_EACH(usage, usages) {
		struct sweep_report report = { .type = SWEEP_REPORT_SPOOL,
					       .output = output,
					       .result.remaining = { usage->bytes, usage->files } };
		int err = send_report(worker, report, usage->tenant);
		if (err)
			return err;
	}
	return 0;
}

static int report_orphaned_spool(const struct retention_worker *worker, const char *destination_id,
				 const spool_usage_vector *usages)
{
	struct sweep_report report = { .type = SWEEP_REPORT_ORPHANED_SPOOL };
	VECTOR_FOR_EACH(usage, usages) {
		report.result.remaining.bytes += usage->bytes;
		report.result.remaining.files += usage->files;
		report.result.expired_count += usage->expired_count;
	}
	return vector_is_empty(usages) ? 0 : send_report(worker, report, destination_id);
}

static int sweep_spool(const struct retention_worker *worker, const char *destination_id)
{
	const struct retention_worker_setup *setup = worker->setup;
	if (!layout_is_destination_id(destination_id))
		return 0;
	char path[PATH_MAX];
	int64_t index = find_string(&setup->destination_ids, destination_id);
	struct spool_sweep sweep = { path, index < 0 ? get_expiry_time : nullptr, setup };
	spool_usage_vector usages = {};
	int err =
		layout_format_spool_directory(path, setup->directories->spool_path, destination_id);
	if (!err)
		err = spool_sweep_run(&sweep, &usages);
	if (!err)
		err = index < 0 ? report_orphaned_spool(worker, destination_id, &usages)
				: report_spool(worker, (uint32_t)index, &usages);
	vector_free(&usages);
	return err;
}

static int run_request(const struct retention_worker *worker, const struct sweep_request *request,
		       struct sweep_result *result)
{
	if (request->type == SWEEP_TENANT)
		return sweep_tenant(worker, request->tenant, &request->limits, result);
	if (request->type == SWEEP_ORPHANED_TENANTS)
		return visit_entries(worker, worker->store_path, measure_orphaned_tenant);
	char path[PATH_MAX];
	int err = layout_format_spool_directory(path, worker->setup->directories->spool_path, "");
	return err ? err : visit_entries(worker, path, sweep_spool);
}

int retention_worker_main(int control, void *argument)
{
	const struct retention_worker_setup *setup = argument;
	struct retention_worker worker = { setup,
					   root_get_path(setup->directories->primary.directory),
					   control };
	for (;;) {
		struct sweep_request request;
		ssize_t size = channel_receive(control, &request, sizeof(request), nullptr, 0);
		if (size < 0)
			return (int)size;

		struct sweep_report report = { .type = SWEEP_REPORT_DONE };
		report.error_code = run_request(&worker, &request, &report.result);
		malloc_trim(0);
		int err = send_report(&worker, report, request.tenant);
		if (err)
			return err;
	}
}
