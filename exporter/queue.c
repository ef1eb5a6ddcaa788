#include "exporter/queue.h"

#include <search.h>
#include <stdlib.h>

/* A tenant starts with this many concurrent requests, and gains one with each success. */
static constexpr uint32_t INITIAL_WINDOW = 2;
/* A tenant that holds this much in memory starts no further upload. */
static constexpr size_t MAX_ACTIVE_SIZE = 16 * MIB;
/* This many profiles in a row with a 400 or 500 suggest that every profile would get one. */
static constexpr uint32_t OUTAGE_STREAK = 4;
/* The evidence that discards a profile. See struct content_evidence. */
static constexpr uint32_t REQUIRED_CONTRAST_COUNT = 2;
/*
 * The failure count is this divided by the share of first attempts that succeed. If errors were
 * random, so long a run of them would have a probability below e^-12.
 */
static constexpr double MIN_FAILURE_COUNT = 12;
static constexpr double MAX_FAILURE_COUNT = 200;
/* The weight of the latest attempt in `error_rate`. */
static constexpr double ERROR_RATE_WEIGHT = 1.0 / 16;
/* A destination is not presumed reliable until it has shown that it is. */
static constexpr double INITIAL_ERROR_RATE = 0.5;

/* How other profiles fare, at the destination or for a multi-tenant one at one tenant. */
struct history {
	uint64_t accepted_sequence; /* of the latest request that was accepted */
	double error_rate;	    /* a moving average of 400s and 500s among first attempts */
};

TAILQ_HEAD(entry_list, queue_entry);

/* A back-off that concurrent requests share. */
struct throttle {
	struct backoff backoff;
	uint64_t sequence; /* of the last request that started before the last increase */
};

struct queue_tenant {
	TAILQ_ENTRY(queue_tenant) link;
	struct entry_list pending, deferred;
	uint32_t active_count, window;
	size_t active_size;
	struct throttle throttle;
	struct throttle retry_throttle; /* holds back only `deferred` */
	uint32_t failure_streak;	/* profiles with a 400 or 500 since the last success */
	struct history own_history;
	struct history *history; /* its own, or the queue's */
	char name[];
};

struct queue {
	struct queue_options options;
	TAILQ_HEAD(, queue_tenant) tenants; /* the least recently served first */
	void *names;			    /* a tsearch() tree of the entries' names */
	uint64_t entry_count;
	uint32_t active_count;
	struct throttle throttle;
	uint64_t sequence; /* counts requests as they start */
	struct history history;
	uint32_t epoch; /* counts the 400s and 500s that turned out to be transient */
};

/* Entries */

static int compare_names(const void *a, const void *b)
{
	return strcmp(a, b);
}

struct queue *queue_new(const struct queue_options *options)
{
	struct queue *queue = calloc(1, sizeof(*queue));
	if (queue) {
		queue->options = *options;
		queue->history.error_rate = INITIAL_ERROR_RATE;
		TAILQ_INIT(&queue->tenants);
	}
	return queue;
}

static void free_named_entry(void *name)
{
	free(container_of(name, struct queue_entry, name));
}

void queue_free(struct queue *queue)
{
	if (!queue)
		return;
	tdestroy(queue->names, free_named_entry);
	for (struct queue_tenant *tenant = TAILQ_FIRST(&queue->tenants), *next; tenant;
	     tenant = next) {
		next = TAILQ_NEXT(tenant, link);
		free(tenant);
	}
	free(queue);
}

struct queue_entry *queue_find(const struct queue *queue, const char *name)
{
	char **found = tfind(name, &queue->names, compare_names);
	return found ? container_of(*found, struct queue_entry, name) : nullptr;
}

static struct queue_tenant *find_or_add_tenant(struct queue *queue, text_t name)
{
	struct queue_tenant *tenant;
	TAILQ_FOREACH(tenant, &queue->tenants, link) {
		if (text_equal(name, text_from_string(tenant->name)))
			return tenant;
	}
	tenant = calloc(1, sizeof(*tenant) + name.size + 1);
	if (!tenant)
		return nullptr;
	memcpy(tenant->name, name.data, name.size);
	tenant->window = INITIAL_WINDOW;
	tenant->own_history.error_rate = INITIAL_ERROR_RATE;
	tenant->history = queue->options.is_multi_tenant ? &tenant->own_history : &queue->history;
	TAILQ_INIT(&tenant->pending);
	TAILQ_INIT(&tenant->deferred);
	TAILQ_INSERT_TAIL(&queue->tenants, tenant, link);
	return tenant;
}

