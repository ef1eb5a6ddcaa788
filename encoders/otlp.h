#pragma once

#include <stackpipe/encoder.h>

/*
 * Like encode_otlp(), for files that no back end receives. It keeps a period of 0, and the metadata
 * of a profile without samples.
 */
int encode_otlp_exactly(const struct stackpipe_profile *profile, struct stackpipe_output *output);
