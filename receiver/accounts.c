#include "receiver/accounts.h"

#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/base64.h"
#include "receiver/request.h"

/* A tenant that has been idle may send this much of its rate at once. */
static constexpr int64_t BURST_DURATION = SECOND;
static constexpr int MAX_DECODERS = 8;

int accounts_configure(struct account_table *table, int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return -errno;
	void *settings = mmap(nullptr, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (settings == MAP_FAILED)
		return -errno;
	pthread_mutex_lock(&table->lock);
	if (table->settings)
		munmap(table->settings, table->settings_size);
	table->settings = settings;
	table->settings_size = (size_t)status.st_size;
	pthread_mutex_unlock(&table->lock);
	return 0;
}

struct receiver_limits accounts_get_limits(struct account_table *table)
{
	pthread_mutex_lock(&table->lock);
	struct receiver_limits limits = table->settings->limits;
	pthread_mutex_unlock(&table->lock);
	return limits;
}

/* Returns the bearer token or the basic password, which may point into `scratch`. */
static text_t extract_token(text_t authorization, struct buffer *scratch)
{
	text_t value = text_trim(authorization), scheme = text_cut(&value, ' ');
	value = text_trim(value);
	if (header_has_value(scheme, "Bearer"))
		return value;
	if (!header_has_value(scheme, "Basic") || !base64_decode(scratch, value))
		return TEXT("");
	text_t password = buffer_get_text(scratch);
	text_cut(&password, ':');
	return password;
}

/* The time depends only on the size of `token`, which the client knows. */
static bool has_token(const struct receiver_credential *credential, text_t token)
{
	volatile uint8_t difference = (uint8_t)credential->token[token.size];
	for (size_t i = 0; i < token.size; i++)
		difference = difference | (uint8_t)(credential->token[i] ^ token.data[i]);
	return !difference;
}

static const struct receiver_credential *find_credential(const struct receiver_settings *settings,
							 text_t token)
{
	if (!settings->requires_token)
		return &settings->credentials[0];
	if (!token.size || token.size > MAX_TOKEN_LENGTH || memchr(token.data, '\0', token.size))
		return nullptr;
	const struct receiver_credential *match = nullptr;
	for (uint32_t i = 0; i < settings->credential_count; i++)
		match = has_token(&settings->credentials[i], token) ? &settings->credentials[i]
								    : match;
	return match;
}

static unsigned get_decoder_count(void)
{
	cpu_set_t cpus;
	int cpu_count = sched_getaffinity(0, sizeof(cpus), &cpus) ? MAX_DECODERS : CPU_COUNT(&cpus);
	return (unsigned)MIN(cpu_count, MAX_DECODERS);
}

static struct account *find_or_add_account(struct account_table *table, const char *tenant)
{
	struct account *account;
	SLIST_FOREACH(account, &table->accounts, in_table)
	{
		if (strcmp(account->tenant, tenant) == 0)
			return account;
	}
	account = calloc(1, sizeof(*account));
	if (!account)
		return nullptr;
	memcpy(account->tenant, tenant, sizeof(account->tenant));
	sem_init(&account->buffer_slots, 0, MAX_BUFFERED_REQUESTS);
	sem_init(&account->decoder_slots, 0, get_decoder_count());
	SLIST_INSERT_HEAD(&table->accounts, account, in_table);
	return account;
}

int accounts_authenticate(struct account_table *table, text_t authorization,
			  struct account **account, struct error *error)
{
	struct buffer scratch = {};
	text_t token = extract_token(authorization, &scratch);
	pthread_mutex_lock(&table->lock);
	const struct receiver_credential *credential = find_credential(table->settings, token);
	*account = credential ? find_or_add_account(table, credential->tenant) : nullptr;
	if (*account)
		(*account)->max_ingest_rate = credential->max_ingest_rate;
	pthread_mutex_unlock(&table->lock);
	buffer_free(&scratch);
	if (credential)
		return *account ? 0 : error_set_no_memory(error);
	return error_set(error, EACCES,
			 token.size ? "the token is not in any tenant's token_file"
				    : "the request has no bearer token or basic password");
}

bool semaphore_wait_until(sem_t *semaphore, int64_t deadline)
{
	struct timespec time = { deadline / SECOND, deadline % SECOND };
	int result;
	while ((result = sem_clockwait(semaphore, CLOCK_MONOTONIC, &time)) && errno == EINTR)
		continue;
	return !result;
}

static void uncount_request(struct account_table *table, struct account *account)
{
	pthread_mutex_lock(&table->lock);
	account->request_count--;
	table->request_count--;
	pthread_mutex_unlock(&table->lock);
}

/* Among several tenants, none may hold more connections than it leaves free. */
static bool count_request(struct account_table *table, struct account *account)
{
	pthread_mutex_lock(&table->lock);
	const struct receiver_settings *settings = table->settings;
	bool is_admitted = settings->credential_count == 1 || !account->request_count ||
			   table->request_count + account->request_count <
				   settings->limits.max_http_connections;
	account->request_count += is_admitted;
	table->request_count += is_admitted;
	pthread_mutex_unlock(&table->lock);
	return is_admitted;
}

int accounts_begin_request(struct account_table *table, struct account *account, int64_t deadline,
			   struct error *error)
{
	if (!count_request(table, account))
		return error_set(
			error, EDQUOT,
			"the tenant %s is at its share of the max_http_connections of %" PRIu64,
			account->tenant, accounts_get_limits(table).max_http_connections);
	if (semaphore_wait_until(&account->buffer_slots, deadline))
		return 0;
	uncount_request(table, account);
	return error_set(error, EDQUOT,
			 "the tenant %s stayed at the limit of %u concurrent requests for "
			 "max_request_wait",
			 account->tenant, MAX_BUFFERED_REQUESTS);
}

void accounts_end_request(struct account_table *table, struct account *account)
{
	sem_post(&account->buffer_slots);
	uncount_request(table, account);
}

/* Call with the lock held. */
static void advance_rate_time(struct account *account, uint64_t size)
{
	int64_t earliest = clock_get_nanos(CLOCK_MONOTONIC) - BURST_DURATION;
	account->rate_time = MAX(account->rate_time, earliest) +
			     (int64_t)(size * (uint64_t)SECOND / account->max_ingest_rate);
}

void accounts_charge(struct account_table *table, struct account *account, uint64_t size)
{
	pthread_mutex_lock(&table->lock);
	advance_rate_time(account, size);
	pthread_mutex_unlock(&table->lock);
}

int accounts_wait_for_rate(struct account_table *table, struct account *account, uint64_t size,
			   int64_t deadline, int64_t *retry_delay, struct error *error)
{
	pthread_mutex_lock(&table->lock);
	int64_t start_time = account->rate_time;
	uint64_t rate = account->max_ingest_rate;
	if (start_time <= deadline)
		advance_rate_time(account, size);
	pthread_mutex_unlock(&table->lock);

	int64_t delay = start_time - clock_get_nanos(CLOCK_MONOTONIC);
	if (start_time > deadline) {
		*retry_delay = delay;
		return error_set(error, EDQUOT,
				 "the tenant %s is over its max_ingest_rate of %" PRIu64
				 " bytes a second",
				 account->tenant, rate);
	}
	if (delay > 0)
		nanosleep(&(struct timespec){ delay / SECOND, delay % SECOND }, nullptr);
	return 0;
}
