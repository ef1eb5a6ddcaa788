#include "daemon/request_worker.h"

#include <errno.h>

#include "base/log.h"
#include "shm/channel.h"

static void schedule_restart(struct request_worker *worker, const char *cause, int64_t now)
{
	log_line("the worker %s %s; restarting it", worker->plan.name, cause);
	worker->is_busy = false;
	restart_policy_record_exit(&worker->restart_policy, now);
}

int request_worker_send(struct request_worker *worker, const void *request, size_t size,
			int64_t now)
{
	if (restart_policy_is_due(&worker->restart_policy, now)) {
		int err = worker_start(&worker->process, worker->loop, &worker->plan,
				       worker->on_message);
		restart_policy_record_start(&worker->restart_policy, err, now);
	}
	if (!worker->process.pid)
		return -EAGAIN;

	/* If this fails, the exit or the watchdog ends the request. */
	(void)!channel_send(worker->process.control.fd, request, size, -1, MSG_DONTWAIT);
	worker->is_busy = true;
	worker->watchdog =
		(struct watchdog){ .next_check =
					   now + worker->timeout / WATCHDOG_CHECKS_PER_TIMEOUT };
	return 0;
}

bool request_worker_receive(struct request_worker *worker, void *message, size_t size, int64_t now)
{
	int received = worker_receive(&worker->process, message, size);
	if (received < 0)
		schedule_restart(worker, describe_exit(worker_stop(&worker->process)), now);
	return received > 0;
}

void request_worker_complete(struct request_worker *worker)
{
	worker->is_busy = false;
	restart_policy_record_progress(&worker->restart_policy);
}

void request_worker_reset(struct request_worker *worker)
{
	worker_kill(&worker->process);
	worker->is_busy = false;
	worker->restart_policy = (struct restart_policy){};
}

void request_worker_run_timers(struct request_worker *worker, int64_t now)
{
	if (!worker->is_busy || !watchdog_is_due(&worker->watchdog, now) ||
	    !watchdog_check(&worker->watchdog, true, worker_get_progress(&worker->process), now,
			    worker->timeout))
		return;
	worker_kill(&worker->process);
	schedule_restart(worker, "made no progress within worker_timeout", now);
}

int64_t request_worker_get_deadline(const struct request_worker *worker, int64_t now)
{
	if (worker->is_busy)
		return worker->watchdog.next_check;
	int64_t restart_time = restart_policy_get_deadline(&worker->restart_policy);
	return restart_time > now ? restart_time : 0;
}
