/* The receiver's end of its control socket. Any thread may send. */
#pragma once

#include "receiver/protocol.h"

/* Returns a socket that the daemon serves as a connection of `tenant`, or a negative errno. */
int control_connect(int control, const char *tenant);

/* Reports the result of a request, which is a success if `error->code` is 0. */
void control_report(int control, const char *tenant, const struct error *error);
