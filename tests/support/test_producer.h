#pragma once

#include <stackpipe/producer.h>

/* A tree of `nodes` functions with one hit each. The first is called mark-MARK. */
void add_marked_tree(struct stackpipe_writer *writer, long mark, long nodes);
int commit_time(struct stackpipe_writer *writer);

/* invalid_producer.c: each writes to its own ring directly, bypassing the library. */
long write_garbage(long seed, long rounds);
long rewrite_while_read(long seed, long rounds);