static struct entry_list *get_list(const struct queue_entry *entry)
{
	return entry->state == ENTRY_PENDING ? &entry->tenant->pending : &entry->tenant->deferred;
}

static void enter_state(struct queue *queue, struct queue_entry *entry, enum entry_state state)
{
	entry->state = state;
	if (state == ENTRY_ACTIVE) {
		queue->active_count++;
		entry->tenant->active_count++;
	} else {
		struct entry_list *list = get_list(entry);
		TAILQ_INSERT_TAIL(list, entry, link);
	}
}

static void leave_state(struct queue *queue, struct queue_entry *entry)
{
	if (entry->state == ENTRY_ACTIVE) {
		queue->active_count--;
		entry->tenant->active_count--;
		queue_set_active_size(entry, 0);
	} else {
		struct entry_list *list = get_list(entry);
		TAILQ_REMOVE(list, entry, link);
	}
}

static void set_state(struct queue *queue, struct queue_entry *entry, enum entry_state state)
{
	leave_state(queue, entry);
	enter_state(queue, entry, state);
}

struct queue_entry *queue_add(struct queue *queue, const char *name, text_t tenant_name)
{
	size_t name_size = strlen(name) + 1;
	struct queue_tenant *tenant = find_or_add_tenant(queue, tenant_name);
	struct queue_entry *entry = tenant ? calloc(1, sizeof(*entry) + name_size) : nullptr;
	if (!entry)
		return nullptr;
	entry->tenant = tenant;
	memcpy(entry->name, name, name_size);
	if (!tsearch(entry->name, &queue->names, compare_names)) {
		free(entry);
		return nullptr;
	}
	queue->entry_count++;
	enter_state(queue, entry, ENTRY_PENDING);
	return entry;
}

void queue_remove(struct queue *queue, struct queue_entry *entry)
{
	leave_state(queue, entry);
	tdelete(entry->name, &queue->names, compare_names);
	queue->entry_count--;
	free(entry);
}

static void remove_missing(struct queue *queue, struct entry_list *list, uint32_t scan_number)
{
	for (struct queue_entry *entry = TAILQ_FIRST(list), *next; entry; entry = next) {
		next = TAILQ_NEXT(entry, link);
		if (entry->scan_number != scan_number)
			queue_remove(queue, entry);
	}
}

void queue_remove_missing(struct queue *queue, uint32_t scan_number)
{
	struct queue_tenant *tenant;
	TAILQ_FOREACH(tenant, &queue->tenants, link) {
		remove_missing(queue, &tenant->pending, scan_number);
		remove_missing(queue, &tenant->deferred, scan_number);
	}
}

void queue_set_active_size(struct queue_entry *entry, size_t size)
{
	entry->tenant->active_size += size - entry->active_size;
	entry->active_size = size;
}

uint64_t queue_get_count(const struct queue *queue)
{
	return queue->entry_count;
}

const char *queue_get_tenant_name(const struct queue_entry *entry)
{
	return entry->tenant->name;
}

/* Scheduling */

static bool has_evidence(const struct queue *queue, const struct queue_entry *entry)
{
	return entry->evidence.failure_count && entry->evidence.epoch == queue->epoch;
}

/* Whether another request has succeeded since the failures that `entry`'s evidence counts. */
static bool has_new_contrast(const struct queue *queue, const struct queue_entry *entry)
{
	return has_evidence(queue, entry) &&
	       entry->tenant->history->accepted_sequence > entry->evidence.sequence &&
	       entry->evidence.contrast_count < REQUIRED_CONTRAST_COUNT;
}

static bool is_failing(const struct queue *queue, const struct queue_tenant *tenant)
{
	return queue->throttle.backoff.delay || tenant->throttle.backoff.delay;
}

/* A retry right after a success is the most telling, so it does not wait for its back-off. */
static struct queue_entry *find_due_retry(const struct queue *queue, struct queue_tenant *tenant,
					  int64_t now)
{
	struct queue_entry *entry = nullptr;
	if (now < tenant->retry_throttle.backoff.retry_at)
		return nullptr;
	TAILQ_FOREACH(entry, &tenant->deferred, link) {
		if (now >= entry->backoff.retry_at || has_new_contrast(queue, entry))
			break;
	}
	return entry;
}

/* A probe uses a profile that has not failed yet, in case the failed ones are themselves at fault.
 */
