/* Takes an authenticated request from its body to durable storage. */
#pragma once

#include "receiver/accounts.h"
#include "receiver/lease.h"
#include "receiver/request.h"

/* What all requests share. Thread-safe. */
struct submitter {
	struct account_table accounts;
	struct lease_pool leases;
	pthread_mutex_t lock;
	SLIST_HEAD(, decoder) idle_decoders;
};

struct submission {
	struct account *account;
	struct receiver_limits limits;
	struct http_request request;
	request_split_fn *split;
	int64_t remaining_wait; /* of max_request_wait, for admission */
	int64_t retry_delay;	/* set after some errors */
};

void submitter_init(struct submitter *submitter, int control);

/* Returns 0 only if every profile of the request is durable. Blocks for a bounded time. */
[[nodiscard]] int submit_request(struct submitter *submitter, struct submission *submission,
				 struct error *error);
