/* Which tenant a request belongs to, and the limits that keep one tenant from starving another. */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <sys/queue.h>

#include "base/text.h"
#include "receiver/protocol.h"

/* Of one tenant: those whose bodies are in memory at once. */
constexpr unsigned MAX_BUFFERED_REQUESTS = 64;

/* A tenant's state. It lives as long as the process. */
struct account {
	SLIST_ENTRY(account) in_table;
	char tenant[TENANT_NAME_SIZE];
	sem_t buffer_slots, decoder_slots;

	/* Protected by the table's lock. */
	uint64_t max_ingest_rate;
	int64_t rate_time; /* until which the bytes so far have used up the rate */
	uint64_t request_count;
};

/* Thread-safe. */
struct account_table {
	pthread_mutex_t lock;
	struct receiver_settings *settings;
	size_t settings_size;
	SLIST_HEAD(, account) accounts;
	uint64_t request_count;
};

/* Replaces the settings with those in the memfd `fd`. */
[[nodiscard]] int accounts_configure(struct account_table *table, int fd);

struct receiver_limits accounts_get_limits(struct account_table *table);

/* Sets `*account` for an Authorization header, which may be empty. */
[[nodiscard]] int accounts_authenticate(struct account_table *table, text_t authorization,
					struct account **account, struct error *error);

/* Waits until `deadline` for a buffer slot. After a success, call accounts_end_request(). */
[[nodiscard]] int accounts_begin_request(struct account_table *table, struct account *account,
					 int64_t deadline, struct error *error);
void accounts_end_request(struct account_table *table, struct account *account);

/*
 * Charges `size` bytes to the tenant's rate, and waits until its earlier bytes are within that. If
 * that is after `deadline`, charges nothing, sets `*retry_delay` and returns -EDQUOT.
 */
[[nodiscard]] int accounts_wait_for_rate(struct account_table *table, struct account *account,
					 uint64_t size, int64_t deadline, int64_t *retry_delay,
					 struct error *error);

/* Charges `size` more bytes, which delay the tenant's later requests. */
void accounts_charge(struct account_table *table, struct account *account, uint64_t size);

/* Returns whether it decremented `semaphore` before the monotonic `deadline`. */
bool semaphore_wait_until(sem_t *semaphore, int64_t deadline);
