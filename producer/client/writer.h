/* The writer's internals, shared by the memory, live-producer and file-reader implementations. */
#pragma once

#include "shm/raw.h"

struct address_cache {
	struct address_entry {
		const char *address;
		uint32_t id;
	} *entries;
	uint32_t mask, count;
};

struct stackpipe_writer {
	struct part_writer parts;
	struct {
		uint32_t strings, label_sets, nodes, sample_types, mappings, locations;
	} added;
	struct address_cache static_strings;
	/* If set, fills in defaults just before the profile is committed. */
	void (*complete)(struct stackpipe_writer *writer, struct stackpipe_info *info);
	/* Publishes the profile unless `parts` has an error, and calls writer_reset(). */
	int (*finish)(struct stackpipe_writer *writer);
};

void writer_reset(struct stackpipe_writer *writer);
void writer_release(struct stackpipe_writer *writer);
