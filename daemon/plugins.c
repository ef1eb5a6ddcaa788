#include "daemon/plugins.h"

#include "base/log.h"

int plugins_init(struct plugin_set *set, struct pipeline *pipeline, struct pipeline *first_pipeline,
		 int64_t now)
{
	VECTOR_FOR_EACH(stage, &pipeline->encoders) {
		if (stage->kind != STAGE_PLUGIN_ENCODER)
			continue;
		uint32_t output = stage->targets.items->output;
		struct plugin plugin = {
			stage, output, &pipeline_get_encoder(first_pipeline, output)->restart_count
		};
		restart_policy_record_start(&plugin.restart_policy, 0, now);
		if (!vector_push(&set->plugins, plugin))
			return -ENOMEM;
	}
	return 0;
}

void plugins_free(struct plugin_set *set)
{
	VECTOR_FOR_EACH(plugin, &set->plugins)
		vector_free(&plugin->pending_outputs);
	vector_free(&set->plugins);
}

/* The plug-in must exist. */
static struct plugin *get_plugin(const struct plugin_set *set, uint32_t output)
{
	struct plugin *plugin = set->plugins.items;
	while (plugin->output != output)
		plugin++;
	return plugin;
}

/* Searches from the newest. */
static struct pending_output *find_pending_output(const struct plugin *plugin, uint64_t serial)
{
	for (uint32_t i = vector_get_count(&plugin->pending_outputs); i--;) {
		struct pending_output *pending = &plugin->pending_outputs.items[i];
		if (pending->serial <= serial)
			return pending->serial == serial ? pending : nullptr;
	}
	return nullptr;
}

static void remove_pending_output(struct plugin *plugin, struct pending_output *pending,
				  bool is_lost, int64_t now)
{
	uint32_t index = (uint32_t)(pending - plugin->pending_outputs.items);
	uint32_t new_count = vector_get_count(&plugin->pending_outputs) - 1;
	pending->tenant->stats.plugin_losses += is_lost;
	if (!index)
		plugin->started_at = now;
	memmove(pending, pending + 1, (new_count - index) * sizeof(*pending));
	vector_truncate(&plugin->pending_outputs, new_count);
}

static void lose_oldest_output(struct plugin *plugin, int64_t now)
{
	if (!vector_is_empty(&plugin->pending_outputs))
		remove_pending_output(plugin, plugin->pending_outputs.items, true, now);
}

void plugins_record_request(struct plugin_set *set, struct job *job)
{
	VECTOR_FOR_EACH(plugin, &set->plugins) {
		const enum output_state *state = job_find_output_state(job, plugin->output);
		if (state && *state == OUTPUT_SENT)
			vector_push(&plugin->pending_outputs, { job->serial, job->tenant });
	}
}

void plugins_record_job_report(struct plugin_set *set, struct job *job,
			       const struct job_report *report, int64_t now)
{
	VECTOR_FOR_EACH(plugin, &set->plugins) {
		enum output_state *state = job_find_output_state(job, plugin->output);
		if (state)
			*state = OUTPUT_DONE;
		struct pending_output *pending = find_pending_output(plugin, job->serial);
		if (!pending)
			continue;
		if (!output_list_contains(&report->outputs, plugin->output)) {
			remove_pending_output(plugin, pending, !report->error.code, now);
			continue;
		}
		pending->is_delivered = true;
		if (pending == plugin->pending_outputs.items)
			plugin->started_at = now;
	}
}

void plugins_cancel_request(struct plugin_set *set, struct job *job, int64_t now)
{
	VECTOR_FOR_EACH(plugin, &set->plugins) {
		enum output_state *state = job_find_output_state(job, plugin->output);
		struct pending_output *pending = find_pending_output(plugin, job->serial);
		if (pending)
			remove_pending_output(plugin, pending, false, now);
		else if (state) /* the plug-in has reported on it already */
			*state = OUTPUT_DONE;
	}
}

void plugins_record_output(struct plugin_set *set, const struct output_report *report, int64_t now)
{
	struct plugin *plugin = get_plugin(set, report->output);
	struct pending_output *pending = find_pending_output(plugin, report->serial);
	restart_policy_record_progress(&plugin->restart_policy);
	if (!pending)
		return;

	/* A plug-in works in order, so it will never report on an earlier profile. */
	const struct pending_output *oldest = plugin->pending_outputs.items;
	for (; pending != oldest && oldest->is_delivered; pending--)
		lose_oldest_output(plugin, now);
	if (report->error.code)
		tenant_log(pending->tenant, "%s", report->error.message);
	else
		set->sink->operations->record_plugin_file(set->sink, pending->tenant, report->size);
	remove_pending_output(plugin, pending, report->error.code, now);
}

void plugins_handle_exit(struct plugin_set *set, const struct stage *stage, bool is_crash,
			 int64_t now)
{
	struct plugin *plugin = get_plugin(set, stage->targets.items->output);
	++*plugin->restart_count;
	if (is_crash)
		lose_oldest_output(plugin, now);
	restart_policy_record_exit(&plugin->restart_policy, now);
}

/* Returns 0 unless the plug-in is running and has a profile to encode. */
static int64_t get_timeout_deadline(const struct plugin_set *set, const struct plugin *plugin)
{
	bool is_encoding = plugin->restart_policy.state == RESTART_RUNNING &&
			   !vector_is_empty(&plugin->pending_outputs) &&
			   plugin->pending_outputs.items->is_delivered;
	return is_encoding ? plugin->started_at + set->config->plugin_timeout : 0;
}

static void restart_plugin(struct plugin *plugin, int64_t now)
{
	int err = stage_start(plugin->stage);
	if (err)
		log_line("cannot start %s: %s", plugin->stage->description, strerror(-err));
	restart_policy_record_start(&plugin->restart_policy, err, now);
	plugin->started_at = now;
}

int64_t plugins_run_timers(struct plugin_set *set, int64_t now)
{
	int64_t deadline = 0;
	VECTOR_FOR_EACH(plugin, &set->plugins) {
		int64_t timeout_at = get_timeout_deadline(set, plugin);
		if (timeout_at && now >= timeout_at) {
			log_line("%s took longer than the plugin_timeout of %g s; restarting it",
				 plugin->stage->description,
				 (double)set->config->plugin_timeout / SECOND);
			worker_kill(&plugin->stage->worker);
			plugins_handle_exit(set, plugin->stage, true, now);
		}
		if (restart_policy_is_due(&plugin->restart_policy, now))
			restart_plugin(plugin, now);
		deadline = deadline_min(deadline, get_timeout_deadline(set, plugin));
		deadline = deadline_min(deadline,
					restart_policy_get_deadline(&plugin->restart_policy));
	}
	return deadline;
}

bool plugins_are_idle(const struct plugin_set *set)
{
	VECTOR_FOR_EACH(plugin, &set->plugins) {
		if (!vector_is_empty(&plugin->pending_outputs))
			return false;
	}
	return true;
}
