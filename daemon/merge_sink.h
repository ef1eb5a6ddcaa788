/* The sink of `run`. The pipeline's owner writes each merge with a JOB_FINISH request. */
#pragma once

#include "daemon/sink.h"

extern struct sink merge_sink;
