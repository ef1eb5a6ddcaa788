/* Loading a plug-in encoder. Call it only in a process that the plug-in may crash. */
#pragma once

#include <stackpipe/encoder.h>

#include "base/error.h"

#define ENCODER_NAME_SIZE 32 /* also of an extension */

/* Returns nullptr after a failure. The plug-in stays loaded. */
const struct stackpipe_encoder *plugin_load(const char *path, struct error *error);
