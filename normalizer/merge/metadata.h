/* The times, weights, comments, scripts and resource of a merge. */
#pragma once

#include "normalizer/merge/state.h"

void merge_add_metadata(struct merge_input *input);
