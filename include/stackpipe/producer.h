/*
 * Sending profiles to the host's daemon, `stackpipe serve`. Link with -lstackpipe-producer, which
 * needs only the C library.
 *
 *	struct stackpipe_producer *producer;
 *	if (stackpipe_producer_open(NULL, &producer))
 *		return;
 *
 *	struct stackpipe_writer *writer = stackpipe_begin(producer);
 *	// Add nodes or samples: see <stackpipe/writer.h>.
 *	stackpipe_commit(writer, &info);
 *
 *	stackpipe_flush(producer, 5000);
 *	stackpipe_producer_close(producer);
 *
 * The library starts no thread, raises no signal and prints nothing. Only open and flush wait,
 * each for a bounded time. Any thread may use a producer at any time, except during its close.
 * After fork() the child may go on using it: it reconnects, the parent's profiles stay the
 * parent's, and a profile that was open at the fork fails in the child with -ECANCELED.
 *
 * While the daemon is unavailable, profiles stay in this process. Each begin, commit and flush
 * tries to reconnect, and resends what was not stored; the daemon stores a duplicate once.
 */
#ifndef STACKPIPE_PRODUCER_H
#define STACKPIPE_PRODUCER_H

#include "writer.h"

#ifdef __cplusplus
extern "C" {
#endif

struct stackpipe_producer;

/* Flag of the options: the profiles are not this process's own, so do not describe it. */
#define STACKPIPE_RELAY 1u

/* The strings are copied. */
struct stackpipe_producer_options {
	uint64_t size;	     /* sizeof(struct stackpipe_producer_options) */
	const char *socket;  /* NULL means $STACKPIPE_SOCKET */
	const char *service; /* NULL: $OTEL_SERVICE_NAME, its resource's, or the program's name */
	const char *version; /* NULL means service.version in $OTEL_RESOURCE_ATTRIBUTES */
	uint32_t flags;
	int32_t wait_ms; /* for a running daemon to respond at open; 0 means 100, -1 none */
	/* NAME=value strings, then NULL, to read in place of the environment. NULL means that. */
	const char *const *environment;
	/*
	 * 0, or the file for stackpipe_add_script_maps(): a memfd of at most 256 MiB, sealed with
	 * F_SEAL_SHRINK and F_SEAL_GROW. It goes to each daemon, so keep it open until the close.
	 */
	int64_t source_map_fd;
	/* Append only. No padding. Zero keeps the old behaviour. */
};

/*
 * `options` may be NULL. It is no error if no daemon runs yet. Returns 0, or:
 *
 *   -EDESTADDRREQ	no socket was named
 *   -ENAMETOOLONG	the socket's path is over 107 bytes, or the service or version over 127
 *   -EINVAL		the options are malformed
 *   -ENOMEM		memory ran out
 */
int stackpipe_producer_open(const struct stackpipe_producer_options *options,
			    struct stackpipe_producer **producer);

/* Profiles that a running daemon has are still stored. Held ones are lost: flush first. */
void stackpipe_producer_close(struct stackpipe_producer *producer);

/* A result of stackpipe_commit(): no daemon has the profile yet, so it lives in this process. */
#define STACKPIPE_HELD 1

/*
 * Starts a profile. The writer is the caller's until its commit or abort. Each profile that is open
 * at the same time takes a connection and a ring of its own. Returns NULL when out of memory.
 *
 * Here stackpipe_commit() returns 0 once the profile is safe from this process's death. Besides the
 * errors in <stackpipe/writer.h>, it may return STACKPIPE_HELD, or -ENOSPC: the ring is full for
 * now, and the profile was dropped and counted.
 */
struct stackpipe_writer *stackpipe_begin(struct stackpipe_producer *producer);

/*
 * Waits until the daemon has processed every committed profile, for at most `timeout_ms`, or
 * without limit if that is negative. Returns 0 if all are stored, or:
 *
 *   -EREMOTEIO	 the daemon rejected some since the last flush that returned this
 *   -ENOTCONN	 the timeout expired with no daemon, or with one that refuses the connection
 *   -ETIMEDOUT	 the timeout expired while the daemon was still processing
 */
int stackpipe_flush(struct stackpipe_producer *producer, int timeout_ms);

/*
 * Writes the reason for the latest rejection, or for not being connected, as a C string of at most
 * `size` bytes. It is empty if there is none.
 */
void stackpipe_producer_error(struct stackpipe_producer *producer, char *message, size_t size);

#ifdef __cplusplus
}
#endif

#endif