static struct queue_entry *choose_entry(const struct queue *queue, struct queue_tenant *tenant,
					int64_t now)
{
	struct queue_entry *pending = tenant->failure_streak >= OUTAGE_STREAK
					      ? TAILQ_LAST(&tenant->pending, entry_list)
					      : TAILQ_FIRST(&tenant->pending);
	if (pending && is_failing(queue, tenant))
		return pending;
	struct queue_entry *retry = find_due_retry(queue, tenant, now);
	return retry ? retry : pending;
}

/* A quarter of the concurrency is reserved for tenants that have no request in progress. */
static bool may_start(const struct queue *queue, const struct queue_tenant *tenant, int64_t now)
{
	uint32_t concurrency = queue->throttle.backoff.delay ? 1 : queue->options.concurrency;
	if (tenant->active_count)
		concurrency -= concurrency / 4;
	return queue->active_count < concurrency && tenant->active_count < tenant->window &&
	       tenant->active_size < MAX_ACTIVE_SIZE && now >= queue->throttle.backoff.retry_at &&
	       now >= tenant->throttle.backoff.retry_at;
}

static void begin_request(struct queue *queue, struct queue_entry *entry)
{
	entry->sequence = ++queue->sequence;
	entry->evidence.has_contrast = has_new_contrast(queue, entry);
}

struct queue_entry *queue_start_next(struct queue *queue, int64_t now)
{
	struct queue_entry *best = nullptr;
	struct queue_tenant *tenant;
	TAILQ_FOREACH(tenant, &queue->tenants, link) {
		if (!may_start(queue, tenant, now) ||
		    (best && best->tenant->active_count <= tenant->active_count))
			continue;
		struct queue_entry *entry = choose_entry(queue, tenant, now);
		best = entry ? entry : best;
	}
	if (!best)
		return nullptr;

	TAILQ_REMOVE(&queue->tenants, best->tenant, link);
	TAILQ_INSERT_TAIL(&queue->tenants, best->tenant, link);
	set_state(queue, best, ENTRY_ACTIVE);
	begin_request(queue, best);
	return best;
}

static int64_t get_future_time(const struct backoff *backoff, int64_t now)
{
	return backoff->retry_at > now ? backoff->retry_at : 0;
}

int64_t queue_get_deadline(const struct queue *queue, int64_t now)
{
	int64_t deadline = get_future_time(&queue->throttle.backoff, now);
	if (deadline)
		return deadline;
	const struct queue_tenant *tenant;
	TAILQ_FOREACH(tenant, &queue->tenants, link) {
		int64_t throttled_until =
			deadline_min(get_future_time(&tenant->throttle.backoff, now),
				     get_future_time(&tenant->retry_throttle.backoff, now));
		deadline = deadline_min(deadline, throttled_until);
		for (const struct queue_entry *entry = TAILQ_FIRST(&tenant->deferred);
		     entry && !throttled_until; entry = TAILQ_NEXT(entry, link))
			deadline = deadline_min(deadline, get_future_time(&entry->backoff, now));
	}
	return deadline;
}

bool queue_is_sending(const struct queue *queue)
{
	const struct queue_tenant *tenant;
	TAILQ_FOREACH(tenant, &queue->tenants, link) {
		if (tenant->active_count && !is_failing(queue, tenant))
			return true;
	}
	return false;
}

void queue_reset_backoff(struct queue *queue)
{
	queue->throttle = (struct throttle){};
	struct queue_tenant *tenant;
	TAILQ_FOREACH(tenant, &queue->tenants, link) {
		tenant->throttle = tenant->retry_throttle = (struct throttle){};
		struct queue_entry *entry;
		TAILQ_FOREACH(entry, &tenant->deferred, link)
			entry->backoff = (struct backoff){};
	}
}

/* Results */

static double get_jitter(struct queue *queue)
{
	return rand_r(&queue->options.seed) / (double)RAND_MAX;
}

/* Requests that were in progress together count as one failure. */
static void increase_throttle(struct queue *queue, struct throttle *throttle,
			      const struct queue_entry *entry, int64_t now)
{
	if (entry->sequence <= throttle->sequence)
		return;
	throttle->sequence = queue->sequence;
	backoff_increase(&throttle->backoff, now, get_jitter(queue));
}

/* The success of a request that predates the failure does not show a recovery. */
static void relax_throttle(struct throttle *throttle, const struct queue_entry *entry)
{
	if (entry->sequence > throttle->sequence)
		throttle->backoff.delay = 0;
}

static void defer_entry(struct queue *queue, struct queue_entry *entry, int64_t now)
{
	backoff_increase(&entry->backoff, now, get_jitter(queue));
	set_state(queue, entry, ENTRY_DEFERRED);
}

