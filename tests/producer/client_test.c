/* The client library against a mock daemon on a socket in a temporary directory. */
#include <stackpipe/producer.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shm/channel.h"
#include "shm/handshake.h"
#include "shm/parts.h"
#include "support/suite.h"

static char directory[] = "/tmp/stackpipe-client-XXXXXX";
static struct sockaddr_un address = { .sun_family = AF_UNIX };
static struct stackpipe_producer *producer;

static void create_directory(void)
{
	ck_assert_ptr_nonnull(mkdtemp(directory));
	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", directory);
}

static void remove_directory(void)
{
	stackpipe_producer_close(producer);
	unlink(address.sun_path);
	rmdir(directory);
}

static int open_producer(void)
{
	struct stackpipe_producer_options options = {
		.size = sizeof(options),
		.socket = address.sun_path,
		.wait_ms = -1,
		.environment =
			(const char *[]){ "OTEL_RESOURCE_ATTRIBUTES=service.name=a%20b", nullptr },
	};
	return stackpipe_producer_open(&options, &producer);
}

START_TEST(a_profile_held_during_the_handshake_moves_to_the_ring_of_the_daemon)
{
	int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	ck_assert(listener >= 0 && !bind(listener, (struct sockaddr *)&address, sizeof(address)) &&
		  !listen(listener, 1));
	ck_assert_int_eq(open_producer(), 0);
	ck_assert_int_eq(write_random_tree(stackpipe_begin(producer), 1, 10), STACKPIPE_HELD);
	ck_assert_int_eq(stackpipe_flush(producer, 0), -ENOTCONN);

	struct handshake_request request;
	int peer = accept(listener, nullptr, nullptr), ring_fd = ring_create(RING_MIN_CAPACITY);
	ssize_t size = channel_receive(peer, &request, sizeof(request), nullptr, 0);
	ck_assert(handshake_validate_request(&request, (size_t)size));
	ck_assert_str_eq(request.service, "a b");
	struct handshake_response response = { HANDSHAKE_MAGIC, HANDSHAKE_VERSION };
	ck_assert_int_eq(channel_send(peer, &response, sizeof(response), ring_fd, 0), 0);
	ck_assert_int_eq(stackpipe_flush(producer, 0), -ETIMEDOUT);

	struct ring ring;
	struct part_header part;
	ck_assert(!ring_map(&ring, ring_fd, RING_READER) && part_peek_header(&ring, &part) == 1);
	ck_assert_uint_eq(part.flags, PART_FIRST | PART_LAST);
	ring_reject(&ring, "over quota");
	ring_release(&ring, ring.position + part.size);

	char reason[ERROR_MESSAGE_SIZE];
	ck_assert_int_eq(stackpipe_flush(producer, 0), -EREMOTEIO);
	stackpipe_producer_error(producer, reason, sizeof(reason));
	ck_assert_str_eq(reason, "over quota");
	ck_assert_int_eq(stackpipe_flush(producer, 0), 0);
}
END_TEST

/* The cache of static strings is optional, so its failure is harmless. */
START_TEST(each_failed_allocation_is_an_error_or_harmless)
{
	int error_count = 0;
	long nth = 0;
	for (bool has_failed = true; has_failed;) {
		fail_allocation(++nth);
		int result = open_producer();
		if (!result)
			result = write_random_tree(stackpipe_begin(producer), 1, 100);
		has_failed = allocation_has_failed();
		fail_allocation(0);
		ck_assert(result == STACKPIPE_HELD || (result == -ENOMEM && has_failed));
		error_count += result == -ENOMEM;
		stackpipe_producer_close(producer);
		producer = nullptr;
	}
	ck_assert_int_ge(error_count, 3);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, create_directory, remove_directory);
	tcase_add_test(tests, a_profile_held_during_the_handshake_moves_to_the_ring_of_the_daemon);
	tcase_add_test(tests, each_failed_allocation_is_an_error_or_harmless);
}
