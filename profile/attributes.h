/* Resource attributes that stackpipe itself reads or sets. */
#pragma once

#define ATTRIBUTE_SERVICE "service.name"
#define ATTRIBUTE_VERSION "service.version"
#define ATTRIBUTE_PID "process.pid"
#define ATTRIBUTE_PROCESS "stackpipe.process.id" /* random, since pids repeat */
#define ATTRIBUTE_TENANT "stackpipe.tenant"
#define ATTRIBUTE_TEMPORALITY "stackpipe.temporality" /* "delta" or "cumulative" */
#define ATTRIBUTE_ITERATIONS "stackpipe.iterations"   /* of a benchmark run */
