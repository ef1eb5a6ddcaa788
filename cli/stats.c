/* `stackpipe stats`. The daemon writes the text, since it decides what a client may see. */
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "cli/client.h"
#include "cli/commands.h"
#include "shm/handshake.h"

#define RESPONSE_TIMEOUT_MS 10000

static int fetch_stats(const char *path, enum request request, struct error *error)
{
	int socket =
		handshake_start(path, &(struct handshake_request){ .request = request }, -1, error);
	int fd = socket < 0 ? socket : handshake_finish(socket, RESPONSE_TIMEOUT_MS, error);
	close_fd(&socket);
	return fd == -EAGAIN
		       ? error_set(error, ETIMEDOUT, "the daemon at %s does not respond", path)
		       : fd;
}

static int print_stats(const struct options *options)
{
	const char *path = get_socket_path(options);
	if (!vector_is_empty(&options->inputs))
		return report_usage_error("stats takes no arguments");
	if (!path)
		return report_missing_socket();

	struct error error = {};
	enum request text_request = options->detail ? REQUEST_STATS_TEXT : REQUEST_STATS_SUMMARY;
	int fd = fetch_stats(path, options->json ? REQUEST_STATS_JSON : text_request, &error);
	if (fd < 0) {
		log_line("%s", error.message);
		return EXIT_FAILED;
	}

	char chunk[16 * KIB];
	for (ssize_t size, offset = 0; (size = pread(fd, chunk, sizeof(chunk), offset)) > 0;
	     offset += size)
		fwrite(chunk, 1, (size_t)size, stdout);
	return fflush(stdout) || ferror(stdout) ? EXIT_FAILED : EXIT_OK;
}

const struct command stats_command = {
	.name = "stats",
	.bit = STATS,
	.run = print_stats,
	.summary = "show what the daemon has stored and dropped",
	.usage = "stackpipe stats --socket PATH [--detail | --json]",
	.about =
		"Shows the daemon's statistics since it started. Root and the daemon's own user see every\n"
		"tenant on the main socket. Anyone else sees only their own. The default is a summary\n"
		"that fits a screen.",
	.examples = "  stackpipe stats --socket /run/stackpipe.sock\n"
		    "  stackpipe stats --json | jq '.tenants[] | {name, stored, rejected}'\n",
};
