#include "receiver/control.h"

#include <stdio.h>

#include "receiver/status.h"
#include "shm/channel.h"

static int send_event(int control, struct receiver_event *event, const char *tenant, int fd)
{
	snprintf(event->tenant, sizeof(event->tenant), "%s", tenant);
	return channel_send(control, event, sizeof(*event), fd, 0);
}

int control_connect(int control, const char *tenant)
{
	int sockets[2];
	int err = channel_create_pair(sockets);
	if (err)
		return err;
	err = send_event(control, &(struct receiver_event){ RECEIVER_CONNECT }, tenant, sockets[1]);
	close_fd(&sockets[1]);
	if (err)
		close_fd(&sockets[0]);
	return err ? err : sockets[0];
}

void control_report(int control, const char *tenant, const struct error *error)
{
	struct receiver_event event = { error->code ? RECEIVER_REFUSED : RECEIVER_ACCEPTED,
					.failure = status_from_error(error)->failure };
	snprintf(event.message, sizeof(event.message), "%s", error->message);
	send_event(control, &event, tenant, -1);
}
