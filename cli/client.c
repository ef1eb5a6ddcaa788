#include "cli/client.h"

#include <stdlib.h>

const char *get_socket_path(const struct options *options)
{
	const char *path = options->socket ? options->socket : getenv("STACKPIPE_SOCKET");
	return path && *path ? path : nullptr;
}

int report_missing_socket(void)
{
	return report_usage_error("give --socket PATH, or set STACKPIPE_SOCKET");
}
