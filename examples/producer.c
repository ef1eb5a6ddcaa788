/*
 * Sends one profile of plain stack samples to the daemon, and waits until it is stored.
 *
 *	cc producer.c -o producer -lstackpipe-producer
 *	STACKPIPE_SOCKET=/run/stackpipe/socket ./producer
 */
#include <stackpipe/producer.h>
#include <stdio.h>
#include <string.h>

#define STRING(text) stackpipe_add_static_string(writer, text)

static void add_samples(struct stackpipe_writer *writer)
{
	stackpipe_add_sample_type(writer, STRING("cpu"), STRING("nanoseconds"));

	struct stackpipe_mapping binary = { .start = 0x400000,
					    .limit = 0x500000,
					    .flags = STACKPIPE_HAS_FUNCTIONS };
	binary.file = STRING("/usr/bin/shop");
	binary.build_id = STRING("c0ffee");
	uint32_t mapping = stackpipe_add_mapping(writer, &binary);

	/* hash() was inlined into lookup(), which main() called. */
	uint32_t file = STRING("shop.c");
	struct stackpipe_source_line lines[] = {
		{ .name = STRING("hash"), .file = file, .line = 7 },
		{ .name = STRING("lookup"), .file = file, .line = 21 },
		{ .name = STRING("main"), .file = file, .line = 40 },
	};
	struct stackpipe_location inner = { .address = 0x401234,
					    .mapping = mapping,
					    .line_count = 2 };
	struct stackpipe_location outer = { .address = 0x402000,
					    .mapping = mapping,
					    .line_count = 1 };
	uint32_t stack[2];
	stack[0] = stackpipe_add_location(writer, &inner, &lines[0]);
	stack[1] = stackpipe_add_location(writer, &outer, &lines[2]);

	struct stackpipe_label route = { .key = STRING("route"), .text = STRING("/cart") };
	struct stackpipe_stack_sample sample = { .depth = 2,
						 .labels =
							 stackpipe_add_labels(writer, &route, 1) };
	int64_t nanoseconds = 10000000;
	stackpipe_add_sample(writer, &sample, stack, &nanoseconds);
}

int main(void)
{
	struct stackpipe_producer_options options = { .size = sizeof(options), .service = "shop" };
	struct stackpipe_producer *producer;
	int err = stackpipe_producer_open(&options, &producer);
	if (!err) {
		struct stackpipe_writer *writer = stackpipe_begin(producer);
		add_samples(writer);
		struct stackpipe_info info = { .size = sizeof(info), .kind = STACKPIPE_STACKS };
		err = stackpipe_commit(writer, &info);
	}
	if (err >= 0)
		err = stackpipe_flush(producer, 5000);

	char reason[400];
	stackpipe_producer_error(producer, reason, sizeof(reason));
	if (err)
		fprintf(stderr, "not stored: %s\n", *reason ? reason : strerror(-err));
	stackpipe_producer_close(producer);
	return err != 0;
}
