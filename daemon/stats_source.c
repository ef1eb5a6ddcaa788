#include "daemon/stats_source.h"

const char *stats_get_unready_reason(const struct stats_source *source)
{
	struct sink *sink = source->pool->sink;
	if (source->is_draining)
		return "the daemon is stopping";
	if (source->pool->executors[0].state != EXECUTOR_RUNNING)
		return "the workers are waiting to restart";
	return sink->operations->get_unready_reason ? sink->operations->get_unready_reason(sink)
						    : nullptr;
}
