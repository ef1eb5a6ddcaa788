/* `stackpipe serve`: the host's daemon. */
#include "cli/client.h"
#include "cli/commands.h"
#include "daemon/server.h"

static int serve(const struct options *options)
{
	const char *socket = get_socket_path(options);
	if (!vector_is_empty(&options->inputs))
		return report_usage_error("serve takes no arguments");
	if (options->check)
		return server_check(options);
	if (!socket)
		return report_missing_socket();
	if (!options->out_dir && !options->spool_dir)
		return report_usage_error("give --out-dir DIR, or to only export, --spool-dir DIR");
	if (!options->out_dir &&
	    (!vector_is_empty(&options->plugins) || !vector_is_empty(&options->formats)))
		return report_usage_error("%s needs --out-dir DIR for its files",
					  !vector_is_empty(&options->plugins) ? "--encoder"
									      : "--format");
	return server_run(options, socket);
}

const struct command serve_command = {
	.name = "serve",
	.bit = SERVE,
	.run = serve,
	.summary = "take profiles from every process on this host",
	.usage = "stackpipe serve --socket PATH --out-dir DIR [--export URL]... [--config FILE]",
	.about =
		"Stores each profile under DIR/tenant/service/kind/. Any user may connect, and each uid is\n"
		"a tenant. By default a tenant's files are kept for 30 days, and within 10 GiB.\n"
		"SIGTERM stores what has been committed, and exits. SIGHUP reads --config again.",
	.examples =
		"  stackpipe serve --socket /run/stackpipe.sock --out-dir /var/lib/stackpipe\n"
		"  stackpipe serve --socket /run/stackpipe.sock --out-dir profiles --format pprof,otlp \\\n"
		"      --config stackpipe.ini --metrics 9464\n"
		"  stackpipe serve --check --config stackpipe.ini\n",
};
