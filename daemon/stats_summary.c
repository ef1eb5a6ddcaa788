#include "daemon/stats_summary.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/values.h"

static constexpr uint32_t MAX_TENANT_ROWS = 8;
static constexpr uint32_t MAX_DESTINATION_ROWS = 3;
static constexpr size_t LINE_WIDTH = 80;

struct row {
	const char *name;
	uint64_t stored, rejected, dropped, in_flight, disk_bytes;
	int64_t lag;
};

typedef VECTOR(struct row) row_vector;

/* Appends one printable line, cut to the width of the screen. */
PRINTF(2) static void append_line(struct buffer *text, const char *format, ...)
{
	char line[KIB];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	size_t start = text->size;
	append_printable(text, text_from_string(line));
	if (text->size - start > LINE_WIDTH) {
		text->size = start + LINE_WIDTH - strlen("...");
		while (((uint8_t)text->data[text->size] & 0xc0) == 0x80) /* inside a character */
			text->size--;
		buffer_puts(text, "...");
	}
	buffer_puts(text, "\n");
}

static void add_tenant(struct row *row, const struct tenant *tenant, int64_t now)
{
	const struct tenant_stats *stats = &tenant->stats;
	int64_t oldest = tenant_get_oldest_job_time(tenant);
	row->stored += stats->stored;
	row->rejected += stats->committed - stats->stored - tenant->job_count;
	for (int cause = 0; cause < RING_DROP_COUNT; cause++)
		row->dropped += stats->dropped[cause];
	row->in_flight += tenant->job_count;
	row->disk_bytes += tenant->disk.bytes;
	row->lag = MAX(row->lag, oldest ? now - oldest : 0);
}

/* The most losses first, and then the most profiles. */
static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	uint64_t a_lost = a->rejected + a->dropped, b_lost = b->rejected + b->dropped;
	if (a_lost != b_lost)
		return a_lost < b_lost ? 1 : -1;
	if (a->stored != b->stored)
		return a->stored < b->stored ? 1 : -1;
	return strcmp(a->name, b->name);
}

static void append_row(struct buffer *text, const struct row *row)
{
	append_line(text,
		    "%-20.20s %10" PRIu64 " %8" PRIu64 " %8" PRIu64 " %9" PRIu64 " %7.1f s %10s",
		    row->name, row->stored, row->rejected, row->dropped, row->in_flight,
		    (double)row->lag / SECOND, format_size(row->disk_bytes).text);
}

static void write_tenants(struct buffer *text, const struct tenant_table *tenants,
			  const struct tenant *only_tenant)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	row_vector rows = {};
	struct row total = {};
	FOR_EACH_TENANT(tenant, tenants) {
		if (only_tenant && tenant != only_tenant)
			continue;
		struct row row = { tenant->config.name };
		add_tenant(&row, tenant, now);
		add_tenant(&total, tenant, now);
		text->failed |= !vector_push(&rows, row);
	}
	uint32_t count = vector_get_count(&rows);
	if (count)
		qsort(rows.items, count, sizeof(struct row), compare_rows);

	append_line(text, "%-20s %10s %8s %8s %9s %9s %10s", "TENANT", "STORED", "REJECTED",
		    "DROPPED", "IN FLIGHT", "LAG", "DISK");
	for (uint32_t i = 0; i < MIN(count, MAX_TENANT_ROWS); i++)
		append_row(text, &rows.items[i]);
	char total_name[32];
	snprintf(total_name, sizeof(total_name), "(all %u tenants)", count);
	total.name = total_name;
	if (count > 1)
		append_row(text, &total);
	vector_free(&rows);
}

static void append_destination(struct buffer *text, const struct route *route)
{
	append_line(text, "%s, backlog %" PRIu64 ", oldest %.0f s: %s", route_get_state_name(route),
		    route->status.backlog_count,
		    route_get_backlog_age(route, clock_get_nanos(CLOCK_REALTIME)),
		    route->setup.destination.name);
	if (route_is_failing(route))
		append_line(text, "  last error: %s", route->last_error);
}

/* Lists the failing ones first. */
static void write_destinations(struct buffer *text, const route_vector *routes)
{
	uint32_t count = vector_get_count(routes), failing_count = 0, row_count = 0;
	if (!count)
		return;
	VECTOR_FOR_EACH(route, routes)
		failing_count += route_is_failing(*route);
	buffer_printf(text, "\n%u destination%s, %u failing\n", count, get_plural_suffix(count),
		      failing_count);
	for (int pass = 0; pass < 2; pass++) {
		VECTOR_FOR_EACH(route, routes) {
			if (route_is_failing(*route) == !pass && row_count++ < MAX_DESTINATION_ROWS)
				append_destination(text, *route);
		}
	}
}

static void write_status(struct buffer *text, const struct stats_source *source)
{
	const struct pipeline *pipeline = source->pool->first_pipeline;
	uint64_t restart_count = pipeline->normalizer.restart_count, orphan_count = 0;
	VECTOR_FOR_EACH(encoder, &pipeline->encoders)
		restart_count += encoder->restart_count;
	VECTOR_FOR_EACH(orphan, &source->tenants->orphans)
		orphan_count += orphan->files > 0;

	const char *reason = stats_get_unready_reason(source);
	uint32_t pipeline_count = executor_pool_count_running(source->pool);
	append_line(text, "%s, %u pipeline%s, %" PRIu64 " worker restart%s, %" PRIu64 " orphan%s",
		    reason ? "not ready" : "ready", pipeline_count,
		    get_plural_suffix(pipeline_count), restart_count,
		    get_plural_suffix(restart_count), orphan_count,
		    get_plural_suffix(orphan_count));
	if (reason)
		append_line(text, "  %s", reason);
	if (source->reload.error.code)
		append_line(text, "reload failed: %s", source->reload.error.message);
	buffer_puts(text, "\n");
}

void stats_write_summary(struct buffer *text, const struct stats_source *source,
			 const struct tenant *tenant, const route_vector *routes)
{
	if (!tenant)
		write_status(text, source);
	write_tenants(text, source->tenants, tenant);
	write_destinations(text, routes);
	buffer_puts(text, "Add --detail for every statistic, including the causes of losses.\n");
}
