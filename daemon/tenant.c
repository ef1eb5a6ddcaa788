#include "daemon/tenant.h"

#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "storage/layout.h"

void tenant_table_init(struct tenant_table *table, struct config *config)
{
	*table = (struct tenant_table){ .config = config };
	STAILQ_INIT(&table->list);
}

struct tenant *tenant_table_add(struct tenant_table *table, const struct tenant_config *config,
				struct error *error)
{
	struct tenant *tenant = ARENA_NEW(&table->arena, struct tenant, 1);
	if (!tenant) {
		error_record(error, ENOMEM, "out of memory for the tenant %s", config->name);
		return nullptr;
	}
	*tenant = (struct tenant){ .table = table, .config = *config };
	TAILQ_INIT(&tenant->jobs);
	TAILQ_INIT(&tenant->queued_jobs);
	if (table->on_add && table->on_add(table, tenant, error))
		return nullptr;
	STAILQ_INSERT_TAIL(&table->list, tenant, in_table);
	table->count++;
	return tenant;
}

void tenant_set_config(struct tenant *tenant, const struct tenant_config *config)
{
	struct tenant_config copy = *config;
	memcpy(copy.name, tenant->config.name, sizeof(copy.name));
	tenant->config = copy;
}

void tenant_table_remove(struct tenant *tenant)
{
	STAILQ_REMOVE(&tenant->table->list, tenant, tenant, in_table);
	tenant->table->count--;
	tenant_set_config(tenant, &(struct tenant_config){}); /* it borrowed from the old config */
}

struct tenant *tenant_find_by_name(struct tenant_table *table, const char *name)
{
	FOR_EACH_TENANT(tenant, table) {
		if (strcmp(tenant->config.name, name) == 0)
			return tenant;
	}
	uid_t uid;
	if (!layout_parse_uid_tenant(name, &uid) || !config_find_tenant(table->config, name))
		return nullptr;
	bool is_operator = !uid || uid == geteuid();
	if (table->count >= table->config->max_tenants && !is_operator)
		return nullptr;

	struct tenant_config config = table->config->defaults;
	layout_format_uid_tenant(config.name, uid);
	return tenant_table_add(table, &config, &(struct error){});
}

struct tenant *tenant_find_by_uid(struct tenant_table *table, uid_t uid)
{
	FOR_EACH_TENANT(tenant, table) {
		VECTOR_FOR_EACH(configured_uid, &tenant->config.uids) {
			if (*configured_uid == uid)
				return tenant;
		}
	}
	char name[TENANT_NAME_SIZE];
	layout_format_uid_tenant(name, uid);
	return tenant_find_by_name(table, name);
}

uint64_t tenant_get_spool_bytes(const struct tenant *tenant)
{
	uint64_t bytes = 0;
	for (uint32_t i = 0; i < tenant->outputs.count; i++)
		bytes += (uint64_t)MAX(tenant->spool_accounts[i].bytes, 0);
	return bytes;
}

void tenant_log(struct tenant *tenant, const char *format, ...)
{
	int64_t now = clock_get_nanos(CLOCK_MONOTONIC);
	if (now < tenant->log_suppressed_until)
		return;
	tenant->log_suppressed_until = now + SECOND;

	char message[KIB];
	va_list arguments;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_line("%s: %s", tenant->config.name, message);
}
