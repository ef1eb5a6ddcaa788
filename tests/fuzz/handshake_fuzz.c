/* One message, read as a handshake request and as a handshake response. */
#include <unistd.h>

#include "fuzz/consume.h"
#include "shm/channel.h"
#include "shm/handshake.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct handshake_request handshake_request = {};
	memcpy(&handshake_request, data, MIN(size, sizeof(handshake_request)));
	if (handshake_validate_request(&handshake_request, size))
		REQUIRE(strlen(handshake_request.service) < NAME_SIZE &&
			strlen(handshake_request.service_version) < NAME_SIZE);

	int sockets[2];
	struct error error = {};
	REQUIRE(!socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets));
	REQUIRE(!channel_send(sockets[0], data, size,
			      size && data[size - 1] % 2 ? STDIN_FILENO : -1, 0));
	int fd = handshake_finish(sockets[1], 0, &error);
	REQUIRE(fd >= 0 ? size >= sizeof(struct handshake_response) : strlen(error.message) > 0);
	close_fd(&fd);
	close(sockets[0]);
	close(sockets[1]);
	return 0;
}
