/* Producers that violate the protocol. Each returns the number of rounds that it completed. */
#include <stdlib.h>
#include <unistd.h>

#include "shm/channel.h"
#include "shm/handshake.h"
#include "shm/raw.h"
#include "support/test_producer.h"

struct raw_client {
	int socket;
	struct ring ring;
};

static bool client_connect(struct raw_client *client)
{
	struct error error = {};
	client->socket =
		handshake_start(getenv("STACKPIPE_SOCKET"),
				&(struct handshake_request){ .service = "invalid" }, -1, &error);
	int fd = handshake_finish(client->socket, 10000, &error);
	bool mapped = fd >= 0 && !ring_map(&client->ring, fd, RING_WRITER);
	close_fd(&fd);
	return mapped;
}

static void client_disconnect(struct raw_client *client)
{
	close_fd(&client->socket);
	ring_unmap(&client->ring);
}

static void corrupt_bytes(char *bytes, size_t size, int count)
{
	while (count--)
		bytes[(size_t)random() % size] = (char)random();
}

/* Writes a valid profile at the ring's position, without committing it. Returns its size. */
static size_t write_valid_profile(struct ring *ring, long nodes)
{
	struct stackpipe_writer *writer = stackpipe_writer_new();
	struct stackpipe_info info = { sizeof(info), STACKPIPE_TIME, .time_nanos = 1 + random() };
	size_t size;
	add_marked_tree(writer, 0, nodes);
	stackpipe_commit(writer, &info);
	const void *bytes = stackpipe_writer_bytes(writer, &size);
	ring_begin(ring);
	memcpy(ring_get_pointer(ring, ring->position), bytes, size);
	stackpipe_writer_free(writer);
	return size;
}

long write_garbage(long seed, long rounds)
{
	struct raw_client client;
	long round = 0;
	for (srandom((unsigned)seed); round < rounds && client_connect(&client); round++) {
		size_t size = write_valid_profile(&client.ring, 5);
		corrupt_bytes(client.ring.data, size, 1 << round % 8);
		ring_end(&client.ring, size);
		if (round % 3 == 0)
			corrupt_bytes((char *)client.ring.header, 16, 2);
		channel_send(client.socket, client.ring.data, size, STDIN_FILENO, MSG_DONTWAIT);
		client_disconnect(&client);
	}
	return round;
}

long rewrite_while_read(long seed, long rounds)
{
	struct raw_client client;
	long round = 0;
	for (srandom((unsigned)seed); round < rounds && client_connect(&client); round++) {
		size_t size = write_valid_profile(&client.ring, 20000);
		ring_end(&client.ring, size);
		notification_send(client.socket);
		int64_t deadline = clock_get_nanos(CLOCK_MONOTONIC) + 3 * MILLISECOND;
		while (deadline_to_timeout_ms(deadline))
			corrupt_bytes(client.ring.data + sizeof(struct part_header),
				      size - sizeof(struct part_header), 1);
		client_disconnect(&client);
	}
	return round;
}
