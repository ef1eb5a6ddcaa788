#include "daemon/spools.h"

void spools_list_outputs(const struct exports *exports, const struct tenant_config *tenant,
			 struct output_list *list)
{
	FOR_EACH_ROUTE(route, exports) {
		if (tenant_config_uses_route(tenant, route))
			output_list_append(list, route->output);
	}
}

static void skip_output(struct job *job, const struct route *route, const char *reason)
{
	*job_find_output_state(job, route->output) = OUTPUT_SKIPPED;
	job->tenant->stats.unexported[UNEXPORTED_OVERFLOW]++;
	tenant_log(job->tenant, "%s: a profile is not exported: %s", route->setup.destination.name,
		   reason);
}

void spools_skip_full(struct spools *spools, struct job *job)
{
	const struct tenant *tenant = job->tenant;
	for (uint32_t i = 0; i < tenant->outputs.count; i++) {
		const struct route *route = spools->routes.items[tenant->outputs.indexes[i]];
		if (!route || job->output_states[i] != OUTPUT_UNSENT)
			continue;
		if (tenant->spool_accounts[i].bytes >= (int64_t)tenant->config.max_spool)
			skip_output(job, route, "the tenant is at max_spool");
		else if (!space_allows_spooling(&spools->retention->volume.spool_space,
						tenant_get_spool_bytes(tenant),
						tenant->table->count))
			skip_output(job, route,
				    "the tenant's spools are at its share of the volume");
	}
}

void spools_record_output(struct spools *spools, struct job *job,
			  const struct output_report *report)
{
	struct route *route = spools->routes.items[report->output];
	if (!report->error.code) {
		retention_add_spool_bytes(spools->retention, job->tenant, route->output,
					  (int64_t)round_up_to_blocks(report->size));
		route_notify(route);
	} else if (report->error.code != -ENODATA) {
		skip_output(job, route, report->error.message);
	}
}

static void on_export_report(struct route *route, const struct export_report *report)
{
	struct spools *spools = container_of(route->owner, struct spools, exports);
	bool has_left_spool = report->event == EXPORT_SENT || report->event == EXPORT_REFUSED ||
			      report->event == EXPORT_OUTSIDE_WINDOW;
	struct tenant *tenant =
		has_left_spool ? tenant_find_by_name(spools->retention->tenants, report->tenant)
			       : nullptr;
	if (!tenant)
		return;
	retention_add_spool_bytes(spools->retention, tenant, route->output,
				  -(int64_t)round_up_to_blocks(report->size));
	tenant->stats.exported += report->event == EXPORT_SENT;
	tenant->stats.unexported[UNEXPORTED_REFUSED] += report->event == EXPORT_REFUSED;
	tenant->stats.unexported[UNEXPORTED_OUTSIDE_WINDOW] +=
		report->event == EXPORT_OUTSIDE_WINDOW;
}

int spools_reserve(struct spools *spools, struct retention *retention, uint32_t output_count)
{
	spools->retention = retention;
	return vector_reserve(&spools->routes, output_count) &&
			       vector_reserve(&retention->setup.destination_ids, output_count)
		       ? 0
		       : -ENOMEM;
}

void spools_configure(struct spools *spools, const struct pipeline *pipeline)
{
	spools->exports.loop = pipeline->loop;
	spools->exports.memory_limit = pipeline->memory_limit;
	spools->exports.worker_timeout = spools->retention->tenants->config->worker_timeout;
	spools->exports.on_report = on_export_report;

	string_vector *ids = &spools->retention->setup.destination_ids;
	if (!vector_reset_zeroed(&spools->routes, pipeline->outputs->count) ||
	    !vector_reset_zeroed(ids, pipeline->outputs->count))
		return;
	FOR_EACH_ROUTE(route, &spools->exports) {
		spools->routes.items[route->output] = route;
		ids->items[route->output] = route->id;
	}
}