void queue_defer(struct queue *queue, struct queue_entry *entry, int64_t now)
{
	/* Otherwise an earlier success would make the entry due again at once. */
	entry->evidence.sequence = queue->sequence;
	defer_entry(queue, entry, now);
}

static void record_success(struct queue *queue, struct queue_entry *entry)
{
	struct queue_tenant *tenant = entry->tenant;
	struct history *history = tenant->history;
	queue->epoch += entry->evidence.failure_count > 0;
	history->accepted_sequence = MAX(history->accepted_sequence, entry->sequence);
	history->error_rate *= 1 - ERROR_RATE_WEIGHT;
	tenant->failure_streak = 0;
	tenant->retry_throttle = (struct throttle){};
	tenant->window = MIN(tenant->window + 1, queue->options.concurrency);
}

static void record_destination_failure(struct queue *queue, struct queue_entry *entry,
				       const struct export_result *result, int64_t now)
{
	bool concerns_tenant =
		queue->options.is_multi_tenant && result->outcome != OUTCOME_UNREACHABLE;
	struct throttle *throttle = concerns_tenant ? &entry->tenant->throttle : &queue->throttle;
	increase_throttle(queue, throttle, entry, now);
	backoff_apply_retry_after(&throttle->backoff, now, result->retry_after_nanos);
	entry->tenant->window = 1;
}

static void add_evidence(struct queue *queue, struct queue_entry *entry)
{
	struct content_evidence *evidence = &entry->evidence;
	struct history *history = entry->tenant->history;
	if (!has_evidence(queue, entry)) {
		*evidence = (struct content_evidence){ .epoch = queue->epoch };
		history->error_rate += (1 - history->error_rate) * ERROR_RATE_WEIGHT;
	}
	if (!evidence->failure_count++ || evidence->has_contrast)
		evidence->sequence = queue->sequence;
	evidence->contrast_count += evidence->has_contrast;
}

/* Records a 400 or 500, and returns whether the content has been shown to be the cause. */
static bool record_ambiguous_failure(struct queue *queue, struct queue_entry *entry,
				     const struct export_result *result, int64_t now)
{
	struct queue_tenant *tenant = entry->tenant;
	const struct content_evidence *evidence = &entry->evidence;
	add_evidence(queue, entry);
	if (evidence->contrast_count >= REQUIRED_CONTRAST_COUNT) {
		entry->backoff = (struct backoff){}; /* the remaining attempts follow quickly */
		return evidence->failure_count >= MAX_FAILURE_COUNT ||
		       evidence->failure_count * (1 - tenant->history->error_rate) >=
			       MIN_FAILURE_COUNT;
	}

	if (evidence->failure_count == 1 && ++tenant->failure_streak >= OUTAGE_STREAK) {
		increase_throttle(queue, &tenant->throttle, entry, now);
		backoff_apply_retry_after(&tenant->throttle.backoff, now,
					  result->retry_after_nanos);
		tenant->window = 1;
	} else if (evidence->failure_count > 1 && !evidence->has_contrast) {
		increase_throttle(queue, &tenant->retry_throttle, entry, now);
	}
	backoff_apply_retry_after(&entry->backoff, now, result->retry_after_nanos);
	return false;
}

enum queue_action queue_record_result(struct queue *queue, struct queue_entry *entry,
				      const struct export_result *result, int64_t now)
{
	enum queue_action action = QUEUE_CONTINUE;
	switch (result->outcome) {
	case OUTCOME_MISCONFIGURED:
	case OUTCOME_UNAVAILABLE:
	case OUTCOME_UNREACHABLE:
		record_destination_failure(queue, entry, result, now);
		action = QUEUE_DEFERRED;
		break;
	case OUTCOME_CLIENT_ERROR:
	case OUTCOME_SERVER_ERROR:
		action = record_ambiguous_failure(queue, entry, result, now) ? QUEUE_DISCARD
									     : QUEUE_DEFERRED;
		break;
	case OUTCOME_ACCEPTED:
		record_success(queue, entry);
		[[fallthrough]];
	default: /* the destination examined the profile */
		relax_throttle(&queue->throttle, entry);
		relax_throttle(&entry->tenant->throttle, entry);
	}

	if (action == QUEUE_DEFERRED) {
		defer_entry(queue, entry, now);
	} else {
		entry->evidence = (struct content_evidence){};
		entry->backoff = (struct backoff){};
		begin_request(queue, entry);
	}
	return action;
}
