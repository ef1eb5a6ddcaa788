/* A normalized profile serialized to a memfd, for passing to another process of the pipeline. */
#pragma once

#include "profile/tables.h"

/* Returns a memfd, or a negative errno. */
int profile_memfd_create(const struct stackpipe_profile *profile);

struct profile_memfd {
	struct stackpipe_profile profile;
	text_t mapped;
	text_t rest; /* the bytes that follow the tables */
};

/* The file is trusted. Returns 0 or a negative errno. */
int profile_memfd_map(struct profile_memfd *mapping, int fd);
void profile_memfd_unmap(struct profile_memfd *mapping);
