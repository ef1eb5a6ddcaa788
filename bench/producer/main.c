/* bench-producer MODE PROFILE COUNT [ARGUMENT...], with the daemon at $STACKPIPE_SOCKET. */
#include <stdio.h>
#include <stdlib.h>

#include "producer/bench.h"

void exit_on_error(int result, const char *what)
{
	if (!result)
		return;
	fprintf(stderr, "bench-producer: cannot %s: %s\n", what, strerror(abs(result)));
	exit(1);
}

struct stackpipe_producer *open_producer(const char *socket)
{
	struct stackpipe_producer *producer;
	struct stackpipe_producer_options options = { sizeof(options), socket, .wait_ms = 10000 };
	exit_on_error(stackpipe_producer_open(&options, &producer), "connect");
	return producer;
}

static const struct {
	const char *name;
	void (*run)(struct arguments *arguments);
} modes[] = {
	{ "tree", measure_tree },
	{ "stacks", measure_stacks },
	{ "library", measure_library },
	{ "write", measure_writing },
	{ "idle", stay_idle },
	{ "steady", send_steadily },
	{ "flood", flood },
	{ "large", send_large_profiles },
	{ "latency", measure_latency },
	{ "names", send_new_names },
};

int main(int argc, char **argv)
{
	static struct arguments arguments;
	setlinebuf(stdout);
	for (size_t i = 0; argc >= 4 && i < ARRAY_SIZE(modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		recording_load(&arguments.recording, argv[2]);
		arguments.count = strtol(argv[3], nullptr, 10);
		arguments.rest = argv + 4;
		modes[i].run(&arguments);
		return 0;
	}
	return 2;
}
