/*
 * The order in which one destination's spooled profiles are sent, and what follows each result.
 * This module does no I/O, and the caller passes the monotonic time as `now`.
 *
 * Tenants share the concurrency equally, and each sends its oldest profile first. A failed profile
 * is deferred with its own back-off, so it blocks no other. A failure that concerns the destination
 * also backs off the destination, or for a multi-tenant one the tenant.
 *
 * A 400 or a 500 may concern either. Its profile is discarded only on evidence that the content is
 * the cause: the profile fails repeatedly while requests that started after its failures succeed.
 */
#pragma once

#include <sys/queue.h>

#include "base/text.h"
#include "exporter/backoff.h"
#include "exporter/result.h"

enum entry_state {
	ENTRY_PENDING,	/* not yet attempted */
	ENTRY_ACTIVE,	/* being sent */
	ENTRY_DEFERRED, /* failed, and waits for a retry */
};

/* The evidence that a profile's content causes its 400 or 500 responses. */
struct content_evidence {
	uint32_t epoch;		 /* the queue's; evidence from an earlier one is void */
	uint32_t failure_count;	 /* consecutive */
	uint32_t contrast_count; /* failures that followed a new success of another profile */
	bool has_contrast;	 /* a failure of the current request would be one of those */
	uint64_t sequence;	 /* only the success of a later request is new */
};

/* One spool file. The queue owns it. */
struct queue_entry {
	TAILQ_ENTRY(queue_entry) link;
	struct queue_tenant *tenant;
	enum entry_state state;
	uint32_t scan_number; /* for the caller: the last scan that found the file */
	int64_t spooled_at;   /* for the caller: the file's modification time */
	uint64_t sequence;    /* of its latest request */
	size_t active_size;
	struct backoff backoff;
	struct content_evidence evidence;
	char name[];
};

struct queue_options {
	uint32_t concurrency;
	bool is_multi_tenant;
	uint32_t seed; /* of the jitter */
};

enum queue_action {
	QUEUE_CONTINUE, /* the entry stays active: apply the result to the upload */
	QUEUE_DISCARD,	/* the entry stays active: treat the request as rejected for its content */
	QUEUE_DEFERRED, /* the entry is no longer active, and will be returned again */
};

struct queue;

/* Returns nullptr if memory ran out. */
struct queue *queue_new(const struct queue_options *options);
void queue_free(struct queue *queue);

struct queue_entry *queue_find(const struct queue *queue, const char *name);

/* Appends an entry that the queue does not have yet. Returns nullptr if memory ran out. */
struct queue_entry *queue_add(struct queue *queue, const char *name, text_t tenant);

/* Frees `entry`, in any state. */
void queue_remove(struct queue *queue, struct queue_entry *entry);

/* Removes each entry that is not active and whose `scan_number` differs from this one. */
void queue_remove_missing(struct queue *queue, uint32_t scan_number);

/* Makes the next entry active and returns it, or nullptr if none may start at `now`. */
struct queue_entry *queue_start_next(struct queue *queue, int64_t now);

/* Records how many bytes the active `entry` holds in memory, which limits its tenant. */
void queue_set_active_size(struct queue_entry *entry, size_t size);

/* Records the result of the active `entry`'s request. It may then send another chunk. */
enum queue_action queue_record_result(struct queue *queue, struct queue_entry *entry,
				      const struct export_result *result, int64_t now);

/* Defers the active `entry` after a local error, which says nothing about the destination. */
void queue_defer(struct queue *queue, struct queue_entry *entry, int64_t now);

/* Ends every back-off, as after a change of credentials. */
void queue_reset_backoff(struct queue *queue);

/* Returns the next time after `now` at which a back-off ends, or 0 if there is none. */
int64_t queue_get_deadline(const struct queue *queue, int64_t now);

uint64_t queue_get_count(const struct queue *queue);

/* Whether a request is in progress that is not merely a probe of a failing destination. */
bool queue_is_sending(const struct queue *queue);

const char *queue_get_tenant_name(const struct queue_entry *entry);
