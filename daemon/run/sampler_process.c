#include "daemon/run/sampler_process.h"

#include <string.h>

#include "producer/perf/module.h"
#include "shm/channel.h"

/* Sends one report when it has started, and one when it has finished. */
static int run_sampler(int control, void *options)
{
	const struct native_module *module;
	struct recorder *recorder;
	struct recorder_report report = {};
	bool is_open = !native_module_load(&module, &report.error) &&
		       !module->open_recorder(&recorder, options, &report.error);
	int err = channel_send(control, &report, sizeof(report), -1, 0);
	if (err || !is_open)
		return err;
	module->run_recorder(recorder, control, &report);
	return channel_send(control, &report, sizeof(report), -1, 0);
}

static void receive_report(struct sampler_process *sampler)
{
	if (channel_receive(sampler->worker.control.fd, &sampler->report, sizeof(sampler->report),
			    nullptr, 0) < 0)
		error_record(&sampler->report.error, EPIPE, "the native sampler %s",
			     describe_exit(worker_stop(&sampler->worker)));
}

static void handle_last_report(struct watch *control)
{
	struct sampler_process *sampler =
		container_of(control, struct sampler_process, worker.control);
	receive_report(sampler);
	worker_stop(&sampler->worker);
}

int sampler_process_start(struct sampler_process *sampler, struct loop *loop)
{
	struct error *error = &sampler->report.error;
	struct worker_spec plan = { "sp-sampler", run_sampler, &sampler->options,
				    (const int[]){ -1 } };
	int err = worker_start(&sampler->worker, loop, &plan, handle_last_report);
	if (err)
		return error_set(error, -err, "cannot start the native sampler: %s",
				 strerror(-err));
	receive_report(sampler);
	if (error->code)
		worker_stop(&sampler->worker);
	return error->code;
}

void sampler_process_request_stop(struct sampler_process *sampler)
{
	if (sampler_process_is_running(sampler))
		shutdown(sampler->worker.control.fd, SHUT_WR);
}
